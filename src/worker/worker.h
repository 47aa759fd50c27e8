/*
 * worker.h
 *		The process that runs one subscription.
 */
#ifndef WORKER_WORKER_H
#define WORKER_WORKER_H

#include "apply/applier.h"
#include "control/shared.h"

/* See comparisons.c.  Lengths of time are in microseconds. */
typedef struct ComparisonRounds
{
	TimestampTz began; /* 0 between rounds */
	TimestampTz ended;
	int64 quiet; /* the next round waits for this long without a write */
	int64 pause; /* but no longer than this */
	TimestampTz noticed; /* when the next round was first wanted */
} ComparisonRounds;

typedef struct Worker
{
	WorkerSlot *slot;
	Oid database;
	char name[NAMEDATALEN];
	uint64 requests;		/* the slot's count when we took it */
	WorkerError last_error; /* of the worker before, until we are past it */
	Applier *applier;		/* NULL until the subscription has been read */
	List *credentials;		/* the options of the server and the user mapping */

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
	TimestampTz worked_at; /* 0 if it has given memory back since */
	bool holds_history;	   /* its new entries must not commit yet */

	ComparisonRounds comparisons;

	/* copy.c */
	bool in_copy;
	struct Copier *copier;		 /* NULL unless tables are being copied */
	TimestampTz copy_resumes_at; /* by copy_rate_limit */
} Worker;

/* Sets what rows and commits depend on, for the life of the process. */
extern void worker_fix_settings(void);

extern PGDLLEXPORT void mysql_cdc_worker_main(Datum slot_index);

#endif
