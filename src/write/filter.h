/*
 * filter.h
 *		A table's row filter.
 */
#ifndef WRITE_FILTER_H
#define WRITE_FILTER_H

#include "executor/tuptable.h"
#include "nodes/execnodes.h"

typedef struct RowFilter
{
	ExprState *condition;
	ExprContext *context;
	Bitmapset *attributes; /* those that it reads */
} RowFilter;

/* For rows of that table.  Lives in the current memory context. */
extern RowFilter *filter_compile(const char *text, Relation relation);

/* No filter accepts every row. */
extern bool filter_accepts(RowFilter *filter, TupleTableSlot *row);

#endif
