/*
 * control.c
 *		The SQL functions that pause, resume, skip and resync.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "catalog/cutovers.h"
#include "catalog/schema_history.h"
#include "catalog/table_state.h"
#include "control/request.h"
#include "control/shared.h"
#include "reshape/shards.h"
#include "target/copy_state.h"
#include "target/key_index.h"
#include "target/owner.h"

PG_FUNCTION_INFO_V1(mysql_cdc_pause_subscription);
PG_FUNCTION_INFO_V1(mysql_cdc_resume_subscription);
PG_FUNCTION_INFO_V1(mysql_cdc_skip_transaction);
PG_FUNCTION_INFO_V1(mysql_cdc_resync_table);

Datum
mysql_cdc_pause_subscription(PG_FUNCTION_ARGS)
{
	Subscription *subscription = request_begin_urgent(fcinfo);

	if (subscription->activation == ACTIVATION_RUNNING)
		request_activation(subscription->name, ACTIVATION_PAUSED);
	PG_RETURN_VOID();
}

/* A cutover has dropped the indexes by which the worker finds rows. */
static void
restore_helper_indexes(Subscription *subscription)
{
	TableSet *tables = tables_load(tables_create(subscription, false));
	int settings = NewGUCNestLevel();

	use_worker_settings(GUC_ACTION_SAVE);
	foreach_ptr(SyncTable, table, tables->all)
	{
		Target target;

		if (get_rel_name(table->state.target_oid) == NULL)
			continue;
		target = target_lock(table);
		key_index_ensure(target, layout_build(table, table->state.shape),
						 &table->kind, false);
		shards_ensure_index(table, target);
	}
	AtEOXact_GUC(false, settings);
}

Datum
mysql_cdc_resume_subscription(PG_FUNCTION_ARGS)
{
	Subscription *subscription = request_begin(fcinfo);

	if (subscription_has_ended(subscription))
	{
		if (PG_ARGISNULL(1) || !PG_GETARG_BOOL(1))
			refuse_after_cutover(subscription->name, "resume");
		restore_helper_indexes(subscription);
	}
	request_activation(subscription->name, ACTIVATION_RUNNING);
	PG_RETURN_VOID();
}

Datum
mysql_cdc_skip_transaction(PG_FUNCTION_ARGS)
{
	Subscription *subscription = request_begin(fcinfo);
	WorkerSlot slot;

	if (!shared_read_slot(subscription->name, &slot) ||
		slot.last_error.kind != WORKER_ERROR_PERMANENT ||
		slot.last_error.transaction.file[0] == '\0')
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("subscription \"%s\" has not stopped on a transaction",
				   subscription->name),
			errhint(
				"See state and last_error in mysql_cdc.subscription_status."));
	ereport(NOTICE,
			errmsg("the transaction at " POSITION_FORMAT " will be skipped",
				   POSITION_ARGS(&slot.last_error.transaction)));
	subscription_set_skip(subscription->name, &slot.last_error.transaction);
	request_activation(subscription->name, subscription->activation);
	PG_RETURN_VOID();
}

/* Has the definition fetched again, in case an ALTER was not logged. */
static void
forget_definition(const Subscription *subscription, TableName name)
{
	SourceOffset *offset = offset_load(subscription->reader);
	HistoryEntry entry = {.name = name,
						  .identity = offset->identity,
						  .position = &offset->position,
						  .origin = ORIGIN_RESYNC};

	schema_history_add(subscription->reader, &entry);
}

static void
resync(Subscription *subscription, TableName name)
{
	SyncTable *table = tables_read(tables_create(subscription, false), name);

	copy_advance(table, RESYNC_ORDERED, NULL);
	if (get_rel_name(table->state.target_oid) == NULL)
		table->state.target_oid = InvalidOid;
	table->state.column_aliases = table_state_aliases(subscription->name, name);
	table_state_store(subscription->name, &table->state);
	forget_definition(subscription, name);
}

Datum
mysql_cdc_resync_table(PG_FUNCTION_ARGS)
{
	Subscription *subscription = request_begin(fcinfo);
	char *given = required_text(fcinfo, 1, "source_table");
	Patterns *pattern = patterns_from_string(given);
	bool found = false;
	ListCell *cell;

	refuse_if_ended(subscription, "copy a table again");
	foreach(cell, table_state_names(subscription->name))
	{
		TableName name = *(TableName *) lfirst(cell);

		if (!patterns_match(pattern, name))
			continue;
		resync(subscription, name);
		found = true;
	}
	if (!found)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("subscription \"%s\" has no table %s",
					   subscription->name, given),
				errhint("The view mysql_cdc.table_status lists its tables."));
	request_activation(subscription->name, subscription->activation);
	PG_RETURN_VOID();
}
