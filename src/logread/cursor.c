/*
 * cursor.c
 *		The log's events, each with its part in its transaction.
 *
 * A group begins with a GTID event, anonymous or not.  If BEGIN or XA START
 * follows, for which MariaDB has flags in that event, the group runs to a
 * commit, a rollback or an XA PREPARE.  Otherwise its first statement ends it.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "common/glue.h"
#include "logread/cursor.h"
#include "logread/gtid_filter.h"
#include "logread/landmarks.h"
#include "logread/read_ahead.h"

typedef enum CursorState
{
	BETWEEN_GROUPS,
	BEFORE_STATEMENT, /* after a GTID event, with no BEGIN so far */
	IN_TRANSACTION,
	GROUP_ENDED /* but the boundary is still before it */
} CursorState;

struct Cursor
{
	MemoryContext context;
	MemoryContext event_context;
	LogSource *source;
	EventReader *reader; /* exactly one of these two is set */
	ReadAhead *read_ahead;
	CursorState state;
	Boundary boundary;
	EventGroup group;
	CursorEvent current;
	AlterPhase alter_phase; /* from MariaDB's GTID event */
	Failure failure;
};

TimestampTz
timestamp_from_unix(int64 microseconds)
{
	return microseconds -
		   (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * USECS_PER_DAY;
}

static Cursor *
cursor_create(LogSource *source, const Boundary *from)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc cursor", ALLOCSET_SMALL_SIZES);
	MemoryContext old = MemoryContextSwitchTo(context);
	Cursor *cursor = palloc0(sizeof(Cursor));

	cursor->context = context;
	cursor->event_context =
		AllocSetContextCreate(context, "mysql_cdc event", ALLOCSET_SMALL_SIZES);
	cursor->source = source;
	cursor->boundary = boundary_copy(from);
	MemoryContextSwitchTo(old);
	return cursor;
}

Cursor *
cursor_open(LogSource *source, const Boundary *from, const Position *until)
{
	Cursor *cursor = cursor_create(source, from);
	MemoryContext old = MemoryContextSwitchTo(cursor->context);

	cursor->reader =
		events_open(source, &from->position, from->file_created, until);
	MemoryContextSwitchTo(old);
	return cursor;
}

void
cursor_record(Cursor *cursor)
{
	events_record(cursor->reader);
}

void
cursor_replay(Cursor *cursor)
{
	events_replay(cursor->reader);
}

Cursor *
cursor_open_read_ahead(LogSource *source, const char *key,
					   const SourceOffset *from, bool in_batches)
{
	ReadAhead *read_ahead = read_ahead_open(source, key, from, in_batches);
	Boundary boundary;
	Cursor *cursor;

	if (read_ahead == NULL)
		return NULL;
	boundary = boundary_from_offset(source, from);
	cursor = cursor_create(source, &boundary);
	cursor->read_ahead = read_ahead;
	return cursor;
}

void
cursor_close(Cursor *cursor)
{
	if (cursor->read_ahead != NULL)
		read_ahead_close(cursor->read_ahead);
	else
		events_close(cursor->reader);
	landmark_remember(cursor->source, &cursor->boundary);
	MemoryContextDelete(cursor->context);
}

Boundary
cursor_finish(Cursor *cursor)
{
	Boundary boundary = boundary_copy(&cursor->boundary);

	cursor_close(cursor);
	return boundary;
}

bool
cursor_ready(Cursor *cursor, int timeout_ms)
{
	cursor_pass(cursor);
	return cursor->read_ahead != NULL ||
		   events_ready(cursor->reader, timeout_ms);
}

const EventGroup *
cursor_group(const Cursor *cursor)
{
	return &cursor->group;
}

const Boundary *
cursor_boundary(const Cursor *cursor)
{
	return &cursor->boundary;
}

bool
cursor_reaches_time(const Cursor *cursor, TimestampTz time)
{
	return cursor->current.end != GROUP_GOES_ON &&
		   cursor->current.end != GROUP_VOID && !cursor->group.is_done &&
		   cursor->group.commit_time >= time;
}

static inline void
check(Cursor *cursor, bool succeeded)
{
	if (unlikely(!succeeded))
		raise_failure_at(&cursor->failure, &cursor->current.event->at);
}

static void
check_order(Cursor *cursor, bool in_order, const char *what)
{
	check(cursor, in_order || fail(&cursor->failure, FAILURE_CORRUPT,
								   "the log has %s", what));
}

/* Starts a group, and moves the boundary along if this is a new file. */
static void
begin_group(Cursor *cursor, const LogEvent *event)
{
	Boundary *boundary = &cursor->boundary;

	if (strcmp(boundary->position.file, event->at.file) != 0)
	{
		boundary->position = event->at;
		boundary->anchor = (Anchor){0};
	}
	boundary->file_created = event->file_created;
	cursor->group.has_gtid = false;
	cursor->group.is_done = false;
	cursor->group.is_xa = false;
	cursor->group.commit_time = 0;
	cursor->group.thread_id = 0;
	cursor->group.client_collation = 0;
	cursor->alter_phase = ALTER_WHOLE;
}

/*
 * Learns the GTIDs before the file from the event at its head.  On MySQL that
 * event lacks what a restore has put into gtid_purged, so that is added.
 */
static void
read_gtid_state(Cursor *cursor, const LogEvent *event)
{
	LogWriter server = log_writer(cursor->source);
	GtidSet *logged;

	if (cursor->boundary.logged != NULL || !server.has_gtids ||
		event->format->is_mariadb != server.is_mariadb)
		return;
	logged = gtid_set_read(context_arena(cursor->context), server.is_mariadb,
						   event->event.body, event->event.body_length,
						   &cursor->failure);
	check(cursor, logged != NULL);

	if (!server.is_mariadb)
		gtid_set_merge(logged, log_gtids(cursor->source, GTIDS_PURGED));
	cursor->boundary.logged = logged;
}

static void
read_gtid(Cursor *cursor, const LogEvent *event)
{
	EventGroup *group = &cursor->group;
	GtidEvent parsed;

	check_order(cursor, cursor->state == BETWEEN_GROUPS,
				"a transaction that begins inside another");
	check(cursor, gtid_event_parse(&event->event, &parsed, &cursor->failure));

	group->has_gtid = !parsed.is_anonymous;
	group->gtid = parsed.gtid;
	if (cursor->boundary.done != NULL)
		group->is_done = gtid_filter_excludes(
			&cursor->boundary, group->has_gtid ? &group->gtid : NULL);
	if (parsed.commit_time != 0)
		group->commit_time = timestamp_from_unix(parsed.commit_time);
	group->is_xa = parsed.xa_prepared;
	group->thread_id = parsed.thread_id;
	cursor->alter_phase = parsed.alter_phase;
	cursor->state = parsed.gtid.is_mariadb && !parsed.standalone
						? IN_TRANSACTION
						: BEFORE_STATEMENT;
}

/* Sets the event's role.  Outside BEGIN and COMMIT it also ends its group. */
static void
take_change(Cursor *cursor, EventRole kind)
{
	cursor->current.kind = kind;
	if (cursor->state != IN_TRANSACTION)
		cursor->current.end = GROUP_COMMIT;
}

/* MariaDB can log an ALTER twice: when it starts, and when it ends. */
static bool
takes_effect(AlterPhase phase)
{
	return phase == ALTER_WHOLE || phase == ALTER_COMMIT;
}

static void
read_query(Cursor *cursor, const LogEvent *event)
{
	CursorEvent *current = &cursor->current;
	QueryEvent *query = &current->query;

	MemoryContextReset(cursor->event_context);
	check(cursor,
		  query_parse(&event->event, context_arena(cursor->event_context),
					  query, &cursor->failure));
	if (cursor->group.thread_id == 0)
		cursor->group.thread_id = query->thread_id;
	if (query->kind == QUERY_BEGIN)
		cursor->group.client_collation = query->statement.client_collation;
	switch (query->kind)
	{
		case QUERY_XA_START:
			cursor->group.is_xa = true;
			cursor->state = IN_TRANSACTION;
			break;
		case QUERY_BEGIN:
			cursor->state = IN_TRANSACTION;
			break;
		case QUERY_COMMIT:
			current->end = GROUP_COMMIT;
			break;
		case QUERY_ROLLBACK:
			current->end = GROUP_ROLLBACK;
			break;
		case QUERY_SAVEPOINT:
			take_change(cursor, ROLE_SAVEPOINT);
			break;
		case QUERY_ROLLBACK_TO:
			take_change(cursor, ROLE_ROLLBACK_TO);
			break;
		case QUERY_XA_END:
			break;
		case QUERY_XA_COMMIT:
		case QUERY_XA_ROLLBACK:
			check(cursor, xa_id_parse(query->argument, query->argument_length,
									  &cursor->group.xa, &cursor->failure));

			/*
			 * In the same group as its rows, it ends a one-phase XA
			 * transaction.
			 */
			if (cursor->state == IN_TRANSACTION)
				current->end = query->kind == QUERY_XA_COMMIT ? GROUP_COMMIT
															  : GROUP_ROLLBACK;
			else
				current->end = query->kind == QUERY_XA_COMMIT
								   ? GROUP_XA_COMMIT
								   : GROUP_XA_ROLLBACK;
			break;
		case QUERY_OTHER:
			take_change(cursor, takes_effect(cursor->alter_phase) &&
										takes_effect(query->alter_phase)
									? ROLE_STATEMENT
									: ROLE_FRAME);
			break;
	}
}

static void
read_xa_prepare(Cursor *cursor, const LogEvent *event)
{
	bool one_phase;

	check(cursor, xa_prepare_parse(&event->event, &cursor->group.xa, &one_phase,
								   &cursor->failure));
	cursor->current.end = one_phase ? GROUP_COMMIT : GROUP_XA_PREPARE;
}

/* Works out the event's role, and whether it ends its group. */
static void
read_event(Cursor *cursor, const LogEvent *event)
{
	CursorEvent *current = &cursor->current;
	EventClass class = event_class(&event->event);

	switch (class)
	{
		case CLASS_TABLE_MAP:
		case CLASS_ROWS:
			check_order(cursor, cursor->state == IN_TRANSACTION,
						"rows outside a transaction");
			current->kind = class == CLASS_ROWS ? ROLE_ROWS : ROLE_TABLE_MAP;
			break;
		case CLASS_GTID:
			read_gtid(cursor, event);
			break;
		case CLASS_QUERY:
			read_query(cursor, event);
			break;
		case CLASS_XID:
			current->end = GROUP_COMMIT;
			break;
		case CLASS_XA_PREPARE:
			read_xa_prepare(cursor, event);
			break;
		case CLASS_FORMAT:
			begin_group(cursor, event);
			current->end = GROUP_VOID;
			break;
		case CLASS_GTID_STATE:
			read_gtid_state(cursor, event);
			break;
		case CLASS_IGNORABLE:
		case CLASS_ROTATE:
		case CLASS_HEARTBEAT:
			break;
		case CLASS_INCIDENT:
		case CLASS_PAYLOAD:
		case CLASS_UNKNOWN:
			take_change(cursor, ROLE_OBSTACLE);
			break;
	}
}

static void
end_group(Cursor *cursor, const LogEvent *event)
{
	check_order(cursor, !event->payload_goes_on,
				"a compressed transaction that goes on after its end");
	cursor->group.time_is_truncated = cursor->group.commit_time == 0;
	if (cursor->group.time_is_truncated)
		cursor->group.commit_time =
			timestamp_from_unix(event->event.timestamp * USECS_PER_SEC);
	cursor->state = GROUP_ENDED;
}

const CursorEvent *
cursor_next(Cursor *cursor)
{
	CursorEvent *current = &cursor->current;

	CHECK_FOR_INTERRUPTS();
	cursor_pass(cursor);
	current->event = cursor->read_ahead ? read_ahead_next(cursor->read_ahead)
										: events_next(cursor->reader);
	if (current->event == NULL)
		return NULL;

	current->kind = ROLE_FRAME;
	current->end = GROUP_GOES_ON;
	if (cursor->state == BETWEEN_GROUPS)
		begin_group(cursor, current->event);
	read_event(cursor, current->event);

	if (cursor->state == BETWEEN_GROUPS && current->end == GROUP_GOES_ON)
		current->end = GROUP_VOID;
	if (current->end != GROUP_GOES_ON)
		end_group(cursor, current->event);
	return current;
}

/* Adds a group that has been read to the boundary's GTID sets. */
static void
pass_gtid(Boundary *boundary, const EventGroup *group)
{
	/* After an anonymous transaction, no GTID set describes the boundary. */
	if (!group->has_gtid)
		boundary->logged = NULL;
	else if (boundary->logged != NULL)
		gtid_set_add(boundary->logged, &group->gtid);

	if (boundary->done == NULL || !group->has_gtid)
		return;
	if (!group->is_done)
		gtid_set_add(boundary->done, &group->gtid);
	else
		gtid_filter_settle(boundary);
}

void
cursor_pass(Cursor *cursor)
{
	Boundary *boundary = &cursor->boundary;
	const CursorEvent *current = &cursor->current;
	uint64 segment;

	if (cursor->state != GROUP_ENDED)
		return;
	cursor->state = BETWEEN_GROUPS;
	segment = boundary->position.pos / LANDMARK_SPACING;
	boundary->position.pos = current->event->end;
	if (current->end == GROUP_VOID)
		return;

	boundary->anchor = anchor_of(current->event);

	/* MariaDB's incidents have no GTID. */
	if (cursor->group.has_gtid || current->kind != ROLE_OBSTACLE)
		pass_gtid(boundary, &cursor->group);
	if (boundary->position.pos / LANDMARK_SPACING != segment)
		landmark_remember(cursor->source, boundary);
}
