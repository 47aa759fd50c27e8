/*
 * checker.h
 *		The process that checks subscriptions' tables in the background.
 */
#ifndef WORKER_CHECKER_H
#define WORKER_CHECKER_H

#include "catalog/subscription.h"
#include "control/shared.h"

/* The setting mysql_cdc.verify_cpu_percent. */
extern int verify_cpu_percent;

/* For a worker that has started: has the launcher start a checker in time. */
extern void checker_schedule(WorkerSlot *slot,
							 const Subscription *subscription);

/*
 * For the launcher: the slot whose check comes next, and the milliseconds until
 * then; or -1.
 */
extern int checker_next_slot(long *wait_ms);

extern PGDLLEXPORT void mysql_cdc_checker_main(Datum slot_index);

#endif
