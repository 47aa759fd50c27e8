/*
 * kept_targets.h
 *		The targets that have outlived their source tables.
 */
#ifndef CATALOG_KEPT_TARGETS_H
#define CATALOG_KEPT_TARGETS_H

#include "catalog/table_state.h"

/* Notes the name of the state's target, and what it is shaped for. */
extern void kept_target_store(const char *subscription, const TableState *state,
							  const TableDef *shape);

/* Forgets the one of that target's name.  Returns its shape, or NULL. */
extern TableDef *kept_target_take(const char *subscription,
								  const TableState *state);

extern void kept_targets_delete_all(const char *subscription);

#endif
