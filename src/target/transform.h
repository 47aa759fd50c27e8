/*
 * transform.h
 *		The expression of a masked or computed column, fitted to a definition.
 */
#ifndef TARGET_TRANSFORM_H
#define TARGET_TRANSFORM_H

#include "nodes/nodes.h"

#include "target/table_set.h"

typedef struct Transform
{
	const char *column; /* its name in the option, as UTF-8 */
	const char *text;
	TableName table;

	/* If it does not fit the definition, only "problem" is set of these. */
	ErrorData *problem;
	Node *expression; /* parameter n stands for the n-th input */
	PgType type;
	List *inputs; /* the numbers of the source columns that it reads */
	PgType *input_types;
} Transform;

/* In the current memory context.  Raises nothing; see transform_check(). */
extern Transform *transform_analyze(const SyncTable *table, const TableDef *def,
									const char *column);

/* Reports the transform's problem, if it has one. */
extern void transform_check(const Transform *transform, int level);

/* Raises unless the same inputs always give the expression the same result. */
extern void transform_check_repeatable(const Transform *transform,
									   Node *expression);

/* A type as the options name it. */
extern PgType named_type(const char *name);

/* The type of a source column here, unless a table option gives another. */
extern PgType default_local_type(const SyncTable *table,
								 const TableColumn *column);

#endif
