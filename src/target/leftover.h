/*
 * leftover.h
 *		Moving what was kept out of the way of what the source makes anew.
 */
#ifndef TARGET_LEFTOVER_H
#define TARGET_LEFTOVER_H

#include "target/target.h"

/* Each ends up as a kept target, under a free name like "name_dropped". */
extern void move_table_aside(const SyncTable *table, Target target,
							 const TableDef *shape);
extern void move_rows_aside(const SyncTable *table, Target target,
							const TableDef *shape, const char *condition);
extern void move_deleted_rows_aside(const SyncTable *table, Target target);

/* Such a name, in the fields target_schema and target_table. */
extern TableState leftover_beside(Target target);

/* Gives a column a free name like "original_dropped". */
extern void move_column_aside(Target target, const char *name,
							  const char *original);

/* The columns whose names that function could have made from the original. */
extern List *leftover_columns(Oid relid, const char *original);

/*
 * Renames an index of another target if it has the name chosen for this table's
 * target.  In PostgreSQL tables and indexes share one namespace.
 */
extern void move_index_aside(const SyncTable *table);

#endif
