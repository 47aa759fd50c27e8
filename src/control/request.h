/*
 * request.h
 *		Telling a subscription's worker of a change, once that has committed.
 */
#ifndef CONTROL_REQUEST_H
#define CONTROL_REQUEST_H

#include "catalog/subscription.h"

/*
 * For a function whose first argument is a subscription's name.  Checks
 * ownership, and holds the worker between two source transactions until the
 * end of this transaction.
 */
extern Subscription *request_begin(FunctionCallInfo fcinfo);
extern Subscription *request_begin_named(const char *name);

/* The same, but a worker that does not get there soon is ended instead. */
extern Subscription *request_begin_urgent(FunctionCallInfo fcinfo);

/* Stores the activation; at commit the worker restarts or stops. */
extern void request_activation(const char *name, Activation activation);

/* The same for a subscription that has just been created. */
extern void request_first_activation(const char *name);

/* Whether the current transaction has changed that subscription. */
extern bool request_is_pending(const char *name);

/* An argument that must not be NULL. */
extern char *required_text(FunctionCallInfo fcinfo, int number,
						   const char *name);

#endif
