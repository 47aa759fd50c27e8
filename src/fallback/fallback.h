/*
 * fallback.h
 *		The statements that make a source table equal to its target again.
 */
#ifndef FALLBACK_FALLBACK_H
#define FALLBACK_FALLBACK_H

#include "script/script.h"
#include "verify/session.h"

typedef struct Fallback
{
	CompareSession session;
	Script *script;
	bool round_times;
	List *written; /* WrittenTables, in the context of session.tables */

	/* private */
	List *scratch_tables; /* Targets, one for each owner */
	List *unfiltered;	  /* TableNames: all their rows go back */
	List *losing_keys;	  /* TableNames: a unique value of theirs goes away */
	int holding_tables;	  /* how many the script has created */
} Fallback;

/* Adds those of one table.  The caller has set use_worker_settings(). */
extern void fallback_table(Fallback *fallback, SyncTable *table);

/* Call this after the last table. */
extern void warn_of_orphans(const Fallback *fallback);

#endif
