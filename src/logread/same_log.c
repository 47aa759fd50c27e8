/*
 * same_log.c
 *		Whether a source still has the log that an offset was taken from.
 *
 * A file name and a position mean nothing on another server, or after a reset
 * of the log, which reuses the names.  So an offset also holds the server's
 * identity and the time when its file was created.  That time counts whole
 * seconds, and a restored backup has the same one.  The last check is therefore
 * the anchor: the position and digest of an event shortly before the offset.
 */
#include "postgres.h"

#include "common/hashfn.h"

#include "common/glue.h"
#include "logread/same_log.h"

/* Enough of an event to hold an XID, or the start of a statement. */
#define DIGESTED_LENGTH 256

Anchor
anchor_of(const LogEvent *event)
{
	int length = (int) Min(event->event.body_length, DIGESTED_LENGTH);

	return (Anchor){event->at.pos,
					hash_combine(hash_bytes(event->event.body, length),
								 event->event.timestamp)};
}

static bool
has_anchor(LogSource *source, const SourceOffset *offset)
{
	Position from = offset->position;
	EventReader *reader;
	const LogEvent *event;
	bool found;

	/* In another log, this position is likely to be inside an event. */
	from.pos = offset->anchor.pos;
	reader = events_open(source, &from, 0, &offset->position);
	event = events_probe(reader);
	found = event != NULL && event->file_created == offset->file_created &&
			event->at.pos == from.pos &&
			anchor_of(event).digest == offset->anchor.digest;
	events_close(reader);
	return found;
}

static bool
is_same_file(LogSource *source, const SourceOffset *offset)
{
	if (offset->file_created == 0)
		return true;
	if (offset->anchor.pos != 0 && offset->anchor.pos < offset->position.pos)
		return has_anchor(source, offset);
	return binlog_file_created_at(source, &offset->position) ==
		   offset->file_created;
}

/* Whether the position is in a gap among a folder's files, or was cut off. */
static bool
folder_lacks(const RetainedLog *log, const Position *position)
{
	int file = retained_file(log, position->file);

	if (file >= 0)
		return log->files[file].is_copy &&
			   position->pos > log->files[file].size;
	return log->files[0].is_copy && position_compare(position, &log->end) < 0;
}

LogMatch
log_match(LogSource *source, const SourceOffset *offset)
{
	const Position *position = &offset->position;
	RetainedLog log = retained_log(source);
	int file = retained_file(&log, position->file);

	/* Files do not name their server. */
	if (offset->identity != NULL && !source->is_folder &&
		strcmp(offset->identity, log_writer(source).identity) != 0)
		return LOG_OF_OTHER_SERVER;
	if (binlog_name_compare(position->file, log.files[0].name) < 0 ||
		folder_lacks(&log, position))
		return LOG_PURGED;
	if (file < 0 || position->pos > log.files[file].size ||
		!is_same_file(source, offset))
		return LOG_REPLACED;
	return LOG_SAME;
}

void
raise_log_was_reset(LogSource *source, const Position *position)
{
	RetainedLog log = retained_log(source);

	ereport(
		ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		errmsg(
			"the binary log of server \"%s\" was reset or cut short after position %s was read",
			source->name, position_label(position)),
		errdetail_retained(&log), errhint(COPY_AGAIN_HINT));
}
