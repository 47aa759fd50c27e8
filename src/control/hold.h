/*
 * hold.h
 *		Keeping a move back in the log from adding records to journals twice.
 */
#ifndef CONTROL_HOLD_H
#define CONTROL_HOLD_H

#include "catalog/subscription.h"

/* Called for each jump, also for one forward, which leaves a gap. */
extern void hold_journals_for_jump(Subscription *subscription, Source *source,
								   const SourceOffset *from,
								   const SourceOffset *to);

#endif
