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

#include "apply/owner.h"
#include "base/text.h"
#include "glue.h"
#include "migrate/step.h"
#include "worker/request.h"
#include "worker/wait.h"

PG_FUNCTION_INFO_V1(mysql_cdc_cutover);

static Step *
add_step(Cutover *cutover, const CutTable *table, const char *part,
		 const char *kind)
{
	Step *step = palloc0(sizeof(Step));

	step->object = table_name_label(table->table->state.name);
	if (part != NULL)
		step->object = psprintf("%s.%s", step->object, printable(part));
	step->kind = kind;
	step->run_as = table->target.owner;
	cutover->steps = lappend(cutover->steps, step);
	return step;
}

void
step_do(Cutover *cutover, const CutTable *table, const char *part,
		const char *kind, const char *sql)
{
	Step *step = add_step(cutover, table, part, kind);

	step->carried_over = true;
	step->sql = sql;
	step->detail = sql ? NULL : "It is there already.";
}

void
step_leave(Cutover *cutover, const CutTable *table, const char *part,
		   const char *kind, const char *detail)
{
	add_step(cutover, table, part, kind)->detail = detail;
}

static void
gather_tables(Cutover *cutover)
{
	Sync *sync = cutover->sync;
	List *targets = NIL;
	ListCell *cell;

	foreach(cell, sync->tables)
	{
		CutTable *cut = palloc(sizeof(CutTable));

		cut->table = lfirst(cell);
		cut->def = cut->table->state.shape;
		cut->target = target_lock(sync, cut->table);
		cut->layout = layout_build(sync, cut->table, cut->def);
		cut->is_first_of_target = !list_member_oid(targets, cut->target.relid);
		targets = lappend_oid(targets, cut->target.relid);
		cutover->tables = lappend(cutover->tables, cut);
	}
}

static bool
is_to_be_used(const CutTable *table)
{
	return table->is_first_of_target &&
		   table->table->options.mode != MODE_HISTORY;
}

static void
plan(Cutover *cutover)
{
	List *databases = NIL;
	ListCell *cell;

	gather_tables(cutover);
	foreach(cell, cutover->tables)
	{
		CutTable *table = lfirst(cell);

		databases = list_append_unique(
			databases, makeString(pstrdup(table->table->state.name.database)));
		if (table->table->options.mode == MODE_HISTORY)
			step_leave(cutover, table, NULL, "table",
					   "Its target is a history.");
		if (!is_to_be_used(table))
			continue;
		plan_indexes(cutover, table);
		plan_columns(cutover, table);
		list_table_leftovers(cutover, table);
	}

	/* They need the unique indexes of their parents. */
	foreach(cell, cutover->tables)
	{
		if (is_to_be_used(lfirst(cell)))
			plan_foreign_keys(cutover, lfirst(cell));
	}
	foreach(cell, databases)
		list_database_leftovers(cutover, strVal(lfirst(cell)));
}

static void
describe_step(void *step)
{
	errcontext("cutover of %s %s; nothing has been changed",
			   ((Step *) step)->kind, ((Step *) step)->object);
}

static void
run_steps(List *steps)
{
	ErrorContextCallback callback = {error_context_stack, describe_step, NULL};
	ListCell *cell;

	foreach(cell, steps)
	{
		Step *step = lfirst(cell);

		if (step->sql == NULL)
			continue;
		callback.arg = step;
		error_context_stack = &callback;
		execute_as(step->run_as, "%s", step->sql);
		error_context_stack = callback.previous;
	}
}

/* Whatever the source writes after the offset would be lost. */
static void
check_source_is_still(Sync *sync)
{
	Start start = {.kind = START_STORED,
				   .offset = *offset_load(sync->subscription->reader)};
	StreamOptions options = {
		.history = history_create(sync->source, NIL, sync_wants, sync),
		.wants = sync_wants,
		.wants_arg = sync};
	Stream *stream = stream_open(sync->source, &start, &options);
	StreamItem item;
	Change change;

	while ((item = stream_next(stream, 0, &change)) != STREAM_END)
	{
		CHECK_FOR_INTERRUPTS();
		if (item == STREAM_ROW || (item == STREAM_STATEMENT &&
								   (change.statement->changes != NIL ||
									change.statement->effect == EFFECT_WRITE)))
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg(
					"the source is still writing to the tables of subscription \"%s\"",
					sync->subscription->name),
				errdetail("There is a change at " POSITION_FORMAT ".",
						  POSITION_ARGS(&stream_transaction(stream)->start)),
				errhint(
					"Stop the application's writes, and call mysql_cdc.cutover() again."));
	}
	stream_close(stream);
}

static void
check_tables_are_whole(Sync *sync)
{
	ListCell *cell;

	foreach(cell, sync->tables)
	{
		SyncTable *table = lfirst(cell);

		if (table->state.phase != PHASE_STREAMING)
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("table %s is not in sync",
					   table_name_label(table->state.name)),
				errhint(
					"See mysql_cdc.table_status, and use mysql_cdc.resync_table() if it was set aside."));
	}
}

static void
return_steps(FunctionCallInfo fcinfo, List *steps)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, steps)
	{
		Step *step = lfirst(cell);
		Datum values[] = {
			CStringGetTextDatum(step->object), CStringGetTextDatum(step->kind),
			BoolGetDatum(step->carried_over),
			CStringGetTextDatum(step->sql ? step->sql : ""),
			CStringGetTextDatum(step->detail ? step->detail : "")};
		bool nulls[] = {false, false, false, step->sql == NULL,
						step->detail == NULL};

		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
}

Datum
mysql_cdc_cutover(PG_FUNCTION_ARGS)
{
	Subscription *subscription =
		subscription_get_owned(required_text(fcinfo, 0, "name"));
	bool dry_run = PG_ARGISNULL(1) || PG_GETARG_BOOL(1);
	Cutover cutover = {.sync = sync_create(subscription)};
	int settings = NewGUCNestLevel();

	use_worker_settings(GUC_ACTION_SAVE);
	if (!dry_run)
	{
		wait_until_caught_up(subscription, cutover.sync->source);
		if (!same_string(request_begin(fcinfo)->revision,
						 subscription->revision))
			ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
					errmsg("subscription \"%s\" was changed during the cutover",
						   subscription->name));
		check_source_is_still(cutover.sync);
	}
	sync_load_tables(cutover.sync);
	if (!dry_run)
		check_tables_are_whole(cutover.sync);
	plan(&cutover);
	if (!dry_run)
	{
		run_steps(cutover.steps);
		check_source_is_still(cutover.sync);
		request_activation(subscription->name, ACTIVATION_STOPPED);
	}
	AtEOXact_GUC(false, settings);
	source_disconnect(cutover.sync->source);
	return_steps(fcinfo, cutover.steps);
	PG_RETURN_VOID();
}
