/*
 * shelf.h
 *		Keeping a dropped table's target for a later table of that name.
 */
#ifndef RESHAPE_SHELF_H
#define RESHAPE_SHELF_H

#include "target/target.h"

/* Whether the target has anything that a new one for that shape would lack. */
extern bool target_is_built_on(SyncTable *table, Target target,
							   const TableDef *shape);

/* Empties a plain target, and takes it out of the way. */
extern void shelf_put(SyncTable *table, Target target);

/* Brings back the one that had the table's chosen name, as a kept target. */
extern void shelf_take(SyncTable *table);

/* Whether a shelved or kept target that is built on waits for that table. */
extern bool shelf_awaits(SyncTable *table);

#endif
