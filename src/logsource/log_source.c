/*
 * log_source.c
 *		What every source of a log shares: its retained range, and its GTID
 *		sets.
 */
#include "postgres.h"

#include "common/glue.h"
#include "logsource/log_source.h"

int
errsource(LogSource *source, int sqlstate)
{
	source->raised = sqlstate;
	return errcode(sqlstate);
}

RetainedLog
retained_log(LogSource *source)
{
	RetainedLog log;

	/* Ask for the end last, so that no file reaches past it. */
	log.files = source->methods->files(source, &log.count);
	log.end = log_end(source);
	return log;
}

int
retained_file(const RetainedLog *log, const char *name)
{
	for (int i = log->count - 1; i >= 0; i--)
		if (strcmp(log->files[i].name, name) == 0)
			return i;
	return -1;
}

Position
retained_file_start(const RetainedLog *log, int file)
{
	Position start = {.pos = BINLOG_FIRST_EVENT};

	Assert(file >= 0 && file < log->count);
	strlcpy(start.file, log->files[file].name, sizeof(start.file));
	return start;
}

int
errdetail_retained(const RetainedLog *log)
{
	return errdetail("The server has %s:%d to %s.",
					 printable(log->files[0].name), BINLOG_FIRST_EVENT,
					 position_label(&log->end));
}

void
log_check_position(LogSource *source, const Position *position)
{
	RetainedLog log = retained_log(source);
	int file = retained_file(&log, position->file);
	char *name = printable(position->file);

	if (file < 0)
		ereport(
			ERROR, errsource(source, ERRCODE_UNDEFINED_FILE),
			binlog_name_compare(position->file, log.files[0].name) < 0
				? errmsg("binlog file \"%s\" is no longer on server \"%s\"",
						 name, source->name)
				: errmsg("binlog file \"%s\" is not on server \"%s\"", name,
						 source->name),
			errdetail_retained(&log),
			errhint(
				"Start inside that range, or set the option \"startup_mode\" to \"initial\" to copy the tables first.  To move a slot, call mysql_cdc.set_position()."));
	if (position->pos > log.files[file].size)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg(
				"position %llu is past the end of binlog file \"%s\", which has %llu bytes",
				(unsigned long long) position->pos, name,
				(unsigned long long) log.files[file].size),
			errdetail_retained(&log), errhint("Start inside that range."));
	pfree(log.files);
}

GtidSet *
log_gtids(LogSource *source, GtidState state)
{
	return gtids_from_text(source, source->methods->gtids(source, state));
}

GtidSet *
gtids_from_text(LogSource *source, const char *gtid_set)
{
	bool is_mariadb = log_writer(source).is_mariadb;
	Failure failure;
	GtidSet *set = gtid_set_parse(context_arena(CurrentMemoryContext),
								  is_mariadb, gtid_set, &failure);

	if (set == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid GTID set for server \"%s\": %s", source->name,
					   printable(failure.message)),
				errhint("Write it as the server prints @@global.%s.",
						is_mariadb ? "gtid_binlog_pos" : "gtid_executed"));
	return set;
}

char *
gtids_to_text(const GtidSet *set)
{
	return gtid_set_print(context_arena(CurrentMemoryContext), set);
}
