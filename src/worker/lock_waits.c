/*
 * lock_waits.c
 *		Giving way to the sessions that hold local locks.
 *
 * While the worker waits for a report to end so that it can alter a table,
 * every new reader of that table queues up behind it.  So it waits only
 * briefly.  The timeout is a transient error like any other: the batch is
 * rolled back, the queue drains, and the next worker tries again.
 */
#include "postgres.h"

#include "storage/proc.h"
#include "utils/guc.h"

#include "control/blockers.h"
#include "worker/lock_waits.h"

#define LOCK_TIMEOUT_MS 1000

/*
 * The check for a deadlock is also what makes autovacuum yield, so it must come
 * before the timeout.  Being early makes us the victim, and not a reader.
 */
#define DEADLOCK_TIMEOUT_MS 100

static void
set_milliseconds(const char *name, int value)
{
	SetConfigOption(name, psprintf("%d", value), PGC_SUSET, PGC_S_OVERRIDE);
}

void
lock_waits_limit(void)
{
	if (LockTimeout == 0 || LockTimeout > LOCK_TIMEOUT_MS)
		set_milliseconds("lock_timeout", LOCK_TIMEOUT_MS);
	set_milliseconds("deadlock_timeout",
					 Min(DeadlockTimeout, DEADLOCK_TIMEOUT_MS));
}

/* We hold nothing yet, so nobody would gain if we gave way. */
void
lock_waits_enter_batch(const Worker *worker)
{
	int limit = LockTimeout;

	LockTimeout = 0;
	subscription_lock(worker->name, ShareLock);
	LockTimeout = limit;
}

static bool
is_lock_timeout(const ErrorData *error)
{
	/* A lock on the source has the same code. */
	return error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE &&
		   error->funcname != NULL &&
		   strcmp(error->funcname, "ProcessInterrupts") == 0;
}

void
lock_waits_explain(Worker *worker)
{
	StringInfo pids = makeStringInfo();
	WorkerSlot slot;

	/* A local writer may be waiting for rows of the batch, and DDL for it. */
	if (geterrcode() == ERRCODE_T_R_DEADLOCK_DETECTED)
		worker->last_error.row_at_a_time = true;
	if (!is_lock_timeout(CopyErrorData()) ||
		!shared_read_slot(worker->name, &slot))
		return;
	foreach_int(pid, blockers_last_seen(&slot))
		appendStringInfo(pids, "%s%d", pids->len ? ", " : "", pid);
	if (pids->len > 0)
		errdetail("The worker has given way to the local processes %s.",
				  pids->data);
	errhint(
		"It tries again by itself. To go on sooner, end the transactions that mysql_cdc.subscription_status shows in blocked_by.");

	/* The transactions before the one that has to wait can be committed. */
	worker->last_error.row_at_a_time |= worker->counters.transactions > 0;
}
