/*
 * source_rows.h
 *		Bringing a source table to SQL, for comparison with its target.
 */
#ifndef VERIFY_SOURCE_ROWS_H
#define VERIFY_SOURCE_ROWS_H

#include "snapshot/key_range.h"
#include "target/target.h"
#include "verify/reference.h"
#include "verify/session.h"

#define NOTE_COLUMN "mysql_cdc_note"
#define MEETS_FILTER_COLUMN "mysql_cdc_meets_filter"

/* A further text column of a batch, made from some cells of each row. */
typedef struct RowNote
{
	List *columns; /* the numbers of source columns */
	char *(*print)(void *arg, const Cell *cells); /* theirs, in FORMAT_RESULT */
	void *arg;
} RowNote;

typedef struct SourceRows
{
	SyncTable *table;
	Target target;
	Binding *binding;
	List *references;
	const RowNote *note;

	/* SQL on a row "t" of the target, or of "batch" */
	const char *id; /* the key, or else the digest */
	const char *digest;
	const char *label; /* a key, for people */

	const char
		*leads_back; /* on a row of "batch": it is as the source has it */

	const char *batch; /* a FROM item over a batch, filtered */
	const char
		*whole_batch; /* the same with all rows, and MEETS_FILTER_COLUMN */
} SourceRows;

/* See reference_create() for "independent".  The note may be NULL. */
extern SourceRows *source_rows_create(SyncTable *table, bool independent,
									  const RowNote *note);

/* A new temporary table that the target's owner may use. */
extern Target source_rows_scratch_table(const SourceRows *source,
										const char *columns,
										bool outlives_commit);

/*
 * Runs a statement on each "batch" of the rows in a range, with the number as
 * $1.  The rows hold every change before "since", unless that is NULL.  False
 * if the table is locked or no longer as defined.
 */
extern bool source_rows_read(const SourceRows *source, CompareSession *session,
							 const KeyRange *range, int number,
							 const SourceOffset *since, const char *statement);

#endif
