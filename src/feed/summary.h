/*
 * summary.h
 *		What each transaction did, told without any table's definition.
 */
#ifndef FEED_SUMMARY_H
#define FEED_SUMMARY_H

#include "binlog/rows.h"
#include "stream/stream.h"

typedef struct SummaryReader SummaryReader;

/* It covers only the selected tables. */
typedef struct Summary
{
	Transaction transaction;
	const char *gtid;			 /* or NULL */
	int64 rows[ROWS_DELETE + 1]; /* by RowsKind */
	bool rows_unknown;			 /* it changed rows that cannot be counted */
	List *tables;				 /* TableNames, in order of appearance */
	List *queries;				 /* of the type text */
} Summary;

/*
 * Opens a reader in the current memory context.  Without patterns, it returns
 * every transaction.  "until" is as in StreamOptions.
 */
extern SummaryReader *summary_reader_open(Source *source, const Start *start,
										  const TimestampTz *until,
										  const Patterns *tables);

/* The next one, valid until the next call.  NULL at the end. */
extern const Summary *summary_reader_next(SummaryReader *reader);

extern void summary_reader_close(SummaryReader *reader);

#endif
