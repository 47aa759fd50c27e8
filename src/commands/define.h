/*
 * define.h
 *		Changing a subscription's patterns and options.
 */
#ifndef COMMANDS_DEFINE_H
#define COMMANDS_DEFINE_H

#include "catalog/subscription.h"

/*
 * A subscription without a name, from checked options and the arguments server,
 * tables and target_schema, of which "first" is the first.
 */
extern Subscription *subscription_from_call(FunctionCallInfo fcinfo, int first,
											List *options);

/*
 * After request_begin().  Replaces the patterns by a text[] unless that is
 * NULL, and merges the given options into the stored ones.
 */
extern void alter_subscription(Subscription *subscription, ArrayType *patterns,
							   List *given);

#endif
