/*
 * compare.h
 *		Finding and repairing the rows in which a target differs from its
 *		source.
 */
#ifndef VERIFY_COMPARE_H
#define VERIFY_COMPARE_H

#include "verify/search.h"

typedef struct Comparison
{
	MemoryContext context;
	CompareSession *session;
	SourceRows *source;
	Search *search;
	bool is_remote;

	/* Temporary tables, made when rows are first compared */
	const char *source_digests;
	const char *local_digests;
	const char *findings;

	/* The rest is about the latest comparison. */
	Position began;				/* where the worker was */
	TransactionId first_recent; /* rows written from here on were in flight */
	int64 rows_checked;
	int64 missing;
	int64 extra;
	int64 different;
	int64 beyond_repair; /* their local types cannot hold them */
	List *sample_keys;
} Comparison;

extern Comparison *comparison_create(CompareSession *session, SyncTable *table);

/*
 * These return false if the table was altered, locked or copied again
 * meanwhile.  The second is as search_next_range().  Unless its LocalKey has
 * the source's order, a row that it finds missing or extra may only be in
 * another range.
 */
extern bool compare_table(Comparison *comparison);
extern bool compare_next_range(Comparison *comparison, List *after);

static inline int64
count_differences(const Comparison *c)
{
	return c->missing + c->extra + c->different;
}

/* Whether the latest comparison has left no part of the table out. */
extern bool comparison_is_whole(const Comparison *comparison);

/* Records what it has found, or what was repaired, as an event. */
extern void comparison_record(const Comparison *comparison, bool repaired);

/* About how many rows a repair would read, on either server. */
extern int64 repair_cost(const Comparison *comparison);

/*
 * The caller holds the subscription's lock until it commits.  Returns false as
 * the comparison would.
 */
extern bool repair_table(Comparison *comparison);

#endif
