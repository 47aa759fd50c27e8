/*
 * planner.h
 *		Steering PostgreSQL's planner.
 */
#ifndef COMMON_PLANNER_H
#define COMMON_PLANNER_H

#include "utils/guc.h"

/*
 * Has plans find their rows through indexes, until the GUC nest level ends.
 * Statistics mislead for a table that we are filling faster than autovacuum
 * analyzes it, and a kept plan goes on scanning or hashing all of it.
 */
static inline void
prefer_index_scans(void)
{
	/* The penalty on a scan that cannot be avoided would set off JIT. */
	static const char *const settings[] = {"enable_seqscan", "enable_hashjoin",
										   "enable_mergejoin", "jit"};

	for (size_t i = 0; i < lengthof(settings); i++)
		set_config_option(settings[i], "off", PGC_USERSET, PGC_S_SESSION,
						  GUC_ACTION_SAVE, true, 0, false);
}

#endif
