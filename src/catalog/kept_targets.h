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

/* Forgets a kept target of that name, and returns its definition, or NULL. */
extern TableDef *kept_target_take(const char *subscription,
								  const TableState *state);

/* A TableState for each, with just the target's name and its shape. */
extern List *kept_targets_list(const char *subscription);

extern void kept_targets_delete_all(const char *subscription);

#endif
