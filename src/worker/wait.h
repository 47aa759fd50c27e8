/*
 * wait.h
 *		Waiting in a session for a subscription's worker.
 */
#ifndef WORKER_WAIT_H
#define WORKER_WAIT_H

#include "catalog/subscription.h"
#include "client/source.h"

/*
 * Until every table is copied and the stream is at "end", a position that the
 * source has just given.  False at the deadline.
 */
extern bool wait_for_position(const Subscription *subscription, Source *source,
							  const Position *end, TimestampTz deadline);

#endif
