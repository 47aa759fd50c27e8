/*
 * equal_rows.h
 *		Where the equal rows of a table without a key were last seen.
 *
 * Each search for one of many equal rows would pass over all those that the
 * batch has deleted.  These addresses spare that.  They are only hints, and are
 * forgotten when there are too many.
 */
#ifndef WRITE_EQUAL_ROWS_H
#define WRITE_EQUAL_ROWS_H

#include "storage/itemptr.h"

typedef struct RowAddress
{
	Oid part;
	ItemPointerData tid;
} RowAddress;

typedef struct EqualRows EqualRows;

/* The rows with one hash.  Valid until the next equal_rows_enter(). */
typedef struct RowStack
{
	Datum hash;
	EqualRows *all;
	int searches; /* for the caller */
	int count;
	int room;
	RowAddress *addresses;
} RowStack;

/* In the current memory context. */
extern EqualRows *equal_rows_create(void);

extern RowStack *equal_rows_enter(EqualRows *rows, Datum hash);

/* NULL if that hash has not been entered.  The next two accept NULL. */
extern RowStack *equal_rows_find(EqualRows *rows, Datum hash);
extern void row_stack_push(RowStack *stack, RowAddress address);
extern bool row_stack_pop(RowStack *stack, RowAddress *address);

#endif
