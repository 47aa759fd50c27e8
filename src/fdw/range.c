/*
 * range.c
 *		The window that a scan's conditions on file, pos and commit_time ask
 *		for.
 *
 * The window narrows the scan.  If it reaches back before the table's start, or
 * into purged files, the scan fails: the missing rows would otherwise read as a
 * time in which nothing changed.
 *
 * The executor still checks every condition on every row.  Here they are only
 * evaluated on probe rows: on the name of each file, and, for those that are
 * monotonic in a position or a time, in a binary search for the first and last
 * value that passes.  So operators, collations, casts and nulls mean what they
 * mean in the query.
 *
 * Times can run backward, so only a lower bound on the time narrows anything.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "access/sysattr.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/restrictinfo.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/timestamp.h"
#include "utils/typcache.h"

#include "common/compat.h"
#include "common/glue.h"
#include "fdw/range.h"
#include "fdw/table_options.h"
#include "logread/seek.h"

/* Bounds the time spent on trying the names of purged files. */
#define MAX_PURGED_PROBES 1000000

/* How many hours back a condition such as one on commit_time::date is tried. */
#define MAX_HOUR_PROBES (10 * 366 * HOURS_PER_DAY)

#define EARLIER_START_HINT                                                     \
	"Give the foreign table the option startup_mode 'earliest', in place of any other start."

typedef enum BoundKind
{
	BOUND_FILE,	 /* any condition on the file alone */
	BOUND_FROM,	 /* once true in a file, true for the rest of it */
	BOUND_TO,	 /* once false in a file, false for the rest of it */
	BOUND_SINCE, /* a lower bound on the time */
	BOUND_UNTIL, /* an upper bound on the time */
	BOUND_TIME,	 /* any condition on the time alone; it narrows nothing */
	BOUND_KINDS
} BoundKind;

typedef struct RangePlan
{
	Index varno;
	Oid relid;
	List *conditions;
	List *kinds;
} RangePlan;

/* What the conditions ask for, at the parameters' current values. */
typedef struct Window
{
	bool is_retained; /* some retained file passes; else the next two are unset
					   */
	Position from;
	Position until;
	bool has_first_file; /* the conditions reject the oldest possible files */
	bool has_since;
	TimestampTz since;
	bool has_until; /* they have an upper bound on the time */
} Window;

struct Range
{
	ExprState *tests[BOUND_KINDS];
	ExprContext *context;
	Metadata *metadata; /* by column */
	const char *table_name;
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
is_on_column_alone(const RangePlan *plan, Node *condition, Metadata metadata)
{
	Bitmapset *columns = NULL;
	int column;

	pull_varattnos(condition, plan->varno, &columns);
	if (!bms_get_singleton_member(columns, &column))
		return false;
	column += FirstLowInvalidHeapAttributeNumber;
	return column > 0 &&
		   plain_metadata(plan->relid, (AttrNumber) column) == metadata;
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
	if (strategy != InvalidStrategy && strategy <= BTEqualStrategyNumber)
		add_bound(plan, metadata == METADATA_POS ? BOUND_TO : BOUND_UNTIL,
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
		if (is_on_column_alone(&plan, condition, METADATA_COMMIT_TIME))
			add_bound(&plan, BOUND_TIME, condition);
		if (is_on_column_alone(&plan, condition, METADATA_FILE))
			add_bound(&plan, BOUND_FILE, condition);
		else if (IsA(condition, OpExpr))
			plan_comparison(&plan, (OpExpr *) condition);
		else if (IsA(condition, RowCompareExpr))
			plan_row_comparison(&plan, (RowCompareExpr *) condition);
	}
	*description = plan.kinds;
	return copyObject(plan.conditions);
}

List *
range_narrowing_conditions(List *conditions, List *description)
{
	List *narrowing = NIL;

	for (int i = 0; i < list_length(conditions); i++)
		if (list_nth_int(description, i) != BOUND_UNTIL &&
			list_nth_int(description, i) != BOUND_TIME)
			narrowing = lappend(narrowing, list_nth(conditions, i));
	return narrowing;
}

AttrNumber
range_window_column(RelOptInfo *relation, Oid relid)
{
	Bitmapset *columns = NULL;

	foreach_ptr(RestrictInfo, restriction, relation->baserestrictinfo)
		if (!IsA(restriction->clause, NullTest))
			pull_varattnos((Node *) restriction->clause, relation->relid,
						   &columns);

	/* A join on equality asks for no window: it drops repeats, for example. */
	foreach_ptr(RestrictInfo, restriction, relation->joininfo)
		if (!IsA(restriction->clause, NullTest) &&
			restriction->mergeopfamilies == NIL)
			pull_varattnos((Node *) restriction->clause, relation->relid,
						   &columns);
	for (AttrNumber number = 1; number <= relation->max_attr; number++)
	{
		Metadata metadata;

		if (!bms_is_member(number - FirstLowInvalidHeapAttributeNumber,
						   columns))
			continue;
		metadata = foreign_column_options(relid, number).metadata;
		if (metadata == METADATA_FILE || metadata == METADATA_POS ||
			metadata == METADATA_NEXT_POS || metadata == METADATA_GTID ||
			metadata == METADATA_COMMIT_TIME)
			return number;
	}
	return InvalidAttrNumber;
}

void
range_reject_snapshot(Oid relid, AttrNumber column)
{
	ereport(
		ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		errmsg("foreign table \"%s\" cannot serve a condition on column \"%s\"",
			   get_rel_name(relid), get_attname(relid, column, false)),
		errdetail(
			"It starts with a snapshot of the current rows, and does not read past changes."),
		errhint(EARLIER_START_HINT));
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
	range->table_name = RelationGetRelationName(node->ss.ss_currentRelation);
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
find_positions(Range *range, const RetainedLog *log, Window *window)
{
	int first = 0;
	int last = log->count - 1;

	while (first <= last && !may_match(range, &log->files[first]))
		first++;
	if (first > last)
		return false;
	while (last > first && !may_match(range, &log->files[last]))
		last--;
	window->from = edge_in_file(range, BOUND_FROM, &log->files[first]);
	window->until = edge_in_file(range, BOUND_TO, &log->files[last]);
	return true;
}

/* may_match() for the file of that number, which the server does not have. */
static bool
may_match_number(Range *range, const RetainedLog *log, uint64 number)
{
	const char *oldest = log->files[0].name;
	const char *dot = strrchr(oldest, '.');
	BinlogFile file = {.size = PG_INT64_MAX};

	CHECK_FOR_INTERRUPTS();
	snprintf(file.name, sizeof(file.name), "%.*s.%06llu",
			 dot ? (int) (dot - oldest) : 0, oldest,
			 (unsigned long long) number);
	return may_match(range, &file);
}

static Window
find_window(Range *range, const RetainedLog *log)
{
	TimestampTz epoch = time_t_to_timestamptz(0);
	Window window = {0};

	window.is_retained = find_positions(range, log, &window);

	/* No file has the number 0, so only a lower bound can reject it. */
	window.has_first_file = !may_match_number(range, log, 0);

	/* The log's times are 32 bits of seconds since 1970. */
	window.has_since = range->tests[BOUND_SINCE] != NULL;
	window.since = find_edge(range, BOUND_SINCE, "", epoch,
							 epoch + PG_UINT32_MAX * USECS_PER_SEC);
	window.has_until = range->tests[BOUND_UNTIL] != NULL &&
					   passes(range, BOUND_UNTIL, "", epoch);
	return window;
}

/*
 * Gives the window the lower bound that a condition such as commit_time::date =
 * '2024-05-01' implies.  Such a condition need not be monotonic, so it is tried
 * hour by hour.  That may miss a match, so the result must not narrow a scan.
 */
static Window
with_probed_since(Range *range, Window window)
{
	TimestampTz now = GetCurrentTimestamp();

	if (window.has_since ||
		passes(range, BOUND_TIME, "", time_t_to_timestamptz(0)))
		return window;
	for (int hours = MAX_HOUR_PROBES; hours >= 0 && !window.has_since; hours--)
	{
		TimestampTz time = (now / USECS_PER_HOUR - hours) * USECS_PER_HOUR;

		CHECK_FOR_INTERRUPTS();
		window.has_since = passes(range, BOUND_TIME, "", time);
		if (window.has_since)
			window.since = time;
	}
	return window;
}

static bool
may_match_purged_file(Range *range, const RetainedLog *log)
{
	uint64 count = purged_file_count(log);

	for (uint64 i = 0; i < Min(count, MAX_PURGED_PROBES); i++)
		if (may_match_number(range, log, count - i))
			return true;
	return false;
}

/* Whether the window's times end before the file begins. */
static bool
ends_before_file(Range *range, const Window *window, LogSource *source,
				 const char *file)
{
	return window->has_until &&
		   !passes(range, BOUND_UNTIL, "", binlog_started_at(source, file));
}

/*
 * A window with no lower bound means "from wherever the log begins".  That is
 * no error, unless all of the window lies before that.
 */
static bool
reaches_purged_files(Range *range, const Window *window, LogSource *source,
					 const RetainedLog *log)
{
	if (purged_file_count(log) == 0)
		return false;
	if (ends_before_file(range, window, source, log->files[0].name))
		return true;
	if (!window->has_since && !window->has_first_file && window->is_retained)
		return false;
	return may_match_purged_file(range, log) &&
		   time_is_purged(source, log, window->since);
}

/*
 * Whether the window begins or ends before the table's own start, "own".
 * "first" is the window's start.  To name the start's file, with no position in
 * it, is not to ask for more than the table has.
 */
static bool
reaches_before_start(Range *range, const Window *window,
					 const FeedRequest *request, const Position *own,
					 const Position *first)
{
	bool has_from =
		window->has_first_file && (strcmp(window->from.file, own->file) != 0 ||
								   window->from.pos > BINLOG_FIRST_EVENT);

	if ((has_from || window->has_since) && position_compare(first, own) < 0)
		return true;
	if (position_compare(&window->until, own) < 0)
		return true;
	if (request->start.kind == START_TIME)
		return window->has_until &&
			   !passes(range, BOUND_UNTIL, "", request->start.time);
	return ends_before_file(range, window,
							source_log(request->selection.source), own->file);
}

static Start
window_start(const Window *window, LogSource *source, const RetainedLog *log)
{
	if (window->has_since)
	{
		Boundary since = seek_time(source, log, window->since);

		if (position_compare(&since.position, &window->from) > 0)
			return stored_start(boundary_to_offset(&since, log_writer(source)));
	}
	return (Start){
		.kind = START_POSITION, .offset.position = window->from, .quiet = true};
}

bool
range_apply(Range *range, FeedRequest *request, bool narrow)
{
	LogSource *source = source_log(request->selection.source);
	SourceOffset *own = NULL;
	RetainedLog log;
	Window window;
	Window asked;
	Start start;

	/* A start that is wrong stays an error, whatever the conditions. */
	if (request->start.kind != START_EARLIEST)
		own = start_resolve(source, &request->start);
	request->start.quiet = true;

	log = retained_log(source);
	window = find_window(range, &log);
	asked = with_probed_since(range, window);
	if (reaches_purged_files(range, &asked, source, &log))
		raise_purged(source, &log, "the window that the conditions ask for");
	if (!window.is_retained)
		return !narrow;

	start = window_start(&asked, source, &log);
	if (own != NULL &&
		reaches_before_start(range, &asked, request, &own->position,
							 &start.offset.position))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg(
				"the conditions on foreign table \"%s\" ask for changes before its start",
				range->table_name),
			errdetail("The table starts at %s.",
					  position_label(&own->position)),
			errhint(EARLIER_START_HINT));
	if (!narrow)
		return true;

	if (!window.has_since)
		start = window_start(&window, source, &log);
	if (position_compare(&window.until, &request->until) < 0)
		request->until = window.until;
	request->narrowed_from_earliest = own == NULL;
	if (own != NULL)
		request->table_start = own->position;

	/* A GTID set may leave out transactions anywhere, so keep that start. */
	if (own != NULL && own->by_gtid)
		return true;
	if (own != NULL &&
		position_compare(&own->position, &start.offset.position) >= 0)
		start = stored_start(own);
	request->start = start;
	return position_compare(&start.offset.position, &request->until) < 0;
}
