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

/* START_INITIAL copies every table again.  No worker may be applying. */
extern void jump_to(Subscription *subscription, Source *source,
					const Start *start);

#endif
