/*
 * start.c
 *		Checking a start against the server, and finding its boundary.
 *
 * A position means something only in the log that it came from.  Our own
 * offsets identify that log.  On another server they are resumed by GTID if
 * that is possible, and refused otherwise.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "common/glue.h"
#include "logread/cursor.h"
#include "logread/gtid_filter.h"
#include "logread/seek.h"
#include "logread/start.h"

static Boundary
from_position(LogSource *source, const Start *start)
{
	const Position *given = &start->offset.position;
	Boundary boundary;

	log_check_position(source, given);
	boundary = seek_byte(source, given);
	if (!start->quiet && position_compare(&boundary.position, given) != 0)
		ereport(NOTICE,
				errmsg("%s is not a transaction boundary; reading begins at %s",
					   position_label(given),
					   position_label(&boundary.position)));
	return boundary;
}

static void
report_unknown_gtids(int level, LogSource *source, const char *gtid_set)
{
	char *present = gtids_to_text(log_gtids(source, GTIDS_COMMITTED));

	ereport(
		level, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		errmsg("server \"%s\" lacks transactions of the GTID set to start from",
			   source->name),
		errdetail("The set is \"%s\", and the server has \"%s\".", gtid_set,
				  present),
		errhint(
			"If the server is a replica, let it catch up.  If they are lost, copy the tables again."));
}

/* After a failover, the server has to know every transaction of the set. */
static Boundary
from_gtids(LogSource *source, const Start *start, bool after_failover)
{
	LogWriter server = log_writer(source);
	bool must_have_all = after_failover;
	GtidSet *done;
	RetainedLog log;

	if (!server.has_gtids)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg(
				"cannot start by GTID on server \"%s\", where gtid_mode is not ON",
				source->name),
			errhint("Start from a file and position, or from a time."));

	/*
	 * A MariaDB set names only the last transactions, so those must be found.
	 */
	must_have_all |= server.is_mariadb;
	done = gtids_from_text(source, start->offset.gtid_set);
	if ((must_have_all || !start->quiet) && !server_has_gtids(source, done))
		report_unknown_gtids(must_have_all ? ERROR : WARNING, source,
							 gtids_to_text(done));
	log = retained_log(source);
	return seek_gtids(source, &log, done, after_failover);
}

/* Carries an offset over a failover, by its GTIDs. */
static Boundary
from_other_server(LogSource *source, const Start *start)
{
	const SourceOffset *offset = &start->offset;
	LogWriter server = log_writer(source);

	if (offset->gtid_set == NULL || offset->gtid_set[0] == '\0' ||
		!server.has_gtids ||
		server.is_mariadb != (strchr(offset->gtid_set, ':') == NULL))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg(
				"server \"%s\" is not the server that position %s belongs to",
				source->name, position_label(&offset->position)),
			errdetail(
				"Its identity is %s, not %s, and without GTIDs on both a position cannot be carried over.",
				printable(server.identity), printable(offset->identity)),
			errhint(COPY_AGAIN_HINT));
	if (offset->local_gtids || server.has_local_gtids)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg(
				"server \"%s\" is not the server that position %s belongs to",
				source->name, position_label(&offset->position)),
			errdetail(
				"Its identity is %s, not %s.  A Galera node with wsrep_gtid_mode off numbers its GTIDs by itself, so they cannot carry a position over.",
				printable(server.identity), printable(offset->identity)),
			errhint(
				"Connect to the earlier server, or copy the tables again.  To follow failovers, set wsrep_gtid_mode on every node."));
	return from_gtids(source, start, true);
}

/* Starts from an offset that identifies its log. */
static Boundary
from_offset(LogSource *source, const Start *start)
{
	const SourceOffset *offset = &start->offset;
	LogMatch match = log_match(source, offset);

	if (match == LOG_OF_OTHER_SERVER)
		return from_other_server(source, start);
	if (match == LOG_PURGED)
		log_check_position(source, &offset->position);
	if (match != LOG_SAME)
		raise_log_was_reset(source, &offset->position);

	if (offset->by_gtid && offset->gtid_set != NULL)
		return from_gtids(source, start, false);

	/* An offset that came through a user's hands may have been edited. */
	if (start->kind != START_STORED)
		return from_position(source, start);
	return boundary_from_offset(source, offset);
}

/* Flink's and Debezium's offsets name no server, so their GTIDs come first. */
static Boundary
from_given(LogSource *source, const Start *start)
{
	const SourceOffset *offset = &start->offset;

	if (offset->identity != NULL)
		return from_offset(source, start);
	if (offset->gtid_set != NULL && offset->gtid_set[0] != '\0' &&
		log_writer(source).has_gtids)
		return from_gtids(source, start, false);
	return from_position(source, start);
}

uint64
purged_file_count(const RetainedLog *log)
{
	const char *dot = strrchr(log->files[0].name, '.');

	return dot ? Max(strtoull(dot + 1, NULL, 10), 1) - 1 : 0;
}

bool
time_is_purged(LogSource *source, const RetainedLog *log, TimestampTz time)
{
	return purged_file_count(log) > 0 &&
		   time < binlog_started_at(source, log->files[0].name);
}

void
raise_purged(LogSource *source, const RetainedLog *log, const char *what)
{
	Position oldest = retained_file_start(log, 0);
	char *since =
		pstrdup(timestamptz_to_str(binlog_started_at(source, oldest.file)));

	ereport(
		ERROR, errsource(source, ERRCODE_UNDEFINED_FILE),
		errmsg("the binary log of server \"%s\" does not reach back to %s",
			   source->name, what),
		errdetail(
			"Older files have been purged.  The log now begins at %s, position %s.",
			since, position_label(&oldest)),
		errhint("Ask for nothing before that time or position."));
}

static Boundary
from_time(LogSource *source, const Start *start)
{
	RetainedLog log = retained_log(source);
	Boundary boundary;

	if (time_is_purged(source, &log, start->time))
		raise_purged(source, &log, pstrdup(timestamptz_to_str(start->time)));
	boundary = seek_time(source, &log, start->time);
	if (!start->quiet && start->time > GetCurrentTimestamp() &&
		position_compare(&boundary.position, &log.end) == 0)
		ereport(
			NOTICE,
			errmsg("%s is in the future; reading begins at the end of the log",
				   timestamptz_to_str(start->time)));
	return boundary;
}

Boundary
start_boundary(LogSource *source, const Start *start)
{
	RetainedLog log;

	switch (start->kind)
	{
		case START_EARLIEST:
			log = retained_log(source);
			return seek_file_start(source, &log, 0);
		case START_POSITION:
			return from_given(source, start);
		case START_GTID_SET:
			return from_gtids(source, start, false);
		case START_TIME:
			return from_time(source, start);
		case START_STORED:
			return from_offset(source, start);
		case START_UNSPECIFIED:
		case START_INITIAL:
		case START_LATEST:
			break;
	}
	return seek_end(source);
}

SourceOffset *
start_resolve(LogSource *source, const Start *start)
{
	Boundary boundary = start_boundary(source, start);

	return boundary_to_offset(&boundary, log_writer(source));
}

TimestampTz
binlog_started_at(LogSource *source, const char *file)
{
	return timestamp_from_unix(binlog_file_created(source, file) *
							   USECS_PER_SEC);
}
