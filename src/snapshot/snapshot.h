/*
 * snapshot.h
 *		Reading a table's rows, and knowing where in the log they stand.
 */
#ifndef SNAPSHOT_SNAPSHOT_H
#define SNAPSHOT_SNAPSHOT_H

#include "codec/offset.h"
#include "snapshot/key_range.h"

/*
 * The rows hold every change to them before "low" and none after "high".
 * Changes in between, DDL too, may or may not show.
 */
typedef struct Watermarks
{
	Position low;
	Position high;
} Watermarks;

/*
 * Ends the range after about so many rows, or leaves it open if the table has
 * no more.  False if the table is no longer as defined.
 */
extern bool snapshot_bound_range(Source *source, const TableDef *table,
								 KeyRange *range, int64 rows);

/*
 * Starts the read on "reader", whose rows then come from connection_fetch() in
 * FORMAT_RESULT, a cell for each column; those not "wanted" are NULL.  The low
 * mark is at or after "since", whose GTID set must be exact or NULL; without
 * "since" there is no low mark.  With "exact" the marks are equal if the engine
 * allows, at the price of a moment's share lock on the range.  False if the
 * table is no longer as defined or a lock timed out: read on in the log, and
 * try again.
 */
extern bool snapshot_begin(Source *source, Connection *reader,
						   const TableDef *table, const bool *wanted,
						   const KeyRange *range, const SourceOffset *since,
						   bool exact, Watermarks *marks);

/*
 * Starts a read of other expressions, whose rows hold every change before
 * "since".  False as above.
 */
extern bool snapshot_begin_query(Source *source, Connection *reader,
								 const TableDef *table, const char *select_list,
								 const KeyRange *range,
								 const SourceOffset *since);

/* After the last row. */
extern void snapshot_end(Connection *reader);

#endif
