/*
 * new_options.h
 *		What a change of table options does to the rows that are here.
 */
#ifndef RESHAPE_NEW_OPTIONS_H
#define RESHAPE_NEW_OPTIONS_H

#include "target/target.h"

/*
 * Takes a target from the old options to those that the table has now.  With
 * "by_ddl" they are new because they follow a statement, which the target has
 * yet to follow.
 */
extern void target_take_options(SyncTable *table, const TableOptions *old,
								bool by_ddl);

/* The same for all targets, kept ones too, after the table_options "before". */
extern void targets_take_options(TableSet *tables, List *before);

/*
 * The same for the kept target that a table will take over, when DDL creates it
 * or renames it to that name.
 */
extern void awaiting_target_take_options(TableSet *tables, TableName name,
										 const TableOptions *old,
										 bool is_created);

/* Adds the columns that options have called for while the target was kept. */
extern void target_add_lacking_columns(SyncTable *table);

/* Clears the columns that an ALTER renames to an excluded or masked name. */
extern void target_hide_renamed(SyncTable *table, const TableChange *change);

#endif
