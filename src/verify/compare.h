/*
 * compare.h
 *		Finding and repairing the rows in which a target differs from its
 *		source.
 */
#ifndef VERIFY_COMPARE_H
#define VERIFY_COMPARE_H

#include "verify/source_rows.h"

typedef struct Comparison
{
	SourceRows *source;
	const char *seen;
	const char *findings;
	bool is_remote;
	TransactionId first_recent; /* rows written from here on were in flight */

	int64 rows_checked;
	int64 missing;
	int64 extra;
	int64 different;
	List *sample_keys;
} Comparison;

/* NULL if the table was altered, locked or copied again meanwhile. */
extern Comparison *compare_table(SyncTable *table);

/* The caller holds the subscription's lock until it commits. */
extern void repair_table(Comparison *comparison);

#endif
