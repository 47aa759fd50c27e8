/*
 * removed_targets.h
 *		The targets of tables that were taken out of a subscription.
 */
#ifndef CATALOG_REMOVED_TARGETS_H
#define CATALOG_REMOVED_TARGETS_H

#include "catalog/table_state.h"

typedef struct RemovedTarget
{
	Oid relid;
	const TableDef *shape;
	List *options; /* those that shaped it, in the form of a subscription's */
} RemovedTarget;

extern void removed_target_store(const char *subscription, TableName name,
								 const RemovedTarget *target);

/* Their TableNames. */
extern List *removed_target_names(const char *subscription);

/*
 * Forgets the target.  Returns false if there is none, or it has been dropped.
 */
extern bool removed_target_take(const char *subscription, TableName name,
								RemovedTarget *target);

extern void removed_targets_delete_all(const char *subscription);

#endif
