/*
 * scan.h
 *		The executor's callbacks for a foreign table.
 */
#ifndef FDW_SCAN_H
#define FDW_SCAN_H

#include "foreign/fdwapi.h"

/* The items of a plan's fdw_private. */
enum
{
	PLAN_USED_COLUMNS, /* their numbers */
	PLAN_RANGE		   /* from range_plan() */
};

extern void scan_begin(ForeignScanState *node, int flags);
extern TupleTableSlot *scan_iterate(ForeignScanState *node);
extern void scan_restart(ForeignScanState *node);
extern void scan_end(ForeignScanState *node);
extern void scan_explain(ForeignScanState *node, struct ExplainState *explain);

#endif
