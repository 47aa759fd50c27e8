/*
 * worker.h
 *		The process that runs one subscription.
 */
#ifndef WORKER_WORKER_H
#define WORKER_WORKER_H

#include "target/sync.h"
#include "control/shared.h"

typedef struct Worker
{
	WorkerSlot *slot;
	Oid database;
	char name[NAMEDATALEN];
	uint64 requests;		/* the slot's count when we took it */
	WorkerError last_error; /* of the worker before, until we are past it */
	Sync *sync;
	List *credentials; /* the options of the server and the user mapping */

	/* batch.c */
	bool in_batch;
	TimestampTz batch_began;
	TimestampTz checked_at;
	Counters counters; /* of this batch */
	Position stored;
	TimestampTz as_of;

	/* follow.c */
	MemoryContext item_context;
	Transaction transaction;
	bool holds_begin; /* the stream has begun a transaction, and we have not */

	/* copy.c */
	bool in_copy;
} Worker;

extern PGDLLEXPORT void mysql_cdc_worker_main(Datum slot_index);

#endif
