/*
 * past_rows.h
 *		Today's rows, less those that came since a moment, plus those that went.
 */
#ifndef FEED_PAST_ROWS_H
#define FEED_PAST_ROWS_H

#include "lib/stringinfo.h"

#include "base/cell.h"

typedef struct PastRows PastRows;

/* An update is an old row, and then a new one. */
typedef enum RowRole
{
	ROW_OLD,
	ROW_NEW,
	ROW_CURRENT
} RowRole;

/* A row's cells, and the caller's means to read them. */
typedef struct PastRow
{
	void *layout;
	const Cell *cells;
} PastRow;

/*
 * With "is_keyed", no two rows ever had the same identity at once.  Otherwise
 * rows of one identity are interchangeable.  Lives in the current memory
 * context, and spills to disk beyond work_mem.
 */
extern PastRows *past_rows_create(int ncells, bool is_keyed);
extern void past_rows_free(PastRows *rows);

/*
 * Takes the log's rows in their order, and then the current ones.  Returns
 * false for a current row that surely has not changed; that one is not kept.  A
 * new row needs no cells.
 */
extern bool past_rows_add(PastRows *rows, RowRole role, StringInfo identity,
						  PastRow row);

/* Once all are added, returns each row of the moment; no cells at the end. */
extern PastRow past_rows_next(PastRows *rows);

/*
 * Whether, so far, the log has had a row that the table should have, but lacks.
 */
extern bool past_rows_are_short(const PastRows *rows);

#endif
