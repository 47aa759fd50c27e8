/*
 * scan.c
 *		The executor's callbacks for a foreign table.
 *
 * A scan connects when it is first asked for a row, and notes where the log
 * ends.  Each pass over the table, the first and every rescan, is one feed
 * that stops there.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_foreign_server.h"
#include "commands/explain.h"
#include "executor/executor.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/acl.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"
#include "utils/timestamp.h"

#include "catalog/server.h"
#include "catalog/version.h"
#include "common/compat.h"
#include "common/glue.h"
#include "fdw/as_of.h"
#include "fdw/columns.h"
#include "fdw/pushdown.h"
#include "fdw/range.h"
#include "fdw/scan.h"
#include "fdw/table_options.h"
#include "feed/consumer.h"
#include "feed/validate.h"

typedef struct ChangeScan
{
	ForeignTableOptions *table;
	Columns *columns;
	Range *range;	/* NULL if the conditions give no window */
	List *compared; /* with as_of, the ExprStates for pushdown_evaluate() */
	FeedRequest request;
	MemoryContext context;

	int passes;
	bool in_pass;
	MemoryContext pass_context;
	Feed *feed;				/* NULL if the pass has nothing to read */
	const FeedItem *update; /* an update whose +U row is still due */
	FeedProgress progress;	/* of the passes that have ended */
} ChangeScan;

static void
attach_slot(ChangeScan *scan, ForeignScanState *node, Oid user)
{
	Slot *slot =
		consumer_open_slot(scan->table->slot, user, node->ss.ps.state,
						   RelationGetRelid(node->ss.ss_currentRelation));
	Selection *selection = &scan->request.selection;

	slot_configure(slot, selection);
	selection_prepare(
		&(Selection){.source = selection->source, .tables = slot->tables});
	if (strcmp(slot->stored.server, source_name(selection->source)) != 0 ||
		!patterns_equal(slot->tables, selection->tables))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg(
				"slot \"%s\" does not cover exactly the tables of the foreign table",
				slot->stored.name),
			errdetail(
				"The scan would consume changes that it does not return, or miss some."),
			errhint(
				"Create a slot on the same server whose only pattern is the foreign table's database_name.table_name."));

	scan->request.slot = slot;
	scan->request.start = slot_start(slot);
}

/*
 * Whether the current user could call changes() with the same user mapping. For
 * anyone else, a statement's text may hold values of tables, columns or rows
 * that the foreign table, its grants or a view keep from them.
 */
static bool
may_read_whole_log(Oid server, Oid mapped_user)
{
	Oid reader = get_role_oid("mysql_cdc_reader", true);

	return superuser() || (mapped_user == GetUserId() && OidIsValid(reader) &&
						   has_privs_of_role(mapped_user, reader) &&
						   pg_foreign_server_aclcheck(
							   server, mapped_user, ACL_USAGE) == ACLCHECK_OK);
}

void
scan_begin(ForeignScanState *node, int flags)
{
	ForeignScan *plan = (ForeignScan *) node->ss.ps.plan;
	Relation relation = node->ss.ss_currentRelation;
	ChangeScan *scan = palloc0(sizeof(ChangeScan));
	AttrNumber refused =
		(AttrNumber) intVal(list_nth(plan->fdw_private, PLAN_REFUSED_COLUMN));
	Oid view_owner = foreign_scan_check_as_user(node);
	Oid user = OidIsValid(view_owner) ? view_owner : GetUserId();
	MemoryContext old;

	node->fdw_state = scan;
	scan->table = foreign_table_options(RelationGetRelid(relation));
	if (flags & EXEC_FLAG_EXPLAIN_ONLY)
		return;
	catalog_check_version();
	if (refused != InvalidAttrNumber)
		range_reject_snapshot(RelationGetRelid(relation), refused);
	scan->columns = columns_create(
		relation, list_nth(plan->fdw_private, PLAN_USED_COLUMNS));
	if (scan->table->is_past)
		scan->compared = ExecInitExprList(plan->fdw_exprs, &node->ss.ps);
	else if (plan->fdw_exprs != NIL)
		scan->range = range_create(node, plan->fdw_exprs,
								   list_nth(plan->fdw_private, PLAN_RANGE));

	scan->context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc scan", ALLOCSET_DEFAULT_SIZES);
	scan->pass_context = AllocSetContextCreate(scan->context, "mysql_cdc pass",
											   ALLOCSET_SMALL_SIZES);
	old = MemoryContextSwitchTo(scan->context);
	scan->request = (FeedRequest){
		.selection = {.source = source_for_table(plan->fs_server, user),
					  .tables = scan->table->tables,
					  .options = scan->table->options,
					  .uses_outlines = scan->table->is_past},
		.is_past = scan->table->is_past,
		.start = scan->table->start,
		.wait_ms = scan->table->wait_ms,
		.rows_only = true};
	columns_fill_request(scan->columns, &scan->request);
	if (!may_read_whole_log(plan->fs_server, user))
		source_hide_literals(scan->request.selection.source);

	/*
	 * EvalPlanQual starts a copy of the plan, but seldom reads from this node.
	 */
	if (scan->table->slot != NULL && node->ss.ps.state->es_epq_active == NULL)
		attach_slot(scan, node, user);
	MemoryContextSwitchTo(old);
}

/* The declared columns, less those that a slot knows to be former names. */
static List *
names_to_validate(const ChangeScan *scan)
{
	const Slot *slot = scan->request.slot;
	List *names = NIL;

	foreach_ptr(char, name, columns_declared_names(scan->columns))
	{
		bool is_alias = false;

		foreach_ptr(ColumnAlias, alias, slot ? slot->stored.aliases : NIL)
			is_alias |= name_equal(alias->former, name);
		if (!is_alias)
			names = lappend(names, name);
	}
	return names;
}

/* Validates the names, and fixes the start and end that all passes share. */
static void
prepare_first_pass(ChangeScan *scan)
{
	MemoryContext old = MemoryContextSwitchTo(scan->context);
	FeedRequest *request = &scan->request;
	Source *source = request->selection.source;

	selection_prepare(&request->selection);
	if (request->is_past)
	{
		request->start.offset = *as_of_resolve(source, &request->start);
		request->start.kind = START_STORED;
	}
	else if (request->start.kind == START_LATEST)
		request->start =
			stored_start(start_resolve(source_log(source), &request->start));
	if (request->slot == NULL)
		request->until = source_log_end(source, NULL);
	validate_names(&request->selection, &request->start,
				   names_to_validate(scan),
				   request->slot ? slot_past_definitions(request->slot) : NIL);
	MemoryContextSwitchTo(old);
}

/*
 * Whether a scan may skip what lies outside its window.  A wait depends on
 * whether there was any change at all, and supplied definitions hold only at
 * the table's own start.
 */
static bool
may_narrow(const ForeignTableOptions *table)
{
	return table->wait_ms == 0 &&
		   option_text(table->options, "table_definitions") == NULL;
}

static void
begin_pass(ForeignScanState *node)
{
	ChangeScan *scan = node->fdw_state;
	ForeignScan *plan = (ForeignScan *) node->ss.ps.plan;
	MemoryContext old = MemoryContextSwitchTo(scan->pass_context);
	FeedRequest request;

	if (scan->table->slot != NULL && scan->request.slot == NULL)
		reject_slot_recheck(scan->table->slot);
	if (scan->passes == 0)
		prepare_first_pass(scan);
	else if (scan->request.slot != NULL)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_IN_USE),
			errmsg("the plan reads slot \"%s\" more than once",
				   scan->table->slot),
			errdetail("A statement may scan a slot only once."),
			errhint(
				"Read the foreign table in a WITH query that is MATERIALIZED."));
	request = scan->request;
	request.conditions = pushdown_evaluate(
		node, scan->compared, list_nth(plan->fdw_private, PLAN_RANGE));
	request.quiet = request.start.quiet = scan->passes++ > 0;
	if (scan->range == NULL ||
		range_apply(scan->range, &request, may_narrow(scan->table)))
		scan->feed = feed_open(&request);
	scan->in_pass = true;
	MemoryContextSwitchTo(old);
}

static FeedProgress
total_progress(const ChangeScan *scan)
{
	FeedProgress progress = scan->progress;

	if (scan->feed != NULL)
	{
		progress = feed_progress(scan->feed);
		progress.events += scan->progress.events;
		progress.bytes += scan->progress.bytes;
		progress.source_rows += scan->progress.source_rows;
	}
	return progress;
}

static void
end_pass(ChangeScan *scan)
{
	scan->progress = total_progress(scan);
	if (scan->feed != NULL)
		feed_close(scan->feed);
	scan->feed = NULL;
	scan->update = NULL;
	MemoryContextReset(scan->pass_context);
}

static void
reach_end(ChangeScan *scan)
{
	/* A parallel plan may not write, so there the slot moves in scan_end(). */
	if (scan->request.slot != NULL && IsInParallelMode())
		return;
	if (scan->feed != NULL)
		feed_confirm(scan->feed);
	end_pass(scan);

	/* A query may scan many tables.  One that rescans keeps its connection. */
	if (scan->request.slot != NULL)
		source_keep_connection(scan->request.selection.source);
	else if (scan->passes == 1)
		source_disconnect(scan->request.selection.source);
}

TupleTableSlot *
scan_iterate(ForeignScanState *node)
{
	ChangeScan *scan = node->fdw_state;
	TupleTableSlot *slot = ExecClearTuple(node->ss.ss_ScanTupleSlot);
	const FeedItem *item = scan->update;
	ErrorContextCallback callback;
	bool old_row = false;

	if (!scan->in_pass)
	{
		begin_pass(node);
		if (scan->feed == NULL)
			reach_end(scan);
	}
	if (scan->feed == NULL)
		return slot;
	scan->update = NULL;
	if (item == NULL)
	{
		item = feed_next(scan->feed);
		if (item == NULL)
		{
			reach_end(scan);
			return slot;
		}
		old_row = item->operation != OPERATION_INSERT;
		if (item->operation == OPERATION_UPDATE)
			scan->update = item;
	}

	callback = (ErrorContextCallback){error_context_stack, feed_error_context,
									  scan->feed};
	error_context_stack = &callback;
	columns_store(scan->columns, item, old_row, slot);
	error_context_stack = callback.previous;
	return slot;
}

void
scan_restart(ForeignScanState *node)
{
	ChangeScan *scan = node->fdw_state;

	end_pass(scan);
	scan->in_pass = false;
}

void
scan_end(ForeignScanState *node)
{
	ChangeScan *scan = node->fdw_state;

	if (scan->context == NULL)
		return;
	if (scan->feed != NULL)
		feed_confirm(scan->feed);
	end_pass(scan);
	if (scan->request.slot != NULL)
		source_keep_connection(scan->request.selection.source);
	MemoryContextDelete(scan->context);
}

static const char *
start_text(const ForeignTableOptions *table)
{
	const Start *start = &table->start;

	switch (start->kind)
	{
		case START_UNSPECIFIED:
			return psprintf("slot %s", table->slot);
		case START_INITIAL:
			return "initial";
		case START_EARLIEST:
			return "earliest";
		case START_LATEST:
			return "latest";
		case START_TIME:
			return timestamptz_to_str(start->time);
		default:
			return start->offset.position.file[0] != '\0'
					   ? position_label(&start->offset.position)
					   : start->offset.gtid_set;
	}
}

/*
 * Makes parameters print as $n.  To print them by name, deparsing would need
 * the plan nodes above this one, which the EXPLAIN callback is not given.
 */
static bool
unlink_parameters(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Param))
		((Param *) node)->paramkind = PARAM_EXTERN;
	return expression_tree_walker(node, unlink_parameters, context);
}

static void
explain_conditions(ForeignScan *plan, List *conditions, ExplainState *explain)
{
	Node *condition = (Node *) make_ands_explicit(copyObject(conditions));
	List *context =
		set_deparse_context_plan(explain->deparse_cxt, &plan->scan.plan, NIL);

	unlink_parameters(condition, NULL);
	ExplainPropertyText(
		"Binlog Cond",
		deparse_expression(condition, context, explain->verbose, false),
		explain);
}

void
scan_explain(ForeignScanState *node, ExplainState *explain)
{
	ChangeScan *scan = node->fdw_state;
	ForeignScan *plan = (ForeignScan *) node->ss.ps.plan;
	FeedProgress progress = total_progress(scan);
	bool is_past = scan->table->is_past;
	List *conditions =
		is_past ? NIL
				: range_narrowing_conditions(
					  plan->fdw_exprs, list_nth(plan->fdw_private, PLAN_RANGE));

	ExplainPropertyText(is_past ? "As Of" : "Binlog Start",
						start_text(scan->table), explain);
	if (conditions != NIL && may_narrow(scan->table))
		explain_conditions(plan, conditions, explain);
	if (!explain->analyze)
		return;
	if (progress.from.file[0] != '\0')
		ExplainPropertyText("Binlog Range",
							psprintf("%s to %s", position_label(&progress.from),
									 position_label(&progress.to)),
							explain);
	ExplainPropertyUInteger("Events Read", NULL, progress.events, explain);
	ExplainPropertyUInteger("Bytes Read", NULL, progress.bytes, explain);
	if (is_past)
		ExplainPropertyUInteger("Source Rows", NULL, progress.source_rows,
								explain);
}
