/*
 * events.c
 *		The log as a sequence of events, each with its place.
 *
 * A dump opens each file with an artificial rotate event that names it, and
 * then the file's format description, wherever in the file it starts.
 * Positions are counted here, since those in the events' headers wrap at 4 GB;
 * the two must agree.
 *
 * A read that has an end first uses a dump that does not wait, which needs no
 * server id.  End-of-file proves nothing: it also comes when the dump is
 * killed, and before transactions that the server has yet to sync.  So if it
 * comes early, a waiting dump takes over where the first one ended.
 *
 * A dump does not notice a reset of the log.  It keeps its deleted file open,
 * and waits there, or goes on to whatever file now has the next number.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "binlog/payload.h"
#include "common/glue.h"
#include "common/memory.h"
#include "logread/same_log.h"
#include "logread/tape.h"

/* After this long with only heartbeats, check that the log was not reset. */
#define IDLE_CHECK_MS 5000

/* The file that the dump has just left. */
typedef struct LeftFile
{
	SourceOffset end; /* no file name if there is none */
	bool was_closed;  /* its last event was a rotate or a stop */
	uint32 closed_at;
} LeftFile;

struct EventReader
{
	MemoryContext context;
	MemoryContextCallback on_reset;
	LogSource *source;
	Position position; /* the boundary after the last event */
	Position until;	   /* no file name if there is no end */
	uint64 stop_pos;   /* the same, as an offset in the current file */

	Dump *dump;						 /* NULL until it is needed */
	const LogSourceMethods *methods; /* the source's, or a tape's */
	bool waits;
	bool knows_file;		/* the dump has named its file */
	bool knows_format;		/* and sent its format description */
	uint64 dump_pos;		/* behind "position" while it catches up */
	TimestampTz idle_since; /* the first heartbeat since the last event */
	LogFormat format;
	LeftFile left;
	Failure failure;
	bool probing; /* see events_probe() */

	Tape *recording; /* NULL unless events_record() */
	bool is_recording;
	bool replays;

	LogEvent current;
	bool current_is_ahead; /* events_ready() has read it */

	PayloadReader *payload;

	/* The source's last event, unless its bytes have been given back. */
	const uint8 *packet;
	size_t packet_length;
};

static void
name_position(void *at)
{
	errcontext("event at %s", position_label(at));
}

void
raise_failure_at(const Failure *failure, const Position *at)
{
	ErrorContextCallback callback = {error_context_stack, name_position,
									 (void *) at};

	error_context_stack = &callback;
	raise_failure(failure);
}

/*
 * Takes the result of a parser.  Bytes that do not parse are an error, unless
 * the reader is probing: then they end the read.
 */
static inline bool
check(EventReader *reader, bool succeeded)
{
	if (likely(succeeded))
		return true;
	if (!reader->probing)
		raise_failure_at(&reader->failure, &reader->position);
	reader->stop_pos = 0;
	return false;
}

static bool
reject(EventReader *reader, const char *problem)
{
	return check(reader,
				 fail(&reader->failure, FAILURE_CORRUPT, "%s", problem));
}

/* Works out stop_pos.  Comparing file names for each event would be slow. */
static void
set_stop_pos(EventReader *reader)
{
	int order = binlog_name_compare(reader->position.file, reader->until.file);

	if (reader->until.file[0] == '\0' || order < 0)
		reader->stop_pos = PG_UINT64_MAX;
	else
		reader->stop_pos = order == 0 ? reader->until.pos : 0;
}

static void
start_dump(EventReader *reader)
{
	MemoryContext caller = MemoryContextSwitchTo(reader->context);
	Position from = reader->position;

	/*
	 * A dump request has four bytes for the offset.  To go past 4 GB, start at
	 * the head of the file; accept_event() drops what comes too early.
	 */
	if (from.pos > PG_UINT32_MAX)
		from.pos = BINLOG_FIRST_EVENT;
	reader->methods = reader->source->methods;
	reader->dump = reader->methods->open(reader->source, &from, reader->waits);
	reader->dump_pos = from.pos;
	reader->knows_file = false;
	reader->knows_format = false;
	MemoryContextSwitchTo(caller);
}

/* Else the source's buffer would keep the size of its largest event. */
static inline void
finish_packet(EventReader *reader)
{
	if (unlikely(reader->packet_length >= OUTSIZE_BYTES))
		memory_discard(reader->packet, reader->packet_length);
	reader->packet_length = 0;
}

/* Gives up the dump for the source's tape, if that has what comes next. */
static void
switch_to_tape(EventReader *reader)
{
	MemoryContext caller = MemoryContextSwitchTo(reader->context);
	Dump *tape =
		tape_take(reader->source, &reader->position, &reader->dump_pos);

	MemoryContextSwitchTo(caller);
	if (tape == NULL)
		return;
	finish_packet(reader);
	if (reader->dump != NULL)
		reader->methods->close(reader->dump);
	reader->methods = &tape_methods;
	reader->dump = tape;
	reader->knows_file = false;
	reader->knows_format = false;
}

/* The source would not send its log: the file is gone, or is damaged there. */
static void
handle_refusal(EventReader *reader, const char *refusal)
{
	log_check_position(reader->source, &reader->position);
	if (!reader->probing)
		ereport(
			ERROR, errcode(ERRCODE_DATA_CORRUPTED),
			errmsg("server \"%s\" could not send its log after %s",
				   reader->source->name, position_label(&reader->position)),
			errdetail_internal("%s", refusal),
			errhint("Check that file with mysqlbinlog, or start after it."));
	reader->stop_pos = 0;
}

/* Has a waiting dump take over; see the file's header. */
static void
handle_end_of_file(EventReader *reader)
{
	reader->methods->close(reader->dump);
	reader->dump = NULL;
	reader->is_recording = false;
	if (reader->methods == &tape_methods)
	{
		start_dump(reader);
		return;
	}
	if (reader->waits)
		ereport(ERROR, errsource(reader->source, ERRCODE_CONNECTION_FAILURE),
				errmsg("server \"%s\" stopped sending its log at %s",
					   reader->source->name, position_label(&reader->position)),
				errdetail("It is shutting down, or the dump was killed."));
	reader->waits = true;
}

static void __attribute__((noreturn))
raise_log_replaced(EventReader *reader, const Position *reached)
{
	ereport(ERROR, errsource(reader->source, ERRCODE_CONNECTION_FAILURE),
			errmsg("the log of server \"%s\" changed while it was read",
				   reader->source->name),
			errdetail("Reading had reached %s.", position_label(reached)),
			errhint("Find out whether the log was reset, then try again."));
}

/* An idle dump may be waiting in a file that a reset has deleted. */
static void
handle_heartbeat(EventReader *reader)
{
	TimestampTz now = GetCurrentTimestamp();
	Position end;

	if (reader->idle_since == 0)
		reader->idle_since = now;
	if (!TimestampDifferenceExceeds(reader->idle_since, now, IDLE_CHECK_MS))
		return;

	end = log_end(reader->source);
	if (position_compare(&end, &reader->position) < 0 ||
		(reader->until.file[0] != '\0' &&
		 position_compare(&end, &reader->until) < 0))
		raise_log_replaced(reader, &reader->position);
	reader->idle_since = now;
}

/* Checks that the file just entered is of the same log as the one before. */
static void
check_succession(EventReader *reader)
{
	const LeftFile *left = &reader->left;
	LogMatch match;

	/* An ordinary rotation stamps both files with one time. */
	if (left->end.position.file[0] == '\0' ||
		(left->was_closed && left->closed_at == reader->format.created))
		return;

	match = log_match(reader->source, &left->end);
	if (match == LOG_REPLACED)
		raise_log_replaced(reader, &left->end.position);

	/* We never saw its end, so the purged file may have held more. */
	if (match == LOG_PURGED && !left->was_closed)
		log_check_position(reader->source, &left->end.position);
}

static void
leave_file(EventReader *reader)
{
	const Event *last = &reader->current.event;

	reader->left = (LeftFile){.end.position = reader->position,
							  .end.file_created = reader->current.file_created,
							  .was_closed = last->type == EVENT_ROTATE ||
											last->type == EVENT_STOP,
							  .closed_at = last->timestamp};
	reader->current.file_created = 0;
}

/*
 * Handles the artificial rotate event that opens a file.  Whether that event
 * has a checksum depends on the file before, so its bytes have to tell.
 */
static void
enter_file(EventReader *reader, const uint8 *data, size_t length)
{
	Event event;
	Position next;

	if (!check(reader,
			   event_split(data, length, event_ends_in_checksum(data, length),
						   &event, &reader->failure) &&
				   rotate_parse(&event, &next, &reader->failure)))
		return;

	if (reader->knows_file)
	{
		if (binlog_name_compare(next.file, reader->position.file) <= 0 ||
			reader->dump_pos < reader->position.pos)
			raise_log_replaced(reader, &reader->position);
		leave_file(reader);
		strlcpy(reader->position.file, next.file, BINLOG_NAME_SIZE);
		reader->position.pos = reader->dump_pos = BINLOG_FIRST_EVENT;
		set_stop_pos(reader);
	}
	reader->current.at = reader->position;
	reader->knows_file = true;
	reader->knows_format = false;
}

/* Takes the event that must open a file, and checks which file that is. */
static bool
adopt_format(EventReader *reader, const Event *event)
{
	int64 created = reader->current.file_created;

	if (event->type != EVENT_FORMAT_DESCRIPTION)
		return reject(reader,
					  "the file does not begin with a format description");
	if (!check(reader, format_parse(event, &reader->format, &reader->failure)))
		return false;
	if (created == 0)
		check_succession(reader);
	else if (created != reader->format.created)
		raise_log_replaced(reader, &reader->position);
	reader->current.file_created = reader->format.created;
	reader->knows_format = true;
	return true;
}

/* Checks the end that the event's header gives against the one we count. */
static bool
check_end(EventReader *reader, const Event *event, uint64 end)
{
	/* MariaDB 11.4 leaves the position out inside a transaction. */
	return check(
		reader,
		event->end_pos == (uint32) end ||
			(event->end_pos == 0 && reader->format.is_mariadb) ||
			fail(&reader->failure, FAILURE_CORRUPT,
				 "an event of %u bytes says that it ends at position %u",
				 event->size, event->end_pos));
}

/*
 * Makes the event current.  Returns false for one that the dump has added, or
 * that lies before the start.
 */
static bool
accept_event(EventReader *reader, const uint8 *data, size_t length)
{
	LogEvent *current = &reader->current;
	Event *event = &current->event;

	if (!check(reader, event_parse(data, length, reader->format.has_checksums,
								   event, &reader->failure)))
		return false;

	/* A dump sends these two first, wherever in the file it starts. */
	if (!reader->knows_format &&
		(!adopt_format(reader, event) || reader->dump_pos > BINLOG_FIRST_EVENT))
		return false;
	if (event->type == EVENT_START_ENCRYPTION && event->end_pos == 0)
		return false;

	current->at.pos = reader->dump_pos;
	current->end = reader->dump_pos += event->size;
	if (!check_end(reader, event, current->end) ||
		current->end <= reader->position.pos)
		return false;
	if (current->at.pos != reader->position.pos)
		return reject(reader, "no event starts at this position");
	reader->idle_since = 0;
	return true;
}

/* Makes the payload's next event current.  Returns false if there is none. */
static bool
advance_in_payload(EventReader *reader)
{
	bool done = false;

	reader->current.payload_goes_on = false;
	if (!payload_next(reader->payload, &reader->current.event, &done,
					  &reader->failure))
	{
		/* Have the error name the payload's start, which we have passed. */
		reader->position.pos = reader->current.at.pos;
		return check(reader, false);
	}
	reader->current.payload_goes_on = payload_goes_on(reader->payload);
	if (!reader->current.payload_goes_on)
		finish_packet(reader);
	return !done;
}

/* Makes a payload's first event current.  Returns false if it has none. */
static bool
enter_payload(EventReader *reader)
{
	if (reader->payload == NULL)
		reader->payload = payload_reader_create();
	if (reader->payload == NULL)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
	if (!check(reader, payload_open(reader->payload, &reader->current.event,
									&reader->failure)))
		return false;
	if (advance_in_payload(reader))
		return true;
	reader->position.pos = reader->current.end;
	return false;
}

/* Reads one packet.  True if that made an event current. */
static bool
read_packet(EventReader *reader)
{
	size_t length;
	char *refusal = NULL;
	const uint8 *data;

	finish_packet(reader);
	data = reader->methods->read(reader->dump, &length, &refusal);
	reader->packet = data;
	reader->packet_length = data ? length : 0;
	if (reader->is_recording && data != NULL)
		reader->is_recording = tape_append(reader->recording, data, length);
	if (refusal != NULL)
		handle_refusal(reader, refusal);
	else if (data == NULL)
		handle_end_of_file(reader);
	else if (data[EVENT_TYPE_OFFSET] == EVENT_HEARTBEAT ||
			 data[EVENT_TYPE_OFFSET] == EVENT_HEARTBEAT_V2)
		handle_heartbeat(reader);
	else if (data[EVENT_TYPE_OFFSET] == EVENT_ROTATE &&
			 (data[EVENT_FLAGS_OFFSET] & EVENT_FLAG_ARTIFICIAL))
		enter_file(reader, data, length);
	else if (accept_event(reader, data, length))
	{
		reader->current.in_payload =
			reader->current.event.type == EVENT_TRANSACTION_PAYLOAD;
		return !reader->current.in_payload || enter_payload(reader);
	}
	return false;
}

const LogEvent *
events_next(EventReader *reader)
{
	if (reader->current_is_ahead)
		reader->current_is_ahead = false;
	else if (reader->current.payload_goes_on)
	{
		if (!advance_in_payload(reader))
			return NULL;
	}
	else
	{
		if (unlikely(reader->source->tape != NULL) && reader->replays)
			switch_to_tape(reader);
		do
		{
			if (reader->position.pos >= reader->stop_pos)
				return NULL;
			if (reader->dump == NULL)
				start_dump(reader);
		} while (!read_packet(reader));
	}

	reader->position.pos = reader->current.end;
	return &reader->current;
}

const LogEvent *
events_probe(EventReader *reader)
{
	const LogEvent *event;

	Assert(reader->dump == NULL && reader->until.file[0] != '\0');
	reader->probing = true;
	do
		event = events_next(reader);
	while (event != NULL && event->payload_goes_on);
	return reader->failure.kind == FAILURE_NONE ? event : NULL;
}

bool
events_ready(EventReader *reader, int timeout_ms)
{
	TimestampTz end = 0;

	/* A read that has an end never waits for a new transaction. */
	if (reader->current_is_ahead || reader->current.payload_goes_on ||
		reader->until.file[0] != '\0')
		return true;

	if (reader->dump == NULL)
		start_dump(reader);
	if (timeout_ms > 0)
		end = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), timeout_ms);

	/* The events that open a file come at once, so wait for them regardless. */
	while (!reader->knows_format ||
		   reader->methods->wait(reader->dump, timeout_ms))
	{
		reader->current_is_ahead = read_packet(reader);
		if (reader->current_is_ahead)
			return true;
		if (timeout_ms > 0)
			timeout_ms = (int) TimestampDifferenceMilliseconds(
				GetCurrentTimestamp(), end);
	}
	return false;
}

static void
free_payload_reader(void *arg)
{
	EventReader *reader = arg;

	payload_reader_free(reader->payload);
}

EventReader *
events_open(LogSource *source, const Position *from, int64 file_created,
			const Position *until)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc events", ALLOCSET_DEFAULT_SIZES);
	EventReader *reader = MemoryContextAllocZero(context, sizeof(EventReader));

	reader->context = context;
	reader->on_reset.func = free_payload_reader;
	reader->on_reset.arg = reader;
	MemoryContextRegisterResetCallback(context, &reader->on_reset);

	reader->source = source;
	reader->position = *from;
	reader->position.pos = Max(from->pos, BINLOG_FIRST_EVENT);
	if (until != NULL)
		reader->until = *until;
	set_stop_pos(reader);
	reader->waits = until == NULL;
	reader->current.format = &reader->format;
	reader->current.file_created = file_created;
	return reader;
}

void
events_record(EventReader *reader)
{
	MemoryContext caller;

	Assert(reader->dump == NULL);

	/* Files are as quick to read again as a tape. */
	if (reader->source->is_folder)
		return;

	/* This dump would begin with the head of the file; see start_dump(). */
	if (reader->position.pos > PG_UINT32_MAX)
		return;
	caller = MemoryContextSwitchTo(reader->context);
	reader->recording = tape_create(&reader->position);
	reader->is_recording = true;
	MemoryContextSwitchTo(caller);
}

void
events_replay(EventReader *reader)
{
	reader->replays = true;
}

void
events_close(EventReader *reader)
{
	if (reader->recording != NULL)
		tape_offer(reader->recording, reader->source);
	MemoryContextDelete(reader->context);
}

int64
binlog_file_created(LogSource *source, const char *file)
{
	Position from = {.pos = BINLOG_FIRST_EVENT};
	Position until;
	EventReader *reader;
	int64 created;

	strlcpy(from.file, file, BINLOG_NAME_SIZE);
	until = from;
	until.pos++;
	reader = events_open(source, &from, 0, &until);
	events_next(reader);
	created = reader->current.file_created;
	events_close(reader);
	return created;
}

int64
binlog_file_created_at(LogSource *source, const Position *position)
{
	EventReader *reader = events_open(source, position, 0, position);
	int64 created;

	/* In another log, this position may be inside an event. */
	reader->probing = true;
	start_dump(reader);
	while (reader->dump != NULL && reader->stop_pos != 0 &&
		   !reader->knows_format)
		read_packet(reader);
	created = reader->current.file_created;
	events_close(reader);
	return created != 0 ? created : binlog_file_created(source, position->file);
}
