/*
 * ddl.h
 *		Applying the stream's statements.
 */
#ifndef APPLY_DDL_H
#define APPLY_DDL_H

#include "apply/applier.h"

/* Says whether the statement concerned the subscription's tables. */
extern bool apply_statement(Applier *applier, const Change *change);

/*
 * If the statement only drops tables, and more than one transaction can lock,
 * drops the next of them and returns true.  "done" counts them, from 0.
 * apply_statement() must follow, and drops the last ones.
 */
extern bool apply_some_drops(Applier *applier, const Change *change, int *done);

/* For skip_transaction(): leaves the targets as they are. */
extern void skip_statement(Applier *applier, const Change *change);

#endif
