/*
 * locks.c
 *		Taking exclusive locks without holding up readers for long.
 *
 * The worker's lock_timeout bounds each wait; see worker/lock_waits.c.
 *
 * A query locks a view before what it reads, and so must we.  Were the table
 * ours first, a busy view would always be held by a reader that waits for us,
 * and each try to rebuild the view would end in a deadlock.
 */
#include "postgres.h"

#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/guc.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "catalog/access.h"
#include "common/attempt.h"
#include "common/compat.h"
#include "target/locks.h"

#define PAUSE_MS 2000

/* Views can form a cycle, hence the limit on the depth. */
static List *
views_reading(List *relids)
{
	List *names = NIL;
	List *views = NIL;

	foreach_oid(relid, relids)
		names = lappend(names, int64_text(relid));
	foreach_ptr(
		char, view,
		first_column(catalog_run(
			"WITH RECURSIVE found (relid, depth) AS (SELECT unnest($1::oid[]), 0 "
			"UNION SELECT ev_class, depth + 1 FROM found, LATERAL ("
			"SELECT ev_class FROM pg_depend JOIN pg_rewrite w ON (w.tableoid, w.oid) = (classid, objid) "
			"JOIN pg_class c ON c.oid = ev_class WHERE refclassid = 'pg_class'::regclass AND refobjid = relid "
			"AND ev_class <> relid AND relkind = 'v' OFFSET 0) reader WHERE depth < 1000) "
			"SELECT relid FROM found WHERE depth > 0 GROUP BY 1 ORDER BY max(depth) DESC, 1",
			1, strings_to_array_text(names))))
		views = lappend_oid(views, atooid(view));
	return views;
}

List *
views_and_table(Oid relid)
{
	List *parts = find_all_inheritors(relid, NoLock, NULL);

	return list_concat(views_reading(parts), parts);
}

void
lock_with_views(Oid relid)
{
	List *relids = views_and_table(relid);

	if (linitial_oid(relids) != relid)
		lock_together(relids);
}

/*
 * Readers of the first wait while we wait for the last, so one timeout covers
 * all.  It ends before a reader that we hold up would look for a deadlock.
 */
void
lock_together(List *relids)
{
	TimestampTz deadline =
		TimestampTzPlusMilliseconds(GetCurrentTimestamp(), LockTimeout * 0.9);
	int settings = NewGUCNestLevel();

	foreach_oid(relid, relids)
	{
		long left =
			TimestampDifferenceMilliseconds(GetCurrentTimestamp(), deadline);

		if (LockTimeout > 0)
			set_config_option("lock_timeout", psprintf("%ld", Max(left, 1)),
							  PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true,
							  0, false);
		LockRelationOid(relid, AccessExclusiveLock);
	}
	AtEOXact_GUC(true, settings);
}

static bool
others_wait_for_us(void)
{
	return catalog_run(
			   "SELECT FROM pg_locks WHERE CASE WHEN NOT granted THEN pg_backend_pid() = ANY (pg_blocking_pids(pid)) END",
			   0) != NIL;
}

void
lock_persistently(bool (*step)(void *arg), void *arg)
{
	ErrorData *error;

	while ((error = attempt_work(step, arg)) != NULL)
	{
		TimestampTz resume_at =
			TimestampTzPlusMilliseconds(GetCurrentTimestamp(), PAUSE_MS);
		long left;

		if (error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE ||
			others_wait_for_us())
			ReThrowError(error);
		FreeErrorData(error);

		/* To the status, this wait event means that we are still blocked. */
		while ((left = TimestampDifferenceMilliseconds(GetCurrentTimestamp(),
													   resume_at)) > 0)
		{
			(void) WaitLatch(MyLatch,
							 WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
							 left, PG_WAIT_LOCK | LOCKTAG_RELATION);
			ResetLatch(MyLatch);
			CHECK_FOR_INTERRUPTS();
		}
	}
}
