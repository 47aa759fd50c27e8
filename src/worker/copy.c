/*
 * copy.c
 *		Reading the chunks of a copy, and bringing the stream to their
 *		watermarks.
 *
 * target/copy_state.c has the states that a table goes through.  The work is
 * cut into pieces of about half a second, between which the stream runs.  A
 * piece is a chunk, or a slice of one long read if the table's key allows no
 * ranges.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "apply/load.h"
#include "common/glue.h"
#include "snapshot/snapshot.h"
#include "snapshot/statistics.h"
#include "worker/batch.h"
#include "worker/copy.h"
#include "worker/follow.h"
#include "worker/recovery.h"
#include "write/tombstones.h"

#define PIECE_MS 500
#define FIRST_CHUNK_ROWS 2000
#define MAX_CHUNK_ROWS 1000000
#define RETRY_MS 50

/* One read of a range of a table's key. */
typedef struct Chunk
{
	MemoryContext context;
	Connection *reader;
	const TableDef *def;
	bool has_range; /* else it is the whole table */
	bool stream_waits;
	KeyRange range;
	Watermarks watermarks;
	TimestampTz began;
} Chunk;

/* NULL once the chunk is of no use.  The stream may have dropped its table. */
static SyncTable *
chunk_table(const Worker *worker, const Chunk *chunk)
{
	SyncTable *table = tables_find(worker->applier->tables, chunk->def->name);

	return table != NULL && copy_has_chunk(table) ? table : NULL;
}

/* Prefers a copy under way, and then one whose parents are complete. */
static SyncTable *
choose_table(TableSet *tables)
{
	SyncTable *first = NULL;
	dlist_iter iterator;

	dlist_foreach(iterator, &tables->to_copy)
	{
		SyncTable *table = dlist_container(SyncTable, copy_node, iterator.cur);

		if (table->is_held)
			continue;
		if (copy_has_started(table) || !cascade_awaits_parent(table))
			return table;
		if (first == NULL)
			first = table;
	}
	return first;
}

/* A result that has not been read to its end takes its connection along. */
static void
close_chunk(Worker *worker, bool rows_are_left)
{
	if (rows_are_left)
		connection_close(worker->chunk->reader);
	else
		worker->spare_reader = worker->chunk->reader;
	MemoryContextDelete(worker->chunk->context);
	worker->chunk = NULL;
}

static int64
rows_per_piece(const Subscription *subscription, int64 otherwise)
{
	int64 limit = subscription->copy_rate_limit;

	return limit > 0 ? Min(otherwise, Max(1, limit * PIECE_MS / 1000))
					 : otherwise;
}

static Chunk *
create_chunk(Worker *worker, SyncTable *table, const TableDef *def)
{
	MemoryContext old = MemoryContextSwitchTo(table->set->context);
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc chunk", ALLOCSET_DEFAULT_SIZES);
	Chunk *chunk = MemoryContextAlloc(context, sizeof(Chunk));
	bool blocking = copy_method(table) == METHOD_BLOCKING;

	*chunk = (Chunk){.context = context,
					 .reader = worker->spare_reader
								   ? worker->spare_reader
								   : connection_open(table->set->source),
					 .def = table_copy(context_arena(context), def),
					 .has_range = key_range_possible(def) && !blocking,
					 .stream_waits = blocking || table->kind.is_journal,
					 .range.after = table->state.copy.resume_key,
					 .began = GetCurrentTimestamp()};
	worker->spare_reader = NULL;
	MemoryContextSwitchTo(old);
	return chunk;
}

/* Sends the chunk's query.  False if the source refuses it. */
static bool
request_chunk(Worker *worker, SyncTable *table, Chunk *chunk)
{
	const Subscription *subscription = table->set->subscription;
	Source *source = table->set->source;
	TableCopy *copy = &table->state.copy;
	MemoryContext old = MemoryContextSwitchTo(chunk->context);
	int64 rows;
	bool accepted;

	if (!copy_has_started(table))
		copy->rows_estimated = table_estimated_rows(source, chunk->def->name);
	if (!copy_has_started(table) || copy->chunk_rows == 0)
		copy->chunk_rows = FIRST_CHUNK_ROWS;
	rows = rows_per_piece(subscription, subscription->copy_chunk_rows
											? subscription->copy_chunk_rows
											: copy->chunk_rows);
	accepted =
		(!chunk->has_range ||
		 snapshot_bound_range(source, chunk->def, &chunk->range, rows)) &&
		snapshot_begin(source, chunk->reader, chunk->def,
					   load_wanted_columns(table, chunk->def), &chunk->range,
					   stream_offset(worker->applier->stream),
					   copy_method(table) != METHOD_PLAIN, &chunk->watermarks);
	MemoryContextSwitchTo(old);
	return accepted;
}

/* A refusal usually means DDL that the stream is about to bring, or a lock. */
static bool
open_chunk(Worker *worker, SyncTable *table)
{
	Applier *applier = worker->applier;
	const TableDef *def;

	batch_begin(worker);
	table->set->activity = (Activity){.table = table, .verb = "copy"};
	def = history_lookup(applier->history, table->state.name,
						 applier_position(applier), NULL);
	if (def != NULL && !copy_check_supported(table, def))
	{
		table->set->activity = (Activity){0};
		return false;
	}

	if (def == NULL)
	{
		/* This raises the server's error if it cannot open the table. */
		if (current_definition(table->set->source, table->state.name) == NULL)
			tables_set_discovery(table->set, NEW_TABLES_COPY);
	}
	else
	{
		worker->chunk = create_chunk(worker, table, def);
		if (!request_chunk(worker, table, worker->chunk))
			close_chunk(worker, false);
	}
	copy_advance(table, worker->chunk ? CHUNK_REQUESTED : CHUNK_REFUSED, NULL);
	if (copy_doubts_definition(table))
		history_forget(applier->history, table->state.name);
	table->set->activity = (Activity){0};
	return worker->chunk != NULL;
}

static void
reach_low_watermark(Worker *worker, Chunk *chunk)
{
	Applier *applier = worker->applier;
	SyncTable *table;
	MemoryContext old;

	follow_to(worker, &chunk->watermarks.low);
	batch_begin(worker);

	/* An edit that was held back can still ask for a new copy. */
	writers_flush(applier->writers);
	if ((table = chunk_table(worker, chunk)) == NULL)
		return;
	table->set->activity = (Activity){.table = table, .verb = "copy"};
	if (!copy_has_started(table))
		load_prepare(applier, table, chunk->def);
	table->set->activity = (Activity){0};
	copy_advance(table, LOW_WATERMARK_REACHED, NULL);
	old = MemoryContextSwitchTo(chunk->context);
	table->state.copy.tombstones = tombstones_create();
	MemoryContextSwitchTo(old);
}

static void
reach_high_watermark(Worker *worker, Chunk *chunk)
{
	SyncTable *table;

	if (chunk_table(worker, chunk) != NULL)
		follow_to(worker, &chunk->watermarks.high);
	if ((table = chunk_table(worker, chunk)) != NULL)
		copy_advance(table, HIGH_WATERMARK_REACHED, NULL);
}

/* Sizes the next chunk to take PIECE_MS, growing at most eightfold. */
static void
resize_chunks(TableCopy *copy, const Chunk *chunk)
{
	long taken =
		TimestampDifferenceMilliseconds(chunk->began, GetCurrentTimestamp());
	int64 rows = copy->chunk_rows * PIECE_MS / Max(taken, PIECE_MS / 8);

	copy->chunk_rows = Min(Max(rows, 10), MAX_CHUNK_ROWS);
}

static void
complete_chunk(Worker *worker, SyncTable *table, Chunk *chunk)
{
	TableCopy *copy = &table->state.copy;

	snapshot_end(chunk->reader);
	resize_chunks(copy, chunk);
	if (tombstones_are_left(copy->tombstones))
		copy_advance(table, BLOCKING_COPY_NEEDED,
					 "a deleted row was not among those read");
	else if (chunk->range.upto != NIL)
	{
		table_keep_strings(table, &copy->resume_key, chunk->range.upto);
		copy_advance(table, CHUNK_LOADED, NULL);
	}
	else
		load_finish(worker->applier, table, chunk->def);
	close_chunk(worker, false);
}

/* Loads and commits a range, or a slice of a whole table. */
static void
load_piece(Worker *worker, SyncTable *table, Chunk *chunk)
{
	const Subscription *subscription = table->set->subscription;
	TimestampTz began = GetCurrentTimestamp();
	int64 rows = table->state.copy.rows_copied;
	bool complete;

	report_activity(
		worker, true,
		psprintf("copying %s", table_name_label(table->state.name)));
	batch_begin(worker);
	table->set->activity = (Activity){.table = table, .verb = "copy"};
	complete = load_rows(
		worker->applier, table, chunk->def, chunk->reader,
		chunk->has_range ? DT_NOEND
						 : TimestampTzPlusMilliseconds(began, PIECE_MS),
		chunk->has_range ? PG_INT64_MAX
						 : rows_per_piece(subscription, PG_INT64_MAX));
	rows = table->state.copy.rows_copied - rows;
	if (complete && copy_has_chunk(table))
		complete_chunk(worker, table, chunk);
	table->set->activity = (Activity){0};
	batch_commit(worker);
	recovery_note_copy(worker, table->state.copy.rows_copied, complete);
	if (subscription->copy_rate_limit > 0)
		worker->copy_resumes_at =
			began + rows * USECS_PER_SEC / subscription->copy_rate_limit;
}

static void
stop_copying(Worker *worker)
{
	if (worker->spare_reader != NULL)
		connection_close(worker->spare_reader);
	worker->spare_reader = NULL;
	worker->applier->tables->copy_wanted = false;
}

/* Returns how long to wait before the next piece. */
static int
copy_piece(Worker *worker)
{
	TableSet *tables = worker->applier->tables;
	SyncTable *table;

	if (worker->chunk == NULL)
	{
		/* Catch up first, so that we know the definition that will be read. */
		Position end = source_log_end(tables->source, NULL);

		follow_to(worker, &end);
		batch_commit(worker);
		if ((table = choose_table(tables)) == NULL)
		{
			stop_copying(worker);
			return 0;
		}
		if (!open_chunk(worker, table))
			return RETRY_MS;
		reach_low_watermark(worker, worker->chunk);
		reach_high_watermark(worker, worker->chunk);
	}
	if ((table = chunk_table(worker, worker->chunk)) != NULL)
		load_piece(worker, table, worker->chunk);
	if (worker->chunk != NULL && chunk_table(worker, worker->chunk) == NULL)
		close_chunk(worker, true);
	return 0;
}

int
copy_step(Worker *worker)
{
	int wait = (int) TimestampDifferenceMilliseconds(GetCurrentTimestamp(),
													 worker->copy_resumes_at);

	if (wait == 0)
	{
		worker->in_copy = true;
		wait = copy_piece(worker);
		worker->in_copy = false;
	}
	if (worker->chunk == NULL || !worker->chunk->stream_waits)
		return wait;
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
					 wait, PG_WAIT_EXTENSION);
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
	return -1;
}
