/*
 * wait.h
 *		Waiting in a session for a subscription's worker.
 */
#ifndef CONTROL_WAIT_H
#define CONTROL_WAIT_H

#include "catalog/subscription.h"
#include "client/source.h"

/*
 * Waits until all that the source has committed by now is applied, apart from
 * tables that are set aside.  Raises if the worker has stopped.  Returns false
 * as soon as the worker waits for a lock that we hold.
 */
extern bool wait_until_caught_up(const Subscription *subscription,
								 Source *source);

#endif
