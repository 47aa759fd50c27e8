/*
 * batch.h
 *		The worker's local transactions.
 *
 * None of these changes the current memory context.
 */
#ifndef WORKER_BATCH_H
#define WORKER_BATCH_H

#include "worker/worker.h"

/* Loads the subscription too; NULL, and no batch, if it is not to run. */
extern Subscription *batch_begin_first(Worker *worker);

/* Unless one is open.  Exits if the subscription has changed. */
extern void batch_begin(Worker *worker);

/* With the stream's offset, so only between source transactions. */
extern void batch_commit(Worker *worker);

/*
 * Stores the definitions that the history has learned, and asks for a copy of
 * each table that it found altered with logging off.  Call it between reading
 * a change and applying it.
 */
extern void batch_store_history(Worker *worker);

/* Without the offset, and without looking at anything in memory. */
extern void batch_commit_bare(Worker *worker);

extern bool batch_is_full(const Worker *worker);

/* Commits the batch, and now and then an offset that has only moved on. */
extern void batch_idle(Worker *worker);

/*
 * The options of a server and of the owner's mapping, to notice a change by.
 * Raises if the owner may not use the server.
 */
extern List *batch_credentials(const char *server_name, Oid owner);

/* Keeps DROP EXTENSION waiting.  False if the extension is gone. */
extern bool lock_extension(void);

#endif
