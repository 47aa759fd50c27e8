/*
 * copy.h
 *		Copying tables, a piece at a time, while the stream goes on.
 */
#ifndef WORKER_COPY_H
#define WORKER_COPY_H

#include "worker/worker.h"

/*
 * Does the next piece.  Returns how many milliseconds the stream may have
 * before the next call, or -1 if the stream must wait.
 */
extern int copy_step(Worker *worker);

#endif
