/*
 * boundary.c
 *		A place between two transactions.
 *
 * A file's name and a position mean nothing after a reset of the log.  The
 * time of the file's creation tells most namesakes apart, but it counts whole
 * seconds.  So a boundary also has an anchor: the place and digest of an event
 * shortly before it, which must still be there.
 */
#include "postgres.h"

#include "base/text.h"
#include "common/hashfn.h"
#include "utils/memutils.h"

#include "common/glue.h"
#include "logread/boundary.h"
#include "logread/gtid_text.h"

/* Enough of an event to hold an XID, or a statement's start. */
#define DIGESTED_LENGTH 256

static GtidSet *
copy_gtids(const GtidSet *set)
{
	return set ? gtid_set_copy(context_arena(CurrentMemoryContext), set) : NULL;
}

Boundary
boundary_copy(const Boundary *boundary)
{
	Boundary copy = *boundary;

	copy.logged = copy_gtids(boundary->logged);
	copy.done = copy_gtids(boundary->done);
	return copy;
}

SourceOffset *
boundary_to_offset(const Boundary *boundary, const char *identity)
{
	SourceOffset *offset = palloc0(sizeof(SourceOffset));
	const GtidSet *gtids = boundary->done ? boundary->done : boundary->logged;

	offset->position = boundary->position;
	offset->gtid_set = gtids ? gtids_to_text(gtids) : NULL;
	offset->identity = pstrdup(identity);
	offset->file_created = boundary->file_created;
	offset->anchor = boundary->anchor;
	offset->by_gtid = boundary->done != NULL;
	return offset;
}

Anchor
anchor_of(const LogEvent *event)
{
	int length = (int) Min(event->event.body_length, DIGESTED_LENGTH);

	return (Anchor){event->at.pos,
					hash_combine(hash_bytes(event->event.body, length),
								 event->event.timestamp)};
}

static bool
read_anchor(Source *source, const Boundary *boundary)
{
	Position from = boundary->position;
	EventReader *reader;
	const LogEvent *event;

	from.pos = boundary->anchor.pos;
	reader = events_open(source, &from, &boundary->position);
	do
		event = events_next(reader);
	while (event != NULL && event->payload_goes_on);
	return event != NULL && event->file_created == boundary->file_created &&
		   event->at.pos == from.pos &&
		   anchor_of(event).digest == boundary->anchor.digest;
}

/* On another log, the anchor's place is likely to be inside an event. */
static bool
anchor_holds(Source *source, const Boundary *boundary)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc anchor", ALLOCSET_SMALL_SIZES);
	MemoryContext old = MemoryContextSwitchTo(context);
	volatile bool holds = false;

	PG_TRY();
	{
		holds = read_anchor(source, boundary);
	}
	PG_CATCH();
	{
		if (geterrcode() != ERRCODE_DATA_CORRUPTED)
			PG_RE_THROW();
		MemoryContextSwitchTo(old);
		FlushErrorState();
	}
	PG_END_TRY();

	MemoryContextSwitchTo(old);
	MemoryContextDelete(context);
	return holds;
}

bool
boundary_is_on_log(Source *source, const Boundary *boundary)
{
	if (boundary->file_created == 0)
		return true;
	if (boundary->anchor.pos != 0)
		return anchor_holds(source, boundary);
	return binlog_file_created(source, boundary->position.file) ==
		   boundary->file_created;
}

bool
offset_is_in_log(Source *source, const SourceOffset *offset)
{
	RetainedLog log = retained_log(source);
	int file = retained_file(&log, offset->position.file);
	Boundary boundary = {.position = offset->position,
						 .file_created = offset->file_created,
						 .anchor = offset->anchor};

	return same_string(offset->identity, source_info(source)->identity) &&
		   file >= 0 && offset->position.pos <= log.files[file].size &&
		   boundary_is_on_log(source, &boundary);
}
