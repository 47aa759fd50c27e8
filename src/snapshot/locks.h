/*
 * locks.h
 *		Keeping the source's writers from waiting long for our reads.
 */
#ifndef SNAPSHOT_LOCKS_H
#define SNAPSHOT_LOCKS_H

#include "snapshot/key_range.h"

/* Whether a plain SELECT keeps the table's writers out, as with MyISAM. */
extern bool table_reads_lock(Source *source, const TableDef *table);

/*
 * A SELECT that the server ends in time for its locks to be gone within
 * max_lock_time, if they are kept for "more_ms" after it.
 */
extern const char *time_limited(Source *source, const char *select,
								int more_ms);
extern bool ran_out_of_time(int error);

/* Runs time-limited statements on a range.  Gives 0 or MySQL's error. */
typedef int (*PieceAction)(const KeyRange *piece, void *arg);

/*
 * Cuts a range into pieces for which the action ends in time.  Gives 0 or
 * MySQL's error, which says ran_out_of_time() if no piece is small enough.
 */
extern int for_each_piece(Connection *connection, Source *source,
						  const TableDef *table, const KeyRange *range,
						  PieceAction action, void *arg);

/*
 * Makes the reader's next query fail if it keeps DDL waiting.  Until it has
 * sent a row, it may itself be waiting for that DDL; so it is not blamed then,
 * unless it is a scan that stays silent for long.
 */
extern void give_way_to_ddl(Connection *reader, const TableDef *table,
							bool is_silent);

/*
 * Reads a range of a table whose reads lock, for connection_fetch(), and sets
 * the high watermark.  "at_once" forbids several queries.  Returns false on a
 * transient error.
 */
extern bool read_locking_table(Source *source, Connection *reader,
							   const TableDef *table, const char *select_list,
							   const KeyRange *range, bool at_once,
							   Position *high);

/* "advice" is a sentence with what else would help. */
extern void refuse_long_lock(Source *source, const TableDef *table,
							 const char *cause, const char *advice)
	__attribute__((noreturn));

#endif
