/*
 * discover.h
 *		Taking up the source tables that a subscription's patterns match.
 */
#ifndef APPLY_DISCOVER_H
#define APPLY_DISCOVER_H

#include "apply/applier.h"

/* The table, taken up now if need be; NULL if the patterns do not match it. */
extern SyncTable *discover_table(Applier *applier, const TableDef *def);

/*
 * For rows of a table that is not taken up yet.  True if they should go to
 * discover_table(); otherwise any copy that it needs is asked for.
 */
extern bool discover_from_rows(Applier *applier, TableName name);

/* How far discover_tables() has come.  Starts as all zeros. */
typedef struct Discovery
{
	List *names; /* in the memory context of the first call */
	int next;
	bool some_unknown;
} Discovery;

/*
 * Takes up the tables that exist at "at", and lets go of those that do not.
 * Stops after a number that one transaction can lock, and then returns false.
 * The stream must not move before the next call.
 */
extern bool discover_tables(Applier *applier, const Position *at,
							Discovery *discovery);

#endif
