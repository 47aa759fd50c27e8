/*
 * range.h
 *		The window that a scan's conditions on file, pos and commit_time ask
 *		for.
 */
#ifndef FDW_RANGE_H
#define FDW_RANGE_H

#include "nodes/execnodes.h"
#include "nodes/pathnodes.h"

#include "feed/feed.h"

typedef struct Range Range;

/*
 * Returns the conditions that bound the range, for fdw_exprs, and in
 * "description" what range_create() needs to know about them.
 */
extern List *range_plan(RelOptInfo *relation, Oid relid, List **description);

/* Those of the conditions that can narrow a scan, for EXPLAIN. */
extern List *range_narrowing_conditions(List *conditions, List *description);

extern Range *range_create(ForeignScanState *node, List *conditions,
						   List *description);

/*
 * Raises an error if the request's start, or the retained log, cannot serve the
 * window.  With "narrow", moves the request's start and end in to the window.
 * Returns false if no change can then match.
 */
extern bool range_apply(Range *range, FeedRequest *request, bool narrow);

/* A column of time or position that has a condition, or InvalidAttrNumber. */
extern AttrNumber range_window_column(RelOptInfo *relation, Oid relid);

/* Raises the error for such a condition on a table that is a snapshot. */
extern void range_reject_snapshot(Oid relid, AttrNumber column)
	__attribute__((noreturn));

#endif
