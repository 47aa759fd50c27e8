/*
 * source_rows.h
 *		Bringing a source table to SQL, for comparison with its target.
 */
#ifndef VERIFY_SOURCE_ROWS_H
#define VERIFY_SOURCE_ROWS_H

#include "target/target.h"
#include "verify/reference.h"

typedef struct Census
{
	Sync *sync;
	SyncTable *table;
	Target target;
	bool keyed;
	List *witnesses;
	List *ranges; /* KeyRanges, once the first reading has found them */

	/* SQL on a row "t" of the target, or of "source_rows" */
	const char *columns;
	const char *definitions; /* the same with their types */
	const char *id;			 /* the key, or else the digest */
	const char *digest;
	const char *label; /* a key, for people */

	const char *source_rows; /* a FROM item over a batch, filtered */
} Census;

extern Census *census_create(Sync *sync, SyncTable *table);

/* A new temporary table that the target's owner may use. */
extern char *census_scratch_table(const Census *census, const char *columns);

/*
 * Runs a statement on each batch of "source_rows" in the ranges with those
 * numbers, or in all if NIL.  The rows hold every change before "since".  False
 * if the table is locked or no longer as defined.
 */
extern bool census_read(Census *census, List *range_numbers,
						const SourceOffset *since, const char *statement);

#endif
