/*
 * excluded.h
 *		Removing what was stored of a column before it was excluded.
 */
#ifndef RESHAPE_EXCLUDED_H
#define RESHAPE_EXCLUDED_H

#include "target/target.h"

/* Removes what the target still holds of columns that are now excluded. */
extern void drop_excluded_columns(SyncTable *table);

/* For a target that is left behind before a copy has done that. */
extern void drop_excluded_without_copy(SyncTable *table);

/*
 * Removes what it holds of one source column, leftovers included, except for
 * the local columns that are in the layout.
 */
extern void drop_source_column(SyncTable *table, Target target,
							   const Layout *stored, const char *source_name);

/* Sets a column to NULL in all of this table's rows, past ones included. */
extern void target_clear_column(const SyncTable *table, Target target,
								const char *column);

/* Rids the planner's statistics of values that the target no longer has. */
extern void target_renew_statistics(Target target);

/*
 * For a kept target, which no copy will visit: drops the columns that the
 * table's options exclude or mask, and the old ones did not in that way.  The
 * list names source columns that it may hold besides those of the shape.
 */
extern void drop_hidden_from_kept(const SyncTable *table, Target target,
								  const TableDef *shape,
								  const TableOptions *old, List *past_names);

#endif
