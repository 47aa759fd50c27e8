/*
 * stream.c
 *		The change iterator that every reader of the log shares.
 *
 * It alternates between two jobs: receiving a group of events into records,
 * and playing those back.  Receiving decodes nothing but a table map's name. It
 * drops the statements that touch no wanted table, so most of another
 * application's traffic never reaches the spool, or gets as far as a BEGIN.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "binlog/rows.h"
#include "common/glue.h"
#include "stream/playback.h"
#include "stream/xa.h"

typedef enum StreamState
{
	RECEIVING,
	AT_XA_COMMIT, /* begun, and the prepared half is not loaded yet */
	PLAYING,
	ENDED
} StreamState;

/* What the group being received holds so far. */
typedef struct Received
{
	uint64 wanted_end; /* where the last wanted record ends; 0 if none */
	bool keeps_all;	   /* the filter's answers may change before playback */

	/* The current statement, once it has a table map. */
	bool in_statement;
	bool statement_wanted;
	uint64 statement_start;
} Received;

struct Stream
{
	MemoryContext context;
	MemoryContext scratch;
	LogWriter writer; /* when the stream was opened */
	StreamOptions options;
	bool history_is_ahead; /* the history already has the DDL that GTIDs exclude
							*/
	StreamState state;

	Cursor *cursor;
	TableCache *tables;
	PreparedSet *prepared;
	Records records;
	Playback *playback;

	Transaction transaction;
	Position prepared_at;
	char gtid[GTID_TEXT_SIZE]; /* empty until asked for */
	uint64 events_read;
	uint64 bytes_read;
};

static Cursor *
open_cursor(LogSource *source, const Start *start, const StreamOptions *options)
{
	Cursor *cursor = NULL;
	Boundary from;
	Position end;

	if (options->read_ahead_key && start->kind == START_STORED &&
		!options->follow)
		cursor = cursor_open_read_ahead(source, options->read_ahead_key,
										&start->offset, options->in_batches);
	if (cursor != NULL)
		return cursor;
	from = start_boundary(source, start);
	if (!options->follow)
		end = log_end(source);
	cursor = cursor_open(source, &from, options->follow ? NULL : &end);
	cursor_replay(cursor);
	return cursor;
}

Stream *
stream_open(Source *source, const Start *start, const StreamOptions *options)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc stream", ALLOCSET_DEFAULT_SIZES);
	MemoryContext old = MemoryContextSwitchTo(context);
	Stream *stream = palloc0(sizeof(Stream));

	stream->cursor = open_cursor(source_log(source), start, options);
	stream->context = context;
	stream->scratch = AllocSetContextCreate(context, "mysql_cdc scratch",
											ALLOCSET_SMALL_SIZES);
	stream->writer = log_writer(source_log(source));
	stream->options = *options;
	stream->history_is_ahead = start->kind == START_STORED;
	stream->tables = table_cache_create(source, &stream->options);
	stream->prepared = prepared_create(source_log(source));
	stream->records.spool = spool_create();
	stream->playback =
		playback_create(&stream->options, stream->tables, &stream->records);
	MemoryContextSwitchTo(old);
	return stream;
}

void
stream_close(Stream *stream)
{
	cursor_close(stream->cursor);
	MemoryContextDelete(stream->context);
}

static void
begin_statement(Stream *stream, Received *received)
{
	if (received->in_statement)
		return;
	received->in_statement = true;
	received->statement_wanted = received->keeps_all;
	received->statement_start = spool_size(stream->records.spool);
}

static void
receive_table_map(Stream *stream, Received *received,
				  const CursorEvent *current)
{
	Failure failure;
	uint64 id;
	MappedTable *table =
		table_cache_find(stream->tables, &current->event->event, &id, &failure);

	if (table == NULL)
		raise_failure_at(&failure, &current->event->at);
	begin_statement(stream, received);
	received->statement_wanted |= table->wanted;
	records_add(&stream->records, current);
}

/* Keeps a rows event, or drops its statement if no table of it is wanted. */
static void
receive_rows(Stream *stream, Received *received, const CursorEvent *current)
{
	/* Playback reports rows that have no table map. */
	bool wanted = !received->in_statement || received->statement_wanted;
	bool kept = wanted || stream->options.number_all;
	bool ends_statement = rows_end_statement(&current->event->event);

	if (kept)
		records_add(&stream->records, current);
	if (wanted)
		received->wanted_end = spool_size(stream->records.spool);
	if (ends_statement && !kept)
		spool_truncate(stream->records.spool, received->statement_start);
	if (ends_statement)
		received->in_statement = false;
}

/*
 * A server may put a statement's text before its table maps.  Its start is kept
 * as the first record of the statement, and so is dropped with an unwanted one.
 */
static void
receive_annotation(Stream *stream, Received *received,
				   const CursorEvent *current)
{
	begin_statement(stream, received);
	records_add(&stream->records, current);
}

static void
receive_event(Stream *stream, Received *received, const CursorEvent *current)
{
	if (current->kind == ROLE_TABLE_MAP)
		receive_table_map(stream, received, current);
	else if (current->kind == ROLE_ROWS)
		receive_rows(stream, received, current);
	else
	{
		records_add(&stream->records, current);
		received->in_statement = false;
		if (current->kind == ROLE_STATEMENT || current->kind == ROLE_OBSTACLE)
			received->wanted_end = spool_size(stream->records.spool);

		/* CREATE TABLE ... SELECT may make its own table wanted. */
		received->keeps_all |= current->kind == ROLE_STATEMENT;
	}
}

/* DDL that a GTID set leaves out has still changed the tables. */
static void
follow_excluded_ddl(Stream *stream, const CursorEvent *current)
{
	if (current->kind != ROLE_STATEMENT || stream->history_is_ahead)
		return;
	history_follow(stream->options.history, &current->query.statement,
				   stream_position(stream));
	table_cache_clear(stream->tables);
}

/* Receives a group.  Returns its last event, or NULL at the end of the log. */
static const CursorEvent *
receive_group(Stream *stream, Received *received)
{
	const EventGroup *group = cursor_group(stream->cursor);
	const CursorEvent *current;

	while ((current = cursor_next(stream->cursor)) != NULL)
	{
		stream->events_read++;
		if (!current->event->payload_goes_on)
			stream->bytes_read += current->event->end - current->event->at.pos;

		/*
		 * Keep all of an XA transaction: by the time that it commits the filter
		 * may have changed, and its commit has a GTID of its own.
		 */
		received->keeps_all |= group->is_xa;
		if (group->is_done && !group->is_xa)
			follow_excluded_ddl(stream, current);
		else if (current->kind != ROLE_FRAME)
			receive_event(stream, received, current);
		else if (event_is_annotation(&current->event->event))
			receive_annotation(stream, received, current);
		if (current->end != GROUP_GOES_ON)
			break;
	}
	return current;
}

/* Decides what to do with a complete group; returns the stream's next state. */
static StreamState
conclude_group(Stream *stream, const Received *received, GroupEnd end)
{
	const EventGroup *group = cursor_group(stream->cursor);

	if (end == GROUP_XA_PREPARE)
		prepared_add(stream->prepared, &group->xa, stream_position(stream),
					 &stream->records);
	else if (end == GROUP_XA_COMMIT && !group->is_done)
		return AT_XA_COMMIT;
	else if (end == GROUP_XA_COMMIT || end == GROUP_XA_ROLLBACK)
		prepared_drop(stream->prepared, &group->xa);
	else if (end != GROUP_VOID && !group->is_done && received->wanted_end > 0)
		return PLAYING;
	return RECEIVING;
}

Transaction
transaction_of_group(const Cursor *cursor, const CursorEvent *last)
{
	const EventGroup *group = cursor_group(cursor);

	return (Transaction){.start = cursor_boundary(cursor)->position,
						 .next_pos = last->event->end,
						 .commit_time = group->commit_time,
						 .server_id = last->event->event.server_id,
						 .thread_id = group->thread_id,
						 .client_collation = group->client_collation};
}

static void
begin_transaction(Stream *stream, const Received *received,
				  const CursorEvent *last)
{
	Transaction *transaction = &stream->transaction;

	*transaction = transaction_of_group(stream->cursor, last);
	stream->gtid[0] = '\0';
	if (last->end == GROUP_ROLLBACK)
		records_roll_back(&stream->records);
	playback_begin(stream->playback, &transaction->start,
				   transaction->start.file, received->wanted_end);
}

static void
pass_group(Stream *stream)
{
	cursor_pass(stream->cursor);
	records_clear(&stream->records);
	stream->state = RECEIVING;
}

/* Receives the next group, and either begins its playback or passes over it. */
static StreamItem
receive(Stream *stream, int timeout_ms)
{
	Received received = {0};
	const CursorEvent *last;

	if (stream->options.follow && !cursor_ready(stream->cursor, timeout_ms))
		return STREAM_IDLE;
	if (table_cache_is_full(stream->tables))
		table_cache_clear(stream->tables);

	last = receive_group(stream, &received);
	if (last == NULL ||
		(stream->options.until != NULL &&
		 cursor_reaches_time(stream->cursor, *stream->options.until)))
	{
		stream->state = ENDED;
		return STREAM_END;
	}
	stream->state = conclude_group(stream, &received, last->end);
	if (stream->state == RECEIVING)
	{
		pass_group(stream);
		return STREAM_PASSED;
	}
	begin_transaction(stream, &received, last);
	return STREAM_BEGIN;
}

static void
finish_xa_commit(Stream *stream)
{
	prepared_drop(stream->prepared, &cursor_group(stream->cursor)->xa);
	stream->state = PLAYING;
}

static void
load_prepared_half(Stream *stream)
{
	const Position *start = &stream->transaction.start;
	MemoryContext old = MemoryContextSwitchTo(stream->scratch);

	stream->prepared_at =
		prepared_load(stream->prepared, &cursor_group(stream->cursor)->xa,
					  start, false, &stream->records);
	MemoryContextSwitchTo(old);
	playback_begin(stream->playback, start, stream->prepared_at.file,
				   spool_size(stream->records.spool));
	finish_xa_commit(stream);
}

StreamItem
stream_next(Stream *stream, int timeout_ms, Change *change)
{
	StreamItem item;

	if (stream->state == ENDED)
		return STREAM_END;
	if (stream->state == RECEIVING)
	{
		MemoryContext old = MemoryContextSwitchTo(stream->scratch);

		MemoryContextReset(stream->scratch);
		item = receive(stream, timeout_ms);
		MemoryContextSwitchTo(old);
		return item;
	}

	if (stream->state == AT_XA_COMMIT)
		load_prepared_half(stream);
	item = playback_next(stream->playback, change);
	if (item == STREAM_COMMIT)
		pass_group(stream);
	return item;
}

void
stream_skip_transaction(Stream *stream)
{
	Assert(stream->state == AT_XA_COMMIT || stream->state == PLAYING);
	if (stream->state == AT_XA_COMMIT)
		finish_xa_commit(stream);
	playback_skip(stream->playback);
}

const Transaction *
stream_transaction(const Stream *stream)
{
	return &stream->transaction;
}

const char *
stream_gtid(Stream *stream)
{
	const EventGroup *group = cursor_group(stream->cursor);

	if (!group->has_gtid)
		return NULL;
	if (stream->gtid[0] == '\0')
		gtid_print(&group->gtid, stream->gtid);
	return stream->gtid;
}

const Position *
stream_position(const Stream *stream)
{
	return &cursor_boundary(stream->cursor)->position;
}

SourceOffset *
stream_offset(Stream *stream)
{
	return boundary_to_offset(cursor_boundary(stream->cursor), stream->writer);
}

void
stream_counts(const Stream *stream, uint64 *events, uint64 *bytes)
{
	*events = stream->events_read;
	*bytes = stream->bytes_read;
}

void
stream_forget_tables(Stream *stream)
{
	Assert(stream->state != PLAYING);
	table_cache_clear(stream->tables);
}
