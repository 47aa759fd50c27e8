/*
 * plan.c
 *		The planner's callbacks for a foreign table.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/planmain.h"
#include "optimizer/restrictinfo.h"

#include "common/compat.h"
#include "fdw/pushdown.h"
#include "fdw/range.h"
#include "fdw/scan.h"
#include "fdw/table_options.h"

/* Counting the rows would take a read of the log. */
#define ASSUMED_ROWS 10000

/* For two logins.  The high cost also steers the planner away from rescans. */
#define STARTUP_COST 1000

void
scan_estimate_size(PlannerInfo *root, RelOptInfo *relation, Oid relid)
{
	relation->tuples = ASSUMED_ROWS;
	set_baserel_size_estimates(root, relation);
}

void
scan_add_paths(PlannerInfo *root, RelOptInfo *relation, Oid relid)
{
	Cost per_row = 2 * cpu_tuple_cost + relation->baserestrictcost.per_tuple;

	add_path(relation, (Path *) plain_foreign_path(
						   root, relation, STARTUP_COST,
						   STARTUP_COST + per_row * relation->tuples));
}

static List *
used_columns(RelOptInfo *relation, List *conditions)
{
	const int offset = -FirstLowInvalidHeapAttributeNumber;
	Bitmapset *used = NULL;
	List *numbers = NIL;

	pull_varattnos((Node *) relation->reltarget->exprs, relation->relid, &used);
	pull_varattnos((Node *) conditions, relation->relid, &used);
	for (int number = 1; number <= relation->max_attr; number++)
		if (bms_is_member(number + offset, used) ||
			bms_is_member(InvalidAttrNumber + offset, used))
			numbers = lappend_int(numbers, number);
	return numbers;
}

ForeignScan *
scan_make_plan(PlannerInfo *root, RelOptInfo *relation, Oid relid,
			   ForeignPath *path, List *targets, List *restrictions,
			   Plan *outer)
{
	List *conditions = extract_actual_clauses(restrictions, false);
	ForeignTableOptions *table = foreign_table_options(relid);
	AttrNumber refused = InvalidAttrNumber;
	List *bounds = NIL;
	List *description = NIL;

	/* A slot has no window: it must see every change that it consumes. */
	if (table->start.kind == START_INITIAL || table->is_past)
		refused = range_window_column(relation, relid);
	else if (table->slot == NULL)
		bounds = range_plan(relation, relid, &description);
	if (table->is_past)
		bounds = pushdown_plan(relation->relid, conditions, &description);
	return make_foreignscan(targets, conditions, relation->relid, bounds,
							list_make3(used_columns(relation, conditions),
									   description, makeInteger(refused)),
							NIL, NIL, outer);
}
