/*
 * recovery.h
 *		How a worker ends, and what it leaves for the next one.
 */
#ifndef WORKER_RECOVERY_H
#define WORKER_RECOVERY_H

#include "worker/worker.h"

/* False if the slot has a worker already, or wants none. */
extern bool recovery_take_slot(Worker *worker, WorkerSlot *slot);

/* In PG_CATCH(): reports the error, and does what the options ask for. */
extern void recovery_handle_error(Worker *worker);

/* Exits, for another worker to start at once. */
extern void recovery_restart(Worker *worker) __attribute__((noreturn));

/* No other worker is to start. */
extern void recovery_retire(Worker *worker);

/* After a commit: these clear the last error if we have got past it. */
extern void recovery_note_stream(Worker *worker, bool idle);
extern void recovery_note_copy(Worker *worker, int64 rows_copied,
							   bool read_is_complete);

/* Shows what a copy is waiting for as a transient error, until it goes on. */
extern void recovery_note_wait(Worker *worker, const char *text);

#endif
