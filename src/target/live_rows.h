/*
 * live_rows.h
 *		SQL for the live rows of a target, and for changing those of a journal.
 *
 * Conditions and values are SQL on a row "t".
 */
#ifndef TARGET_LIVE_ROWS_H
#define TARGET_LIVE_ROWS_H

#include "target/target.h"

/* The rows in a target that one source table has now. */
typedef struct LiveRows
{
	const TargetKind *kind;
	Target target;

	/* The rest is for a journal. */
	const Binding *binding;
	const char *stamp; /* SQL for the added columns after _op */
} LiveRows;

/* New records get the stamp of the present moment. */
extern LiveRows live_rows(SyncTable *table, Target target,
						  const Binding *binding);

/*
 * "... t WHERE ...", to follow FROM: the live rows that meet a condition on
 * their source values.  A journal's have at least those values, _id and xmin.
 */
extern char *live_rows_sql(const LiveRows *rows, const char *condition);

/* An INSERT of a record for each row of a FROM clause.  "op" is SQL. */
extern char *record_insert_sql(const LiveRows *rows, const char *op,
							   const char *names, const char *values,
							   const char *from);

/*
 * INSERTs that delete or update the live rows that meet a condition.  RETURNING
 * gives one record for each.  "values" has NULL for a column that stays.
 */
extern char *record_delete_sql(const LiveRows *rows, const char *condition);
extern char *record_update_sql(const LiveRows *rows, const char **values,
							   const char *condition);

/* These need no binding.  The op is one of VOIDING_RECORDS. */
extern void record_void(const LiveRows *rows, const char *op);
extern bool records_since_void(const LiveRows *rows);

#endif
