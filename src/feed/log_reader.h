/*
 * log_reader.h
 *		The changes in a stretch of the log, one by one.
 */
#ifndef FEED_LOG_READER_H
#define FEED_LOG_READER_H

#include "feed/selection.h"
#include "stream/stream.h"

typedef struct LogReader LogReader;

/* A row or a statement, with its transaction. */
typedef struct LogEntry
{
	Change change; /* "statement" is NULL for a row */
	const Transaction *transaction;
	const char *gtid;
} LogEntry;

typedef struct ReadCounts
{
	uint64 events;
	uint64 bytes;
} ReadCounts;

static inline Start
stored_start(const SourceOffset *offset)
{
	return (Start){.kind = START_STORED, .offset = *offset};
}

/*
 * Reads to the present end of the log or, given a time, waits so long for
 * more.  Lives in the current memory context.
 */
extern LogReader *log_reader_open(const Selection *selection,
								  SchemaHistory *history, const Start *start,
								  int wait_ms);

/* Leaves out the transactions that start at or after the position. */
extern void log_reader_stop_at(LogReader *reader, const Position *until);

/* Makes the transaction in progress the last. */
extern void log_reader_stop_at_commit(LogReader *reader);

/* Valid until the next call; NULL at the end. */
extern const LogEntry *log_reader_next(LogReader *reader);

/* Where another reader would go on, once this one is at its end; palloc'd. */
extern SourceOffset *log_reader_offset(LogReader *reader);
extern const Position *log_reader_position(const LogReader *reader);

/* Adds what it has read so far. */
extern void log_reader_count(const LogReader *reader, ReadCounts *counts);
extern void log_reader_close(LogReader *reader);

#endif
