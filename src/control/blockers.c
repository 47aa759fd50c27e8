/*
 * blockers.c
 *		The processes whose locks a worker waits for.
 *
 * A worker soon gives way, so it spends most of a long conflict in no lock's
 * queue, where pg_blocking_pids() knows nothing.  Nor can it ask that function
 * itself while it waits.  So the launcher does, and the slot keeps the answer.
 */
#include "postgres.h"

#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/array.h"
#include "utils/fmgrprotos.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "common/compat.h"
#include "control/blockers.h"

#define WAIT_CLASS_MASK 0xFF000000U

/* Well above the longest pause between two tries. */
#define REMEMBERED_MS 15000

static bool
waits_for_lock(int pid)
{
	PGPROC *process = BackendPidGetProc(pid);

	return process != NULL &&
		   (process->wait_event_info & WAIT_CLASS_MASK) == PG_WAIT_LOCK;
}

static List *
blocking_pids(int pid)
{
	ArrayType *array = DatumGetArrayTypeP(
		DirectFunctionCall1(pg_blocking_pids, Int32GetDatum(pid)));
	List *pids = NIL;

	for (int i = 0; i < ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array)); i++)
		pids = list_append_unique_int(pids, ((int32 *) ARR_DATA_PTR(array))[i]);
	return pids;
}

void
blockers_watch(WorkerSlot *slot)
{
	int pid = slot->pid;
	List *pids = waits_for_lock(pid) ? blocking_pids(pid) : NIL;
	Blockers seen = {.count = Min(list_length(pids), MAX_BLOCKERS)};

	if (pids == NIL)
		return;
	seen.at = GetCurrentTimestamp();
	for (int i = 0; i < seen.count; i++)
		seen.pids[i] = list_nth_int(pids, i);
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	slot->blockers = seen;
	LWLockRelease(shared->lock);
}

List *
blockers_last_seen(const WorkerSlot *slot)
{
	List *pids = NIL;

	if (TimestampDifferenceExceeds(slot->blockers.at, GetCurrentTimestamp(),
								   REMEMBERED_MS))
		return NIL;
	for (int i = 0; i < slot->blockers.count; i++)
	{
		/* Zero stands for a prepared transaction. */
		if (slot->blockers.pids[i] == 0 || IsBackendPid(slot->blockers.pids[i]))
			pids = lappend_int(pids, slot->blockers.pids[i]);
	}
	return pids;
}

List *
blockers_current(const WorkerSlot *slot)
{
	bool waits = waits_for_lock(slot->pid);
	List *pids = waits ? blocking_pids(slot->pid) : NIL;

	if (pids == NIL &&
		(waits || slot->last_error.sqlstate == ERRCODE_LOCK_NOT_AVAILABLE))
		return blockers_last_seen(slot);
	return pids;
}
