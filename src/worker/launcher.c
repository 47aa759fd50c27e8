/*
 * launcher.c
 *		The process that starts a worker for each subscription.
 *
 * Subscriptions are in the catalogs of their own databases, which the launcher
 * cannot read.  So at start-up it runs a short-lived discovery process in each
 * database in turn, which gives that database's running subscriptions their
 * slots.  From then on the SQL functions keep the slots up to date.
 *
 * Discovery fails in a database whose catalog is locked, or whose extension has
 * not been updated yet.  The launcher moves on, and tries there again later.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/xact.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_database.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "catalog/owners.h"
#include "catalog/subscription.h"
#include "catalog/version.h"
#include "common/wait_events.h"
#include "control/blockers.h"
#include "worker/checker.h"
#include "worker/launcher.h"

#define NAP_MS 1000
#define DISCOVERY_LOCK_TIMEOUT "100ms"
#define LONGEST_DISCOVERY_DELAY_MS 5000
#define NO_CHECKER_WARNING_MS (3600 * 1000)

static object_access_hook_type next_access_hook = NULL;
static BackgroundWorkerHandle *checker_handle = NULL;

static BackgroundWorker
describe_process(const char *role, const char *function, Datum argument)
{
	BackgroundWorker process = {
		.bgw_flags =
			BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
		.bgw_start_time = BgWorkerStart_RecoveryFinished,
		.bgw_restart_time = BGW_NEVER_RESTART,
		.bgw_library_name = "mysql_cdc",
		.bgw_main_arg = argument};

	snprintf(process.bgw_type, BGW_MAXLEN, "mysql_cdc %s", role);
	strlcpy(process.bgw_name, process.bgw_type, BGW_MAXLEN);
	strlcpy(process.bgw_function_name, function, BGW_MAXLEN);
	return process;
}

/* NULL if max_worker_processes leaves no room. */
static BackgroundWorkerHandle *
start_process(const char *role, const char *function, Datum argument)
{
	BackgroundWorker process = describe_process(role, function, argument);
	MemoryContext old = MemoryContextSwitchTo(TopMemoryContext);
	BackgroundWorkerHandle *handle = NULL;

	process.bgw_notify_pid = MyProcPid;
	RegisterDynamicBackgroundWorker(&process, &handle);
	MemoryContextSwitchTo(old);
	return handle;
}

/* DROP DATABASE would wait for our connections, and fail. */
static void
stop_workers_of_dropped_database(ObjectAccessType access, Oid class, Oid object,
								 int part, void *arg)
{
	if (next_access_hook != NULL)
		next_access_hook(access, class, object, part, arg);
	if (access == OAT_DROP && class == DatabaseRelationId)
		shared_stop_database(object);
}

void
launcher_install(void)
{
	BackgroundWorker launcher =
		describe_process("launcher", "mysql_cdc_launcher_main", 0);

	launcher.bgw_restart_time = 1;
	if (!IsBinaryUpgrade)
		RegisterBackgroundWorker(&launcher);
	next_access_hook = object_access_hook;
	object_access_hook = stop_workers_of_dropped_database;
}

/* Returns the OIDs, in the current memory context. */
static List *
list_databases(bool only_connectable)
{
	MemoryContext caller = CurrentMemoryContext;
	List *databases = NIL;
	Relation catalog;
	TableScanDesc scan;
	HeapTuple tuple;

	StartTransactionCommand();
	(void) GetTransactionSnapshot();
	catalog = table_open(DatabaseRelationId, AccessShareLock);
	scan = table_beginscan_catalog(catalog, 0, NULL);
	MemoryContextSwitchTo(caller);
	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Form_pg_database form = (Form_pg_database) GETSTRUCT(tuple);

		/* An interrupted DROP DATABASE leaves a connection limit of -2. */
		if (!only_connectable ||
			(form->datallowconn && form->datconnlimit >= -1))
			databases = lappend_oid(databases, form->oid);
	}
	table_endscan(scan);
	table_close(catalog, AccessShareLock);
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
	return databases;
}

static void
nap(long milliseconds)
{
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
					 milliseconds, wait_event_for(WAIT_FOR_WORK));
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
	if (ConfigReloadPending)
	{
		ConfigReloadPending = false;
		ProcessConfigFile(PGC_SIGHUP);
	}
}

static void
discovery_error_context(void *database)
{
	errcontext(
		"looking for mysql_cdc subscriptions in the database with OID %u",
		*(Oid *) database);
}

void
mysql_cdc_discovery_main(Datum arg)
{
	Oid database = DatumGetObjectId(arg);
	ErrorContextCallback context = {NULL, discovery_error_context, &database};
	List *names = NIL;
	ListCell *cell;

	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	error_context_stack = &context;

	/* The launcher waits for us, and even connecting takes locks. */
	SetConfigOption("lock_timeout", DISCOVERY_LOCK_TIMEOUT, PGC_USERSET,
					PGC_S_OVERRIDE);
	BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, 0);
	StartTransactionCommand();
	PushActiveSnapshot(GetTransactionSnapshot());
	catalog_check_version();
	if (OidIsValid(get_extension_oid("mysql_cdc", true)))
	{
		owners_restore_dependencies();
		names = running_subscriptions();
	}
	foreach(cell, names)
	{
		WorkerSlot slot;

		/* A session may have started the subscription since an earlier try. */
		if (!shared_read_slot(lfirst(cell), &slot) &&
			!shared_request(lfirst(cell), true, false))
			ereport(
				WARNING, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("subscription \"%s\" cannot run", (char *) lfirst(cell)),
				errhint(
					"Raise mysql_cdc.max_subscriptions, and restart PostgreSQL."));
	}
	PopActiveSnapshot();
	CommitTransactionCommand();
	shared->last_discovered = database;
	error_context_stack = NULL;
}

/* Runs a discovery process in the database, and says whether it succeeded. */
static bool
discover_in(Oid database, bool wait_for_room)
{
	BackgroundWorkerHandle *handle;

	shared->last_discovered = InvalidOid;
	while ((handle = start_process("discovery", "mysql_cdc_discovery_main",
								   ObjectIdGetDatum(database))) == NULL)
	{
		if (!wait_for_room)
			return false;
		nap(NAP_MS);
	}
	WaitForBackgroundWorkerShutdown(handle);
	pfree(handle);
	return shared->last_discovered == database;
}

/*
 * Tries each of the pending databases, and returns those that are left.  One
 * that allows no connections stays pending, as it may allow them later.
 */
static List *
discover_subscriptions(List *pending, bool wait_for_room)
{
	List *existing = list_databases(false);
	List *connectable = list_databases(true);
	ListCell *cell;

	foreach(cell, pending)
	{
		Oid database = lfirst_oid(cell);

		if (!list_member_oid(existing, database) ||
			(list_member_oid(connectable, database) &&
			 discover_in(database, wait_for_room)))
			pending = foreach_delete_current(pending, cell);
	}
	return pending;
}

/* Starts the slot's worker, or notes in the slot why that is not possible. */
static void
launch(int index, BackgroundWorkerHandle **handle)
{
	WorkerSlot *slot = &shared->slots[index];
	Oid database = slot->database;
	bool exists = list_member_oid(list_databases(false), database);

	if (exists)
		*handle = start_process("worker", "mysql_cdc_worker_main",
								Int32GetDatum(index));
	if (*handle != NULL)
		return;

	/* A check can wait, so its process makes room. */
	if (exists && checker_handle != NULL)
	{
		TerminateBackgroundWorker(checker_handle);
		return;
	}

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	if (slot->database == database && !exists)
	{
		slot->database = InvalidOid;
		slot->wanted = false;
	}
	else if (exists)
	{
		slot->start_after =
			TimestampTzPlusMilliseconds(GetCurrentTimestamp(), NAP_MS);
		slot->last_error = (WorkerError){
			.kind = WORKER_ERROR_PERMANENT,
			.sqlstate = ERRCODE_CONFIGURATION_LIMIT_EXCEEDED,
			.text =
				"no background worker is free\n"
				"HINT: Raise max_worker_processes, and restart PostgreSQL."};
	}
	LWLockRelease(shared->lock);
}

/* Starts a worker if one is due; returns the milliseconds to the next check. */
static long
check_slot(int index, BackgroundWorkerHandle **handle)
{
	WorkerSlot *slot = &shared->slots[index];
	long wait = -1;
	pid_t pid;

	if (*handle != NULL)
	{
		if (GetBackgroundWorkerPid(*handle, &pid) != BGWH_STOPPED)
		{
			blockers_watch(slot);
			return BLOCKERS_WATCH_MS;
		}
		pfree(*handle);
		*handle = NULL;
	}
	LWLockAcquire(shared->lock, LW_SHARED);
	if (slot->wanted && slot->pid == 0)
		wait = TimestampDifferenceMilliseconds(GetCurrentTimestamp(),
											   slot->start_after);
	LWLockRelease(shared->lock);
	if (wait == 0)
		launch(index, handle);
	return wait > 0 ? wait : NAP_MS;
}

/* Forgets a checker that has exited, and so has left its place to a worker. */
static void
reap_checker(void)
{
	pid_t pid;

	if (checker_handle == NULL ||
		GetBackgroundWorkerPid(checker_handle, &pid) != BGWH_STOPPED)
		return;
	pfree(checker_handle);
	checker_handle = NULL;
}

/* Starts a checker if one is due; returns the milliseconds to the next look. */
static long
launch_checker(void)
{
	static TimestampTz warned_at = 0;
	long wait;
	int index;

	if (checker_handle != NULL || (index = checker_next_slot(&wait)) < 0)
		return NAP_MS;
	if (wait > 0)
		return wait;
	checker_handle = start_process("checker", "mysql_cdc_checker_main",
								   Int32GetDatum(index));
	if (checker_handle == NULL &&
		TimestampDifferenceExceeds(warned_at, GetCurrentTimestamp(),
								   NO_CHECKER_WARNING_MS))
	{
		warned_at = GetCurrentTimestamp();
		ereport(
			WARNING, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
			errmsg(
				"no background worker is free to check the tables of subscriptions"),
			errhint(
				"If this lasts, raise max_worker_processes, and restart PostgreSQL."));
	}
	return NAP_MS;
}

static void
set_launcher_latch(int code, Datum latch)
{
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	shared->launcher = (Latch *) DatumGetPointer(latch);
	LWLockRelease(shared->lock);
}

void
mysql_cdc_launcher_main(Datum arg)
{
	BackgroundWorkerHandle **handles = MemoryContextAllocZero(
		TopMemoryContext, max_subscriptions * sizeof(BackgroundWorkerHandle *));
	MemoryContext round = AllocSetContextCreate(
		TopMemoryContext, "mysql_cdc launcher", ALLOCSET_DEFAULT_SIZES);
	List *pending;
	int delay_ms = 100;
	TimestampTz last_try = GetCurrentTimestamp();

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnection(NULL, NULL, 0);
	MemoryContextSwitchTo(TopMemoryContext);
	pending = list_databases(false);
	MemoryContextSwitchTo(round);
	pending = discover_subscriptions(pending, true);
	set_launcher_latch(0, PointerGetDatum(MyLatch));
	on_shmem_exit(set_launcher_latch, PointerGetDatum(NULL));
	for (;;)
	{
		long wait = NAP_MS;
		long until_check;

		if (TimestampDifferenceExceeds(last_try, GetCurrentTimestamp(),
									   delay_ms))
		{
			pending = discover_subscriptions(pending, false);
			last_try = GetCurrentTimestamp();
			delay_ms = Min(2 * delay_ms, LONGEST_DISCOVERY_DELAY_MS);
		}
		reap_checker();
		for (int i = 0; i < max_subscriptions; i++)
		{
			long needed = check_slot(i, &handles[i]);

			wait = Min(wait, needed);
		}
		until_check = launch_checker();
		MemoryContextReset(round);
		nap(Min(wait, until_check));
	}
}
