/*
 * reshape.h
 *		Changing a target's columns and key to fit a new definition.
 *
 * The table's writer must be closed for whatever changes the target.
 */
#ifndef RESHAPE_RESHAPE_H
#define RESHAPE_RESHAPE_H

#include "target/target.h"

/* Whether reshape_in_place() gives the rows what the source's ALTER did. */
extern bool reshape_can_follow(SyncTable *table, const TableChange *change);

/* Whether the ALTER touches anything that the target has. */
extern bool reshape_is_needed(SyncTable *table, const TableChange *change);

extern void reshape_in_place(SyncTable *table, const TableChange *change);

/* Follows only the renames and drops; the rest waits for a new copy. */
extern void reshape_names(SyncTable *table, const TableChange *change);

/*
 * For a table whose DDL was skipped or never read: matches columns by name, and
 * casts the values that the target holds.
 */
extern bool reshape_is_behind(SyncTable *table, const TableDef *def);
extern void reshape_if_behind(SyncTable *table, const TableDef *def);
extern void reshape_add_missing(SyncTable *table, const TableDef *def);

/*
 * Takes the excluded columns that "def" lacks out of the table's shape.  For a
 * caller that has seen what became of them; else matching by name would stop.
 */
extern void reshape_forget_excluded(SyncTable *table, const TableDef *def);

/*
 * Before a journal takes changes, gives it the columns and indexes that it
 * lacks, and those that new options call for.  Other targets are left alone.
 */
extern void reshape_ready_journal(SyncTable *table);

/* Whether a local table has the columns and types of reshaped_layout(). */
extern bool reshape_can_refill(SyncTable *table, const TableDef *def, Oid rows);

/* Matches columns by name, and takes all rows from such a table. */
extern void reshape_and_refill(SyncTable *table, const TableDef *def, Oid rows);

/* The layout of "def", with the types that the target will have for it. */
extern Layout *reshaped_layout(SyncTable *table, const TableDef *def);

#endif
