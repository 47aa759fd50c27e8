/*
 * merge_reject.h
 *		A step of a merge that leaves out the rows which do not fit.
 */
#ifndef WRITE_MERGE_REJECT_H
#define WRITE_MERGE_REJECT_H

#include "nodes/params.h"

#include "target/binding.h"

/* An INSERT or UPDATE that writes the rows "s" of a FROM clause. */
typedef struct MergeStep
{
	SyncTable *table;
	Oid owner;
	const Binding *binding;
	const char *from;
	const char *sql;
	const char *sql_for_one; /* the same, from merge_parameter_row() */

	/* Runs either statement.  The parameters may be NULL. */
	void (*run)(const void *arg, const char *sql, ParamListInfo parameters);
	const void *arg;
} MergeStep;

/* A FROM item "s" with one row: a parameter for each written column. */
extern char *merge_parameter_row(const Binding *binding);

/* Just runs it, unless this is a copy under on_error "reject_row". */
extern void merge_step_run(MergeStep *step);

#endif
