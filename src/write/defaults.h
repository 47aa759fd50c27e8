/*
 * defaults.h
 *		The values that a new row gets in a table's extra columns.
 *
 * The caller acts as the table's owner.
 */
#ifndef WRITE_DEFAULTS_H
#define WRITE_DEFAULTS_H

#include "executor/tuptable.h"
#include "nodes/bitmapset.h"
#include "utils/relcache.h"

typedef struct Defaults Defaults;

/* For all but the written attributes.  In the current memory context. */
extern Defaults *defaults_create(Relation relation, const Bitmapset *written);

/* Whether they can differ from row to row.  False for NULL. */
extern bool defaults_are_volatile(const Defaults *defaults);

/* The values last until the next call.  Does nothing for NULL. */
extern void defaults_fill(Defaults *defaults, TupleTableSlot *row);

/* The same in two steps.  The tuple is in the current memory context. */
extern MinimalTuple defaults_draw(Defaults *defaults);
extern void defaults_fill_from(Defaults *defaults, TupleTableSlot *row,
							   MinimalTuple drawn);

#endif
