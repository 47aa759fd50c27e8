/*
 * ddl.h
 *		Applying the stream's statements.
 */
#ifndef APPLY_DDL_H
#define APPLY_DDL_H

#include "apply/applier.h"

/* Says whether the statement concerned the subscription's tables. */
extern bool apply_statement(Applier *applier, const Change *change);

/* For skip_transaction(): leaves the targets as they are. */
extern void skip_statement(Applier *applier, const Change *change);

#endif
