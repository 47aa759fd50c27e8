/*
 * read_ahead.c
 *		Events that a session keeps between the reads of one slot.
 *
 * A server sends its log as fast as the socket takes it.  A reader that hangs
 * up after a small batch throws megabytes away, and the next batch has them
 * sent again.  Leaving the dump open would avoid that, but the server could not
 * purge the file for as long as the session sat idle.
 *
 * So the log is fetched in large pieces, each by a dump that is closed at once.
 * A piece begins with the last event of the one before, which must not have
 * changed: that is the check of same_log.c, without a dump of its own.
 */
#include "postgres.h"

#include "nodes/pg_list.h"
#include "utils/memutils.h"

#include "base/text.h"
#include "common/compat.h"
#include "common/glue.h"
#include "logread/read_ahead.h"

/* The first piece is about what the socket buffers would have taken anyway. */
#define FIRST_PIECE_BYTES (UINT64CONST(4) * 1024 * 1024)
#define PIECE_BYTES (UINT64CONST(16) * 1024 * 1024)
#define MAX_KEPT_READERS 4

typedef struct KeptFile
{
	char name[BINLOG_NAME_SIZE];
	int64 created;
	LogFormat format;
} KeptFile;

/* A LogEvent, without the name of its file. */
typedef struct KeptEvent
{
	Event event;
	const KeptFile *file;
	uint64 pos;
	uint64 end;
	bool in_payload;
	bool payload_goes_on;
} KeptEvent;

struct ReadAhead
{
	MemoryContext context;
	const char *key;
	MemoryContext piece_context;
	const char *identity;
	List *events; /* the KeptEvents of the piece */

	/* The read in progress. */
	LogSource *source;
	Position position; /* the end of the last event that was returned */
	Position until;
	bool in_batches;
	bool has_fetched;
	int next;
	EventReader *direct; /* takes over where pieces would not help */
	LogEvent current;
};

/* Those that are not in use, the most recent last. */
static List *kept_readers = NIL;

static ReadAhead *
take_reader(const char *key)
{
	MemoryContext context;
	ReadAhead *reader;

	foreach_ptr(ReadAhead, kept, kept_readers)
	{
		if (strcmp(kept->key, key) != 0)
			continue;
		kept_readers = list_delete_ptr(kept_readers, kept);
		MemoryContextSetParent(kept->context, CurrentMemoryContext);
		return kept;
	}
	context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc read-ahead", ALLOCSET_SMALL_SIZES);
	reader = MemoryContextAllocZero(context, sizeof(ReadAhead));
	reader->context = context;
	reader->key = MemoryContextStrdup(context, key);
	reader->piece_context = AllocSetContextCreate(context, "mysql_cdc events",
												  ALLOCSET_DEFAULT_SIZES);
	return reader;
}

void
read_ahead_close(ReadAhead *reader)
{
	MemoryContext old = MemoryContextSwitchTo(TopMemoryContext);

	if (reader->direct != NULL)
		events_close(reader->direct);
	reader->direct = NULL;
	if (list_length(kept_readers) == MAX_KEPT_READERS)
	{
		MemoryContextDelete(((ReadAhead *) linitial(kept_readers))->context);
		kept_readers = list_delete_first(kept_readers);
	}
	kept_readers = lappend(kept_readers, reader);
	MemoryContextSetParent(reader->context, TopMemoryContext);
	MemoryContextSwitchTo(old);
}

static const LogEvent *
restore_event(ReadAhead *reader, const KeptEvent *kept)
{
	LogEvent *event = &reader->current;

	event->event = kept->event;
	event->format = &kept->file->format;
	strlcpy(event->at.file, kept->file->name, BINLOG_NAME_SIZE);
	event->at.pos = kept->pos;
	event->end = kept->end;
	event->in_payload = kept->in_payload;
	event->payload_goes_on = kept->payload_goes_on;
	event->file_created = kept->file->created;
	return event;
}

static void
keep_event(ReadAhead *reader, const LogEvent *event)
{
	Size size = EVENT_HEADER_SIZE + event->event.body_length;
	KeptEvent *kept = palloc(sizeof(KeptEvent) + size);
	const KeptFile *file =
		reader->events ? ((KeptEvent *) llast(reader->events))->file : NULL;

	if (file == NULL || strcmp(file->name, event->at.file) != 0)
	{
		KeptFile *next = palloc(sizeof(KeptFile));

		strlcpy(next->name, event->at.file, BINLOG_NAME_SIZE);
		next->created = event->file_created;
		next->format = *event->format;
		file = next;
	}
	*kept = (KeptEvent){event->event,	   file,
						event->at.pos,	   event->end,
						event->in_payload, event->payload_goes_on};
	memcpy(kept + 1, event->event.body - EVENT_HEADER_SIZE, size);
	kept->event.body = (uint8 *) (kept + 1) + EVENT_HEADER_SIZE;
	reader->events = lappend(reader->events, kept);
}

/* Compares a byte of the event's file with the position. */
static int
compare_place(const KeptEvent *event, uint64 byte, const Position *position)
{
	int order = binlog_name_compare(event->file->name, position->file);

	return order != 0 ? order : (byte > position->pos) - (byte < position->pos);
}

/* The index of the first event that ends after the position. */
static int
first_event_after(const ReadAhead *reader, const Position *position)
{
	int low = 0;
	int high = list_length(reader->events);

	while (low < high)
	{
		int middle = low + (high - low) / 2;
		const KeptEvent *event = list_nth(reader->events, middle);

		if (compare_place(event, event->end, position) > 0)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

static bool
has_anchor(const SourceOffset *offset)
{
	return offset->anchor.pos != 0 && offset->anchor.pos < offset->position.pos;
}

/*
 * Whether it is the offset's anchor or, if that has none, the event after it.
 */
static bool
marks_offset(const LogEvent *event, const SourceOffset *offset)
{
	if (strcmp(event->at.file, offset->position.file) != 0 ||
		event->file_created != offset->file_created)
		return false;
	if (!has_anchor(offset))
		return event->at.pos == offset->position.pos;
	return event->at.pos == offset->anchor.pos &&
		   anchor_of(event).digest == offset->anchor.digest;
}

/*
 * Replaces the piece by one of about that size, from the offset on.  Returns
 * false if the log there is not the offset's.
 *
 * Damage in the log just ends the piece.  If the read gets that far, the direct
 * reader will report it.
 */
static bool
fetch_piece(ReadAhead *reader, const SourceOffset *offset, uint64 bytes)
{
	MemoryContext old = MemoryContextSwitchTo(reader->piece_context);
	Position from = offset->position;
	EventReader *events;
	const LogEvent *event;
	uint64 fetched = 0;
	int complete = 1;
	bool matches;

	MemoryContextReset(reader->piece_context);
	reader->events = NIL;
	reader->identity = pstrdup(log_writer(reader->source).identity);
	if (has_anchor(offset))
		from.pos = offset->anchor.pos;
	events = events_open(reader->source, &from, 0, &reader->until);
	event = events_probe(events);
	matches = event != NULL && marks_offset(event, offset);

	while (matches && event != NULL &&
		   (reader->events == NIL ||
			(fetched < bytes && event->event.body_length < PIECE_BYTES)))
	{
		keep_event(reader, event);
		fetched += EVENT_HEADER_SIZE + event->event.body_length;

		/*
		 * A payload is known to be whole once the log goes on, or ends, there.
		 */
		if (!event->in_payload ||
			(!event->payload_goes_on && event->end == reader->until.pos))
			complete = list_length(reader->events);
		event = events_next(events);
	}
	events_close(events);
	reader->events = list_truncate(reader->events, complete);
	reader->next = first_event_after(reader, &reader->position);
	reader->has_fetched = true;
	MemoryContextSwitchTo(old);
	return matches;
}

/* Finds the offset in the piece that an earlier read has left. */
static bool
find_offset(ReadAhead *reader, const SourceOffset *offset)
{
	const KeptEvent *last;

	if (reader->events == NIL || !has_anchor(offset) ||
		!same_string(reader->identity, offset->identity))
		return false;
	last = llast(reader->events);
	if (compare_place(last, last->end, &reader->until) > 0)
		return false;

	reader->next = first_event_after(reader, &offset->position);
	for (int i = reader->next - 1; i >= 0; i--)
	{
		const KeptEvent *event = list_nth(reader->events, i);

		if (event->pos <= offset->anchor.pos)
			return marks_offset(restore_event(reader, event), offset);
	}
	return false;
}

/* A dump cannot start past 4 GB, so each piece would read the file's head. */
static bool
can_fetch_from(const Position *position)
{
	return position->pos <= PG_UINT32_MAX;
}

ReadAhead *
read_ahead_open(LogSource *source, const char *key, const SourceOffset *offset,
				bool in_batches)
{
	SourceOffset unproven = *offset;
	ReadAhead *reader;

	/* Without the time of creation, log_match() starts no dump. */
	unproven.file_created = 0;
	if (offset->by_gtid || offset->file_created == 0 ||
		!can_fetch_from(&offset->position) ||
		log_match(source, &unproven) != LOG_SAME)
		return NULL;

	reader = take_reader(key);
	reader->source = source;
	reader->position = offset->position;
	reader->until = log_end(source);
	reader->in_batches = in_batches;
	reader->has_fetched = false;
	if (find_offset(reader, offset) ||
		fetch_piece(reader, offset, FIRST_PIECE_BYTES))
		return reader;
	MemoryContextDelete(reader->context);
	return NULL;
}

/*
 * Goes on after the last event of the piece: with another piece, or directly.
 */
static void
continue_piece(ReadAhead *reader)
{
	const LogEvent *last = restore_event(reader, llast(reader->events));
	SourceOffset end = {.position = last->at,
						.file_created = last->file_created,
						.anchor = anchor_of(last)};
	MemoryContext old;

	/* A piece from an earlier call must be checked against the log first. */
	end.position.pos = last->end;
	if ((!reader->has_fetched ||
		 (reader->in_batches && can_fetch_from(&end.position))) &&
		!fetch_piece(reader, &end, PIECE_BYTES))
		raise_log_was_reset(reader->source, &reader->position);
	if (reader->next < list_length(reader->events))
		return;

	old = MemoryContextSwitchTo(reader->context);
	reader->direct = events_open(reader->source, &reader->position,
								 end.file_created, &reader->until);
	MemoryContextSwitchTo(old);
}

const LogEvent *
read_ahead_next(ReadAhead *reader)
{
	const LogEvent *event;

	if (reader->direct == NULL && reader->next == list_length(reader->events))
	{
		if (position_compare(&reader->position, &reader->until) >= 0)
			return NULL;
		continue_piece(reader);
	}
	if (reader->direct != NULL)
		return events_next(reader->direct);

	event = restore_event(reader, list_nth(reader->events, reader->next++));
	if (strcmp(reader->position.file, event->at.file) != 0)
		reader->position = event->at;
	reader->position.pos = event->end;
	return event;
}
