/*
 * log_reader.h
 *		The changes in a stretch of the log, one by one.
 */
#ifndef FEED_LOG_READER_H
#define FEED_LOG_READER_H

#include "feed/cascades.h"

typedef struct LogReader LogReader;

/* A row, a statement or a cascade, with its transaction. */
typedef struct LogEntry
{
	Change change;			/* "statement" is NULL unless it is one */
	const Cascade *cascade; /* if set, "change" is the row that caused it */
	const Gap *gap;			/* if set, "change" means nothing; see Selection */
	bool is_snapshot_row;
	const Transaction *transaction;
	const char *gtid;
	const text *query; /* of a row, if it is logged and the reader needs it */
} LogEntry;

/* The table of a row or a cascade. */
static inline const TableDef *
entry_table(const LogEntry *entry)
{
	return entry->cascade ? entry->cascade->child : entry->change.table->def;
}

static inline Start
stored_start(const SourceOffset *offset)
{
	return (Start){.kind = START_STORED, .offset = *offset};
}

/*
 * Opens a reader in the current memory context.  With a wait_ms of 0 it stops
 * at the current end of the log.  Otherwise it follows the log for that long.
 */
extern LogReader *log_reader_open(const Selection *selection, KeyGraph *graph,
								  const Start *start, int wait_ms);

/* Leaves out the transactions that start at or after the position. */
extern void log_reader_stop_at(LogReader *reader, const Position *until);

/* Stops the reader once the transaction in progress is complete. */
extern void log_reader_stop_at_commit(LogReader *reader);

/* Valid until the next call; NULL at the end. */
extern const LogEntry *log_reader_next(LogReader *reader);

/* The reader's stream, to be asked for its position and its counts. */
extern Stream *log_reader_stream(const LogReader *reader);

extern void log_reader_close(LogReader *reader);

#endif
