/*
 * wait_events.c
 *		The names of our waits in pg_stat_activity.
 */
#include "postgres.h"

#include "utils/wait_event.h"

#include "common/compat.h"
#include "common/wait_events.h"

static const char *const names[WAIT_REASONS] = {
	[WAIT_FOR_QUERY] = "MysqlCdcQuery",
	[WAIT_FOR_BINLOG] = "MysqlCdcBinlog",
	[WAIT_FOR_THROTTLE] = "MysqlCdcThrottle",
	[WAIT_FOR_SYNC] = "MysqlCdcSync",
	[WAIT_FOR_CITUS] = "MysqlCdcCitusRecovery",
	[WAIT_FOR_WORK] = "MysqlCdcIdle"};

uint32
wait_event_for(WaitReason reason)
{
	static uint32 events[WAIT_REASONS];

	if (events[reason] == 0)
		events[reason] = WaitEventExtensionNew(names[reason]);
	return events[reason];
}
