/*
 * planner.h
 *		Steering PostgreSQL's planner.
 */
#ifndef COMMON_PLANNER_H
#define COMMON_PLANNER_H

#include "utils/guc.h"

/*
 * Keeps plans from scanning a whole table where an index would do, until the
 * GUC nest level ends.  Statistics mislead for a table that we are filling
 * faster than autovacuum analyzes it.
 */
static inline void
prefer_index_scans(void)
{
	set_config_option("enable_seqscan", "off", PGC_USERSET, PGC_S_SESSION,
					  GUC_ACTION_SAVE, true, 0, false);

	/* The penalty on a scan that cannot be avoided would set off JIT. */
	set_config_option("jit", "off", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE,
					  true, 0, false);
}

#endif
