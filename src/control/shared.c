/*
 * shared.c
 *		What the launcher, the workers and the sessions know of each other.
 *
 * There is a slot for each subscription that should be running.  The catalogs
 * have the last word: a worker that finds its subscription gone or paused
 * gives up its slot.
 */
#include "postgres.h"

#include <signal.h>

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/shmem.h"
#include "utils/timestamp.h"

#include "control/shared.h"

Shared *shared = NULL;
int max_subscriptions;

static shmem_request_hook_type next_request_hook = NULL;
static shmem_startup_hook_type next_startup_hook = NULL;

static Size
shared_size(void)
{
	return add_size(offsetof(Shared, slots),
					mul_size(max_subscriptions, sizeof(WorkerSlot)));
}

static void
request_memory(void)
{
	if (next_request_hook != NULL)
		next_request_hook();
	RequestAddinShmemSpace(shared_size());
	RequestNamedLWLockTranche("mysql_cdc", 1);
}

static void
attach_memory(void)
{
	bool found;

	if (next_startup_hook != NULL)
		next_startup_hook();
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	shared = ShmemInitStruct("mysql_cdc", shared_size(), &found);
	if (!found)
	{
		memset(shared, 0, shared_size());
		shared->lock = &GetNamedLWLockTranche("mysql_cdc")->lock;
	}
	LWLockRelease(AddinShmemInitLock);
}

void
shared_install(void)
{
	next_request_hook = shmem_request_hook;
	shmem_request_hook = request_memory;
	next_startup_hook = shmem_startup_hook;
	shmem_startup_hook = attach_memory;
}

static WorkerSlot *
find_slot(const char *name)
{
	Assert(LWLockHeldByMe(shared->lock));
	for (int i = 0; i < max_subscriptions; i++)
	{
		WorkerSlot *slot = &shared->slots[i];

		if (slot->database == MyDatabaseId && strcmp(slot->name, name) == 0)
			return slot;
	}
	return NULL;
}

/* A free slot, or else the slot of a subscription that is not running. */
static WorkerSlot *
spare_slot(void)
{
	WorkerSlot *spare = NULL;

	for (int i = 0; i < max_subscriptions; i++)
	{
		WorkerSlot *slot = &shared->slots[i];

		if (!slot->wanted && (spare == NULL || !OidIsValid(slot->database)))
			spare = slot;
	}
	return spare;
}

void
shared_check_room(const char *name)
{
	bool has_room;

	if (shared == NULL)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg(
				"subscriptions need mysql_cdc to be loaded when PostgreSQL starts"),
			errhint(
				"Add mysql_cdc to shared_preload_libraries, and restart PostgreSQL."));
	LWLockAcquire(shared->lock, LW_SHARED);
	has_room = find_slot(name) != NULL || spare_slot() != NULL;
	LWLockRelease(shared->lock);
	if (!has_room)
		ereport(
			ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
			errmsg("no more than %d subscriptions can run at once",
				   max_subscriptions),
			errhint(
				"Raise mysql_cdc.max_subscriptions, and restart PostgreSQL."));
}

bool
shared_read_slot(const char *name, WorkerSlot *copy)
{
	WorkerSlot *slot;

	if (shared == NULL)
		return false;
	LWLockAcquire(shared->lock, LW_SHARED);
	if ((slot = find_slot(name)) != NULL)
		*copy = *slot;
	LWLockRelease(shared->lock);
	return slot != NULL;
}

/* Ends the slot's worker and checker.  The next worker may start at once. */
static void
interrupt_slot(WorkerSlot *slot)
{
	slot->requests++;
	slot->start_after = 0;
	memset(&slot->last_error, 0, sizeof(WorkerError));
	slot->check_due = 0;
	if (slot->pid != 0)
		kill(slot->pid, SIGTERM);
	if (shared->checker_pid != 0 && shared->checked_slot == slot)
		kill(shared->checker_pid, SIGTERM);
	if (shared->launcher != NULL)
		SetLatch(shared->launcher);
}

bool
shared_request(const char *name, bool run, bool forget)
{
	WorkerSlot *slot;

	if (shared == NULL)
		return false;
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	slot = find_slot(name);
	if (slot == NULL && run && (slot = spare_slot()) != NULL)
	{
		slot->database = MyDatabaseId;
		strlcpy(slot->name, name, NAMEDATALEN);
		forget = true;
	}
	shared->out_of_slots |= run && slot == NULL;
	if (slot != NULL)
	{
		if (forget)
			slot->counters = (Counters){0};
		slot->as_of = 0;
		slot->wanted = run;
		interrupt_slot(slot);
	}
	LWLockRelease(shared->lock);
	return slot != NULL;
}

void
shared_interrupt(const char *name, int delay_ms)
{
	WorkerSlot *slot;

	if (shared == NULL)
		return;
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	if ((slot = find_slot(name)) != NULL)
	{
		interrupt_slot(slot);
		slot->start_after =
			TimestampTzPlusMilliseconds(GetCurrentTimestamp(), delay_ms);
	}
	LWLockRelease(shared->lock);
}

void
shared_ask_flush(const char *name)
{
	WorkerSlot *slot;

	if (shared == NULL)
		return;
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	if ((slot = find_slot(name)) != NULL)
	{
		slot->flush_wanted = true;
		if (slot->latch != NULL)
			SetLatch(slot->latch);
	}
	LWLockRelease(shared->lock);
}

void
shared_stop_database(Oid database)
{
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	for (int i = 0; i < max_subscriptions; i++)
	{
		if (shared->slots[i].database == database)
			interrupt_slot(&shared->slots[i]);
	}
	LWLockRelease(shared->lock);
}
