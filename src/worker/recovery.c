/*
 * recovery.c
 *		How a worker ends, and what it leaves for the next one.
 *
 * An error in a batch may come from any of its transactions, as their rows are
 * written late and out of order.  So the first time it is not reported: the
 * next worker takes the same stretch a row and a transaction at a
 * time, and fails on the very one.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "catalog/events.h"
#include "catalog/version.h"
#include "common/attempt.h"
#include "common/glue.h"
#include "control/jump.h"
#include "target/prepared.h"
#include "worker/batch.h"
#include "worker/hints.h"
#include "worker/lock_waits.h"
#include "worker/recovery.h"

#define FIRST_DELAY_MS 100
#define LONGEST_DELAY_MS 5000

/* What the exit callback will put in the slot. */
static struct
{
	bool known;
	bool retire;
	bool at_once;
} ending;

static void
leave_slot(int code, Datum arg)
{
	Worker *worker = (Worker *) DatumGetPointer(arg);
	WorkerSlot *slot = worker->slot;
	WorkerError *last_error = &worker->last_error;
	int delay =
		Min(FIRST_DELAY_MS << Min(last_error->attempts, 10), LONGEST_DELAY_MS);

	if (!ending.known && last_error->kind != WORKER_ERROR_PERMANENT)
	{
		last_error->kind = WORKER_ERROR_TRANSIENT;
		last_error->sqlstate = ERRCODE_ADMIN_SHUTDOWN;
		strlcpy(last_error->text,
				"the worker was terminated; see the server log",
				ERROR_TEXT_SIZE);
	}
	last_error->attempts += !ending.at_once;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	slot->pid = 0;
	slot->latch = NULL;
	if (slot->requests == worker->requests)
	{
		slot->wanted = !ending.retire;
		slot->last_error = *last_error;
		slot->start_after = TimestampTzPlusMilliseconds(
			GetCurrentTimestamp(), ending.at_once ? 0 : delay);
	}
	LWLockRelease(shared->lock);
}

bool
recovery_take_slot(Worker *worker, WorkerSlot *slot)
{
	bool taken;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	taken = slot->wanted && slot->pid == 0;
	if (taken)
	{
		slot->pid = MyProcPid;
		slot->latch = MyLatch;
		worker->slot = slot;
		worker->database = slot->database;
		strlcpy(worker->name, slot->name, NAMEDATALEN);
		worker->requests = slot->requests;
		worker->last_error = slot->last_error;
		on_shmem_exit(leave_slot, PointerGetDatum(worker));
	}
	LWLockRelease(shared->lock);
	return taken;
}

void
recovery_restart(Worker *worker)
{
	ending.known = ending.at_once = true;
	proc_exit(0);
}

void
recovery_retire(Worker *worker)
{
	ending.known = ending.retire = true;
	memset(&worker->last_error, 0, sizeof(WorkerError));
}

static void
clear_last_error(Worker *worker)
{
	memset(&worker->last_error, 0, sizeof(WorkerError));
	worker->applier->writers->row_at_a_time = false;
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	if (worker->slot->requests == worker->requests)
		worker->slot->last_error = worker->last_error;
	LWLockRelease(shared->lock);
}

static bool
is_behind(const Worker *worker)
{
	return worker->last_error.kind != WORKER_ERROR_NONE ||
		   worker->last_error.row_at_a_time;
}

void
recovery_note_stream(Worker *worker, bool idle)
{
	Applier *applier = worker->applier;
	const WorkerError *last_error = &worker->last_error;
	const Position *position = stream_position(applier->stream);

	if (!is_behind(worker) ||
		(last_error->in_copy && applier->tables->copy_wanted))
		return;
	if (position_compare(position, &last_error->reached) >= 0)
		clear_last_error(worker);
	else if (idle)
	{
		/* After a failover, that place is in another server's log. */
		Position end = source_log_end(applier->tables->source, NULL);

		if (position_compare(position, &end) >= 0)
			clear_last_error(worker);
	}
}

void
recovery_note_copy(Worker *worker, int64 rows_copied, bool read_is_complete)
{
	const WorkerError *last_error = &worker->last_error;

	if (is_behind(worker) && last_error->in_copy &&
		(read_is_complete || last_error->kind == WORKER_ERROR_TRANSIENT ||
		 rows_copied > last_error->rows_copied))
		clear_last_error(worker);
}

void
recovery_note_wait(Worker *worker, const char *text)
{
	WorkerError *last_error = &worker->last_error;

	if (strcmp(last_error->text, text) != 0)
		ereport(LOG, errmsg_internal("%s", text));
	*last_error =
		(WorkerError){.kind = WORKER_ERROR_TRANSIENT,
					  .sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
					  .row_at_a_time = last_error->row_at_a_time,
					  .in_copy = true};
	strlcpy(last_error->text, text, ERROR_TEXT_SIZE);
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	if (worker->slot->requests == worker->requests)
		worker->slot->last_error = *last_error;
	LWLockRelease(shared->lock);
}

static SourceError
take_source_error(Applier *applier, int sqlstate)
{
	if (applier != NULL)
		return source_take_error(applier->tables->source, sqlstate);

	/* sync_create() may connect, and runs no code of a user's. */
	return ERRCODE_TO_CATEGORY(sqlstate) == ERRCODE_CONNECTION_EXCEPTION
			   ? SOURCE_ERROR_CONNECTION
			   : SOURCE_ERROR_NONE;
}

static WorkerErrorKind
classify(int sqlstate, SourceError from_source)
{
	return from_source == SOURCE_ERROR_CONNECTION ||
				   error_is_transient(sqlstate)
			   ? WORKER_ERROR_TRANSIENT
			   : WORKER_ERROR_PERMANENT;
}

/* Each part is cut on its own, so that a long row cannot crowd out the hint. */
static char *
error_text(const ErrorData *error)
{
	const char *labels[] = {"", "\nDETAIL: ", "\nHINT: ", "\nCONTEXT: "};
	const char *parts[] = {error->message, error->detail, error->hint,
						   error->context};
	StringInfoData text;

	/* Keep the context's last line, our own, and its first, the innermost. */
	if (error->context != NULL && strchr(error->context, '\n') != NULL)
		parts[3] = psprintf(
			"%s\n%s",
			abbreviate(pnstrdup(error->context, strcspn(error->context, "\n")),
					   NAMEDATALEN + 24),
			strrchr(error->context, '\n') + 1);
	initStringInfo(&text);
	for (size_t i = 0; i < lengthof(parts); i++)
	{
		if (parts[i] != NULL)
			appendStringInfo(&text, "%s%s", labels[i],
							 abbreviate(parts[i], ERROR_TEXT_SIZE / 4 - 24));
	}
	return text.data;
}

static void
note_place(Worker *worker)
{
	const Applier *applier = worker->applier;
	WorkerError *last_error = &worker->last_error;

	last_error->transaction = (Position){0};
	last_error->table[0] = '\0';
	if (applier == NULL || applier->stream == NULL)
		return;
	last_error->in_copy =
		worker->in_copy && applier->tables->transaction == NULL;
	if (applier->tables->activity.table != NULL)
	{
		const TableState *state = &applier->tables->activity.table->state;

		last_error->rows_copied = state->copy.rows_copied;
		strlcpy(last_error->database, state->name.database, SOURCE_NAME_SIZE);
		strlcpy(last_error->table, state->name.table, SOURCE_NAME_SIZE);
	}
	last_error->reached = *stream_position(applier->stream);
	if (applier->tables->transaction != NULL)
	{
		last_error->reached = last_error->transaction =
			applier->tables->transaction->start;
		last_error->reached.pos = applier->tables->transaction->next_pos;
	}
}

static bool
insert_error_event(void *arg)
{
	const Worker *worker = arg;
	const WorkerError *error = &worker->last_error;

	catalog_check_version();
	event_record(
		worker->name, RECORDED_ERROR,
		error->table[0] ? &(TableName){error->database, error->table} : NULL,
		error->transaction.file[0] ? &error->transaction : NULL, error->text);
	return true;
}

/* This may fail for the very reason that it is to record: a full disk, say. */
static void
record_error(Worker *worker)
{
	StartTransactionCommand();
	PushActiveSnapshot(GetTransactionSnapshot());
	attempt_work(insert_error_event, worker);
	PopActiveSnapshot();
	CommitTransactionCommand();
	MemoryContextSwitchTo(TopMemoryContext);
}

/* In a transaction of its own, and only if the subscription is unchanged. */
static bool
begin_remedy(Worker *worker)
{
	Subscription *subscription;

	worker->in_batch = false;
	subscription = batch_begin_first(worker);
	return subscription != NULL &&
		   strcmp(subscription->revision,
				  worker->applier->tables->subscription->revision) == 0;
}

/*
 * The tables in memory are ahead of the catalog, so read this one anew.
 * Returns false if the next worker would fail all the same: the table has got
 * its name in the failed transaction, or is set aside already.
 */
static bool
set_aside(Worker *worker, CopyEvent event)
{
	TableSet *failed = worker->applier->tables;
	TableSet *stored = tables_create(failed->subscription, false);
	SyncTable *table = tables_read(stored, failed->activity.table->state.name);

	if (table == NULL || table->state.copy.state == COPY_SET_ASIDE)
		return false;
	copy_advance(table, event, worker->last_error.text);
	tables_store_progress(stored);
	return true;
}

static void
try_remedy(Worker *worker, SourceError from_source)
{
	Applier *applier = worker->applier;
	Subscription *subscription = applier->tables->subscription;
	bool unreadable = from_source == SOURCE_ERROR_UNREADABLE;

	if (from_source == SOURCE_ERROR_UNLOGGED)
	{
		/*
		 * The error stays.  Once it is fixed, only copies find what we missed.
		 */
		if (!begin_remedy(worker))
			return;
		request_copies(subscription, true);
		batch_commit_bare(worker);
		return;
	}
	if (from_source == SOURCE_ERROR_PURGED && subscription->copy_when_purged &&
		begin_remedy(worker))
	{
		ereport(LOG,
				errmsg("subscription \"%s\" will copy all its tables again",
					   subscription->name));
		jump_to(subscription, applier->tables->source,
				&(Start){.kind = START_INITIAL});
	}
	else if (applier->tables->activity.table == NULL ||
			 !(unreadable || subscription->set_failed_tables_aside) ||
			 !begin_remedy(worker) ||
			 !set_aside(worker, unreadable ? TABLE_UNSUPPORTED : TABLE_FAILED))
		return;
	batch_commit_bare(worker);
	memset(&worker->last_error, 0, sizeof(WorkerError));
	ending.at_once = true;
}

/* Returns whether the error may be due to a prepared cutover, and is gone. */
static bool
withdraw_prepared(Worker *worker, const ErrorData *error)
{
	List *blamed;

	if (!prepared_may_cause(error))
		return false;

	/* The subscription has changed, so the next worker tries anew. */
	if (!begin_remedy(worker))
		return true;
	blamed = prepared_to_blame(worker->applier->tables->activity.table, error);
	prepared_withdraw_actions(blamed, error->message);
	batch_commit_bare(worker);
	MemoryContextSwitchTo(TopMemoryContext);
	return blamed != NIL;
}

void
recovery_handle_error(Worker *worker)
{
	WorkerError *last_error = &worker->last_error;
	Applier *applier = worker->applier;
	SourceError from_source = take_source_error(applier, geterrcode());
	ErrorData *error;
	WorkerErrorKind kind = classify(geterrcode(), from_source);
	bool is_repeated;

	MemoryContextSwitchTo(TopMemoryContext);
	if (from_source == SOURCE_ERROR_PURGED &&
		applier->tables->activity.table == NULL)
		errhint(
			"Set the option on_purged to \"copy\" with mysql_cdc.alter_subscription(), or give up the missing changes with mysql_cdc.set_position().  If you have the missing files, put them in the folder that the server's option \"directory\" names.");
	if (kind == WORKER_ERROR_PERMANENT)
		hint_at_remedy(worker);
	lock_waits_explain(worker);
	error = CopyErrorData();
	note_place(worker);
	ending.known = true;
	if (kind == WORKER_ERROR_PERMANENT && applier != NULL &&
		from_source != SOURCE_ERROR_UNLOGGED &&
		!applier->writers->row_at_a_time && worker->in_batch &&
		(applier->writers->open != NIL || worker->counters.transactions > 0))
	{
		FlushErrorState();
		ereport(
			LOG,
			errmsg("subscription \"%s\" will retry one transaction at a time",
				   worker->name),
			errdetail_internal("%s", error->message));
		last_error->row_at_a_time = true;
		recovery_restart(worker);
	}

	HOLD_INTERRUPTS();
	EmitErrorReport();
	AbortOutOfAnyTransaction();
	FlushErrorState();
	RESUME_INTERRUPTS();
	MemoryContextSwitchTo(TopMemoryContext);
	if (applier != NULL && withdraw_prepared(worker, error))
	{
		memset(last_error, 0, sizeof(WorkerError));
		ending.at_once = true;
		return;
	}
	is_repeated = last_error->kind != WORKER_ERROR_NONE &&
				  strcmp(last_error->text, error_text(error)) == 0;
	last_error->kind = kind;
	last_error->sqlstate = error->sqlerrcode;
	strlcpy(last_error->text, error_text(error), ERROR_TEXT_SIZE);
	if (!is_repeated)
		record_error(worker);
	if (kind == WORKER_ERROR_PERMANENT && applier != NULL)
		try_remedy(worker, from_source);
}
