/*
 * worker.c
 *		The process that runs one subscription.
 *
 * It follows the log, and between source transactions copies a piece of some
 * table if any needs it.  It never repairs its own state: on an error, or when
 * the subscription changes, it exits, and the launcher starts another from what
 * has been committed.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "apply/discover.h"
#include "apply/rows.h"
#include "catalog/schema_history.h"
#include "reshape/attach.h"
#include "reshape/hex_text.h"
#include "reshape/reshape.h"
#include "target/engine.h"
#include "target/owner.h"
#include "target/staging.h"
#include "worker/batch.h"
#include "worker/checker.h"
#include "worker/comparisons.h"
#include "worker/copy.h"
#include "worker/follow.h"
#include "worker/lock_waits.h"
#include "worker/recovery.h"

#define IDLE_WAIT_MS 1000

/* The only one, as it must outlive the stack for the exit callback. */
static Worker this_worker;

void
worker_fix_settings(void)
{
	static const char *const settings[][2] = {
		{"default_transaction_isolation", "read committed"},
		{"default_transaction_read_only", "off"},
		{"transaction_timeout", "0"},

		/* A lost commit loses its offset too, and is simply read again. */
		{"synchronous_commit", "off"}};

	use_worker_settings(GUC_ACTION_SET);
	for (size_t i = 0; i < lengthof(settings); i++)
	{
		if (GetConfigOption(settings[i][0], true, false) != NULL)
			SetConfigOption(settings[i][0], settings[i][1], PGC_SUSET,
							PGC_S_OVERRIDE);
	}

#ifdef USE_LZ4
	/* Unless someone has chosen: pglz takes most of the time for wide rows. */
	SetConfigOption("default_toast_compression", "lz4", PGC_SUSET,
					PGC_S_DYNAMIC_DEFAULT);
#endif
}

/* A definition that nobody keeps up to date must not be trusted later. */
static void
retire_unwanted_definitions(Worker *worker, List *definitions)
{
	Applier *applier = worker->applier;

	foreach_ptr(TableDef, def, definitions)
	{
		HistoryEntry entry = {
			.name = def->name,
			.identity = source_info(applier->tables->source)->identity,
			.position = applier_position(applier),
			.origin = ORIGIN_UNFOLLOWED};

		if (applier_wants(applier, entry.name))
			continue;
		history_forget(applier->history, entry.name);
		schema_history_add(applier->tables->subscription->reader, &entry);
	}
}

static void
open_stream(Worker *worker)
{
	Applier *applier = worker->applier;
	ReaderId reader = applier->tables->subscription->reader;
	Start start = {.kind = START_STORED, .offset = *offset_load(reader)};
	List *definitions = schema_history_current(reader);
	MemoryContext old = MemoryContextSwitchTo(applier->tables->context);
	StreamOptions options = {.wants = applier_wants,
							 .needs_rows = apply_needs_rows,
							 .wants_arg = applier,
							 .follow = true};

	history_keep_entries(applier->history);
	foreach_ptr(TableDef, def, definitions)
		history_seed(applier->history, def);
	options.number_all = table_options_use_mode(
		applier->tables->subscription->table_options, MODE_HISTORY);
	options.history = applier->history;
	worker->stored = start.offset.position;
	applier->stream = stream_open(applier->tables->source, &start, &options);
	applier->tables->stream = applier->stream;
	MemoryContextSwitchTo(old);

	applier_refresh_cascades(applier);
	retire_unwanted_definitions(worker, definitions);
}

static void
hold_journals(TableSet *tables)
{
	SourceOffset *recorded = subscription_recorded(tables->subscription->name);

	if (recorded == NULL)
		return;
	recorded = start_resolve(
		source_log(tables->source),
		&(Start){.kind = START_STORED, .offset = *recorded, .quiet = true});
	tables_hold_journals(tables, &recorded->position);
}

static void
ready_tables(Worker *worker)
{
	Applier *applier = worker->applier;

	foreach_ptr(SyncTable, table, applier->tables->all)
	{
		/* The source's filters change with a restart, as does the worker. */
		source_check_logged(applier->tables->source, table->state.name.database,
							ERROR);
		copy_advance(table, WORKER_STARTED, NULL);
		if (copy_has_started(table) && staging_may_be_lost(table))
			copy_request(
				table, "its staging table is unlogged, and has lost its rows");
		if (table->state.copy.state == COPY_DONE)
			copy_check_supported(table, table->state.shape);
		if ((OidIsValid(table->state.target_oid) && !table->kind.is_journal) ||
			is_set_aside(table))
			continue;
		applier->tables->activity =
			(Activity){.table = table, .verb = "preparation"};
		if (!OidIsValid(table->state.target_oid))
			target_reattach(table);
		reshape_ready_journal(table);
		applier->tables->activity = (Activity){0};
		batch_commit(worker);
		batch_begin(worker);
	}
}

static void
decode_hex_text(Worker *worker)
{
	TableSet *tables = worker->applier->tables;
	MemoryContext old = MemoryContextSwitchTo(tables->context);
	List *waiting = NIL;

	foreach_ptr(TableName, name,
				table_state_names_with_hex(tables->subscription->name))
		waiting = lappend(waiting, tables_find(tables, *name));
	MemoryContextSwitchTo(old);
	foreach_ptr(SyncTable, table, waiting)
	{
		bool has_locks;

		if (is_set_aside(table))
			continue;
		tables->activity = (Activity){.table = table, .verb = "preparation"};
		has_locks = hex_text_decode(table);
		tables->activity = (Activity){0};
		if (!has_locks)
			continue;
		batch_commit(worker);
		batch_begin(worker);
	}
}

static Applier *
create_applier(Subscription *subscription)
{
	Applier *applier = palloc0(sizeof(Applier));

	applier->tables = tables_create(subscription, true);
	applier->history = history_create(
		applier->tables->source, subscription->options, applier_wants, applier);
	applier->writers = writers_create(applier->history);
	applier->cascades = cascades_create(applier->tables, applier->writers);
	return applier;
}

/* False if the subscription is not to run after all. */
static bool
start_up(Worker *worker)
{
	MemoryContext old = MemoryContextSwitchTo(AllocSetContextCreate(
		TopMemoryContext, "mysql_cdc subscription", ALLOCSET_DEFAULT_SIZES));
	Subscription *subscription = batch_begin_first(worker);

	if (subscription != NULL)
		worker->applier = create_applier(subscription);
	MemoryContextSwitchTo(old);
	if (subscription == NULL)
		return false;

	worker->applier->writers->row_at_a_time = worker->last_error.row_at_a_time;
	tables_load(worker->applier->tables);
	hold_journals(worker->applier->tables);
	open_stream(worker);
	ready_tables(worker);
	decode_hex_text(worker);
	batch_commit(worker);
	checker_schedule(worker->slot, subscription);
	return true;
}

static void
discover(Worker *worker)
{
	Discovery discovery = {0};
	bool done = false;

	while (!done)
	{
		batch_begin(worker);
		done = discover_tables(worker->applier,
							   applier_position(worker->applier), &discovery);
		batch_commit(worker);
	}
}

static void
run(Worker *worker)
{
	Applier *applier = worker->applier;
	MemoryContext round = CurrentMemoryContext;

	for (;;)
	{
		int wait_ms = IDLE_WAIT_MS;

		if (applier->tables->subscription->new_tables != NEW_TABLES_NONE &&
			!worker->holds_begin)
			discover(worker);
		comparisons_start(worker);
		if (applier->tables->copy_wanted)
			wait_ms = copy_step(worker);
		if (wait_ms >= 0)
			follow_for_a_while(worker, wait_ms);
		if (ConfigReloadPending && !worker->in_batch)
		{
			ConfigReloadPending = false;
			ProcessConfigFile(PGC_SIGHUP);
		}
		MemoryContextReset(round);

		/* What describe_activity() has allocated for each logged message. */
		MemoryContextReset(ErrorContext);
	}
}

void
mysql_cdc_worker_main(Datum slot_index)
{
	Worker *worker = &this_worker;
	ErrorContextCallback callback = {NULL, describe_activity, worker};

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	if (!recovery_take_slot(worker, &shared->slots[DatumGetInt32(slot_index)]))
		return;
	BackgroundWorkerInitializeConnectionByOid(worker->database, InvalidOid, 0);
	pgstat_report_appname(worker->name);
	worker_fix_settings();
	lock_waits_limit();
	worker->item_context = AllocSetContextCreate(
		TopMemoryContext, "mysql_cdc stream item", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(AllocSetContextCreate(
		TopMemoryContext, "mysql_cdc round", ALLOCSET_DEFAULT_SIZES));

	PG_TRY();
	{
		error_context_stack = &callback;
		engine_finish_earlier_commits(worker->name);
		if (start_up(worker))
			run(worker);
		recovery_retire(worker);
	}
	PG_CATCH();
	{
		recovery_handle_error(worker);
	}
	PG_END_TRY();
}
