/*
 * search.h
 *		Finding the ranges of a table in which rows may differ.
 */
#ifndef VERIFY_SEARCH_H
#define VERIFY_SEARCH_H

#include "verify/checksum.h"
#include "verify/local_key.h"
#include "verify/session.h"

typedef struct Search
{
	CompareSession *session;
	const SourceRows *source;
	ChecksumPlan *plan;	 /* NULL if every range is a suspect */
	LocalKey *key;		 /* NULL if the target can only be read whole */
	int64 range_rows;	 /* for the next range */
	bool in_order;		 /* which kind of checksum is used */
	bool order_is_known; /* it has been seen to work */

	/* The latest result */
	Range searched;
	List *suspects;	  /* Ranges */
	int64 equal_rows; /* outside those */
} Search;

extern Search *search_create(CompareSession *session, const SourceRows *source);

/*
 * These return false if the table is locked on the source, or has changed.  The
 * second needs a LocalKey, and takes one range after a key of the source's.
 */
extern bool search_table(Search *search);
extern bool search_next_range(Search *search, List *after);

static inline KeyRange
source_range(const Range *range)
{
	return (KeyRange){.after = range->after.source, .upto = range->upto.source};
}

#endif
