/*
 * boundary.h
 *		A place between two transactions.
 */
#ifndef LOGREAD_BOUNDARY_H
#define LOGREAD_BOUNDARY_H

#include "base/gtid.h"
#include "codec/offset.h"
#include "logread/events.h"
#include "logread/retained.h"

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

extern Boundary boundary_copy(const Boundary *boundary);
extern SourceOffset *boundary_to_offset(const Boundary *boundary,
										const char *identity);

extern Anchor anchor_of(const LogEvent *event);

/*
 * Whether the retained file of that name is the one that the boundary was
 * found in.  The position must not be past its end.
 */
extern bool boundary_is_on_log(Source *source, const Boundary *boundary);

/* Whether the source still has the very file that a stored offset is in. */
extern bool offset_is_in_log(Source *source, const SourceOffset *offset);

#endif
