/*
 * copy.c
 *		Copying tables, a piece at a time, while the stream goes on.
 *
 * A read brings one range of a table's key, as it was at some moment between
 * two marks in the log.  The stream is applied up to the low mark, then with a
 * window open up to the high one, and then the rows are loaded; see window.c.
 * Each range commits with its last key, from where a new worker goes on.
 *
 * A table whose key allows no ranges is one long read, loaded in slices with
 * the stream running in between.
 *
 * A read that the stream has spoiled is repeated with ever stronger means:
 * first with equal marks, and at last in one piece while the stream waits.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "cascade/cascade.h"
#include "apply/load.h"
#include "write/window.h"
#include "common/glue.h"
#include "snapshot/snapshot.h"
#include "snapshot/statistics.h"
#include "worker/batch.h"
#include "worker/copy.h"
#include "worker/follow.h"
#include "worker/recovery.h"

#define PIECE_MS 500
#define FIRST_CHUNK_ROWS 2000
#define MAX_CHUNK_ROWS 1000000
#define RETRY_MS 50

#define SPOILS_BEFORE_EXACT 2
#define STARTS_BEFORE_AT_ONCE 6
#define REFUSALS_BEFORE_RELEARNING 3
#define REFUSALS_BEFORE_ERROR 6

typedef struct TableRead
{
	MemoryContext context;
	TableName name;
	const TableDef *def;
	bool chunked;
	bool stream_waits;
	KeyRange range;
	Watermarks marks;
	TimestampTz began;
} TableRead;

/* A worker copies one table at a time. */
static struct
{
	Connection *reader;
	TableRead *read;
	int64 chunk_rows;
	int spoils;	  /* of the present range */
	int refusals; /* by the source, in a row */
	TimestampTz not_before;
} copy = {.chunk_rows = FIRST_CHUNK_ROWS};

/* Rows without a range cannot be told from those still to come. */
static void
start_over(Sync *sync, SyncTable *table, const char *reason)
{
	if (table->options.mode == MODE_HISTORY && table->state.rows_copied > 0)
		table->state.phase = PHASE_RECOPYING;
	sync_request_copy(sync, table, reason);
}

void
copy_resume(Sync *sync, SyncTable *table)
{
	if (is_being_copied(table) && table->state.copy_started &&
		table->state.copy_key == NIL)
		start_over(sync, table, "its copy was interrupted");
}

static SyncTable *
choose_table(Sync *sync)
{
	SyncTable *first = NULL;
	SyncTable *ready = NULL;
	ListCell *cell;

	foreach(cell, sync->tables)
	{
		SyncTable *table = lfirst(cell);

		if (!is_being_copied(table))
			continue;
		if (table->state.copy_started)
			return table;
		if (first == NULL)
			first = table;
		if (ready == NULL && !cascade_awaits_parent(sync, table))
			ready = table;
	}
	return ready ? ready : first;
}

static void
end_read(Sync *sync)
{
	if (sync->being_read != NULL)
		sync_void_read(sync, sync->being_read);
	MemoryContextDelete(copy.read->context);
	copy.read = NULL;
}

/* Its rest could only be read to the end, so the connection goes too. */
static void
abandon_read(Sync *sync)
{
	SyncTable *table = sync_find_table(sync, copy.read->name);

	end_read(sync);
	connection_close(copy.reader);
	copy.reader = NULL;
	copy.spoils++;
	if (table != NULL && is_being_copied(table) && table->state.copy_started &&
		table->state.copy_key == NIL)
		start_over(sync, table, "changes have overtaken its copy");
}

static bool
read_is_sound(const Sync *sync)
{
	const SyncTable *table = sync->being_read;

	return table != NULL &&
		   (table->window == NULL || !window_is_spoiled(table->window));
}

static int64
rows_per_piece(const Subscription *subscription, int64 otherwise)
{
	int64 limit = subscription->copy_rate_limit;

	return limit > 0 ? Min(otherwise, Max(1, limit * PIECE_MS / 1000))
					 : otherwise;
}

static TableRead *
plan_read(Sync *sync, SyncTable *table, const TableDef *def)
{
	MemoryContext context = AllocSetContextCreate(
		sync->context, "mysql_cdc read", ALLOCSET_DEFAULT_SIZES);
	TableRead *read = MemoryContextAllocZero(context, sizeof(TableRead));

	if (!table->state.copy_started)
	{
		table->copy_at_once |= table->copy_starts >= STARTS_BEFORE_AT_ONCE;
		table->state.rows_estimated =
			table_estimated_rows(sync->source, def->name);
		copy.chunk_rows = FIRST_CHUNK_ROWS;
	}
	read->context = context;
	read->def = table_copy(context_arena(context), def);
	read->name = read->def->name;
	read->chunked = key_range_possible(def) && !table->copy_at_once;
	read->stream_waits =
		table->copy_at_once || table->options.mode == MODE_HISTORY;
	read->range.after = table->state.copy_key;
	read->began = GetCurrentTimestamp();
	return read;
}

static bool
ask_for_rows(Sync *sync, SyncTable *table, TableRead *read)
{
	const Subscription *subscription = sync->subscription;
	int64 rows =
		rows_per_piece(subscription, subscription->copy_chunk_rows
										 ? subscription->copy_chunk_rows
										 : copy.chunk_rows);
	MemoryContext old = MemoryContextSwitchTo(sync->context);
	bool asked;

	if (copy.reader == NULL)
		copy.reader = connection_open(sync->source);
	MemoryContextSwitchTo(read->context);
	asked = (!read->chunked || snapshot_bound_range(sync->source, read->def,
													&read->range, rows)) &&
			snapshot_begin(sync->source, copy.reader, read->def,
						   load_wanted_columns(sync, table, read->def),
						   &read->range, stream_offset(sync->stream),
						   copy.spoils >= SPOILS_BEFORE_EXACT ||
							   table->copy_at_once,
						   &read->marks);
	MemoryContextSwitchTo(old);
	return asked;
}

/* Usually DDL that the stream is about to bring, or a lock. */
static void
note_refusal(Sync *sync, SyncTable *table)
{
	if (++copy.refusals == REFUSALS_BEFORE_RELEARNING)
		history_forget(sync->history, table->state.name);
	if (copy.refusals == REFUSALS_BEFORE_ERROR)
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("could not read table %s",
					   table_name_label(table->state.name)),
				errdetail("It stays locked on the source, or is not there."),
				errhint("End the transaction or DDL that holds it."));
}

static void
pass_marks(Worker *worker, TableRead *read)
{
	Sync *sync = worker->sync;
	SyncTable *table = sync->being_read;
	MemoryContext old;

	follow_to(worker, &read->marks.low);
	if (!read_is_sound(sync))
		return;
	batch_begin(worker);
	sync->activity = (Activity){.table = table, .verb = "copy"};
	writers_flush(sync);
	if (read_is_sound(sync) && !table->state.copy_started)
	{
		load_prepare(sync, table, read->def, &read->marks.low);
		table->copy_starts++;
	}
	sync->activity = (Activity){0};
	if (!read_is_sound(sync))
		return;

	old = MemoryContextSwitchTo(read->context);
	table->window = window_create();
	MemoryContextSwitchTo(old);
	follow_to(worker, &read->marks.high);
	if (read_is_sound(sync))
		window_settle(table->window);
}

static bool
begin_read(Worker *worker, SyncTable *table)
{
	Sync *sync = worker->sync;
	const TableDef *def;
	bool asked = false;

	batch_begin(worker);
	sync->activity = (Activity){.table = table, .verb = "copy"};
	def = history_lookup(sync->history, table->state.name, sync_position(sync),
						 NULL);
	if (def != NULL)
	{
		copy.read = plan_read(sync, table, def);
		if (!(asked = ask_for_rows(sync, table, copy.read)))
			end_read(sync);
	}
	if (!asked)
		note_refusal(sync, table);
	sync->activity = (Activity){0};
	if (!asked)
		return false;
	copy.refusals = 0;
	sync->being_read = table;
	pass_marks(worker, copy.read);
	return true;
}

static void
complete_read(Sync *sync, SyncTable *table, TableRead *read)
{
	long taken =
		TimestampDifferenceMilliseconds(read->began, GetCurrentTimestamp());

	snapshot_end(copy.reader);
	copy.spoils = 0;
	copy.chunk_rows = copy.chunk_rows * PIECE_MS / Max(taken, PIECE_MS / 8);
	copy.chunk_rows = Min(Max(copy.chunk_rows, 10), MAX_CHUNK_ROWS);
	if (window_has_strays(table->window))
		sync_request_quiet_copy(sync, table,
								"a deleted row was not among those read");
	else if (read->range.upto != NIL)
		sync_keep_strings(table, &table->state.copy_key, read->range.upto);
	else
		load_finish(sync, table, read->def);
	end_read(sync);
}

static void
load_piece(Worker *worker, TableRead *read)
{
	Sync *sync = worker->sync;
	SyncTable *table = sync->being_read;
	int64 limit = sync->subscription->copy_rate_limit;
	TimestampTz began = GetCurrentTimestamp();
	int64 rows = table->state.rows_copied;
	bool complete;

	report_activity(
		worker, true,
		psprintf("copying %s", table_name_label(table->state.name)));
	batch_begin(worker);
	sync->activity = (Activity){.table = table, .verb = "copy"};
	complete = load_rows(
		sync, table, read->def, copy.reader, &read->marks.high,
		read->chunked ? DT_NOEND : TimestampTzPlusMilliseconds(began, PIECE_MS),
		read->chunked ? PG_INT64_MAX
					  : rows_per_piece(sync->subscription, PG_INT64_MAX));
	rows = table->state.rows_copied - rows;
	if (complete && read_is_sound(sync))
		complete_read(sync, table, read);
	sync->activity = (Activity){0};
	batch_commit(worker);
	recovery_note_copy(worker, table->state.rows_copied, complete);
	if (limit > 0)
		copy.not_before = began + rows * USECS_PER_SEC / limit;
}

static void
stop_copying(Sync *sync)
{
	if (copy.reader != NULL)
		connection_close(copy.reader);
	copy.reader = NULL;
	sync->copy_wanted = false;
}

/* Returns how long to wait before the next piece. */
static int
copy_piece(Worker *worker)
{
	Sync *sync = worker->sync;

	if (copy.read == NULL)
	{
		/* The definition that we know must be the one that is read. */
		Position end = source_log_end(sync->source, NULL);
		SyncTable *table;

		follow_to(worker, &end);
		batch_commit(worker);
		if ((table = choose_table(sync)) == NULL)
			stop_copying(sync);
		else if (!begin_read(worker, table))
			return RETRY_MS;
	}
	if (copy.read != NULL && read_is_sound(sync))
		load_piece(worker, copy.read);
	if (copy.read != NULL && !read_is_sound(sync))
		abandon_read(sync);
	return 0;
}

int
copy_step(Worker *worker)
{
	int wait = (int) TimestampDifferenceMilliseconds(GetCurrentTimestamp(),
													 copy.not_before);

	if (wait == 0)
	{
		worker->in_copy = true;
		wait = copy_piece(worker);
		worker->in_copy = false;
	}
	if (copy.read == NULL || !copy.read->stream_waits)
		return wait;
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
					 wait, PG_WAIT_EXTENSION);
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
	return -1;
}
