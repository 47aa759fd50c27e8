/*
 * session.h
 *		What the comparisons of one verify() or one background check share.
 */
#ifndef VERIFY_SESSION_H
#define VERIFY_SESSION_H

#include "target/table_set.h"

/* Statements on the source may build a string of this many bytes. */
#define LONGEST_SOURCE_STRING (16 * 1024 * 1024)

typedef struct CompareSession
{
	TableSet *tables;
	Connection *reader; /* see session_reader() */
	int64 source_time;	/* microseconds that the source has worked for us */

	/*
	 * Only in the background.  Commits, sleeps for at least that many
	 * milliseconds, and begins another transaction.
	 */
	void (*rest)(struct CompareSession *session, long milliseconds);

	/* The same, but the new transaction has the subscription's lock. */
	void (*stop_worker)(struct CompareSession *session);
} CompareSession;

static inline bool
in_background(const CompareSession *session)
{
	return session->rest != NULL;
}

/* A connection besides the source's own, opened on demand. */
extern Connection *session_reader(CompareSession *session);
extern void session_close_reader(CompareSession *session);

/* Counts the time since then as the source's. */
extern void session_charge(CompareSession *session, TimestampTz since);

/* Whether the table is still as it was read from the catalog. */
extern bool table_is_unchanged(const SyncTable *table);

/*
 * The first goes between two pieces of work, where a background check rests.
 * The second waits until the worker has applied all that the source has
 * committed by now.  False means that the comparison must be given up.
 */
extern bool session_rest(CompareSession *session, const SyncTable *table);
extern bool session_catch_up(CompareSession *session, const SyncTable *table);

#endif
