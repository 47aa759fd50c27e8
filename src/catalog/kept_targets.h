/*
 * kept_targets.h
 *		The targets that have outlived their source tables.
 */
#ifndef CATALOG_KEPT_TARGETS_H
#define CATALOG_KEPT_TARGETS_H

#include "catalog/table_state.h"

/* Remembers the table's target, and the source definition that it matches. */
extern void kept_target_store(const char *subscription, const TableState *state,
							  const TableDef *shape);

/* The same for one that is to get its former name back; see reshape/shelf.c. */
extern void kept_target_shelve(const char *subscription,
							   const TableState *state, const TableDef *shape,
							   const char *former_name);

/* The names of those that had the name of the state's target. */
extern List *kept_targets_shelved(const char *subscription,
								  const TableState *state);

/* The definition of the kept target of that name, or NULL. */
extern TableDef *kept_target_find(const char *subscription,
								  const TableState *state);

/* The same, and forgets the target. */
extern TableDef *kept_target_take(const char *subscription,
								  const TableState *state);

/* A TableState for each, with just the target's name and its shape. */
extern List *kept_targets_list(const char *subscription);

extern void kept_targets_delete_all(const char *subscription);

#endif
