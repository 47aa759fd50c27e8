/*
 * retained.c
 *		The files that a server still has, and where its log ends.
 */
#include "postgres.h"

#include "logread/retained.h"

RetainedLog
retained_log(Source *source)
{
	RetainedLog log;

	/* In this order, every byte of the files lies before the end. */
	log.files = source_binlogs(source, &log.count);
	log.end = source_log_end(source, NULL);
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

	strlcpy(start.file, log->files[file].name, sizeof(start.file));
	return start;
}
