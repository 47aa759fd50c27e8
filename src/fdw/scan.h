/*
 * scan.h
 *		The callbacks that plan and run a scan of a foreign table.
 */
#ifndef FDW_SCAN_H
#define FDW_SCAN_H

#include "foreign/fdwapi.h"

/* The items of a plan's fdw_private. */
enum
{
	PLAN_USED_COLUMNS,	/* their numbers */
	PLAN_RANGE,			/* from range_plan(), or with as_of pushdown_plan() */
	PLAN_REFUSED_COLUMN /* range_window_column() of a snapshot */
};

/* plan.c */
extern void scan_estimate_size(PlannerInfo *root, RelOptInfo *relation,
							   Oid relid);
extern void scan_add_paths(PlannerInfo *root, RelOptInfo *relation, Oid relid);
extern ForeignScan *scan_make_plan(PlannerInfo *root, RelOptInfo *relation,
								   Oid relid, ForeignPath *path, List *targets,
								   List *restrictions, Plan *outer);

/* scan.c */
extern void scan_begin(ForeignScanState *node, int flags);
extern TupleTableSlot *scan_iterate(ForeignScanState *node);
extern void scan_restart(ForeignScanState *node);
extern void scan_end(ForeignScanState *node);
extern void scan_explain(ForeignScanState *node, struct ExplainState *explain);

#endif
