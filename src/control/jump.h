/*
 * jump.h
 *		Moving a subscription to another place in the log.
 */
#ifndef CONTROL_JUMP_H
#define CONTROL_JUMP_H

#include "catalog/subscription.h"
#include "logread/start.h"

/* Stores the offset that a start has led to, with a time for the lag. */
extern void store_start(const Subscription *subscription, Source *source,
						const SourceOffset *offset, const Start *start);

/*
 * For when changes are missed: starts over each copy that is under way, or with
 * "of_all" copies every table.  No worker may be applying.
 */
extern void request_copies(Subscription *subscription, bool of_all);

/* START_INITIAL copies every table again.  No worker may be applying. */
extern void jump_to(Subscription *subscription, Source *source,
					const Start *start);

#endif
