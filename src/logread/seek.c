/*
 * seek.c
 *		Finding the boundary that goes with a byte, a GTID set or a time.
 *
 * A row can hold bytes that pass for an event, checksum and all, so nothing is
 * guessed: every search reads forward from a boundary that is already known.
 */
#include "postgres.h"

#include "common/glue.h"
#include "logread/cursor.h"
#include "logread/gtid_filter.h"
#include "logread/landmarks.h"
#include "logread/seek.h"

/* Reading this much takes about as long as ask_for_end(). */
#define SHORT_SCAN (4 * LANDMARK_SPACING)

/* We assume that a server's clock is never set back by more than this. */
#define CLOCK_SLACK USECS_PER_HOUR

typedef bool (*FileTest)(LogSource *source, const RetainedLog *log, int file,
						 const void *arg);

/*
 * Binary search for the last file that passes a test, which must hold for the
 * older files only.  Returns -1 if no file passes.
 */
static int
last_file_that(FileTest test, LogSource *source, const RetainedLog *log,
			   const void *arg)
{
	int holds = -1;
	int fails = log->count;

	while (fails - holds > 1)
	{
		int file = (holds + fails) / 2;

		if (test(source, log, file, arg))
			holds = file;
		else
			fails = file;
	}
	return holds;
}

static Cursor *
open_file(LogSource *source, const RetainedLog *log, int file)
{
	Boundary start = {.position = retained_file_start(log, file)};

	return cursor_open(source, &start, &log->end);
}

/* The boundary at the start of a file, with the GTIDs before it. */
static Boundary
read_file_head(LogSource *source, const Position *start, const Position *end)
{
	Boundary head = {.position = *start};
	Cursor *cursor = cursor_open(source, &head, end);
	const CursorEvent *current = cursor_next(cursor);

	if (current != NULL)
		head.file_created = current->event->file_created;
	while (current != NULL && current->end == GROUP_VOID &&
		   event_class(&current->event->event) != CLASS_GTID_STATE)
		current = cursor_next(cursor);
	head.logged = cursor_finish(cursor).logged;
	return head;
}

Boundary
seek_file_start(LogSource *source, const RetainedLog *log, int file)
{
	Position start = retained_file_start(log, file);

	return read_file_head(source, &start, &log->end);
}

/*
 * Gets the end of the log and its GTIDs without reading the log.  Returns false
 * if a commit was under way, since the two may then disagree: MySQL logs a
 * transaction before it counts its GTID as committed.
 */
static bool
ask_for_end(LogSource *source, Boundary *end)
{
	LogWriter server = log_writer(source);

	*end = (Boundary){0};
	if (server.has_gtids)
		end->logged = log_gtids(source, GTIDS_COMMITTED);
	end->position = log_end(source);
	end->file_created = binlog_file_created(source, end->position.file);
	if (!server.has_gtids)
		return true;

	if (!server.is_mariadb &&
		source->methods->gtids(source, GTIDS_COMMITTING)[0] != '\0')
		return false;
	return strcmp(gtids_to_text(log_gtids(source, GTIDS_COMMITTED)),
				  gtids_to_text(end->logged)) == 0;
}

Boundary
seek_end(LogSource *source)
{
	Position end = log_end(source);
	Boundary from = landmark_before(source, &end);
	Boundary told;
	Cursor *cursor;

	if (end.pos - from.position.pos > SHORT_SCAN && ask_for_end(source, &told))
		return told;
	if (from.position.pos == end.pos)
		return from;

	cursor = cursor_open(source, &from, &end);
	while (cursor_next(cursor) != NULL)
		;
	return cursor_finish(cursor);
}

/* Whether the event is a change.  An XA COMMIT counts as its rows. */
static bool
holds_change(const CursorEvent *current, const EventGroup *group)
{
	return current->kind == ROLE_ROWS || current->kind == ROLE_STATEMENT ||
		   current->kind == ROLE_OBSTACLE || current->event->in_payload ||
		   current->end == GROUP_XA_COMMIT ||
		   (current->end == GROUP_COMMIT && group->is_xa);
}

static bool
ends_after(const LogEvent *event, const Position *byte)
{
	return event->end > byte->pos || strcmp(event->at.file, byte->file) != 0;
}

Boundary
seek_byte(LogSource *source, const Position *byte)
{
	Boundary from = landmark_before(source, byte);
	Position end;
	Cursor *cursor;
	const CursorEvent *current;

	if (from.position.pos == byte->pos && byte->pos != BINLOG_FIRST_EVENT)
		return from;
	end = log_end(source);
	if (byte->pos == BINLOG_FIRST_EVENT)
		return read_file_head(source, byte, &end);

	cursor = cursor_open(source, &from, &end);
	while ((current = cursor_next(cursor)) != NULL)
	{
		if (holds_change(current, cursor_group(cursor)) &&
			ends_after(current->event, byte))
			break;
		cursor_pass(cursor);
		if (position_compare(&cursor_boundary(cursor)->position, byte) == 0)
			break;
	}
	return cursor_finish(cursor);
}

/* Whether everything before the file is in the set "done". */
static bool
begins_within(LogSource *source, const RetainedLog *log, int file,
			  const void *done)
{
	Boundary start = seek_file_start(source, log, file);

	return start.logged != NULL && gtid_filter_covers(done, start.logged);
}

static void
reject_purged_gtids(LogSource *source, const RetainedLog *log)
{
	Boundary oldest = seek_file_start(source, log, 0);

	ereport(
		ERROR, errsource(source, ERRCODE_UNDEFINED_FILE),
		errmsg(
			"transactions outside the GTID set are no longer on server \"%s\"",
			source->name),
		errdetail_retained(log),
		errhint(
			"Start from a set that includes \"%s\", or copy the tables again.",
			oldest.logged ? gtids_to_text(oldest.logged) : ""));
}

Boundary
seek_gtids(LogSource *source, const RetainedLog *log, GtidSet *done,
		   bool after_failover)
{
	int file = last_file_that(begins_within, source, log, done);
	Boundary from;
	Cursor *cursor;
	const CursorEvent *current;

	if (file < 0)
		reject_purged_gtids(source, log);
	from = seek_file_start(source, log, file);
	from.done = done;
	gtid_filter_settle(&from);

	cursor = cursor_open(source, &from, &log->end);
	while ((current = cursor_next(cursor)) != NULL &&
		   (current->end == GROUP_VOID || cursor_group(cursor)->is_done))
	{
		const EventGroup *group = cursor_group(cursor);

		if (after_failover && group->is_done && group->gtid.is_mariadb &&
			current->end != GROUP_GOES_ON)
			gtid_filter_check_order(source, cursor_boundary(cursor),
									&group->gtid);
	}

	/*
	 * A GTID that is still awaited at the end of the log has passed unnoticed.
	 * Every later transaction of its domain would be left out.
	 */
	if (current == NULL && cursor_boundary(cursor)->done != NULL &&
		log_writer(source).is_mariadb)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg(
				"could not find GTID position \"%s\" in the binary log of server \"%s\"",
				gtids_to_text(done), source->name),
			errdetail(
				"The sequence numbers of one of its domains are out of order."),
			errhint("Start from a file and position."));
	return cursor_finish(cursor);
}

/*
 * Whether the file's first commit is well before the time.  Only MySQL 8 and
 * later log commits by a clock that no session can set, so for other servers
 * the answer is always no.
 */
static bool
begins_long_before(LogSource *source, const RetainedLog *log, int file,
				   const void *time)
{
	Cursor *cursor = open_file(source, log, file);
	const CursorEvent *current;
	TimestampTz committed = 0;

	do
		current = cursor_next(cursor);
	while (current != NULL && current->end == GROUP_VOID);
	if (current != NULL && current->end == GROUP_GOES_ON)
		committed = cursor_group(cursor)->commit_time;
	cursor_close(cursor);
	return committed != 0 &&
		   committed + CLOCK_SLACK < *(const TimestampTz *) time;
}

/* A transaction whose time is truncated may lie anywhere in that second. */
static TimestampTz
latest_commit_time(const EventGroup *group)
{
	return group->commit_time +
		   (group->time_is_truncated ? USECS_PER_SEC - 1 : 0);
}

Boundary
seek_time(LogSource *source, const RetainedLog *log, TimestampTz time)
{
	int file = last_file_that(begins_long_before, source, log, &time);
	Cursor *cursor = open_file(source, log, Max(file, 0));
	const CursorEvent *current;

	while ((current = cursor_next(cursor)) != NULL)
		if ((current->end == GROUP_COMMIT || current->end == GROUP_XA_COMMIT ||
			 current->end == GROUP_ROLLBACK) &&
			latest_commit_time(cursor_group(cursor)) >= time)
			break;
	return cursor_finish(cursor);
}
