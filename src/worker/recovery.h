/*
 * recovery.h
 *		How a worker ends, and what it leaves for the next one.
 */
#ifndef WORKER_RECOVERY_H
#define WORKER_RECOVERY_H

#include "worker/worker.h"

/* False if the slot has a worker already, or wants none. */
extern bool setback_take_slot(Worker *worker, WorkerSlot *slot);

/* In PG_CATCH(): reports the error, and does what the options ask for. */
extern void setback_handle_error(Worker *worker);

/* Exits, for another worker to start at once. */
extern void setback_restart(Worker *worker) __attribute__((noreturn));

/* No other worker is to start. */
extern void setback_retire(Worker *worker);

/* After a commit: these clear the trouble if we have got past it. */
extern void setback_note_stream(Worker *worker, bool idle);
extern void setback_note_copy(Worker *worker, int64 rows_copied,
							  bool read_is_complete);

#endif
