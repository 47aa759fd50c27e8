/*
 * dependents.h
 *		Rebuilding the local objects that depend on a target's columns.
 */
#ifndef RESHAPE_DEPENDENTS_H
#define RESHAPE_DEPENDENTS_H

#include "reshape/shape.h"

typedef struct Dependents Dependents;

/*
 * Finds what depends on the columns of those names, also through views.  If
 * there is anything, locks it and the target.
 */
extern Dependents *dependents_lock(Reshape *r, List *columns);
extern bool dependents_exist(const Dependents *dependents);

/*
 * Between these two calls the columns may be retyped, or replaced by others of
 * the same names.  No rows should be written meanwhile.
 */
extern void dependents_detach(Dependents *dependents);
extern void dependents_reattach(Dependents *dependents);

/* Runs ALTER TABLE on the target.  If they are in its way, names them all. */
extern void dependents_alter(Dependents *dependents, const char *clauses);

/* Once the rows are right: fills the materialized views that lost theirs. */
extern void dependents_refresh(Reshape *r);

#endif
