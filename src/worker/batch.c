/*
 * batch.c
 *		The worker's local transactions.
 *
 * A batch holds whole source transactions, the schema history that they made,
 * the progress of copies, and the offset.  All through it the worker holds the
 * subscription's lock, and acts as its owner with no way back to the superuser
 * as which it has connected.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/secrets.h"
#include "catalog/pg_extension.h"
#include "commands/extension.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "catalog/schema_history.h"
#include "catalog/server.h"
#include "catalog/version.h"
#include "target/engine.h"
#include "worker/batch.h"
#include "worker/lock_waits.h"
#include "worker/recovery.h"

#define MAX_BATCH_MS 1000
#define CHECK_INTERVAL_MS 1000

/* Each keeps a few locks, which all sessions take from one pool. */
#define MAX_BATCH_TABLES 600

bool
lock_extension(void)
{
	Oid extension = get_extension_oid("mysql_cdc", true);

	if (!OidIsValid(extension))
		return false;
	LockDatabaseObject(ExtensionRelationId, extension, 0, AccessShareLock);
	return get_extension_oid("mysql_cdc", true) == extension;
}

/* False if the extension is gone. */
static bool
start_transaction(Worker *worker)
{
	MemoryContext caller = CurrentMemoryContext;

	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	PushActiveSnapshot(GetTransactionSnapshot());
	MemoryContextSwitchTo(caller);
	worker->in_batch = true;
	worker->batch_began = GetCurrentStatementStartTimestamp();

	lock_waits_enter_batch(worker);
	return lock_extension();
}

static void
become_subscription_owner(const Subscription *subscription)
{
	SetUserIdAndSecContext(subscription->owner,
						   SECURITY_LOCAL_USERID_CHANGE |
							   SECURITY_RESTRICTED_OPERATION);
}

void
batch_commit_bare(Worker *worker)
{
	MemoryContext caller = CurrentMemoryContext;

	PopActiveSnapshot();
	SetUserIdAndSecContext(GetUserId(), 0);
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
	worker->in_batch = false;
}

List *
batch_credentials(const char *server_name, Oid owner)
{
	ForeignServer *server;

	source_for_server(server_name, owner);
	server = GetForeignServerByName(server_name, false);
	return list_concat(server->options,
					   GetUserMapping(owner, server->serverid)->options);
}

Subscription *
batch_begin_first(Worker *worker)
{
	Subscription *subscription = NULL;

	if (start_transaction(worker))
	{
		catalog_check_version();
		subscription = subscription_find(worker->name);
	}
	if (subscription == NULL || subscription->activation != ACTIVATION_RUNNING)
	{
		batch_commit_bare(worker);
		return NULL;
	}

	/* Else a trigger would find a superuser in session_user. */
	SetSessionAuthorization(subscription->owner,
							superuser_arg(subscription->owner));
	become_subscription_owner(subscription);
	worker->credentials =
		batch_credentials(subscription->server, subscription->owner);
	worker->checked_at = worker->batch_began;
	return subscription;
}

static bool
check_is_due(const Worker *worker, TimestampTz now)
{
	return TimestampDifferenceExceeds(worker->checked_at, now,
									  CHECK_INTERVAL_MS);
}

void
batch_begin(Worker *worker)
{
	const Subscription *subscription = worker->applier->tables->subscription;

	if (worker->in_batch)
		return;
	if (!start_transaction(worker) ||
		!subscription_is_at_revision(subscription))
		recovery_restart(worker);
	become_subscription_owner(subscription);
	if (!check_is_due(worker, worker->batch_began))
		return;
	catalog_check_version();
	if (!equal(worker->credentials,
			   batch_credentials(subscription->server, subscription->owner)))
		recovery_restart(worker);
	worker->checked_at = worker->batch_began;
}

static void
publish(Worker *worker)
{
	Counters *total = &worker->slot->counters;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	if (worker->slot->requests == worker->requests)
	{
		total->transactions += worker->counters.transactions;
		total->statements += worker->counters.statements;
		for (size_t i = 0; i < lengthof(total->rows); i++)
			total->rows[i] += worker->counters.rows[i];
		worker->slot->as_of = Max(worker->slot->as_of, worker->as_of);
	}
	LWLockRelease(shared->lock);
	worker->counters = (Counters){0};
}

static bool
has_moved(const Worker *worker)
{
	return position_compare(stream_position(worker->applier->stream),
							&worker->stored) != 0;
}

/* Old files can be purged only once the log has moved on to a new one. */
static void
prune_history(Applier *applier)
{
	int count;
	BinlogFile *files = source_binlogs(applier->tables->source, &count);

	schema_history_prune(applier->tables->subscription->reader,
						 source_info(applier->tables->source)->identity,
						 files[0].name);
}

void
batch_store_history(Worker *worker)
{
	Applier *applier = worker->applier;

	Assert(worker->in_batch);
	if (worker->holds_history)
		return;
	foreach_ptr(HistoryEntry, entry, history_take_entries(applier->history))
	{
		SyncTable *table = tables_find(applier->tables, entry->name);

		schema_history_add_discreetly(
			applier->tables->subscription->reader, entry,
			applier->tables->subscription->table_options);
		tables_note_change(applier->tables, entry->name);
		if (table != NULL && entry->origin == ORIGIN_UNLOGGED)
			copy_request(table, "it was altered without a trace in the log");
	}
}

void
batch_commit(Worker *worker)
{
	Applier *applier = worker->applier;

	if (!worker->in_batch)
		return;
	writers_close(applier->writers);
	batch_store_history(worker);
	tables_release_journals(applier->tables, stream_position(applier->stream));
	tables_store_progress(applier->tables);
	if (has_moved(worker))
		offset_store(applier->tables->subscription->reader,
					 stream_offset(applier->stream),
					 applier->tables->subscription->server, worker->as_of);
	if (strcmp(stream_position(applier->stream)->file, worker->stored.file) !=
		0)
		prune_history(applier);

	/* A session that waits for our lock will end us at its commit. */
	HOLD_INTERRUPTS();
	batch_commit_bare(worker);
	publish(worker);
	RESUME_INTERRUPTS();
	worker->stored = *stream_position(applier->stream);
	engine_finish_commit();
	pgstat_report_stat(false);
}

/* Each commit lets pages be pruned, which makes room for HOT updates. */
bool
batch_is_full(const Worker *worker)
{
	return worker->in_batch &&
		   (worker->applier->writers->row_at_a_time ||
			worker->applier->writers->edit_context->mem_allocated >
				EDIT_BLOCK_BYTES ||
			list_length(worker->applier->writers->open) >= MAX_BATCH_TABLES ||
			TimestampDifferenceExceeds(worker->batch_began,
									   GetCurrentTimestamp(), MAX_BATCH_MS));
}

/* Silence on the dump proves nothing, so ask where the log ends. */
static void
confirm_end_of_log(Worker *worker, TimestampTz now)
{
	Position end = source_log_end(worker->applier->tables->source, NULL);

	if (position_compare(stream_position(worker->applier->stream), &end) >= 0)
		worker->as_of = now;
}

void
batch_idle(Worker *worker)
{
	TimestampTz now = GetCurrentTimestamp();
	bool flush = worker->slot->flush_wanted;

	if (flush)
		worker->slot->flush_wanted = false;
	if (!worker->in_batch && check_is_due(worker, now))
	{
		confirm_end_of_log(worker, now);
		batch_begin(worker);
	}
	else if (flush && has_moved(worker))
		batch_begin(worker);
	batch_commit(worker);
}
