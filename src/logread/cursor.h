/*
 * cursor.h
 *		The log's events, each with its part in its transaction.
 *
 * A group is what the log holds between two boundaries: a transaction, a DDL
 * statement, one half of an XA transaction, or an event that stands alone.
 */
#ifndef LOGREAD_CURSOR_H
#define LOGREAD_CURSOR_H

#include "datatype/timestamp.h"

#include "binlog/query.h"
#include "logread/boundary.h"

typedef enum EventRole
{
	ROLE_FRAME, /* BEGIN, COMMIT and whatever else holds no change */
	ROLE_TABLE_MAP,
	ROLE_ROWS,
	ROLE_STATEMENT,
	ROLE_SAVEPOINT,
	ROLE_ROLLBACK_TO,
	ROLE_OBSTACLE /* an incident, or an event that is not understood */
} EventRole;

typedef enum GroupEnd
{
	GROUP_GOES_ON,
	GROUP_VOID, /* it held no change, or a crash cut it short */
	GROUP_COMMIT,
	GROUP_ROLLBACK,
	GROUP_XA_PREPARE,
	GROUP_XA_COMMIT,
	GROUP_XA_ROLLBACK
} GroupEnd;

/* Valid until the next cursor_next(). */
typedef struct CursorEvent
{
	const LogEvent *event;
	EventRole kind;
	GroupEnd end;
	QueryEvent query; /* of a statement or a savepoint */
} CursorEvent;

typedef struct EventGroup
{
	bool has_gtid;
	Gtid gtid;
	bool is_done; /* a start by GTID leaves it out */
	bool is_xa;
	XaId xa;				 /* known at the group's end */
	TimestampTz commit_time; /* likewise */
	bool time_is_truncated;	 /* to the second, as on MariaDB and MySQL 5.7 */

	/* Of the session that ran it; 0 where the log does not tell. */
	uint32 thread_id;
	uint16 client_collation;
} EventGroup;

typedef struct Cursor Cursor;

/* As events_open(), events_close() and events_ready(). */
extern Cursor *cursor_open(LogSource *source, const Boundary *from,
						   const Position *until);
extern void cursor_close(Cursor *cursor);
extern bool cursor_ready(Cursor *cursor, int timeout_ms);

/* As events_record() and events_replay(), after cursor_open(). */
extern void cursor_record(Cursor *cursor);
extern void cursor_replay(Cursor *cursor);

/* A cursor over read_ahead_open(), or NULL if that returns NULL. */
extern Cursor *cursor_open_read_ahead(LogSource *source, const char *key,
									  const SourceOffset *from,
									  bool in_batches);

/* The next event, or NULL at "until".  Passes a group that has ended. */
extern const CursorEvent *cursor_next(Cursor *cursor);

/* Moves the boundary past the group that has ended, if it is not there yet. */
extern void cursor_pass(Cursor *cursor);

/*
 * The group of the last event.  The boundary is the one before that group,
 * until cursor_pass() moves it.
 */
extern const EventGroup *cursor_group(const Cursor *cursor);
extern const Boundary *cursor_boundary(const Cursor *cursor);

/* Closes the cursor, and returns its boundary in the current memory context. */
extern Boundary cursor_finish(Cursor *cursor);

extern TimestampTz timestamp_from_unix(int64 microseconds);

/* Whether the last event ends a transaction of that commit time or later. */
extern bool cursor_reaches_time(const Cursor *cursor, TimestampTz time);

#endif
