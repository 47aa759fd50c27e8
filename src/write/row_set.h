/*
 * row_set.h
 *		Rows of a table that wait to become the parameters of one statement.
 */
#ifndef WRITE_ROW_SET_H
#define WRITE_ROW_SET_H

#include "executor/tuptable.h"
#include "nodes/bitmapset.h"
#include "nodes/params.h"

typedef struct RowSet
{
	TupleDesc descriptor;
	MemoryContext context;
	List *rows; /* HeapTuples */
	Size bytes;
} RowSet;

/* In the current memory context.  The descriptor must outlive it. */
extern RowSet *row_set_create(TupleDesc descriptor);

/* Copies those attributes of a virtual slot. */
extern void row_set_add(RowSet *set, TupleTableSlot *row,
						const Bitmapset *attributes);

/* Whether more rows would take too much memory for what they save. */
extern bool row_set_is_full(const RowSet *set);

/*
 * A FROM item "s" with a column "a<number>" for each of the attributes, and
 * "place", which counts from 1.  Sets its parameters, and empties the set.
 */
extern char *row_set_take(RowSet *set, const Bitmapset *attributes,
						  ParamListInfo *parameters);

#endif
