/*
 * condition.h
 *		A comparison of a column with values, as MySQL's SQL.
 */
#ifndef SNAPSHOT_CONDITION_H
#define SNAPSHOT_CONDITION_H

#include "lib/stringinfo.h"

#include "schema/table.h"

/* "column op value" in PostgreSQL's sense, for any of the values. */
typedef struct Condition
{
	const char *column; /* the reader's name for it */
	const char *op;		/* "=", or with one value also "<", "<=", ">", ">=" */
	Oid type;			/* of the values, and in the class of the column's */
	int nvalues;
	const Datum *values; /* none is NULL */
} Condition;

/* One type for each group whose values compare alike; InvalidOid for others. */
extern Oid condition_type_class(Oid type);

/*
 * Appends " AND ..." with a test that every row passes which meets the
 * condition.  Appends nothing if MySQL might compare otherwise.
 */
extern void append_condition(StringInfo sql, const TableColumn *column,
							 const Condition *condition);

#endif
