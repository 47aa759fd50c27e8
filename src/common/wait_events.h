/*
 * wait_events.h
 *		The names of our waits in pg_stat_activity.
 */
#ifndef COMMON_WAIT_EVENTS_H
#define COMMON_WAIT_EVENTS_H

typedef enum WaitReason
{
	WAIT_FOR_QUERY,
	WAIT_FOR_BINLOG,
	WAIT_FOR_THROTTLE,
	WAIT_FOR_SYNC,
	WAIT_FOR_CITUS,
	WAIT_FOR_WORK,
	WAIT_REASONS
} WaitReason;

/* For WaitLatch() and pgstat_report_wait_start(). */
extern uint32 wait_event_for(WaitReason reason);

#endif
