/*
 * launcher.c
 *		The process that starts a worker for each subscription.
 *
 * Subscriptions are in the catalogs of their own databases, which the launcher
 * cannot read.  So when it starts it sends a scout into each database in turn,
 * to fill the slots.  From then on the SQL functions keep them up to date.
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

#include "catalog/subscription.h"
#include "worker/launcher.h"
#include "control/shared.h"

#define NAP_MS 1000

static object_access_hook_type next_access_hook = NULL;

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

		if (form->datallowconn || !only_connectable)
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
					 milliseconds, PG_WAIT_EXTENSION);
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
	if (ConfigReloadPending)
	{
		ConfigReloadPending = false;
		ProcessConfigFile(PGC_SIGHUP);
	}
}

void
mysql_cdc_scout_main(Datum database)
{
	List *names = NIL;
	ListCell *cell;

	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnectionByOid(DatumGetObjectId(database),
											  InvalidOid, 0);
	StartTransactionCommand();
	PushActiveSnapshot(GetTransactionSnapshot());
	if (OidIsValid(get_extension_oid("mysql_cdc", true)))
		names = running_subscriptions();
	foreach(cell, names)
	{
		if (!shared_request(lfirst(cell), true, false))
			ereport(
				WARNING, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("subscription \"%s\" cannot run", (char *) lfirst(cell)),
				errhint(
					"Raise mysql_cdc.max_subscriptions, and restart PostgreSQL."));
	}
	PopActiveSnapshot();
	CommitTransactionCommand();
}

static void
scout_databases(void)
{
	ListCell *cell;

	foreach(cell, list_databases(true))
	{
		BackgroundWorkerHandle *scout;

		while ((scout = start_process("scout", "mysql_cdc_scout_main",
									  ObjectIdGetDatum(lfirst_oid(cell)))) ==
			   NULL)
			nap(NAP_MS);
		WaitForBackgroundWorkerShutdown(scout);
		pfree(scout);
	}
	shared->scouted = true;
}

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

/* Returns the milliseconds after which the slot needs another look. */
static long
tend_slot(int index, BackgroundWorkerHandle **handle)
{
	WorkerSlot *slot = &shared->slots[index];
	long wait = -1;
	pid_t pid;

	if (*handle != NULL)
	{
		if (GetBackgroundWorkerPid(*handle, &pid) != BGWH_STOPPED)
			return NAP_MS;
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

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnection(NULL, NULL, 0);
	set_launcher_latch(0, PointerGetDatum(MyLatch));
	on_shmem_exit(set_launcher_latch, PointerGetDatum(NULL));

	MemoryContextSwitchTo(round);
	if (!shared->scouted)
		scout_databases();
	for (;;)
	{
		long wait = NAP_MS;

		for (int i = 0; i < max_subscriptions; i++)
		{
			long needed = tend_slot(i, &handles[i]);

			wait = Min(wait, needed);
		}
		MemoryContextReset(round);
		nap(wait);
	}
}
