/*
 * local_key.h
 *		Finding the rows of a range of the source's key in the target.
 */
#ifndef VERIFY_LOCAL_KEY_H
#define VERIFY_LOCAL_KEY_H

#include "verify/source_rows.h"

/* A value of the key as each server's SQL, one a key part.  NIL is no bound. */
typedef struct Bound
{
	List *source;
	List *local;
} Bound;

/* The rows after one key and up to another. */
typedef struct Range
{
	Bound after;
	Bound upto;
	int64 rows; /* that the source had there, if known */
} Range;

typedef struct LocalKey
{
	const SourceRows *source;
	List *columns;	   /* SQL on a row "t" */
	const char *order; /* the same, for ORDER BY */
	bool same_order;   /* both servers are known to sort the keys alike */
} LocalKey;

/* NULL unless an index of the target can serve ranges of the key. */
extern LocalKey *local_key_create(const SourceRows *source);

/*
 * The local side of a bound that cuts a range in two.  Whatever the order of
 * the keys here, each local row of the range is in just one of the parts.
 */
extern List *local_key_bound(LocalKey *key, List *literals, const Range *range);

/* A condition on a row "t".  Without a key it is always true. */
extern const char *local_key_condition(const LocalKey *key, const Range *range);

#endif
