/*
 * feed.h
 *		What one scan or one call reads: its changes, from its start to its end.
 */
#ifndef FEED_FEED_H
#define FEED_FEED_H

#include "feed/initial.h"
#include "feed/slot.h"
#include "value/convert.h"

typedef struct Feed Feed;

typedef struct FeedRequest
{
	Selection selection;
	Start start;
	Slot *slot;		/* that the start is of, or NULL */
	Position until; /* no later transaction; the file is empty for no limit */
	bool narrowed_from_earliest; /* conditions moved the start from there */
	int64 max_changes;			 /* 0 for no limit */
	int wait_ms;

	/*
	 * For a reader that cannot show DDL: a dropped table is an emptied one, and
	 * rows that DDL changed without a trace get a warning.
	 */
	bool rows_only;
	bool needs_positions;
	bool quiet; /* an earlier feed has given the warnings */
	ColumnChooser choose_columns;
	void *choose_arg;
} FeedRequest;

typedef enum Operation
{
	OPERATION_INSERT = CHANGE_INSERT,
	OPERATION_UPDATE = CHANGE_UPDATE,
	OPERATION_DELETE = CHANGE_DELETE,
	OPERATION_TRUNCATE,
	OPERATION_DDL
} Operation;

extern const char *const operation_names[];

typedef struct FeedItem
{
	Operation operation;
	TableName name; /* its table is NULL for all those of a dropped database */
	const LogEntry *entry;
} FeedItem;

static inline bool
is_present_row(const FeedItem *item)
{
	return item->entry->change.seq == 0;
}

/* Lives in a child of the current memory context. */
extern Feed *feed_open(const FeedRequest *request);

/* Valid until the next call; NULL at the end. */
extern const FeedItem *feed_next(Feed *feed);

/* A converter for a column of an item's table, in the current context. */
extern Converter *feed_converter(Feed *feed, const StreamTable *table,
								 int column, PgType type);

/* An error context callback that names the feed's last item. */
extern void feed_error_context(void *feed);

/* Moves a slot that is being consumed, once, if the feed is at its end. */
extern void feed_confirm(Feed *feed);

/* The stretch of the log that was read; the files are empty if none was. */
typedef struct FeedProgress
{
	Position from;
	Position to;
	ReadCounts counts;
} FeedProgress;

extern FeedProgress feed_progress(const Feed *feed);

/* Warns of the values that were replaced. */
extern void feed_close(Feed *feed);

#endif
