/*
 * vet.h
 *		Checking a subscription's definition before a worker meets it.
 */
#ifndef WORKER_VET_H
#define WORKER_VET_H

#include "apply/sync.h"

/* Raises unless the source logs rows. */
extern void vet_source(Source *source);

/*
 * Checks the patterns and table options against the source's tables, now and
 * at "start" unless that is NULL, and the targets of those to be copied.  What
 * was acceptable before, for a subscription that exists, is only warned of.
 */
extern void vet_tables(Sync *sync, const Position *start, bool exists);

#endif
