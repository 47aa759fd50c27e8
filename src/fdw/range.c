/*
 * range.c
 *		Narrowing a scan by its conditions on file, pos and commit_time.
 *
 * The executor still checks every condition on every row.  Here they are only
 * evaluated on probe rows: on the name of each retained file, and, for those
 *that are monotonic in a position or a time, in a binary search for the first
 *and last value that passes.  So operators, collations, casts and nulls mean
 *what they mean in the query.
 *
 * Times can run backward, so only a lower bound on the time narrows anything.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "access/sysattr.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/restrictinfo.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
#include "utils/typcache.h"

#include "common/glue.h"
#include "fdw/range.h"
#include "fdw/table_options.h"

typedef enum BoundKind
{
	BOUND_FILE, /* any condition on the file alone */
	BOUND_FROM, /* once true in a file, true for the rest of it */
	BOUND_TO,	/* once false in a file, false for the rest of it */
	BOUND_SINCE,
	BOUND_KINDS
} BoundKind;

typedef struct RangePlan
{
	Index varno;
	Oid relid;
	List *conditions;
	List *kinds;
} RangePlan;

struct Range
{
	ExprState *tests[BOUND_KINDS];
	ExprContext *context;
	Metadata *metadata; /* by column */
};

/*
 * The column's metadata, if it is declared with that metadata's own type.  A
 * rounded or converted value may not compare as the one in the log does.
 */
static Metadata
plain_metadata(Oid relid, AttrNumber attnum)
{
	Metadata metadata = foreign_column_options(relid, attnum).metadata;
	Oid type;
	int32 typmod;
	Oid collation;

	get_atttypetypmodcoll(relid, attnum, &type, &typmod, &collation);
	return type == metadata_type(metadata) && typmod < 0 ? metadata
														 : METADATA_NONE;
}

static Metadata
metadata_of(const RangePlan *plan, Node *node)
{
	Var *var = (Var *) node;

	if (!IsA(node, Var) || var->varattno <= 0)
		return METADATA_NONE;
	return plain_metadata(plan->relid, var->varattno);
}

static void
add_bound(RangePlan *plan, BoundKind kind, void *condition)
{
	plan->conditions = lappend(plan->conditions, condition);
	plan->kinds = lappend_int(plan->kinds, kind);
}

static bool
is_on_file_alone(const RangePlan *plan, Node *condition)
{
	Bitmapset *columns = NULL;
	int column;

	pull_varattnos(condition, plan->varno, &columns);
	if (!bms_get_singleton_member(columns, &column))
		return false;
	column += FirstLowInvalidHeapAttributeNumber;
	return column > 0 &&
		   plain_metadata(plan->relid, (AttrNumber) column) == METADATA_FILE;
}

static Oid
btree_family(Metadata metadata)
{
	return lookup_type_cache(metadata_type(metadata), TYPECACHE_BTREE_OPFAMILY)
		->btree_opf;
}

static OpExpr *
with_strategy(OpExpr *comparison, Oid family, int16 strategy)
{
	OpExpr *copy = copyObject(comparison);

	copy->opno = get_opfamily_member(family, exprType(linitial(copy->args)),
									 exprType(lsecond(copy->args)), strategy);
	copy->opfuncid = get_opcode(copy->opno);
	return copy;
}

/*
 * Adds the bounds that a comparison of pos or commit_time with a value gives.
 */
static void
plan_comparison(RangePlan *plan, OpExpr *comparison)
{
	Metadata metadata;
	Oid family;
	int strategy;

	if (list_length(comparison->args) != 2)
		return;
	if (contain_var_clause(lsecond(comparison->args)))
	{
		if (!OidIsValid(get_commutator(comparison->opno)))
			return;
		comparison = copyObject(comparison);
		CommuteOpExpr(comparison);
	}
	metadata = metadata_of(plan, linitial(comparison->args));
	if ((metadata != METADATA_POS && metadata != METADATA_COMMIT_TIME) ||
		contain_var_clause(lsecond(comparison->args)))
		return;

	family = btree_family(metadata);
	strategy = get_op_opfamily_strategy(comparison->opno, family);
	if (strategy >= BTEqualStrategyNumber)
		add_bound(plan, metadata == METADATA_POS ? BOUND_FROM : BOUND_SINCE,
				  with_strategy(comparison, family,
								Max(strategy, BTGreaterEqualStrategyNumber)));
	if (strategy != InvalidStrategy && strategy <= BTEqualStrategyNumber &&
		metadata == METADATA_POS)
		add_bound(plan, BOUND_TO,
				  with_strategy(comparison, family,
								Min(strategy, BTLessEqualStrategyNumber)));
}

/* (file, pos) or (file, pos, seq), compared with values. */
static void
plan_row_comparison(RangePlan *plan, RowCompareExpr *comparison)
{
	static const Metadata order[] = {METADATA_FILE, METADATA_POS, METADATA_SEQ};
	bool flipped = contain_var_clause((Node *) comparison->rargs);
	List *columns = flipped ? comparison->rargs : comparison->largs;
	Oid family = btree_family(METADATA_POS);
	int strategy = InvalidStrategy;

	if (list_length(columns) > (int) lengthof(order) ||
		(flipped && contain_var_clause((Node *) comparison->largs)))
		return;
	for (int i = 0; i < list_length(columns); i++)
	{
		if (metadata_of(plan, list_nth(columns, i)) != order[i])
			return;
		strategy = get_op_opfamily_strategy(list_nth_oid(comparison->opnos, i),
											family);
		if (i > 0 && strategy == InvalidStrategy)
			return;
	}
	add_bound(plan,
			  (strategy > BTEqualStrategyNumber) != flipped ? BOUND_FROM
															: BOUND_TO,
			  comparison);
}

List *
range_plan(RelOptInfo *relation, Oid relid, List **description)
{
	RangePlan plan = {.varno = relation->relid, .relid = relid};
	ListCell *cell;

	foreach(cell, relation->baserestrictinfo)
	{
		RestrictInfo *restriction = lfirst(cell);
		Node *condition = (Node *) restriction->clause;

		if (!restriction_is_securely_promotable(restriction, relation) ||
			contain_volatile_functions(condition) ||
			contain_subplans(condition))
			continue;
		if (is_on_file_alone(&plan, condition))
			add_bound(&plan, BOUND_FILE, condition);
		else if (IsA(condition, OpExpr))
			plan_comparison(&plan, (OpExpr *) condition);
		else if (IsA(condition, RowCompareExpr))
			plan_row_comparison(&plan, (RowCompareExpr *) condition);
	}
	*description = plan.kinds;
	return copyObject(plan.conditions);
}

Range *
range_create(ForeignScanState *node, List *conditions, List *description)
{
	Range *range = palloc0(sizeof(Range));
	TupleDesc descriptor = node->ss.ss_ScanTupleSlot->tts_tupleDescriptor;

	for (int kind = 0; kind < BOUND_KINDS; kind++)
	{
		List *of_kind = NIL;

		for (int i = 0; i < list_length(conditions); i++)
			if (list_nth_int(description, i) == kind)
				of_kind = lappend(of_kind, list_nth(conditions, i));
		range->tests[kind] = ExecInitQual(of_kind, &node->ss.ps);
	}
	range->context = CreateExprContext(node->ss.ps.state);
	range->context->ecxt_scantuple = node->ss.ss_ScanTupleSlot;
	range->metadata = palloc(descriptor->natts * sizeof(Metadata));
	for (int i = 0; i < descriptor->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(descriptor, i);

		range->metadata[i] =
			attribute->attisdropped
				? METADATA_NONE
				: plain_metadata(attribute->attrelid, attribute->attnum);
	}
	return range;
}

/* Evaluates one kind of bound for a file, and a position or a time. */
static bool
passes(Range *range, BoundKind kind, const char *file, int64 number)
{
	TupleTableSlot *slot = range->context->ecxt_scantuple;
	text *name = cstring_to_text(from_utf8(file));
	bool passed;

	ExecClearTuple(slot);
	for (int i = 0; i < slot->tts_tupleDescriptor->natts; i++)
	{
		slot->tts_isnull[i] = false;
		if (range->metadata[i] == METADATA_FILE)
			slot->tts_values[i] = PointerGetDatum(name);
		else if (range->metadata[i] == METADATA_SEQ)
			slot->tts_values[i] =
				Int64GetDatum(kind == BOUND_FROM ? PG_INT64_MAX : 0);
		else if (range->metadata[i] == METADATA_POS ||
				 range->metadata[i] == METADATA_COMMIT_TIME)
			slot->tts_values[i] = Int64GetDatum(number);
		else
			slot->tts_isnull[i] = true;
	}
	ExecStoreVirtualTuple(slot);
	passed = ExecQualAndReset(range->tests[kind], range->context);
	ExecClearTuple(slot);
	pfree(name);
	return passed;
}

/* The least number below "high" at which the bound flips, else "high". */
static int64
find_edge(Range *range, BoundKind kind, const char *file, int64 low, int64 high)
{
	while (low < high)
	{
		int64 middle = low + (high - low) / 2;

		if (passes(range, kind, file, middle) == (kind != BOUND_TO))
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

static Position
edge_in_file(Range *range, BoundKind kind, const BinlogFile *file)
{
	Position edge = {.pos = (uint64) find_edge(range, kind, file->name,
											   BINLOG_FIRST_EVENT,
											   (int64) file->size)};

	strlcpy(edge.file, file->name, BINLOG_NAME_SIZE);
	return edge;
}

static bool
may_match(Range *range, const BinlogFile *file)
{
	return passes(range, BOUND_FILE, file->name, 0) &&
		   passes(range, BOUND_FROM, file->name, (int64) file->size) &&
		   passes(range, BOUND_TO, file->name, BINLOG_FIRST_EVENT);
}

/*
 * Finds the stretch of the log outside which no row can pass the conditions on
 * file and pos.  Returns false if it is empty.
 */
static bool
find_positions(Range *range, Source *source, Position *from, Position *until)
{
	int count;
	BinlogFile *files = source_binlogs(source, &count);
	int first = 0;
	int last = count - 1;
	Position end;

	while (first <= last && !may_match(range, &files[first]))
		first++;
	if (first > last)
		return false;
	while (last > first && !may_match(range, &files[last]))
		last--;
	*from = edge_in_file(range, BOUND_FROM, &files[first]);
	end = edge_in_file(range, BOUND_TO, &files[last]);
	if (position_compare(&end, until) < 0)
		*until = end;
	return true;
}

/*
 * A start at the first time that passes.  The search covers every time that the
 * log can hold: 32 bits of seconds since 1970.
 */
static Start
earliest_time(Range *range)
{
	TimestampTz epoch = time_t_to_timestamptz(0);

	return (Start){.kind = START_TIME,
				   .time = find_edge(range, BOUND_SINCE, "", epoch,
									 epoch + PG_UINT32_MAX * USECS_PER_SEC),
				   .quiet = true};
}

static Start
narrowest_start(Range *range, Source *source, const Position *from)
{
	if (range->tests[BOUND_SINCE] != NULL)
	{
		Start since = earliest_time(range);
		SourceOffset *offset = start_resolve(source_log(source), &since);

		if (position_compare(&offset->position, from) > 0)
			return stored_start(offset);
	}
	return (Start){
		.kind = START_POSITION, .offset.position = *from, .quiet = true};
}

bool
range_narrow(Range *range, FeedRequest *request)
{
	Source *source = request->selection.source;
	SourceOffset *own = NULL;
	Position from;

	/* A start that is wrong stays an error, whatever the conditions. */
	if (request->start.kind != START_EARLIEST)
		own = start_resolve(source_log(source), &request->start);
	request->narrowed_from_earliest = own == NULL;
	request->start.quiet = true;
	if (!find_positions(range, source, &from, &request->until))
		return false;

	/* A GTID set may leave out transactions anywhere, so keep that start. */
	if (own != NULL && own->by_gtid)
		return true;

	request->start = narrowest_start(range, source, &from);
	if (own != NULL &&
		position_compare(&own->position, &request->start.offset.position) >= 0)
		request->start = stored_start(own);
	return position_compare(&request->start.offset.position, &request->until) <
		   0;
}
