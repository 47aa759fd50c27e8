/*
 * follow.c
 *		Applying the stream, a source transaction at a time.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "apply/ddl.h"
#include "apply/discover.h"
#include "apply/rows.h"
#include "catalog/events.h"
#include "common/glue.h"
#include "worker/batch.h"
#include "worker/follow.h"
#include "worker/recovery.h"

#define MAX_TURN_MS 1000

/* Longer than a turn, since work is timed by the start of its turn. */
#define TRIM_AFTER_MS 2000
#define BOUNDARY_WAIT_MS 100

void
describe_activity(void *arg)
{
	const Worker *worker = arg;
	const TableSet *tables = worker->applier ? worker->applier->tables : NULL;
	StringInfoData text;

	initStringInfo(&text);
	if (tables != NULL && tables->activity.table != NULL)
		appendStringInfo(&text, "%s of %s ", tables->activity.verb,
						 table_name_label(tables->activity.table->state.name));
	else if (tables != NULL && tables->transaction != NULL)
		appendStringInfoString(&text, "transaction ");
	if (tables != NULL && tables->activity.key != NULL)
		appendStringInfo(&text, "row %s ", tables->activity.key);
	if (tables != NULL && tables->transaction != NULL)
		appendStringInfo(&text, "at " POSITION_FORMAT " ",
						 POSITION_ARGS(&tables->transaction->start));
	errcontext("%s%ssubscription \"%s\"", text.data, text.len ? "for " : "",
			   worker->name);
}

void
report_activity(Worker *worker, bool busy, const char *what)
{
	pgstat_report_activity(
		busy ? STATE_RUNNING : STATE_IDLE,
		psprintf("%s at " POSITION_FORMAT, what,
				 POSITION_ARGS(stream_position(worker->applier->stream))));
}

/*
 * Whether skip_transaction() named this one.  Clears an order that is passed.
 */
static bool
consume_skip(Worker *worker)
{
	Subscription *subscription = worker->applier->tables->subscription;
	int order;

	if (subscription->skip.file[0] == '\0' ||
		(order = position_compare(&worker->applier->tables->transaction->start,
								  &subscription->skip)) < 0)
		return false;
	subscription->skip.file[0] = '\0';
	subscription_set_skip(subscription->name, NULL);
	if (order != 0)
		return false;
	ereport(LOG, errmsg("skipping a source transaction"));
	event_record(subscription->name, RECORDED_SKIP, NULL,
				 &worker->applier->tables->transaction->start,
				 "the source transaction was left out");
	subscription_set_has_gap(subscription->name, true);
	return true;
}

/*
 * DROP DATABASE can take more locks than there are, so its targets are dropped
 * in several batches.  All but the last leave the offset and the schema history
 * before the statement.  If the worker ends in between, the next one follows
 * the statement again, and finds fewer tables to drop.
 */
static void
drop_in_batches(Worker *worker, const Change *change)
{
	Applier *applier = worker->applier;
	int done = 0;

	worker->holds_history = true;
	while (apply_some_drops(applier, change, &done))
	{
		batch_commit(worker);
		batch_begin(worker);
	}
	worker->holds_history = false;
}

static void
restart_copy(TableSet *tables, TableName name)
{
	SyncTable *table = tables_find(tables, name);

	if (table != NULL && is_being_copied(table))
		copy_request(table, "DDL was skipped during its copy");
}

/* The rest of a copy would be read by another key, or with other columns. */
static void
skip_and_restart_copies(Applier *applier, const Change *change)
{
	skip_statement(applier, change);
	foreach_ptr(TableChange, skipped, change->statement->changes)
	{
		restart_copy(applier->tables, skipped->name);
		if (skipped->kind == TABLE_RENAMED)
			restart_copy(applier->tables, skipped->new_name);
	}
}

/* Says whether the batch should end with this transaction. */
static bool
apply_items(Worker *worker, bool skip)
{
	Applier *applier = worker->applier;
	bool had_statement = false;
	StreamItem item;
	Change change;

	while ((item = stream_next(applier->stream, 0, &change)) != STREAM_COMMIT)
	{
		CHECK_FOR_INTERRUPTS();
		applier->tables->seq = change.seq;
		if (item == STREAM_STATEMENT && !skip)
			drop_in_batches(worker, &change);
		batch_store_history(worker);
		if (item == STREAM_ROW)
			worker->counters.rows[change.kind] += apply_row(applier, &change);
		else if (item == STREAM_GAP)
			apply_gap(applier, change.gap);
		else if (skip)
			skip_and_restart_copies(applier, &change);
		else
			worker->counters.statements += apply_statement(applier, &change);
		had_statement |= item == STREAM_STATEMENT;
		MemoryContextReset(worker->item_context);
	}
	return had_statement;
}

static void
apply_transaction(Worker *worker)
{
	Applier *applier = worker->applier;
	Transaction *transaction = &worker->transaction;
	bool had_statement;
	TimestampTz committed;
	bool skip;

	if (!worker->in_batch)
		report_activity(worker, true, "applying changes");
	batch_begin(worker);
	batch_store_history(worker);
	*transaction = *stream_transaction(applier->stream);
	applier->tables->transaction = transaction;
	worker->holds_begin = false;
	if (tables_release_journals(applier->tables, &transaction->start))
		writers_close(applier->writers);
	if ((skip = consume_skip(worker)))
		stream_skip_transaction(applier->stream);
	had_statement = apply_items(worker, skip);
	worker->counters.transactions++;
	committed =
		source_time_to_local(applier->tables->source, transaction->commit_time);
	worker->as_of = Max(worker->as_of, committed);

	/* DDL holds locks that readers wait for. */
	if (had_statement || batch_is_full(worker))
		batch_commit(worker);
	applier->tables->transaction = NULL;
}

/* Returns the item with which the stream went on. */
static StreamItem
follow_once(Worker *worker, int wait_ms, const Position *boundary)
{
	Applier *applier = worker->applier;
	MemoryContext old = MemoryContextSwitchTo(worker->item_context);
	StreamItem item = STREAM_BEGIN;
	Change change;

	CHECK_FOR_INTERRUPTS();
	if (!worker->holds_begin)
	{
		if (applier->wants_more)
			stream_forget_tables(applier->stream);
		applier->wants_more = false;
		item = stream_next(applier->stream, worker->in_batch ? 0 : wait_ms,
						   &change);
		worker->holds_begin = item == STREAM_BEGIN;
	}
	if (item == STREAM_IDLE)
		batch_idle(worker);
	else if (item == STREAM_BEGIN &&
			 (boundary == NULL ||
			  position_compare(&stream_transaction(applier->stream)->start,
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
	return worker->applier->tables->subscription->new_tables ==
			   NEW_TABLES_COPY ||
		   worker->applier->tables->copy_wanted;
}

/* Once after each spell of work. */
static void
trim_memory_when_idle(Worker *worker, TimestampTz now)
{
	if (worker->worked_at != 0 && !worker->in_batch &&
		TimestampDifferenceExceeds(worker->worked_at, now, TRIM_AFTER_MS))
	{
		writers_release_memory(worker->applier->writers);
		worker->worked_at = 0;
	}
}

void
follow_for_a_while(Worker *worker, int wait_ms)
{
	TimestampTz began = GetCurrentTimestamp();
	bool had_other_work = has_other_work(worker);

	if (had_other_work)
		worker->worked_at = began;
	if (wait_ms > 0 && !worker->in_batch)
		report_activity(worker, false, "waiting for changes");
	for (int turn = 1; follow_once(worker, wait_ms, NULL) != STREAM_IDLE;
		 turn++)
	{
		worker->worked_at = began;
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
	trim_memory_when_idle(worker, began);
}

void
follow_to(Worker *worker, const Position *boundary)
{
	Stream *stream = worker->applier->stream;

	while (position_compare(worker->holds_begin
								? &stream_transaction(stream)->start
								: stream_position(stream),
							boundary) < 0)
		follow_once(worker, BOUNDARY_WAIT_MS, boundary);
}
