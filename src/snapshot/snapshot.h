/*
 * snapshot.h
 *		Reading a chunk of a table between a low and a high watermark.
 */
#ifndef SNAPSHOT_SNAPSHOT_H
#define SNAPSHOT_SNAPSHOT_H

#include "codec/offset.h"
#include "snapshot/key_range.h"

/*
 * A chunk reflects every change before "low" and none after "high".  Changes in
 * between, DDL included, may or may not show.
 */
typedef struct Watermarks
{
	Position low;
	Position high;
} Watermarks;

/*
 * Sets the range's upper bound so that it holds about that many rows, or leaves
 * it open if the table has no more, or if no index serves the range.  Returns
 * false on a transient error, as snapshot_begin() does.
 */
extern bool snapshot_bound_range(Source *source, const TableDef *table,
								 KeyRange *range, int64 rows);

/*
 * Starts to read a chunk on "reader".  Its rows then come from
 * connection_fetch() in FORMAT_RESULT, with a cell for each column; those not
 * "wanted" are NULL.  Without a range, it is the whole table as of one moment.
 * A range with a condition is read at one moment too.
 *
 * The low watermark is at or after "since", whose GTID set must be exact or
 * NULL.  Without "since" there is no low watermark.  With "exact", which needs
 * "since", the two watermarks are equal for an InnoDB table.
 *
 * No writer on the source waits for longer than the server's max_lock_time.
 * Where that would be needed, this or connection_fetch() raises an error.
 *
 * Returns false on a transient error: a lock timed out, or the table no longer
 * has this definition.  The caller should read on in the log and try again.
 */
extern bool snapshot_begin(Source *source, Connection *reader,
						   const TableDef *table, const bool *wanted,
						   const KeyRange *range, const SourceOffset *since,
						   bool exact, Watermarks *watermarks);

/*
 * Like snapshot_begin(), for any select list.  The rows reflect every change
 * before "since".  If table_reads_lock(), a range may be read by several
 * queries, so that an aggregate gives several rows.
 */
extern bool snapshot_begin_query(Source *source, Connection *reader,
								 const TableDef *table, const char *select_list,
								 const KeyRange *range,
								 const SourceOffset *since);

/*
 * The steps of a read between two watermarks, for a caller that has several
 * under way at once.  "since" is their low watermark once the first function
 * has proved it for all tables, or else the second for one range, after the
 * stream has passed it.  The second returns false on a transient error.
 */
extern bool snapshot_prove_visible(Source *source, Connection *idle,
								   const SourceOffset *since);
extern bool snapshot_wait_for_writers(Source *source, const TableDef *table,
									  const KeyRange *range);

/* A connection for the next two; see connection_open_with(). */
extern Connection *snapshot_open_reader(Source *source, bool required);

/* Sends the query for a range.  Its rows are as snapshot_begin()'s. */
extern void snapshot_send(Connection *reader, const TableDef *table,
						  const bool *wanted, const KeyRange *range);

/*
 * Waits for the first row of a query that was sent.  After that, the end of the
 * log is a high watermark.  Returns false on a transient error.
 */
extern bool snapshot_await(Connection *reader);

/* The two halves of snapshot_bound_range(). */
extern void snapshot_send_bound(Connection *reader, const TableDef *table,
								const KeyRange *range, int64 rows);
extern bool snapshot_await_bound(Connection *reader, const TableDef *table,
								 KeyRange *range);

/*
 * The end of the log, with its exact GTID set where there is one.  As "since",
 * that is the cheapest to prove visible.
 */
extern SourceOffset *snapshot_current_offset(Source *source);

/* Ends the read's transaction.  Call it after the last row. */
extern void snapshot_end(Connection *reader);

#endif
