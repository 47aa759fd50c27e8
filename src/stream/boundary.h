/*
 * boundary.h
 *		A place between two transactions, and the files that a server retains.
 */
#ifndef STREAM_BOUNDARY_H
#define STREAM_BOUNDARY_H

#include "base/gtid.h"
#include "codec/offset.h"
#include "stream/events.h"

typedef struct Boundary
{
	Position position;
	int64 file_created; /* 0 until the file has been opened */
	Anchor anchor;		/* the end of the file's last transaction before it */
	GtidSet *logged;	/* all that lies before it; NULL if not known */

	/*
	 * What a start by GTID leaves out, with all that was read since.  NULL once
	 * the log has nothing more to leave out.
	 */
	GtidSet *done;
} Boundary;

typedef struct RetainedLog
{
	BinlogFile *files;
	int count;
	Position end;
} RetainedLog;

extern Boundary boundary_copy(const Boundary *boundary);
extern SourceOffset *boundary_to_offset(const Boundary *boundary,
										const char *identity);

extern Anchor anchor_of(const LogEvent *event);

/*
 * Whether the retained file of that name is the one that the boundary was
 * found in.  The position must not be past its end.
 */
extern bool boundary_is_on_log(Source *source, const Boundary *boundary);

/* In the current memory context; a malformed one is an error. */
extern GtidSet *gtids_from_text(Source *source, const char *gtid_set);
extern char *gtids_to_text(const GtidSet *set);

/* The GTIDs that a variable of the server holds. */
extern GtidSet *gtids_of_variable(Source *source, const char *variable);

extern RetainedLog retained_log(Source *source);

/* The index in "files", or -1. */
extern int retained_file(const RetainedLog *log, const char *name);
extern Position retained_file_start(const RetainedLog *log, int file);

/* An errdetail() with the range. */
extern int errdetail_retained(const RetainedLog *log);

/* Raises the failure with the position as its context. */
extern void raise_failure_at(const Failure *failure, const Position *at)
	__attribute__((noreturn));

#endif
