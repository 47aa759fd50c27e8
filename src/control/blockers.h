/*
 * blockers.h
 *		The processes whose locks a worker waits for.
 */
#ifndef CONTROL_BLOCKERS_H
#define CONTROL_BLOCKERS_H

#include "nodes/pg_list.h"

#include "control/shared.h"

/* How often the launcher must look, to see each wait that times out. */
#define BLOCKERS_WATCH_MS 250

/* Notes in the slot who is in its worker's way, if anyone is. */
extern void blockers_watch(WorkerSlot *slot);

/* These take a copy of a slot, and return process ids. */
extern List *blockers_last_seen(const WorkerSlot *slot);

/* Those that the worker waits for, or has given way to and will meet again. */
extern List *blockers_current(const WorkerSlot *slot);

#endif
