/*
 * lock_waits.h
 *		Giving way to the sessions that hold local locks.
 */
#ifndef WORKER_LOCK_WAITS_H
#define WORKER_LOCK_WAITS_H

#include "worker/worker.h"

/* Called once, when the worker has connected. */
extern void lock_waits_limit(void);

/* Takes the subscription's lock, which is the first of each batch. */
extern void lock_waits_enter_batch(const Worker *worker);

/* Adds to the error that is being handled, if that is a lock timeout. */
extern void lock_waits_explain(Worker *worker);

#endif
