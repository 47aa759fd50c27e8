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
typedef struct Receipt
{
	uint64 wanted_end; /* of the last record that needs playing; 0 if none */
	bool keeps_all;	   /* the filter is not to be trusted with its rows */

	/* The current statement, once it has a table map. */
	bool in_statement;
	bool statement_wanted;
	uint64 statement_start;
} Receipt;

struct Stream
{
	MemoryContext context;
	MemoryContext scratch;
	const char *identity; /* the source may come to lead to another server */
	StreamOptions options;
	bool history_is_ahead; /* it has followed the DDL that GTIDs leave out */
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

Stream *
stream_open(Source *source, const Start *start, const StreamOptions *options)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc stream", ALLOCSET_DEFAULT_SIZES);
	MemoryContext old = MemoryContextSwitchTo(context);
	Stream *stream = palloc0(sizeof(Stream));
	Boundary from = start_boundary(source_log(source), start);
	Position end;

	stream->context = context;
	stream->scratch = AllocSetContextCreate(context, "mysql_cdc scratch",
											ALLOCSET_SMALL_SIZES);
	stream->identity = pstrdup(source_info(source)->identity);
	stream->options = *options;
	stream->history_is_ahead = start->kind == START_STORED;
	stream->tables = table_cache_create(source, &stream->options);
	stream->prepared = prepared_create(source_log(source));
	stream->records.spool = spool_create();
	stream->playback =
		playback_create(&stream->options, stream->tables, &stream->records);

	if (!options->follow)
		end = source_log_end(source, NULL);
	stream->cursor =
		cursor_open(source_log(source), &from, options->follow ? NULL : &end);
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
receive_table_map(Stream *stream, Receipt *receipt, const CursorEvent *step)
{
	Failure failure;
	uint64 id;
	MappedTable *table =
		table_cache_find(stream->tables, &step->event->event, &id, &failure);

	if (table == NULL)
		raise_failure_at(&failure, &step->event->at);
	if (!receipt->in_statement)
	{
		receipt->in_statement = true;
		receipt->statement_wanted = receipt->keeps_all;
		receipt->statement_start = spool_size(stream->records.spool);
	}
	receipt->statement_wanted |= table->wanted;
	records_add(&stream->records, step);
}

static void
receive_rows(Stream *stream, Receipt *receipt, const CursorEvent *step)
{
	/* Playback reports rows that have no table map. */
	bool wanted = !receipt->in_statement || receipt->statement_wanted;
	bool kept = wanted || stream->options.number_all;
	Failure failure;
	RowsEvent rows;

	if (!rows_parse(&step->event->event, &rows, &failure))
		raise_failure_at(&failure, &step->event->at);
	if (kept)
		records_add(&stream->records, step);
	if (wanted)
		receipt->wanted_end = spool_size(stream->records.spool);
	if (rows.ends_statement && !kept)
		spool_truncate(stream->records.spool, receipt->statement_start);
	if (rows.ends_statement)
		receipt->in_statement = false;
}

static void
receive_step(Stream *stream, Receipt *receipt, const CursorEvent *step)
{
	if (step->kind == ROLE_TABLE_MAP)
		receive_table_map(stream, receipt, step);
	else if (step->kind == ROLE_ROWS)
		receive_rows(stream, receipt, step);
	else
	{
		records_add(&stream->records, step);
		receipt->in_statement = false;
		if (step->kind == ROLE_STATEMENT || step->kind == ROLE_OBSTACLE)
			receipt->wanted_end = spool_size(stream->records.spool);

		/* CREATE TABLE ... SELECT may make its own table wanted. */
		receipt->keeps_all |= step->kind == ROLE_STATEMENT;
	}
}

/* DDL that a GTID set leaves out has still changed the tables. */
static void
pass_done_step(Stream *stream, const CursorEvent *step)
{
	if (step->kind != ROLE_STATEMENT || stream->history_is_ahead)
		return;
	history_follow(stream->options.history, &step->query.statement,
				   stream_position(stream));
	table_cache_clear(stream->tables);
}

/* Returns its last step, or NULL at the end of the log. */
static const CursorEvent *
receive_group(Stream *stream, Receipt *receipt)
{
	const Group *group = cursor_group(stream->cursor);
	const CursorEvent *step;

	while ((step = cursor_next(stream->cursor)) != NULL)
	{
		stream->events_read++;
		if (!step->event->payload_goes_on)
			stream->bytes_read += step->event->end - step->event->at.pos;

		/* An XA transaction may commit under another filter, or GTID. */
		receipt->keeps_all |= group->is_xa;
		if (group->is_done && !group->is_xa)
			pass_done_step(stream, step);
		else if (step->kind != ROLE_FRAME)
			receive_step(stream, receipt, step);
		if (step->end != GROUP_GOES_ON)
			break;
	}
	return step;
}

/* The state that a complete group leads to. */
static StreamState
conclude_group(Stream *stream, const Receipt *receipt, GroupEnd end)
{
	const Group *group = cursor_group(stream->cursor);

	if (end == GROUP_XA_PREPARE)
		prepared_add(stream->prepared, &group->xa, stream_position(stream),
					 &stream->records);
	else if (end == GROUP_XA_COMMIT && !group->is_done)
		return AT_XA_COMMIT;
	else if (end == GROUP_XA_COMMIT || end == GROUP_XA_ROLLBACK)
		prepared_drop(stream->prepared, &group->xa);
	else if (end != GROUP_VOID && !group->is_done && receipt->wanted_end > 0)
		return PLAYING;
	return RECEIVING;
}

static void
begin_transaction(Stream *stream, const Receipt *receipt,
				  const CursorEvent *last)
{
	Transaction *transaction = &stream->transaction;

	transaction->start = *stream_position(stream);
	transaction->next_pos = last->event->end;
	transaction->commit_time = cursor_group(stream->cursor)->commit_time;
	stream->gtid[0] = '\0';
	if (last->end == GROUP_ROLLBACK)
		records_roll_back(&stream->records);
	playback_begin(stream->playback, &transaction->start,
				   transaction->start.file, receipt->wanted_end);
}

static void
pass_group(Stream *stream)
{
	cursor_pass(stream->cursor);
	records_clear(&stream->records);
	stream->state = RECEIVING;
}

static StreamItem
receive(Stream *stream, int timeout_ms)
{
	Receipt receipt = {0};
	const CursorEvent *last;

	if (stream->options.follow && !cursor_ready(stream->cursor, timeout_ms))
		return STREAM_IDLE;
	if (table_cache_is_full(stream->tables))
		table_cache_clear(stream->tables);

	last = receive_group(stream, &receipt);
	if (last == NULL)
	{
		stream->state = ENDED;
		return STREAM_END;
	}
	stream->state = conclude_group(stream, &receipt, last->end);
	if (stream->state == RECEIVING)
	{
		pass_group(stream);
		return STREAM_PASSED;
	}
	begin_transaction(stream, &receipt, last);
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
					  start, &stream->records);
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
	const Group *group = cursor_group(stream->cursor);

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
	return boundary_to_offset(cursor_boundary(stream->cursor),
							  stream->identity);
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
	table_cache_clear(stream->tables);
}
