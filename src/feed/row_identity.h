/*
 * row_identity.h
 *		Bytes that are equal for equal values, from the log or from a query.
 */
#ifndef FEED_ROW_IDENTITY_H
#define FEED_ROW_IDENTITY_H

#include "feed/binding.h"

typedef struct IdentityPart IdentityPart;

/*
 * Prepares to identify values of a column, in the current memory context.  The
 * table must outlive the result.  With "is_key", values that PostgreSQL cannot
 * tell apart still differ, as long as the column keeps its charset.
 */
extern IdentityPart *identity_part_create(Source *source,
										  const StreamTable *table, int column,
										  bool is_key);

/*
 * Appends the column's value in the change's old or new row.  Returns false if
 * the log lacks it.
 */
extern bool identity_append(StringInfo identity, IdentityPart *part,
							const Change *change, bool old_row);

#endif
