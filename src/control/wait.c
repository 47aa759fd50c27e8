/*
 * wait.c
 *		Waiting in a session for a subscription's worker.
 *
 * The catalogs are polled rather than shared memory: what they show is
 * committed, and so are the rows that came with it.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "tcop/pquery.h"
#include "utils/fmgrprotos.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "catalog/citus.h"
#include "catalog/cutovers.h"
#include "catalog/server.h"
#include "common/wait_events.h"
#include "logread/boundary.h"
#include "control/request.h"
#include "control/shared.h"
#include "control/wait.h"
#include "control/why_behind.h"

#define LONGEST_POLL_MS 25

PG_FUNCTION_INFO_V1(mysql_cdc_wait_for_sync);

typedef struct Wait
{
	const Subscription *subscription;
	Source *source;
	Position end;
	bool needs_every_table; /* also those that are set aside */
	QueryDesc *statement;	/* NULL unless it can do without its snapshot */
	long pause_ms;
	MemoryContext outer;
	MemoryContext poll_context; /* current until the wait ends */
} Wait;

static Wait
begin_wait(const Subscription *subscription, Source *source)
{
	Wait wait = {.subscription = subscription, .source = source};

	if (request_is_pending(subscription->name))
		ereport(
			ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
			errmsg(
				"cannot wait for subscription \"%s\" in the transaction that changed it",
				subscription->name),
			errhint("Commit first."));
	wait.end = source_log_end(source, NULL);
	wait.poll_context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc poll", ALLOCSET_DEFAULT_SIZES);
	wait.outer = MemoryContextSwitchTo(wait.poll_context);
	return wait;
}

static void
end_wait(const Wait *wait)
{
	MemoryContextSwitchTo(wait->outer);
	MemoryContextDelete(wait->poll_context);
}

static bool
has_caught_up(const Wait *wait)
{
	SourceOffset *offset = subscription_synced_offset(wait->subscription->name,
													  wait->needs_every_table);

	return offset != NULL &&
		   position_compare(&offset->position, &wait->end) >= 0 &&
		   log_match(source_log(wait->source), offset) == LOG_SAME &&
		   !citus_is_committing(wait->subscription->name);
}

/*
 * The running statement, if it is nothing but "SELECT f(...)" or "SELECT * FROM
 * f(...)" for this call.  It then has nothing left to read.
 */
static QueryDesc *
statement_of_only(FunctionCallInfo call)
{
	QueryDesc *query = ActivePortal ? ActivePortal->queryDesc : NULL;
	Plan *plan;
	Node *only;

	if (query == NULL || query->estate == NULL || IsInParallelMode() ||
		IsolationUsesXactSnapshot() || !ActiveSnapshotSet() ||
		GetActiveSnapshot() != query->snapshot ||
		CurrentResourceOwner != ActivePortal->resowner)
		return NULL;
	plan = query->plannedstmt->planTree;
	if (list_length(plan->targetlist) != 1 || plan->lefttree != NULL ||
		query->plannedstmt->subplans != NIL)
		return NULL;
	only = (Node *) linitial_node(TargetEntry, plan->targetlist)->expr;
	if (IsA(plan, FunctionScan) && IsA(only, Var) && plan->qual == NIL &&
		list_length(((FunctionScan *) plan)->functions) == 1)
		only =
			linitial_node(RangeTblFunction, ((FunctionScan *) plan)->functions)
				->funcexpr;
	else if (!IsA(plan, Result))
		return NULL;
	return only == call->flinfo->fn_expr ? query : NULL;
}

/*
 * An old snapshot keeps the worker from pruning pages, and so from HOT updates:
 * waiting would slow down what it waits for.  Any other snapshot of the
 * session, such as a cursor's, stays.
 */
static void
renew_snapshot(QueryDesc *query)
{
	PopActiveSnapshot();
	UnregisterSnapshot(query->estate->es_snapshot);
	UnregisterSnapshot(query->snapshot);
	query->snapshot = query->estate->es_snapshot = InvalidSnapshot;
	InvalidateCatalogSnapshot();

	PushActiveSnapshot(GetTransactionSnapshot());
	query->snapshot = RegisterSnapshot(GetActiveSnapshot());
	query->estate->es_snapshot = RegisterSnapshot(query->snapshot);
}

static void
pause_wait(Wait *wait)
{
	MemoryContextReset(wait->poll_context);
	wait->pause_ms = Min(wait->pause_ms + 1, LONGEST_POLL_MS);
	shared_ask_flush(wait->subscription->name);
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
					 wait->pause_ms, wait_event_for(WAIT_FOR_SYNC));
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
	if (wait->statement != NULL)
		renew_snapshot(wait->statement);
}

static bool
is_blocked_by_us(int pid)
{
	ArrayType *blockers = DatumGetArrayTypeP(
		DirectFunctionCall1(pg_blocking_pids, Int32GetDatum(pid)));

	for (int i = 0; i < ArrayGetNItems(ARR_NDIM(blockers), ARR_DIMS(blockers));
		 i++)
	{
		if (((int32 *) ARR_DATA_PTR(blockers))[i] == MyProcPid)
			return true;
	}
	return false;
}

/* Raises if the worker has stopped; false if it waits for one of our locks. */
static bool
worker_can_go_on(const char *name)
{
	WorkerSlot slot;

	if (!shared_read_slot(name, &slot) || !slot.wanted)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("subscription \"%s\" is behind the source, and not running",
				   name),
			errhint("Use mysql_cdc.resume_subscription()."));
	if (slot.last_error.kind == WORKER_ERROR_PERMANENT)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("subscription \"%s\" has stopped on an error", name),
				errdetail_internal("%s", slot.last_error.text));
	return !is_blocked_by_us(slot.pid);
}

bool
wait_until_caught_up(const Subscription *subscription, Source *source)
{
	Wait wait = begin_wait(subscription, source);
	bool over;

	if (IsolationUsesXactSnapshot())
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg(
				"this transaction could not see what the subscription applies"),
			errhint("Use the isolation level READ COMMITTED."));

	/* After a cutover the tables have all that they will ever get. */
	while (!(over = has_caught_up(&wait) ||
					subscription_has_ended(subscription)) &&
		   worker_can_go_on(subscription->name))
		pause_wait(&wait);
	end_wait(&wait);
	return over;
}

Datum
mysql_cdc_wait_for_sync(PG_FUNCTION_ARGS)
{
	Subscription *subscription =
		subscription_get_owned(required_text(fcinfo, 0, "name"));
	Wait wait =
		begin_wait(subscription, source_for_server(subscription->server,
												   subscription->owner));
	TimestampTz deadline = DT_NOEND;
	bool over;

	if (!PG_ARGISNULL(1))
		deadline = DatumGetTimestampTz(DirectFunctionCall2(
			timestamptz_pl_interval, TimestampTzGetDatum(GetCurrentTimestamp()),
			PG_GETARG_DATUM(1)));
	if (IsolationUsesXactSnapshot() && IsTransactionBlock())
		ereport(
			WARNING,
			errmsg(
				"this transaction will not see what the subscription applies"),
			errhint("Wait before it begins."));
	wait.needs_every_table = true;
	wait.statement = statement_of_only(fcinfo);
	while (!(over = has_caught_up(&wait)) && GetCurrentTimestamp() < deadline)
		pause_wait(&wait);
	end_wait(&wait);
	if (!over)
		report_why_behind(subscription->name, &wait.end);
	source_disconnect(wait.source);
	PG_RETURN_BOOL(over);
}
