/*
 * past_table.h
 *		One table's rows as they were at a position of the log.
 */
#ifndef FEED_PAST_TABLE_H
#define FEED_PAST_TABLE_H

#include "feed/log_reader.h"

typedef struct PastTable PastTable;

typedef struct PastRequest
{
	const Selection *selection;
	const SourceOffset *moment;
	TimestampTz time; /* from which the moment was found, or 0 */
	List *columns;	  /* the names of those to read */
	List *conditions; /* Conditions; rows that fail one may be left out */
} PastRequest;

/* What has been read, summed over all tables. */
typedef struct PastCounts
{
	uint64 events;
	uint64 bytes;
	uint64 rows; /* that the source has sent from its tables */
} PastCounts;

/*
 * Reads the log from the moment on, and starts the table's query.  Raises an
 * error if the log lacks what is needed.  Lives in a child of the current
 * memory context.
 */
extern PastTable *past_table_open(const PastRequest *request, TableName name,
								  PastCounts *counts);

/*
 * The next row, valid until the next call, or NULL at the end.  It has the form
 * of a snapshot's, in a table of the requested columns under those very names.
 */
extern const LogEntry *past_table_next(PastTable *table);

extern void past_table_close(PastTable *table);

#endif
