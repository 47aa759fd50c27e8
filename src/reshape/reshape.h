/*
 * reshape.h
 *		Changing a target's columns and key to fit a new definition.
 */
#ifndef RESHAPE_RESHAPE_H
#define RESHAPE_RESHAPE_H

#include "target/target.h"

/* Whether reshape_in_place() gives the rows what the source's ALTER did. */
extern bool reshape_can_follow(Sync *sync, SyncTable *table,
							   const TableChange *change);

/* Whether the ALTER touches anything that the target has. */
extern bool reshape_is_needed(Sync *sync, SyncTable *table,
							  const TableChange *change);

extern void reshape_in_place(Sync *sync, SyncTable *table,
							 const TableChange *change);

/* Follows only the renames and drops; the rest waits for a new copy. */
extern void reshape_names(Sync *sync, SyncTable *table,
						  const TableChange *change);

/*
 * For a table whose DDL was skipped or never read: matches columns by name, and
 * casts the values that the target holds.  May close the writers.
 */
extern void reshape_if_behind(Sync *sync, SyncTable *table,
							  const TableDef *def);
extern void reshape_add_missing(Sync *sync, SyncTable *table,
								const TableDef *def);

/* Matches columns by name, and takes all rows from another local table. */
extern void reshape_and_refill(Sync *sync, SyncTable *table,
							   const TableDef *def, Oid rows);

/* The layout of "def", with the types that the target will have for it. */
extern Layout *reshaped_layout(Sync *sync, SyncTable *table,
							   const TableDef *def);

#endif
