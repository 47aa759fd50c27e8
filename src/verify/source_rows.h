/*
 * source_rows.h
 *		Bringing a source table to SQL, for comparison with its target.
 */
#ifndef VERIFY_SOURCE_ROWS_H
#define VERIFY_SOURCE_ROWS_H

#include "target/target.h"
#include "verify/reference.h"

typedef struct SourceRows
{
	SyncTable *table;
	Target target;
	Binding *binding;
	List *references;
	List *ranges; /* KeyRanges, once the first reading has found them */

	/* SQL on a row "t" of the target, or of "batch" */
	const char *id; /* the key, or else the digest */
	const char *digest;
	const char *label; /* a key, for people */

	const char
		*leads_back; /* on a row of "batch": it is as the source has it */

	const char *batch; /* a FROM item over a batch, filtered */
} SourceRows;

/* See reference_create() for "independent". */
extern SourceRows *source_rows_create(SyncTable *table, bool independent);

/* A new temporary table that the target's owner may use. */
extern Target source_rows_scratch_table(const SourceRows *source,
										const char *columns);

/*
 * Runs a statement on each "batch" of rows in the ranges with those
 * numbers, or in all if NIL.  The rows hold every change before "since".  False
 * if the table is locked or no longer as defined.
 */
extern bool source_rows_read(SourceRows *source, List *range_numbers,
							 const SourceOffset *since, const char *statement);

#endif
