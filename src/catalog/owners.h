/*
 * owners.h
 *		Who may write the catalog tables, and who owns what is in them.
 */
#ifndef CATALOG_OWNERS_H
#define CATALOG_OWNERS_H

#include "nodes/pg_list.h"

/* The names of the subscriptions that a role owns in this database. */
extern List *owned_subscriptions(Oid role);

/* Gives all of a role's subscriptions and slots to another role. */
extern void owners_reassign(Oid old_role, Oid new_role);

/* Records the dependencies on owners again, as pg_upgrade leaves them out. */
extern void owners_restore_dependencies(void);

#endif
