/*
 * range.h
 *		Narrowing a scan by its conditions on file, pos and commit_time.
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

extern Range *range_create(ForeignScanState *node, List *conditions,
						   List *description);

/*
 * Moves the request's start and end inward, by the parameters' current values.
 * False if no change can match.
 */
extern bool range_narrow(Range *range, FeedRequest *request);

#endif
