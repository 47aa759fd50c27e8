/*
 * cutover.c
 *		Ending a subscription, and making its tables fit for an application.
 *
 * All of it happens in the caller's transaction, so after a failure nothing has
 * changed and the worker goes on.  The plan is made whole before any of it
 * runs, so that a dry run shows the very same SQL.  prepare_cutover() runs its
 * slow part ahead of time, and leaves the subscription running.
 */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "base/text.h"
#include "catalog/cutovers.h"
#include "common/glue.h"
#include "control/request.h"
#include "control/wait.h"
#include "cutover/run.h"
#include "cutover/source.h"
#include "target/owner.h"
#include "target/prepared.h"

PG_FUNCTION_INFO_V1(mysql_cdc_prepare_cutover);
PG_FUNCTION_INFO_V1(mysql_cdc_cutover);

/* Whatever the source writes after the offset would be lost. */
static void
check_source_is_quiet(TableSet *tables)
{
	Position write;

	if (find_later_write(tables, DT_NOEND, &write) != LATER_WRITE_NONE)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_IN_USE),
			errmsg(
				"the source is still writing to the tables of subscription \"%s\"",
				tables->subscription->name),
			errdetail("There is a change at " POSITION_FORMAT ".",
					  POSITION_ARGS(&write)),
			errhint(
				"Stop the application's writes, and call mysql_cdc.cutover() again."));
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

/* The result of cutover() ends before the last two of these columns. */
static void
return_row(ReturnSetInfo *result, const CutoverAction *action,
		   const Datum *offender)
{
	Datum values[] = {
		CStringGetTextDatum(action->object),
		CStringGetTextDatum(action->kind),
		BoolGetDatum(action->carried_over),
		CStringGetTextDatum(action->sql ? action->sql : ""),
		CStringGetTextDatum(action->detail ? action->detail : ""),
		CStringGetTextDatum(action->verdict ? action->verdict : ""),
		BoolGetDatum(action->blocks_cutover),
		offender ? *offender : (Datum) 0};
	bool nulls[] = {false,
					false,
					false,
					action->sql == NULL,
					action->detail == NULL,
					action->verdict == NULL,
					false,
					offender == NULL};

	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

/* One row for each row that breaks the action.  False if there are none. */
static bool
return_offenders(ReturnSetInfo *result, const CutoverAction *action)
{
	SPIPlanPtr plan = prepare_as(action->run_as, action->offenders, 0, NULL);
	ResultRows *rows = run_as(action->run_as, plan, NULL);
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc offender", ALLOCSET_DEFAULT_SIZES);

	SPI_freeplan(plan);
	while (result_rows_next(rows))
	{
		MemoryContext old = MemoryContextSwitchTo(context);

		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(rows->slot);
		return_row(result, action, rows->slot->tts_values);
		MemoryContextSwitchTo(old);
		MemoryContextReset(context);
	}
	MemoryContextDelete(context);
	return rows->count > 0;
}

static void
return_actions(FunctionCallInfo fcinfo, List *actions)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;

	InitMaterializedSRF(fcinfo, 0);
	foreach_ptr(CutoverAction, action, actions)
	{
		if (!action->blocks_cutover || action->offenders == NULL ||
			!return_offenders(result, action))
			return_row(result, action, NULL);
	}
}

/* Lets the worker catch up, and holds it until the end of the transaction. */
static void
hold_worker(FunctionCallInfo fcinfo, TableSet *tables)
{
	Subscription *subscription = tables->subscription;

	if (subscription_has_ended(subscription))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("subscription \"%s\" has been cut over already",
				   subscription->name),
			errhint("With dry_run, mysql_cdc.cutover() lists what is left."));
	wait_until_caught_up(subscription, tables->source);
	if (!same_string(request_begin(fcinfo)->revision, subscription->revision))
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("subscription \"%s\" was changed during the cutover",
					   subscription->name));
}

static void
prepare(Cutover *cutover)
{
	const Subscription *subscription = cutover->tables->subscription;
	int blockers = 0;

	/* Only what has been built is taken as it is.  All else is tried again. */
	prepared_actions_delete(subscription->name, false);
	cutover_plan(cutover);
	source_disconnect(cutover->tables->source);
	cutover_prepare(cutover);
	request_activation(subscription->name, subscription->activation);

	foreach_ptr(CutoverAction, action, cutover->actions)
		blockers += action->blocks_cutover;
	if (blockers > 0)
		ereport(
			WARNING,
			errmsg_plural("%d step of the cutover would fail",
						  "%d steps of the cutover would fail", blockers,
						  blockers),
			errhint(
				"See the rows with blocks_cutover.  Remove the causes, and call mysql_cdc.prepare_cutover() again."));
}

static void
cut_over(Cutover *cutover)
{
	const char *name = cutover->tables->subscription->name;

	check_source_is_quiet(cutover->tables);
	cutover_plan(cutover);
	cutover_run(cutover);
	check_source_is_quiet(cutover->tables);
	subscription_note_cutover(name);
	request_activation(name, ACTIVATION_STOPPED);

	foreach_ptr(CutoverAction, action, cutover->actions)
	{
		if (action->is_warning)
			ereport(WARNING,
					errmsg("the source may still write: see %s of %s",
						   action->kind, action->object),
					errdetail_internal("%s", action->detail));
	}
}

static Datum
run_in_mode(FunctionCallInfo fcinfo, CutoverMode mode)
{
	Subscription *subscription =
		subscription_get_owned(required_text(fcinfo, 0, "name"));
	Cutover cutover = cutover_create(mode, tables_create(subscription, true));
	int settings = NewGUCNestLevel();

	use_worker_settings(GUC_ACTION_SAVE);
	if (mode != CUTOVER_DRY_RUN)
		hold_worker(fcinfo, cutover.tables);
	tables_refresh_options(cutover.tables);
	tables_load(cutover.tables);
	if (mode == CUTOVER_DRY_RUN)
		cutover_plan(&cutover);
	else
	{
		check_tables_are_whole(cutover.tables);
		prepared_withdraw_stale(subscription->name);
		if (mode == CUTOVER_PREPARE)
			prepare(&cutover);
		else
			cut_over(&cutover);
	}
	return_actions(fcinfo, cutover.actions);
	AtEOXact_GUC(false, settings);
	source_disconnect(cutover.tables->source);
	PG_RETURN_VOID();
}

Datum
mysql_cdc_prepare_cutover(PG_FUNCTION_ARGS)
{
	return run_in_mode(fcinfo, CUTOVER_PREPARE);
}

Datum
mysql_cdc_cutover(PG_FUNCTION_ARGS)
{
	return run_in_mode(fcinfo, PG_ARGISNULL(1) || PG_GETARG_BOOL(1)
								   ? CUTOVER_DRY_RUN
								   : CUTOVER_FINAL);
}
