/*
 * why_behind.h
 *		Telling a session what its wait for a subscription has been held up by.
 */
#ifndef CONTROL_WHY_BEHIND_H
#define CONTROL_WHY_BEHIND_H

#include "base/position.h"

/* Sends a NOTICE.  "end" is the place in the log that was waited for. */
extern void report_why_behind(const char *subscription, const Position *end);

#endif
