/*
 * boundary.h
 *		A place between two transactions.
 */
#ifndef LOGREAD_BOUNDARY_H
#define LOGREAD_BOUNDARY_H

#include "logread/same_log.h"

typedef struct Boundary
{
	Position position;
	int64 file_created; /* 0 until the file has been opened */
	Anchor anchor;		/* the last event of the transaction before it */
	GtidSet *logged;	/* the GTIDs before it; NULL if not known */

	/*
	 * After a start by GTID: the transactions to leave out, plus those read
	 * since.  NULL once the rest of the log has none to leave out.
	 */
	GtidSet *done;
} Boundary;

extern Boundary boundary_copy(const Boundary *boundary);
extern SourceOffset *boundary_to_offset(const Boundary *boundary,
										LogWriter writer);

/* The caller must have checked that the offset is of the source's log. */
extern Boundary boundary_from_offset(LogSource *source,
									 const SourceOffset *offset);

#endif
