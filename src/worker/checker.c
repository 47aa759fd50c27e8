/*
 * checker.c
 *		The process that checks subscriptions' tables in the background.
 *
 * There is at most one in the cluster, and only while a check is due.  It takes
 * one subscription's tables for a turn, and exits; the launcher then starts
 * another for whichever subscription has waited longest.  Whatever ends or
 * restarts a subscription's worker ends its checker too.
 *
 * It spares the source by sleeping for many times as long as the source has
 * worked for it.  It spares the worker and other sessions by having no
 * transaction while it sleeps, and by giving up its table as soon as someone
 * waits to alter it.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_extension.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "tcop/tcopprot.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"

#include "catalog/server.h"
#include "catalog/table_checks.h"
#include "catalog/version.h"
#include "common/attempt.h"
#include "common/glue.h"
#include "common/wait_events.h"
#include "target/copy_state.h"
#include "target/engine.h"
#include "target/owner.h"
#include "verify/check.h"
#include "worker/batch.h"
#include "worker/checker.h"
#include "worker/worker.h"

/* An allowance for the small queries on the source that are not timed. */
#define UNTIMED_PERCENT 50

/* How much of an earlier rest counts, so that a small table needs none. */
#define LONGEST_CREDIT (3 * USECS_PER_SEC)

#define TURN_MS 60000
#define WATCH_INTERVAL_MS 50
#define LOCK_TIMEOUT "500ms"
#define WORKER_LOCK_TIMEOUT "10s"

typedef struct Checker
{
	WorkerSlot *slot;
	Oid database;
	char name[NAMEDATALEN];
	uint64 requests;	  /* the slot's count when we took it */
	TimestampTz next_due; /* for the slot, when we exit */

	CompareSession session;
	Subscription *subscription;
	SyncTable *table; /* the one being checked, or NULL */

	/* For watch_for_waiters() */
	TimeoutId watch;
	volatile Oid target;
	volatile sig_atomic_t gave_way;
} Checker;

int verify_cpu_percent = 2;

/* The only one, as a signal handler and the exit callback need it. */
static Checker checker;

void
checker_schedule(WorkerSlot *slot, const Subscription *subscription)
{
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	if (subscription->verify_interval == 0)
		slot->check_due = 0;
	else if (slot->check_due == 0)
		slot->check_due = GetCurrentTimestamp() + check_delay(subscription);
	if (shared->launcher != NULL)
		SetLatch(shared->launcher);
	LWLockRelease(shared->lock);
}

static bool
can_be_checked(const WorkerSlot *slot)
{
	return slot->wanted && slot->pid != 0 && slot->check_due != 0 &&
		   slot->last_error.kind == WORKER_ERROR_NONE;
}

int
checker_next_slot(long *wait_ms)
{
	int next = -1;

	LWLockAcquire(shared->lock, LW_SHARED);
	for (int i = 0; i < max_subscriptions && shared->checker_pid == 0; i++)
	{
		if (can_be_checked(&shared->slots[i]) &&
			(next < 0 ||
			 shared->slots[i].check_due < shared->slots[next].check_due))
			next = i;
	}
	if (next >= 0)
		*wait_ms = TimestampDifferenceMilliseconds(
			GetCurrentTimestamp(),
			Max(shared->slots[next].check_due, shared->checker_rests_until));
	LWLockRelease(shared->lock);
	return next;
}

/* Turns the source's work into a rest, which the next checker would finish. */
static TimestampTz
extend_rest(void)
{
	TimestampTz until;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	until = shared->checker_rests_until =
		Max(shared->checker_rests_until,
			GetCurrentTimestamp() - LONGEST_CREDIT) +
		checker.session.source_time * (100 + UNTIMED_PERCENT) /
			verify_cpu_percent;
	LWLockRelease(shared->lock);
	checker.session.source_time = 0;
	return until;
}

static void
leave_slot(int code, Datum arg)
{
	extend_rest();
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	shared->checker_pid = 0;
	if (checker.slot->requests == checker.requests)
		checker.slot->check_due = checker.next_due;
	LWLockRelease(shared->lock);
}

static bool
take_slot(WorkerSlot *slot)
{
	bool taken;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	taken = shared->checker_pid == 0 && can_be_checked(slot);
	if (taken)
	{
		shared->checker_pid = MyProcPid;
		shared->checked_slot = slot;
		checker.slot = slot;
		checker.database = slot->database;
		strlcpy(checker.name, slot->name, NAMEDATALEN);
		checker.requests = slot->requests;

		/* In case we cannot even read the subscription. */
		checker.next_due =
			TimestampTzPlusMilliseconds(GetCurrentTimestamp(), TURN_MS);
		on_shmem_exit(leave_slot, 0);
	}
	LWLockRelease(shared->lock);
	return taken;
}

/*
 * Cancels our statement if a process waits to lock our table exclusively.  As a
 * signal handler this cannot take the lock manager's locks.  But a stale
 * pointer still leads into its shared table, and at worst to a needless cancel.
 */
static void
watch_for_waiters(void)
{
	for (uint32 i = 0;
		 OidIsValid(checker.target) && i < ProcGlobal->allProcCount; i++)
	{
		const volatile PGPROC *process = &ProcGlobal->allProcs[i];
		const volatile LOCK *lock = process->waitLock;

		if (lock != NULL && process != MyProc &&
			process->waitLockMode > ShareUpdateExclusiveLock &&
			lock->tag.locktag_type == LOCKTAG_RELATION &&
			lock->tag.locktag_field1 == MyDatabaseId &&
			lock->tag.locktag_field2 == checker.target)
			checker.gave_way = QueryCancelPending = InterruptPending = true;
	}
}

static void
set_lock_timeout(const char *value)
{
	SetConfigOption("lock_timeout", value, PGC_USERSET, PGC_S_OVERRIDE);
}

/* Exits if the extension is gone. */
static void
start_transaction(void)
{
	MemoryContext caller = CurrentMemoryContext;

	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	PushActiveSnapshot(GetTransactionSnapshot());
	MemoryContextSwitchTo(caller);
	if (!lock_extension())
		proc_exit(0);
	catalog_check_version();
}

/* As the subscription's owner, like a batch.  Exits if it has changed. */
static void
begin_work(void)
{
	start_transaction();
	if (!subscription_is_at_revision(checker.subscription))
		proc_exit(0);
	SetUserIdAndSecContext(checker.subscription->owner,
						   SECURITY_LOCAL_USERID_CHANGE |
							   SECURITY_RESTRICTED_OPERATION);
	enable_timeout_every(
		checker.watch,
		TimestampTzPlusMilliseconds(GetCurrentTimestamp(), WATCH_INTERVAL_MS),
		WATCH_INTERVAL_MS);
}

static void
commit_work(void)
{
	MemoryContext caller = CurrentMemoryContext;

	disable_timeout(checker.watch, false);
	CHECK_FOR_INTERRUPTS();
	PopActiveSnapshot();
	SetUserIdAndSecContext(GetUserId(), 0);
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
	engine_finish_commit();
	pgstat_report_stat(false);
}

static void
rest(CompareSession *session, long milliseconds)
{
	TimestampTz until =
		TimestampTzPlusMilliseconds(GetCurrentTimestamp(), milliseconds);
	TimestampTz owed = extend_rest();

	commit_work();
	while ((milliseconds = TimestampDifferenceMilliseconds(
				GetCurrentTimestamp(), Max(until, owed))) > 0)
	{
		(void) WaitLatch(MyLatch,
						 WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 milliseconds, wait_event_for(WAIT_FOR_THROTTLE));
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
	if (ConfigReloadPending)
	{
		ConfigReloadPending = false;
		ProcessConfigFile(PGC_SIGHUP);
	}
	begin_work();
}

/* Whoever has the lock now may want our table, so we wait without that. */
static void
stop_worker(CompareSession *session)
{
	Oid target = checker.target;

	rest(session, 0);
	checker.target = InvalidOid;
	set_lock_timeout(WORKER_LOCK_TIMEOUT);
	subscription_lock(checker.name, ExclusiveLock);
	set_lock_timeout(LOCK_TIMEOUT);
	checker.target = target;
	if (!subscription_is_at_revision(checker.subscription))
		proc_exit(0);
}

static void
describe_check(void *arg)
{
	if (checker.table != NULL)
		errcontext("check of %s for subscription \"%s\"",
				   table_name_label(checker.table->state.name), checker.name);
	else
		errcontext("check for subscription \"%s\"", checker.name);
}

/* Leaves a transaction open, or returns false if there is nothing to do. */
static bool
load_subscription(void)
{
	Subscription *subscription;

	start_transaction();
	subscription = subscription_find(checker.name);
	if (subscription == NULL ||
		subscription->activation != ACTIVATION_RUNNING ||
		subscription->verify_interval == 0)
	{
		commit_work();
		return false;
	}
	checker.subscription = subscription;
	checker.next_due = GetCurrentTimestamp() + check_delay(subscription);
	SetSessionAuthorization(subscription->owner,
							superuser_arg(subscription->owner));
	commit_work();
	begin_work();
	return true;
}

static void
check_named_table(TableName name, TimestampTz deadline)
{
	TableSet *tables = checker.session.tables;
	SyncTable *table;
	MemoryContext old;

	tables_refresh_options(tables);
	if ((table = tables_read(tables, name)) == NULL)
		return;

	/* This raises if the owner may no longer use the server. */
	old = MemoryContextSwitchTo(table->context);
	source_for_server(tables->subscription->server,
					  tables->subscription->owner);
	pgstat_report_activity(STATE_RUNNING,
						   psprintf("checking %s", table_name_label(name)));
	checker.table = table;
	checker.target = table->state.target_oid;
	if (table->state.copy.state == COPY_DONE)
		check_table(&checker.session, table, deadline);
	checker.target = InvalidOid;
	checker.table = NULL;
	ResetTempTableNamespace();
	MemoryContextSwitchTo(old);
	MemoryContextDelete(table->context);
}

static void
take_turn(void)
{
	const Subscription *subscription = checker.subscription;
	TimestampTz deadline =
		TimestampTzPlusMilliseconds(GetCurrentTimestamp(), TURN_MS);
	TimestampTz began;
	List *due;

	/* While any table is copied, a comparison could not wait for the worker. */
	if (subscription_synced_offset(checker.name, false) == NULL ||
		(due = table_checks_due(subscription, &checker.next_due)) == NIL)
		return;
	began = GetCurrentTimestamp();
	checker.session =
		(CompareSession){.tables = tables_create(checker.subscription, true),
						 .rest = rest,
						 .stop_worker = stop_worker};
	session_charge(&checker.session, began);
	foreach_ptr(TableName, name, due)
	{
		if (GetCurrentTimestamp() < deadline)
			check_named_table(*name, deadline);
	}
	checker.next_due = GetCurrentTimestamp() + check_delay(subscription);
	if (table_checks_due(subscription, &checker.next_due) != NIL)
		checker.next_due = GetCurrentTimestamp();
}

/* Puts the table off, so that the next checker gets to the others. */
static void
handle_error(void)
{
	ErrorData *error;
	bool is_lasting;

	HOLD_INTERRUPTS();
	disable_all_timeouts(false);
	QueryCancelPending = false;
	checker.target = InvalidOid;
	MemoryContextSwitchTo(TopMemoryContext);
	error = CopyErrorData();
	if (!checker.gave_way)
		EmitErrorReport();
	AbortOutOfAnyTransaction();
	FlushErrorState();
	RESUME_INTERRUPTS();
	MemoryContextSwitchTo(TopMemoryContext);
	if (checker.table == NULL)
		return;

	begin_work();
	is_lasting = !error_is_transient(error->sqlerrcode) &&
				 table_is_unchanged(checker.table);
	table_check_fail(checker.name, checker.table->state.name,
					 is_lasting ? error->message : NULL);
	commit_work();
	checker.next_due = GetCurrentTimestamp();
}

void
mysql_cdc_checker_main(Datum slot_index)
{
	ErrorContextCallback callback = {NULL, describe_check, NULL};

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	pqsignal(SIGINT, StatementCancelHandler);
	BackgroundWorkerUnblockSignals();
	if (!take_slot(&shared->slots[DatumGetInt32(slot_index)]))
		return;
	BackgroundWorkerInitializeConnectionByOid(checker.database, InvalidOid, 0);
	pgstat_report_appname(checker.name);
	worker_fix_settings();
	set_lock_timeout(LOCK_TIMEOUT);
	checker.watch = RegisterTimeout(USER_TIMEOUT, watch_for_waiters);
	MemoryContextSwitchTo(AllocSetContextCreate(
		TopMemoryContext, "mysql_cdc checker", ALLOCSET_DEFAULT_SIZES));

	PG_TRY();
	{
		error_context_stack = &callback;
		if (load_subscription())
		{
			take_turn();
			commit_work();
		}
	}
	PG_CATCH();
	{
		handle_error();
	}
	PG_END_TRY();
}
