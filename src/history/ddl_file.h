/*
 * ddl_file.h
 *		The file in which a session leaves the DDL that it has found.
 *
 * Results are in the current memory context.
 */
#ifndef HISTORY_DDL_FILE_H
#define HISTORY_DDL_FILE_H

#include "codec/offset.h"
#include "history/parse.h"

/* A stretch of a log, and what tells that log from its replacement. */
typedef struct ScannedRange
{
	Position from;
	Position to;
	Position last_event_end; /* in the newest file that was scanned */
	int64 last_file_created;
	Anchor anchor;
} ScannedRange;

/* Replaces the source's file by these LoggedDdls.  A failure is only logged. */
extern void ddl_file_write(Source *source, const ScannedRange *range,
						   List *statements);

/*
 * Reads the range of the source's file, and unless "statements" is NULL, its
 * LoggedDdls.  Returns false if there is no sound file for a log of this
 * server.
 */
extern bool ddl_file_read(Source *source, ScannedRange *range,
						  List **statements);

#endif
