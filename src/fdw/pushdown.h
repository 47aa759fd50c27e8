/*
 * pushdown.h
 *		The conditions that a scan with as_of can send to the source.
 */
#ifndef FDW_PUSHDOWN_H
#define FDW_PUSHDOWN_H

#include "nodes/execnodes.h"

/*
 * Returns the expressions that the usable clauses compare columns with, for
 * fdw_exprs.  "description" gets what pushdown_evaluate() must know of them.
 */
extern List *pushdown_plan(Index relation, List *clauses, List **description);

/* The Conditions, in the current memory context.  "values" are ExprStates. */
extern List *pushdown_evaluate(ForeignScanState *node, List *values,
							   List *description);

#endif
