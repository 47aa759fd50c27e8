/*
 * jump.h
 *		Moving a subscription to another place in the log.
 */
#ifndef WORKER_JUMP_H
#define WORKER_JUMP_H

#include "catalog/subscription.h"
#include "stream/start.h"

/* Whether the source still has the very file that a stored offset is in. */
extern bool offset_is_in_log(Source *source, const SourceOffset *offset);

/* With START_INITIAL every table is copied again.  No worker may be applying.
 */
extern void jump_to(const Subscription *subscription, Source *source,
					const Start *start);

#endif
