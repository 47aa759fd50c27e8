/*
 * follow.h
 *		Applying the stream, a source transaction at a time.
 */
#ifndef WORKER_FOLLOW_H
#define WORKER_FOLLOW_H

#include "worker/worker.h"

/* Applies about one batch, after waiting so long for its first change. */
extern void follow_for_a_while(Worker *worker, int wait_ms);

/* Applies every transaction before that boundary, and none after it. */
extern void follow_to(Worker *worker, const Position *boundary);

/* An error context callback. */
extern void describe_activity(void *arg);

/* For pg_stat_activity. */
extern void report_activity(Worker *worker, bool busy, const char *what);

#endif
