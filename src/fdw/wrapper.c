/*
 * wrapper.c
 *		The foreign data wrapper's handler, and the planning of a scan.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/planmain.h"
#include "optimizer/restrictinfo.h"

#include "common/compat.h"
#include "fdw/import.h"
#include "fdw/range.h"
#include "feed/read_options.h"
#include "fdw/scan.h"

/* The log cannot tell its rows without being read. */
#define ASSUMED_ROWS 10000

/* Two connections.  It also keeps the planner from rescanning lightly. */
#define STARTUP_COST 1000

PG_FUNCTION_INFO_V1(mysql_cdc_handler);

static void
estimate_size(PlannerInfo *root, RelOptInfo *relation, Oid relid)
{
	relation->tuples = ASSUMED_ROWS;
	set_baserel_size_estimates(root, relation);
}

static void
add_paths(PlannerInfo *root, RelOptInfo *relation, Oid relid)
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

/*
 * A slot must see every change that it consumes, present rows have no place in
 * the range, a wait depends on whether anything at all was found, and supplied
 * definitions hold only at the table's own start.
 */
static bool
may_narrow(const ForeignTableOptions *table)
{
	return table->slot == NULL && table->start.kind != START_INITIAL &&
		   table->wait_ms == 0 &&
		   option_text(table->options, "table_definitions") == NULL;
}

static ForeignScan *
make_plan(PlannerInfo *root, RelOptInfo *relation, Oid relid, ForeignPath *path,
		  List *targets, List *restrictions, Plan *outer)
{
	List *conditions = extract_actual_clauses(restrictions, false);
	List *bounds = NIL;
	List *description = NIL;

	if (may_narrow(foreign_table_options(relid)))
		bounds = range_plan(relation, relid, &description);
	return make_foreignscan(
		targets, conditions, relation->relid, bounds,
		list_make2(used_columns(relation, conditions), description), NIL, NIL,
		outer);
}

Datum
mysql_cdc_handler(PG_FUNCTION_ARGS)
{
	FdwRoutine *routine = makeNode(FdwRoutine);

	routine->GetForeignRelSize = estimate_size;
	routine->GetForeignPaths = add_paths;
	routine->GetForeignPlan = make_plan;
	routine->BeginForeignScan = scan_begin;
	routine->IterateForeignScan = scan_iterate;
	routine->ReScanForeignScan = scan_restart;
	routine->EndForeignScan = scan_end;
	routine->ExplainForeignScan = scan_explain;
	routine->ImportForeignSchema = import_schema;
	PG_RETURN_POINTER(routine);
}
