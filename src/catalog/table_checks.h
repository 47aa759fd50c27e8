/*
 * table_checks.h
 *		What the comparisons of each table have found, and when the next is due.
 */
#ifndef CATALOG_TABLE_CHECKS_H
#define CATALOG_TABLE_CHECKS_H

#include "catalog/subscription.h"
#include "catalog/table_state.h"

/* A background check of one table that is under way. */
typedef struct TableCheck
{
	const char *subscription;
	TableName name;
	const char *began_at; /* tells it from any other */
	List *resume_key;	  /* as KeyRange.after */
	int64 found;		  /* the rows that differ up to that key */
} TableCheck;

/*
 * Microseconds from a worker's start to its first check, from a failed check to
 * the next, and at most between two looks for new tables.
 */
static inline int64
check_delay(const Subscription *subscription)
{
	return Min(subscription->verify_interval, 10 * USECS_PER_MINUTE);
}

/*
 * The TableNames whose checks are due, the longest due first.  Lowers *next to
 * the time of the first among the others.
 */
extern List *table_checks_due(const Subscription *subscription,
							  TimestampTz *next);

/* Begins a check, or takes up the one that was interrupted. */
extern TableCheck table_check_begin(const char *subscription,
									const TableState *state);

/*
 * Stores the key and the count; without a key the check is complete.  False if
 * a call of verify() has made it obsolete.
 */
extern bool table_check_store(const TableCheck *check);

/* Shows that the table has at least that many differences. */
extern void table_check_raise(const TableCheck *check, int64 differences);

/*
 * Puts off the next attempt.  The error is NULL if it may pass by itself.  A
 * first one is not shown, as DDL that is still on its way can cause any.
 */
extern void table_check_fail(const char *subscription, TableName name,
							 const char *error);

/* Stores what verify() has found. */
extern void table_check_replace(const char *subscription,
								const TableState *state, int64 differences);

#endif
