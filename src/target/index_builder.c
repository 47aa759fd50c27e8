/*
 * index_builder.c
 *		Building a target's indexes in another process, beside the copy.
 *
 * A worker has at most one builder, which it starts for each index in turn,
 * before the last part of a large table.  Meanwhile it streams and copies other
 * tables.  A change to that table has to wait, as for any CREATE INDEX.
 * CONCURRENTLY would not help: it waits for older transactions, and one of
 * those may be in wait_for_sync().
 *
 * Nothing depends on the builder's success, so nothing is stored about it.  The
 * end of the copy builds whatever is still lacking, and reports its errors.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "storage/dsm.h"
#include "storage/ipc.h"
#include "storage/proc.h"
#include "tcop/tcopprot.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "target/engine.h"
#include "target/index_builder.h"
#include "target/indexes.h"
#include "target/owner.h"

/* What the builder gets, in a segment of shared memory. */
typedef struct BuildOrder
{
	Oid database;
	Oid subscription_owner;
	Oid relid;
	int lock_timeout;
	int deadlock_timeout;
	char sql[FLEXIBLE_ARRAY_MEMBER];
} BuildOrder;

/*
 * The order outlasts its builder, so that one that has failed is not repeated.
 */
static BackgroundWorkerHandle *builder = NULL;
static dsm_segment *segment = NULL;
static BuildOrder *order = NULL;

Oid
index_builder_target(void)
{
	pid_t pid;

	if (builder != NULL &&
		GetBackgroundWorkerPid(builder, &pid) == BGWH_STOPPED)
	{
		pfree(builder);
		builder = NULL;
	}
	return builder ? order->relid : InvalidOid;
}

void
index_builder_await(Oid relid)
{
	if (builder != NULL && relid == order->relid &&
		WaitForBackgroundWorkerShutdown(builder) == BGWH_POSTMASTER_DIED)
		proc_exit(1);
}

/*
 * A shared target would keep the next shard waiting, and a distributed one must
 * commit as engine.c describes.
 */
const char *
index_builder_work(SyncTable *table)
{
	const char *sql;
	int next_key = 0;

	if (OidIsValid(index_builder_target()) || table->kind.is_shared ||
		(sql = indexes_next_lacking(table, &next_key)) == NULL ||
		engine_is_distributed(table->state.target_oid))
		return NULL;
	return order != NULL && strcmp(order->sql, sql) == 0 ? NULL : sql;
}

static void
stop_builder(int code, Datum arg)
{
	if (builder != NULL)
		TerminateBackgroundWorker(builder);
}

void
index_builder_start(const SyncTable *table, const char *sql)
{
	Size size = strlen(sql) + 1;
	BackgroundWorker process = {
		.bgw_name = "mysql_cdc index builder",
		.bgw_type = "mysql_cdc index builder",
		.bgw_flags =
			BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
		.bgw_start_time = BgWorkerStart_RecoveryFinished,
		.bgw_restart_time = BGW_NEVER_RESTART,
		.bgw_library_name = "mysql_cdc",
		.bgw_function_name = "mysql_cdc_index_builder_main",
		.bgw_notify_pid = MyProcPid};
	MemoryContext old;

	Assert(builder == NULL);
	if (segment == NULL)
		before_shmem_exit(stop_builder, 0);
	else
		dsm_detach(segment);
	segment = dsm_create(sizeof(BuildOrder) + size, 0);
	dsm_pin_mapping(segment);
	order = dsm_segment_address(segment);
	*order =
		(BuildOrder){MyDatabaseId, table->set->subscription->owner,
					 table->state.target_oid, LockTimeout, DeadlockTimeout};
	memcpy(order->sql, sql, size);
	process.bgw_main_arg = UInt32GetDatum(dsm_segment_handle(segment));

	/* If max_worker_processes leaves no room, this counts as a failed try. */
	old = MemoryContextSwitchTo(TopMemoryContext);
	RegisterDynamicBackgroundWorker(&process, &builder);
	MemoryContextSwitchTo(old);
}

void
mysql_cdc_index_builder_main(Datum segment_handle)
{
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	if ((segment = dsm_attach(DatumGetUInt32(segment_handle))) == NULL)
		return;
	order = dsm_segment_address(segment);
	BackgroundWorkerInitializeConnectionByOid(order->database, InvalidOid, 0);
	use_worker_settings(GUC_ACTION_SET);

	/* It gives way as its worker does, which may be waiting for it. */
	SetConfigOption("lock_timeout", psprintf("%d", order->lock_timeout),
					PGC_SUSET, PGC_S_OVERRIDE);
	SetConfigOption("deadlock_timeout", psprintf("%d", order->deadlock_timeout),
					PGC_SUSET, PGC_S_OVERRIDE);

	StartTransactionCommand();
	PushActiveSnapshot(GetTransactionSnapshot());
	pgstat_report_activity(STATE_RUNNING, order->sql);
	SetSessionAuthorization(order->subscription_owner,
							superuser_arg(order->subscription_owner));
	execute_as(relation_owner(order->relid), "%s", order->sql);
	PopActiveSnapshot();
	CommitTransactionCommand();
}
