/*
 * follow.c
 *		Applying the stream, a source transaction at a time.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "cascade/cascade.h"
#include "apply/ddl.h"
#include "apply/discover.h"
#include "apply/rows.h"
#include "write/writer.h"
#include "common/glue.h"
#include "worker/batch.h"
#include "worker/follow.h"
#include "worker/recovery.h"

#define MAX_TURN_MS 1000
#define BOUNDARY_WAIT_MS 100

void
describe_activity(void *arg)
{
	const Worker *worker = arg;
	const Sync *sync = worker->sync;
	StringInfoData text;

	initStringInfo(&text);
	if (sync != NULL && sync->activity.table != NULL)
		appendStringInfo(&text, "%s of %s ", sync->activity.verb,
						 table_name_label(sync->activity.table->state.name));
	else if (sync != NULL && sync->transaction != NULL)
		appendStringInfoString(&text, "transaction ");
	if (sync != NULL && sync->activity.key != NULL)
		appendStringInfo(&text, "row %s ", sync->activity.key);
	if (sync != NULL && sync->transaction != NULL)
		appendStringInfo(&text, "at " POSITION_FORMAT " ",
						 POSITION_ARGS(&sync->transaction->start));
	errcontext("%s%ssubscription \"%s\"", text.data, text.len ? "for " : "",
			   worker->name);
}

void
report_activity(Worker *worker, bool busy, const char *what)
{
	pgstat_report_activity(
		busy ? STATE_RUNNING : STATE_IDLE,
		psprintf("%s at " POSITION_FORMAT, what,
				 POSITION_ARGS(stream_position(worker->sync->stream))));
}

static bool
is_to_be_skipped(Worker *worker)
{
	Subscription *subscription = worker->sync->subscription;
	int order;

	if (subscription->skip.file[0] == '\0' ||
		(order = position_compare(&worker->sync->transaction->start,
								  &subscription->skip)) < 0)
		return false;
	subscription->skip.file[0] = '\0';
	subscription_set_skip(subscription->name, NULL);
	if (order == 0)
		ereport(LOG, errmsg("skipping a source transaction"));
	return order == 0;
}

/* The history has followed it all the same, so tables may have new names. */
static void
skip_statement(Sync *sync, const Change *change)
{
	if (change->statement->changes == NIL)
		return;
	writers_close(sync);
	discover_later(sync);
	cascades_refresh(sync);
}

/* Says whether the batch should end with this transaction. */
static bool
apply_items(Worker *worker, bool skip)
{
	Sync *sync = worker->sync;
	bool had_statement = false;
	StreamItem item;
	Change change;

	while ((item = stream_next(sync->stream, 0, &change)) != STREAM_COMMIT)
	{
		CHECK_FOR_INTERRUPTS();
		batch_store_history(worker);
		if (item == STREAM_ROW)
			worker->counters.rows[change.kind] += apply_row(sync, &change);
		else if (skip)
			skip_statement(sync, &change);
		else
			worker->counters.statements += apply_statement(sync, &change);
		had_statement |= item == STREAM_STATEMENT;
		MemoryContextReset(worker->item_context);
	}
	return had_statement;
}

static void
apply_transaction(Worker *worker)
{
	Sync *sync = worker->sync;
	Transaction *transaction = &worker->transaction;
	bool had_statement;
	bool skip;

	if (!worker->in_batch)
		report_activity(worker, true, "applying changes");
	batch_begin(worker);
	*transaction = *stream_transaction(sync->stream);
	sync->transaction = transaction;
	worker->holds_begin = false;
	if ((skip = is_to_be_skipped(worker)))
		stream_skip_transaction(sync->stream);
	had_statement = apply_items(worker, skip);
	worker->counters.transactions++;
	worker->as_of = Max(worker->as_of, transaction->commit_time);

	/* DDL holds locks that readers wait for. */
	if (had_statement || batch_is_full(worker))
		batch_commit(worker);
	sync->transaction = NULL;
}

/* Returns the item with which the stream went on. */
static StreamItem
follow_once(Worker *worker, int wait_ms, const Position *boundary)
{
	Sync *sync = worker->sync;
	MemoryContext old = MemoryContextSwitchTo(worker->item_context);
	StreamItem item = STREAM_BEGIN;
	Change change;

	CHECK_FOR_INTERRUPTS();
	if (!worker->holds_begin)
	{
		if (sync->ancestors_grew)
			stream_forget_tables(sync->stream);
		sync->ancestors_grew = false;
		item =
			stream_next(sync->stream, worker->in_batch ? 0 : wait_ms, &change);
		worker->holds_begin = item == STREAM_BEGIN;
	}
	if (item == STREAM_IDLE)
		batch_idle(worker);
	else if (item == STREAM_BEGIN &&
			 (boundary == NULL ||
			  position_compare(&stream_transaction(sync->stream)->start,
							   boundary) < 0))
		apply_transaction(worker);
	else if (item == STREAM_PASSED && batch_is_full(worker))
		batch_commit(worker);
	if (!worker->in_batch)
		recovery_note_stream(worker, item == STREAM_IDLE);
	MemoryContextSwitchTo(old);
	MemoryContextReset(worker->item_context);
	return item;
}

static bool
has_other_work(const Worker *worker)
{
	return worker->sync->subscription->new_tables == NEW_TABLES_COPY ||
		   worker->sync->copy_wanted;
}

void
follow_for_a_while(Worker *worker, int wait_ms)
{
	TimestampTz began = GetCurrentTimestamp();
	bool had_other_work = has_other_work(worker);

	if (wait_ms > 0 && !worker->in_batch)
		report_activity(worker, false, "waiting for changes");
	for (int turn = 1; follow_once(worker, wait_ms, NULL) != STREAM_IDLE;
		 turn++)
	{
		if (has_other_work(worker) && !had_other_work)
			return;

		/* Traffic that is all for others must move the offset too. */
		if (turn % 16 == 0 && !worker->in_batch &&
			TimestampDifferenceExceeds(began, GetCurrentTimestamp(),
									   MAX_TURN_MS))
		{
			batch_idle(worker);
			return;
		}
		wait_ms = 0;
	}
}

void
follow_to(Worker *worker, const Position *boundary)
{
	Stream *stream = worker->sync->stream;

	while (position_compare(worker->holds_begin
								? &stream_transaction(stream)->start
								: stream_position(stream),
							boundary) < 0)
		follow_once(worker, BOUNDARY_WAIT_MS, boundary);
}
