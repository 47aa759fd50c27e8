/*
 * log_reader.c
 *		The changes in a stretch of the log, one by one.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/timestamp.h"

#include "feed/log_reader.h"

struct LogReader
{
	Stream *stream;
	bool needs_gtid;
	TimestampTz deadline; /* 0 if it does not wait */
	Position until;		  /* its file is empty if there is no such limit */
	bool stop_at_commit;
	bool in_transaction;
	bool ended;
	LogEntry entry;
};

LogReader *
log_reader_open(const Selection *selection, SchemaHistory *history,
				const Start *start, int wait_ms)
{
	LogReader *reader = palloc0(sizeof(LogReader));
	StreamOptions options = {.history = history,
							 .wants = is_selected,
							 .wants_arg = selection->tables,
							 .follow = wait_ms > 0,
							 .number_all = selection->needs_seq};

	if (wait_ms > 0)
		reader->deadline =
			TimestampTzPlusMilliseconds(GetCurrentTimestamp(), (int64) wait_ms);
	reader->needs_gtid = selection->needs_gtid;
	reader->stream = stream_open(selection->source, start, &options);
	return reader;
}

static bool
is_past_limit(const LogReader *reader, const Position *position)
{
	return reader->until.file[0] != '\0' &&
		   position_compare(position, &reader->until) >= 0;
}

void
log_reader_stop_at(LogReader *reader, const Position *until)
{
	reader->until = *until;
	reader->ended |= is_past_limit(reader, stream_position(reader->stream));
}

void
log_reader_stop_at_commit(LogReader *reader)
{
	Assert(reader->in_transaction);
	reader->stop_at_commit = true;
}

/*
 * Milliseconds that the next read may wait.  A transaction is never cut short.
 */
static int
time_left(const LogReader *reader)
{
	if (reader->deadline == 0 || reader->in_transaction)
		return PG_INT32_MAX;
	return (int) TimestampDifferenceMilliseconds(GetCurrentTimestamp(),
												 reader->deadline);
}

static void
begin_transaction(LogReader *reader)
{
	reader->in_transaction = true;
	reader->entry.transaction = stream_transaction(reader->stream);
	reader->ended = is_past_limit(reader, &reader->entry.transaction->start);
	if (reader->needs_gtid)
		reader->entry.gtid = stream_gtid(reader->stream);
}

static void
reach_boundary(LogReader *reader)
{
	reader->in_transaction = false;
	reader->ended = reader->stop_at_commit || time_left(reader) == 0 ||
					is_past_limit(reader, stream_position(reader->stream));
}

const LogEntry *
log_reader_next(LogReader *reader)
{
	Change *change = &reader->entry.change;

	while (!reader->ended)
	{
		CHECK_FOR_INTERRUPTS();
		switch (stream_next(reader->stream, time_left(reader), change))
		{
			case STREAM_ROW:
				change->statement = NULL;
				return &reader->entry;
			case STREAM_STATEMENT:
				return &reader->entry;
			case STREAM_BEGIN:
				begin_transaction(reader);
				break;
			case STREAM_IDLE:
			case STREAM_COMMIT:
			case STREAM_PASSED:
				reach_boundary(reader);
				break;
			case STREAM_END:
				reader->ended = true;
				break;
		}
	}
	return NULL;
}

Stream *
log_reader_stream(const LogReader *reader)
{
	return reader->stream;
}

void
log_reader_close(LogReader *reader)
{
	stream_close(reader->stream);
	pfree(reader);
}
