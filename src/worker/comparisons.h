/*
 * comparisons.h
 *		When to compare the tables that a write without rows has put in doubt.
 */
#ifndef WORKER_COMPARISONS_H
#define WORKER_COMPARISONS_H

#include "worker/worker.h"

/* Between transactions: starts the comparisons that are due. */
extern void comparisons_start(Worker *worker);

#endif
