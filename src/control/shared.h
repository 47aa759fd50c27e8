/*
 * shared.h
 *		What the launcher, the workers and the sessions know of each other.
 */
#ifndef CONTROL_SHARED_H
#define CONTROL_SHARED_H

#include "datatype/timestamp.h"
#include "storage/latch.h"
#include "storage/lwlock.h"

#include "base/position.h"

#define ERROR_TEXT_SIZE 4096
#define SOURCE_NAME_SIZE (64 * 4 + 1)

typedef enum WorkerErrorKind
{
	WORKER_ERROR_NONE,
	WORKER_ERROR_TRANSIENT, /* may pass by itself: state "retrying" */
	WORKER_ERROR_PERMANENT	/* someone has to act: state "error" */
} WorkerErrorKind;

/* The error that ended a worker.  It is kept until a later one gets past it. */
typedef struct WorkerError
{
	WorkerErrorKind kind;
	int attempts;
	int sqlstate;
	char text[ERROR_TEXT_SIZE];
	bool row_at_a_time;	  /* the next worker must find the row at fault */
	Position transaction; /* the start of the one being applied, if any */
	Position reached;
	char
		database[SOURCE_NAME_SIZE]; /* of the table at fault, in UTF-8; or "" */
	char table[SOURCE_NAME_SIZE];
	bool in_copy;
	int64 rows_copied;
} WorkerError;

typedef struct Counters
{
	int64 transactions;
	int64 rows[3]; /* by ChangeKind */
	int64 statements;
} Counters;

#define MAX_BLOCKERS 32

/* See blockers.c. */
typedef struct Blockers
{
	TimestampTz at;
	int count;
	int pids[MAX_BLOCKERS];
} Blockers;

typedef struct WorkerSlot
{
	Oid database; /* InvalidOid if it is free */
	char name[NAMEDATALEN];
	bool wanted;	 /* should have a worker; else it only keeps the counters */
	uint64 requests; /* counts the commits that changed the subscription */
	TimestampTz start_after;

	int pid;
	Latch *latch;
	bool flush_wanted;
	TimestampTz as_of; /* as in table offsets, but more recent */
	Counters counters;
	WorkerError last_error;
	Blockers blockers;
	TimestampTz check_due; /* when a checker should start; 0 for never */
} WorkerSlot;

typedef struct Shared
{
	LWLock *lock;	   /* protects the fields and the slots */
	Latch *launcher;   /* NULL until it has tried every database once */
	bool out_of_slots; /* some subscription has been refused a slot */

	/* See worker/checker.c. */
	int checker_pid; /* 0 if there is none */
	const WorkerSlot *checked_slot;
	TimestampTz checker_rests_until;

	/* Set by a discovery process that succeeds; needs no lock. */
	Oid last_discovered;

	WorkerSlot slots[FLEXIBLE_ARRAY_MEMBER];
} Shared;

/* NULL unless the library was preloaded. */
extern Shared *shared;
extern int max_subscriptions;

extern void shared_install(void);

/* Raises unless this database could run that subscription. */
extern void shared_check_room(const char *name);

/* A copy of this database's slot of that name; false if there is none. */
extern bool shared_read_slot(const char *name, WorkerSlot *copy);

/*
 * Restarts the worker of that name if "run", and else stops it.  "forget" also
 * zeroes its counters.  Returns false if it has no slot.  Never raises.
 */
extern bool shared_request(const char *name, bool run, bool forget);

/*
 * Ends the worker in the middle of its batch.  The next starts after a delay.
 */
extern void shared_interrupt(const char *name, int delay_ms);

/* Asks the worker to store its offset now. */
extern void shared_ask_flush(const char *name);

/* Ends a database's workers.  The launcher restarts them if it still exists. */
extern void shared_stop_database(Oid database);

#endif
