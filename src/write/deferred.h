/*
 * deferred.h
 *		Enforcing a table's DEFERRABLE unique and exclusion constraints.
 */
#ifndef WRITE_DEFERRED_H
#define WRITE_DEFERRED_H

#include "executor/tuptable.h"
#include "utils/relcache.h"

/*
 * What a statement on a table "t" returns last, for deferred_note_returned().
 */
#define DEFERRED_RETURNING "t.tableoid, t.ctid"

typedef struct DeferredChecks DeferredChecks;

/*
 * In the current memory context; NULL if neither the table nor a part of it has
 * such a constraint.
 */
extern DeferredChecks *deferred_create(Oid relid);

/* Notes a row that has been inserted or updated. */
extern void deferred_note(DeferredChecks *checks, Oid part, ItemPointer tid);
extern void deferred_note_returned(DeferredChecks *checks, TupleTableSlot *row);

/* Adds the noted rows to a list of DeferredChecks.  Does nothing for NULL. */
extern List *deferred_postpone(List *postponed, const DeferredChecks *checks);

/*
 * Raises if a noted row violates a constraint.  Call it before anything can
 * rewrite the table.  Does nothing for NULL.
 */
extern void deferred_check(DeferredChecks *checks);

/* Raises if the row with the slot's TID violates the index's constraint. */
extern void recheck_constraint(Relation relation, Oid index,
							   TupleTableSlot *row);

#endif
