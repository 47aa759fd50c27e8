/*
 * cutover.c
 *		Ending a subscription, and making its tables fit for an application.
 *
 * All of it happens in the caller's transaction, so after a failure nothing has
 * changed and the worker goes on.  The plan is made whole before any of it
 * runs, so that a dry run shows the very same SQL.
 */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/guc.h"

#include "base/text.h"
#include "common/glue.h"
#include "control/request.h"
#include "control/wait.h"
#include "cutover/action.h"
#include "target/owner.h"

PG_FUNCTION_INFO_V1(mysql_cdc_cutover);

static void
gather_tables(Cutover *cutover)
{
	TableSet *tables = cutover->tables;
	List *targets = NIL;

	foreach_ptr(SyncTable, table, tables->all)
	{
		CutTable *cut = palloc(sizeof(CutTable));

		cut->table = table;
		cut->def = cut->table->state.shape;
		cut->target = target_lock(cut->table);
		cut->binding = binding_create(layout_build(cut->table, cut->def),
									  cut->target.relid);
		cut->is_first_of_target = !list_member_oid(targets, cut->target.relid);
		targets = lappend_oid(targets, cut->target.relid);
		cutover->cut_tables = lappend(cutover->cut_tables, cut);
	}
}

static bool
is_to_be_used(const CutTable *table)
{
	return table->is_first_of_target && !table->table->kind.is_journal;
}

static void
plan(Cutover *cutover)
{
	List *databases = NIL;

	gather_tables(cutover);
	foreach_ptr(CutTable, table, cutover->cut_tables)
	{
		databases = list_append_unique(
			databases, makeString(pstrdup(table->table->state.name.database)));
		if (table->table->kind.is_journal)
			cutover_leave(cutover, table, NULL, "table",
						  "Its target is a history.");
		if (!is_to_be_used(table))
			continue;
		plan_indexes(cutover, table);
		plan_columns(cutover, table);
		list_table_leftovers(cutover, table);
	}

	/* They need the unique indexes of their parents. */
	foreach_ptr(CutTable, table, cutover->cut_tables)
	{
		if (is_to_be_used(table))
			plan_foreign_keys(cutover, table);
	}
	foreach_ptr(String, database, databases)
		list_database_leftovers(cutover, strVal(database));
}

static void
describe_action(void *action)
{
	errcontext("cutover of %s %s; nothing has been changed",
			   ((CutoverAction *) action)->kind,
			   ((CutoverAction *) action)->object);
}

static void
run_phase(List *actions, CutoverPhase phase)
{
	ErrorContextCallback callback = {error_context_stack, describe_action,
									 NULL};

	foreach_ptr(CutoverAction, action, actions)
	{
		if (action->sql == NULL || action->phase != phase)
			continue;
		callback.arg = action;
		error_context_stack = &callback;
		execute_as(action->run_as, "%s", action->sql);
		error_context_stack = callback.previous;
	}
}

/* Whatever the source writes after the offset would be lost. */
static void
check_source_is_quiet(TableSet *tables)
{
	Start start = {.kind = START_STORED,
				   .offset = *offset_load(tables->subscription->reader)};
	StreamOptions options = {
		.history = history_create(tables->source, NIL, tables_cover, tables),
		.wants = tables_cover,
		.wants_arg = tables};
	Stream *stream = stream_open(tables->source, &start, &options);
	StreamItem item;
	Change change;

	while ((item = stream_next(stream, 0, &change)) != STREAM_END)
	{
		CHECK_FOR_INTERRUPTS();
		if (item == STREAM_ROW || item == STREAM_GAP ||
			(item == STREAM_STATEMENT &&
			 (change.statement->changes != NIL ||
			  statement_may_write(change.statement,
								  tables->subscription->tables))))
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg(
					"the source is still writing to the tables of subscription \"%s\"",
					tables->subscription->name),
				errdetail("There is a change at " POSITION_FORMAT ".",
						  POSITION_ARGS(&stream_transaction(stream)->start)),
				errhint(
					"Stop the application's writes, and call mysql_cdc.cutover() again."));
	}
	stream_close(stream);
}

static void
check_tables_are_whole(TableSet *tables)
{
	foreach_ptr(SyncTable, table, tables->all)
	{
		if (table->state.copy.state != COPY_DONE)
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("table %s is not in sync",
					   table_name_label(table->state.name)),
				errhint(
					"See mysql_cdc.table_status, and use mysql_cdc.resync_table() if it was set aside.  Take an unsupported table out with mysql_cdc.remove_tables()."));
		if (table->state.rejected_rows > 0)
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg_plural("table %s has %lld rejected row",
							  "table %s has %lld rejected rows",
							  table->state.rejected_rows,
							  table_name_label(table->state.name),
							  (long long) table->state.rejected_rows),
				errhint(
					"See mysql_cdc.rejected_rows.  Correct the rows or the target, and use mysql_cdc.retry_rejected_rows()."));
	}
}

static void
return_actions(FunctionCallInfo fcinfo, List *actions)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;

	InitMaterializedSRF(fcinfo, 0);
	foreach_ptr(CutoverAction, action, actions)
	{
		Datum values[] = {
			CStringGetTextDatum(action->object),
			CStringGetTextDatum(action->kind),
			BoolGetDatum(action->carried_over),
			CStringGetTextDatum(action->sql ? action->sql : ""),
			CStringGetTextDatum(action->detail ? action->detail : "")};
		bool nulls[] = {false, false, false, action->sql == NULL,
						action->detail == NULL};

		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
}

Datum
mysql_cdc_cutover(PG_FUNCTION_ARGS)
{
	Subscription *subscription =
		subscription_get_owned(required_text(fcinfo, 0, "name"));
	bool dry_run = PG_ARGISNULL(1) || PG_GETARG_BOOL(1);
	Cutover cutover = {.mode = dry_run ? CUTOVER_DRY_RUN : CUTOVER_FINAL,
					   .tables = tables_create(subscription, true)};
	int settings = NewGUCNestLevel();

	use_worker_settings(GUC_ACTION_SAVE);
	if (!dry_run)
	{
		wait_until_caught_up(subscription, cutover.tables->source);
		if (!same_string(request_begin(fcinfo)->revision,
						 subscription->revision))
			ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
					errmsg("subscription \"%s\" was changed during the cutover",
						   subscription->name));
		check_source_is_quiet(cutover.tables);
	}
	tables_load(cutover.tables);
	if (!dry_run)
		check_tables_are_whole(cutover.tables);
	plan(&cutover);
	if (!dry_run)
	{
		for (CutoverPhase phase = 0; phase < CUTOVER_PHASES; phase++)
			run_phase(cutover.actions, phase);
		check_source_is_quiet(cutover.tables);
		request_activation(subscription->name, ACTIVATION_STOPPED);
	}
	AtEOXact_GUC(false, settings);
	source_disconnect(cutover.tables->source);
	return_actions(fcinfo, cutover.actions);
	PG_RETURN_VOID();
}
