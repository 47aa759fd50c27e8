/*
 * wait.c
 *		Waiting in a session for a subscription's worker.
 *
 * The catalogs are polled rather than shared memory: what they show is
 * committed, and so are the rows that came with it.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"
#include "utils/fmgrprotos.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "catalog/access.h"
#include "catalog/server.h"
#include "worker/jump.h"
#include "worker/request.h"
#include "worker/shared.h"
#include "worker/wait.h"

#define LONGEST_POLL_MS 25

PG_FUNCTION_INFO_V1(mysql_cdc_wait_for_sync);

static bool
has_reached(const Subscription *subscription, Source *source,
			const Position *end)
{
	char **row = catalog_row(
		"SELECT source_offset FROM mysql_cdc.offsets o JOIN mysql_cdc.subscriptions s USING (name) "
		"WHERE kind = 'subscription' AND name = $1 AND new_tables IS NULL AND NOT EXISTS "
		"(SELECT FROM mysql_cdc.subscription_tables WHERE subscription = $1 AND state <> 'streaming')",
		1, subscription->name);
	SourceOffset *offset = row ? offset_from_json(row[0]) : NULL;

	return offset != NULL && position_compare(&offset->position, end) >= 0 &&
		   offset_is_in_log(source, offset);
}

bool
wait_for_position(const Subscription *subscription, Source *source,
				  const Position *end, TimestampTz deadline)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc poll", ALLOCSET_DEFAULT_SIZES);

	if (request_is_pending(subscription->name))
		ereport(
			ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
			errmsg(
				"cannot wait for subscription \"%s\" in the transaction that changed it",
				subscription->name),
			errhint("Commit first."));
	for (long pause = 1;; pause = Min(pause + 1, LONGEST_POLL_MS))
	{
		MemoryContext old = MemoryContextSwitchTo(context);
		bool reached = has_reached(subscription, source, end);
		long left =
			TimestampDifferenceMilliseconds(GetCurrentTimestamp(), deadline);

		MemoryContextSwitchTo(old);
		MemoryContextReset(context);
		if (reached || left == 0)
			return reached;
		shared_ask_flush(subscription->name);
		(void) WaitLatch(MyLatch,
						 WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 Min(pause, left), PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
}

Datum
mysql_cdc_wait_for_sync(PG_FUNCTION_ARGS)
{
	Subscription *subscription =
		subscription_get_owned(required_text(fcinfo, 0, "name"));
	Source *source =
		source_for_server(subscription->server, subscription->owner);
	TimestampTz deadline = DT_NOEND;
	Position end;
	bool reached;

	if (!PG_ARGISNULL(1))
		deadline = DatumGetTimestampTz(DirectFunctionCall2(
			timestamptz_pl_interval, TimestampTzGetDatum(GetCurrentTimestamp()),
			PG_GETARG_DATUM(1)));
	end = source_log_end(source, NULL);
	reached = wait_for_position(subscription, source, &end, deadline);
	source_disconnect(source);
	PG_RETURN_BOOL(reached);
}
