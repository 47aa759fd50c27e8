/*
 * copy_load.c
 *		Loading a round's chunks, and sizing the next ones.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "apply/load.h"
#include "common/glue.h"
#include "target/differences.h"
#include "worker/batch.h"
#include "worker/copier.h"
#include "worker/follow.h"
#include "worker/recovery.h"
#include "write/tombstones.h"

/* TCP needs this many round trips to gain speed, however few the rows. */
#define ROUND_TRIPS_PER_PIECE 10
#define LONGEST_PIECE_MS 5000

/*
 * A chunk that takes this many times too long ends with the part that it is in.
 */
#define OVERRUN_FACTOR 3

static long
piece_ms(const Copier *copier)
{
	long round_trip = source_round_trip_ms(copier->source_readers->source);

	return Max(PIECE_MS,
			   Min(ROUND_TRIPS_PER_PIECE * round_trip, LONGEST_PIECE_MS));
}

/*
 * The readers of the chunk's first part, and then of all others in the round.
 */
static List *
readers_in_turn(const Copier *copier, const Chunk *first)
{
	List *readers = NIL;

	foreach_ptr(Part, part, first->parts)
		readers = lappend(readers, part->reader);
	foreach_ptr(Chunk, chunk, copier->chunks)
	{
		foreach_ptr(Part, part, chunk->parts)
			readers = list_append_unique_ptr(readers, part->reader);
	}
	return readers;
}

/* Takes a part that has been read off its chunk, and returns its last key. */
static List *
finish_part(Chunk *chunk)
{
	Part *part = linitial(chunk->parts);

	if (chunk->is_direct)
		snapshot_end(part->reader);
	reader_pool_return(chunk->pool, part->reader);
	chunk->parts = list_delete_first(chunk->parts);
	return part->range.upto;
}

/* "last_key" is NIL at the end of the table. */
static void
complete_chunk(Worker *worker, SyncTable *table, Chunk *chunk, List *last_key)
{
	TableCopy *copy = &table->state.copy;

	chunk_keep_parts(chunk, 0);
	if (tombstones_are_left(copy->tombstones))
		copy_advance(table, BLOCKING_COPY_NEEDED,
					 "a deleted row was not among those read");
	else if (last_key != NIL)
	{
		table_keep_strings(table, &copy->resume_key, last_key);
		copy_advance(table, CHUNK_LOADED, NULL);
	}
	else if (changes_are_staged(table) && !chunk->stream_waits &&
			 differences_begin(table, unchanged_layout(table, chunk->def)))
		copy_advance(table, SEARCH_BEGUN, NULL);
	else
		load_finish(worker->applier, table, chunk->def);
}

/*
 * Loads a chunk that has a range.  Only the loading is timed: the rest of a
 * round takes as long for few rows as for many, and is no reason to read fewer.
 */
static void
load_ranges(Worker *worker, SyncTable *table, Chunk *chunk)
{
	Copier *copier = worker->copier;
	TimestampTz began = GetCurrentTimestamp();
	bool looks_ahead = !chunk->is_direct &&
					   ((Part *) llast(chunk->parts))->range.upto != NIL &&
					   table->state.copy.resume_key != NIL;
	int64 rows = 0;
	List *last_key;
	long taken;

	if (looks_ahead)
		lookahead_begin(&copier->ahead, chunk,
						history_generation(worker->applier->history));
	do
	{
		load_rows(worker->applier, table, chunk->def,
				  readers_in_turn(copier, chunk), DT_NOEND, PG_INT64_MAX);
		if (!copy_has_chunk(table))
			return;
		last_key = finish_part(chunk);
		rows += chunk->part_rows;
		taken = TimestampDifferenceMilliseconds(began, GetCurrentTimestamp());
		if (looks_ahead)
		{
			TimestampTz paused = GetCurrentTimestamp();

			lookahead_step(&copier->ahead);
			began += GetCurrentTimestamp() - paused;
		}
	} while (chunk->parts != NIL && taken < OVERRUN_FACTOR * piece_ms(copier));
	plan_resize(&table->state.copy, rows, taken, piece_ms(copier));
	complete_chunk(worker, table, chunk, last_key);
}

/* Loads a slice of a chunk that is a whole table. */
static void
load_slice(Worker *worker, SyncTable *table, Chunk *chunk)
{
	if (load_rows(worker->applier, table, chunk->def,
				  readers_in_turn(worker->copier, chunk),
				  TimestampTzPlusMilliseconds(GetCurrentTimestamp(), PIECE_MS),
				  rows_per_piece(table->set->subscription, PG_INT64_MAX)) &&
		copy_has_chunk(table))
		complete_chunk(worker, table, chunk, finish_part(chunk));
}

/* Step 5, for one chunk.  Returns the number of rows that were read. */
static int64
load_chunk(Worker *worker, SyncTable *table, Chunk *chunk)
{
	int64 before = table->state.copy.rows_copied;

	report_activity(
		worker, true,
		psprintf("copying %s", table_name_label(table->state.name)));
	batch_begin(worker);
	work_on(worker, table);
	if (chunk->has_range)
		load_ranges(worker, table, chunk);
	else
		load_slice(worker, table, chunk);
	work_on(worker, NULL);
	batch_commit(worker);
	recovery_note_copy(worker, table->state.copy.rows_copied,
					   chunk->parts == NIL);
	return Max(table->state.copy.rows_copied - before, 0);
}

void
load_chunks(Worker *worker)
{
	int64 rate_limit = worker->applier->tables->subscription->copy_rate_limit;
	TimestampTz began = GetCurrentTimestamp();
	int64 rows = 0;

	foreach_ptr(Chunk, chunk, worker->copier->chunks)
	{
		SyncTable *table = chunk_table(worker, chunk);

		if (table != NULL)
			rows += load_chunk(worker, table, chunk);
	}
	drop_spent_chunks(worker);
	if (rate_limit > 0)
		worker->copy_resumes_at = began + rows * USECS_PER_SEC / rate_limit;
}
