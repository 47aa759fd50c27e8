/*
 * consumer.h
 *		Keeping two consumers of a slot from losing changes between them.
 */
#ifndef FEED_CONSUMER_H
#define FEED_CONSUMER_H

#include "nodes/execnodes.h"

#include "feed/slot.h"

/*
 * Locks and opens the slot for the statement that "estate" runs, which may be
 * NULL.  "relid" is the foreign table that reads the slot, or InvalidOid.
 * Raises a serialization failure if the statement could not apply the changes.
 */
extern Slot *consumer_open_slot(const char *name, Oid user, EState *estate,
								Oid relid);

/* Raises the serialization failure for a read during EvalPlanQual. */
extern void reject_slot_recheck(const char *name) __attribute__((noreturn));

#endif
