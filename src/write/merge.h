/*
 * merge.h
 *		Making a target's rows equal to those of another table.
 */
#ifndef WRITE_MERGE_H
#define WRITE_MERGE_H

#include "target/target.h"

/*
 * Makes the target's live rows "t" that meet the condition equal to all the
 * rows of another table, whose columns must have the target's types.
 */
extern void merge_rows(SyncTable *table, const Layout *layout, Oid rows,
					   const char *condition);

/*
 * The same for all live rows, whose keys may be wrong.  Each keeps its extra
 * columns if a new row agrees with it in the layout's columns of those numbers.
 */
extern void merge_rows_by_columns(SyncTable *table, const Layout *layout,
								  Oid rows, List *columns);

#endif
