/*
 * virtual.h
 *		Virtual columns whose values the log has wrong, or not at all.
 */
#ifndef STREAM_VIRTUAL_H
#define STREAM_VIRTUAL_H

#include "binlog/rows.h"
#include "client/source.h"
#include "schema/table.h"

typedef struct VirtualColumns VirtualColumns;

/*
 * Returns NULL if the table's rows can be used as they are logged.  Otherwise
 * sets "recomputed" in some of its columns.  The result is in the current
 * memory context, and points to the table and the map.
 */
extern VirtualColumns *virtual_plan(Source *source, TableDef *table,
									const TableMap *map);

/*
 * Has the source compute the values for all rows of an opened event, without
 * consuming them.  The values are kept in the current memory context.
 */
extern void virtual_compute(VirtualColumns *plan, const RowsEvent *rows);

/*
 * Corrects the images of that event's next row.  Either image may be NULL.
 * Values that could not be computed become CELL_ABSENT.
 */
extern void virtual_correct(VirtualColumns *plan, Cell *before, Cell *after);

/*
 * Whether the column is a virtual one that is absent from a corrected row,
 * although the change may have given it a new value.
 */
extern bool virtual_is_lost(const VirtualColumns *plan, int column,
							const Cell *before, const Cell *after);

#endif
