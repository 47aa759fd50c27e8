/*
 * define.h
 *		Changing a subscription's patterns and options.
 */
#ifndef COMMANDS_DEFINE_H
#define COMMANDS_DEFINE_H

#include "catalog/subscription.h"

/*
 * After request_begin().  Replaces the patterns by a text[] unless that is
 * NULL, and merges the given options into the stored ones.
 */
extern void alter_subscription(Subscription *subscription, ArrayType *patterns,
							   List *given);

#endif
