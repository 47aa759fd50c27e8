/*
 * validate.h
 *		Checking a subscription's definition before a worker meets it.
 */
#ifndef COMMANDS_VALIDATE_H
#define COMMANDS_VALIDATE_H

#include "target/sync.h"

/* Raises unless the source logs rows. */
extern void validate_source(Source *source);

/*
 * Checks the patterns and table options against the source's tables, now and
 * at "start" unless that is NULL, and the targets of those to be copied.  What
 * was acceptable before, for a subscription that exists, is only warned of.
 */
extern void validate_tables(Sync *sync, const Position *start, bool exists);

#endif
