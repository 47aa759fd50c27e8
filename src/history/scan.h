/*
 * scan.h
 *		One pass over a part of the log, which keeps its DDL and nothing else.
 */
#ifndef HISTORY_SCAN_H
#define HISTORY_SCAN_H

#include "history/step.h"

typedef struct DdlScan
{
	/* The caller sets these, and leaves the rest zero. */
	Source *source;
	MemoryContext context; /* for the steps */
	Size room;			   /* the most that it may hold */

	dlist_head steps;
	const char *file;	/* of the last step, in that context */
	Position last_file; /* how far the scan got; no name if it met no event */
	int64 last_file_created;
} DdlScan;

/* Scans between two boundaries.  False if the DDL takes more than the room. */
extern bool ddl_scan(DdlScan *scan, const Position *from, const Position *to);

#endif
