/*
 * hints.h
 *		What to do about an error that has stopped a subscription.
 */
#ifndef WORKER_HINTS_H
#define WORKER_HINTS_H

#include "worker/worker.h"

/* In PG_CATCH(): gives the error a hint, unless it has one. */
extern void hint_at_remedy(const Worker *worker);

#endif
