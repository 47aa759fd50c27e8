/*
 * feed.h
 *		What one scan or one call reads: its changes, from its start to its end.
 */
#ifndef FEED_FEED_H
#define FEED_FEED_H

#include "feed/binding.h"
#include "feed/past_table.h"
#include "feed/slot.h"
#include "feed/snapshot_reader.h"

typedef struct Feed Feed;

typedef struct FeedRequest
{
	Selection selection;
	Start start;
	Slot *slot;		   /* the slot that gave the start, or NULL */
	Position until;	   /* where to stop; its file is empty for no limit */
	int64 max_changes; /* 0 for no limit */
	int wait_ms;
	bool needs_positions; /* a snapshot must know its exact position */
	bool quiet;			  /* an earlier feed has given the warnings */

	/*
	 * Set for a foreign table, which cannot return DDL.  A dropped table then
	 * comes as a truncation, and DDL that changes rows without logging them is
	 * reported.  The remaining fields are for such a reader only.
	 */
	bool rows_only;
	List *columns; /* the names of those that it uses */
	bool needs_table_names;

	/* Set to get the rows as they were at the start, instead of changes. */
	bool is_past;
	List *conditions; /* as in PastRequest */

	/* If conditions have moved the start, where it was. */
	bool narrowed_from_earliest;
	Position table_start;
} FeedRequest;

typedef enum Operation
{
	OPERATION_INSERT = CHANGE_INSERT,
	OPERATION_UPDATE = CHANGE_UPDATE,
	OPERATION_DELETE = CHANGE_DELETE,
	OPERATION_TRUNCATE,
	OPERATION_DDL,
	OPERATION_CASCADE
} Operation;

extern const char *const operation_names[];

typedef struct FeedItem
{
	Operation operation;
	TableName name; /* its table is NULL for all those of a dropped database */
	const LogEntry *entry;
	Feed *feed;
	ConvertContext *values; /* for bind_column() */
	const ColumnLists *columns;
} FeedItem;

/* Opens a feed in a child of the current memory context. */
extern Feed *feed_open(const FeedRequest *request);

/* The next item, valid until the next call.  NULL at the end. */
extern const FeedItem *feed_next(Feed *feed);

/*
 * The column that a declared name stands for at the item's time, following
 * renames.  Returns -1 if the table did not have it then.  A column that a slot
 * leaves out is an error.
 */
extern int feed_find_column(const FeedItem *item, const TableDef *table,
							const char *name);

/* An error context callback that names the feed's last item. */
extern void feed_error_context(void *feed);

/* Moves the slot that is being consumed, if the feed was read to its end. */
extern void feed_confirm(Feed *feed);

/* The stretch of the log that was read; the files are empty if none was. */
typedef struct FeedProgress
{
	Position from;
	Position to;
	uint64 events;
	uint64 bytes;
	uint64 source_rows; /* fetched for a table's past */
} FeedProgress;

extern FeedProgress feed_progress(const Feed *feed);

/* Frees the feed, and warns if it replaced invalid values. */
extern void feed_close(Feed *feed);

#endif
