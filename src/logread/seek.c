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

/* So many bytes are read in about the time that avoiding it would take. */
#define SHORT_SCAN (4 * LANDMARK_SPACING)

/* How far the clock of a MySQL 8 server is taken ever to be set back. */
#define CLOCK_SLACK USECS_PER_HOUR

typedef bool (*FileTest)(LogSource *source, const RetainedLog *log, int file,
						 const void *arg);

/* Of a test that holds for the oldest files; -1 if it holds for none. */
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

static Boundary
read_file_head(LogSource *source, const Position *start, const Position *end)
{
	Boundary head = {.position = *start};
	Cursor *cursor = cursor_open(source, &head, end);
	const CursorEvent *step = cursor_next(cursor);

	if (step != NULL)
		head.file_created = step->event->file_created;
	while (step != NULL && step->end == GROUP_VOID &&
		   event_class(&step->event->event) != CLASS_GTID_STATE)
		step = cursor_next(cursor);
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
 * The end of the log with its GTIDs, unless a commit is under way: MySQL logs
 * a transaction before it moves the GTID from gtid_owned to gtid_executed.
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

/* An XA transaction's changes stand at its commit. */
static bool
holds_change(const CursorEvent *step, const Group *group)
{
	return step->kind == ROLE_ROWS || step->kind == ROLE_STATEMENT ||
		   step->kind == ROLE_OBSTACLE || step->event->in_payload ||
		   step->end == GROUP_XA_COMMIT ||
		   (step->end == GROUP_COMMIT && group->is_xa);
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
	const CursorEvent *step;

	if (from.position.pos == byte->pos && byte->pos != BINLOG_FIRST_EVENT)
		return from;
	end = log_end(source);
	if (byte->pos == BINLOG_FIRST_EVENT)
		return read_file_head(source, byte, &end);

	cursor = cursor_open(source, &from, &end);
	while ((step = cursor_next(cursor)) != NULL)
	{
		if (holds_change(step, cursor_group(cursor)) &&
			ends_after(step->event, byte))
			break;
		cursor_pass(cursor);
		if (position_compare(&cursor_boundary(cursor)->position, byte) == 0)
			break;
	}
	return cursor_finish(cursor);
}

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
seek_gtids(LogSource *source, const RetainedLog *log, GtidSet *done)
{
	int file = last_file_that(begins_within, source, log, done);
	Boundary from;
	Cursor *cursor;
	const CursorEvent *step;

	if (file < 0)
		reject_purged_gtids(source, log);
	from = seek_file_start(source, log, file);
	from.done = done;
	gtid_filter_settle(&from);

	cursor = cursor_open(source, &from, &log->end);
	do
		step = cursor_next(cursor);
	while (step != NULL &&
		   (step->end == GROUP_VOID || cursor_group(cursor)->is_done));

	/* Else all that follows is left out, in wait for a GTID that has passed. */
	if (step == NULL && cursor_boundary(cursor)->done != NULL &&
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

/* Only MySQL 8 and later log the commit by a clock that no session can set. */
static bool
begins_long_before(LogSource *source, const RetainedLog *log, int file,
				   const void *time)
{
	Cursor *cursor = open_file(source, log, file);
	const CursorEvent *step;
	TimestampTz committed = 0;

	do
		step = cursor_next(cursor);
	while (step != NULL && step->end == GROUP_VOID);
	if (step != NULL && step->end == GROUP_GOES_ON)
		committed = cursor_group(cursor)->commit_time;
	cursor_close(cursor);
	return committed != 0 &&
		   committed + CLOCK_SLACK < *(const TimestampTz *) time;
}

Boundary
seek_time(LogSource *source, const RetainedLog *log, TimestampTz time)
{
	int file = last_file_that(begins_long_before, source, log, &time);
	Cursor *cursor = open_file(source, log, Max(file, 0));
	const CursorEvent *step;

	while ((step = cursor_next(cursor)) != NULL)
		if ((step->end == GROUP_COMMIT || step->end == GROUP_XA_COMMIT ||
			 step->end == GROUP_ROLLBACK) &&
			cursor_group(cursor)->commit_time >= time)
			break;
	return cursor_finish(cursor);
}
