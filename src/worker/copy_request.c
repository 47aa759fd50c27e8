/*
 * copy_request.c
 *		Asking for a round's chunks, and bringing the stream to their
 *		watermarks.  copy.c numbers the steps.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "apply/load.h"
#include "common/glue.h"
#include "snapshot/replica.h"
#include "target/index_builder.h"
#include "worker/batch.h"
#include "worker/copier.h"
#include "worker/follow.h"
#include "worker/recovery.h"
#include "write/tombstones.h"

/* With fewer parts before its last, a table builds its indexes at its end. */
#define PARTS_BEFORE_BUILDER 4

/* A wait for the replica is reported once it has lasted this long. */
#define REPLICA_PATIENCE_MS 2000

void
note_low_watermark(Worker *worker)
{
	Copier *copier = worker->copier;
	MemoryContext old = MemoryContextSwitchTo(copier->round_context);

	copier->since = stream_offset(worker->applier->stream);
	copier->planned_at = GetCurrentTimestamp();
	copier->is_sent = false;
	foreach_ptr(Chunk, chunk, copier->chunks)
		chunk->watermarks.low = copier->since->position;
	MemoryContextSwitchTo(old);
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
	work_on(worker, table);
	if (!copy_has_started(table))
		load_prepare(applier, table, chunk->def);
	work_on(worker, NULL);
	copy_advance(table, LOW_WATERMARK_REACHED, NULL);
	old = MemoryContextSwitchTo(worker->copier->round_context);
	table->state.copy.tombstones = tombstones_create();
	MemoryContextSwitchTo(old);
}

/* All chunks of a round have the same low watermark, and reach it together. */
static void
open_windows(Worker *worker)
{
	List *chunks = worker->copier->chunks;

	if (chunks == NIL || ((Chunk *) linitial(chunks))->is_requested)
		return;
	foreach_ptr(Chunk, chunk, chunks)
	{
		copy_advance(chunk_table(worker, chunk), CHUNK_REQUESTED, NULL);
		chunk->is_requested = true;
	}
	foreach_ptr(Chunk, chunk, chunks)
		reach_low_watermark(worker, chunk);
}

/*
 * Step 2 on a replica.  If that is behind, the windows open before the queries
 * are sent.  Then the stream can go on, and the low watermark stays where it is
 * for the replica to reach.
 */
bool
replica_is_ready(Worker *worker)
{
	Copier *copier = worker->copier;
	const char *obstacle;

	batch_begin(worker);
	obstacle = replica_obstacle(replica_readers(worker)->source,
								worker->applier->tables->source, copier->since);
	if (obstacle == NULL)
		return true;
	open_windows(worker);
	batch_commit(worker);
	if (TimestampDifferenceExceeds(copier->planned_at, GetCurrentTimestamp(),
								   REPLICA_PATIENCE_MS))
		recovery_note_wait(worker, obstacle);
	return false;
}

/*
 * Step 2 on the source.  Where no proof holds for all tables, each needs one.
 */
static void
prove_low_watermark(Worker *worker)
{
	Copier *copier = worker->copier;
	Source *source = worker->applier->tables->source;
	const Chunk *first = linitial(copier->chunks);

	if (snapshot_prove_visible(
			source, ((Part *) linitial(first->parts))->reader, copier->since))
		return;
	foreach_ptr(Chunk, chunk, copier->chunks)
	{
		KeyRange whole = {.after =
							  ((Part *) linitial(chunk->parts))->range.after,
						  .upto = ((Part *) llast(chunk->parts))->range.upto};

		work_on(worker, chunk_table(worker, chunk));
		chunk->is_refused =
			!snapshot_wait_for_writers(source, chunk->def, &whole);
	}
	drop_spent_chunks(worker);
	work_on(worker, NULL);
}

/* Step 3. */
static void
send_queries(Worker *worker)
{
	Copier *copier = worker->copier;
	Position high;

	foreach_ptr(Chunk, chunk, copier->chunks)
	{
		bool *wanted;

		work_on(worker, chunk_table(worker, chunk));
		wanted = load_wanted_columns(chunk_table(worker, chunk), chunk->def);
		foreach_ptr(Part, part, chunk->parts)
			snapshot_send(part->reader, chunk->def, wanted, &part->range);
	}
	foreach_ptr(Chunk, chunk, copier->chunks)
	{
		work_on(worker, chunk_table(worker, chunk));
		foreach_ptr(Part, part, chunk->parts)
			chunk->is_refused =
				chunk->is_refused || !snapshot_await(part->reader);
	}
	work_on(worker, NULL);

	/* A replica has nothing that the source has not logged before. */
	high = ask_log_end(worker);
	foreach_ptr(Chunk, chunk, copier->chunks)
		chunk->watermarks.high = high;
}

/* The same steps for a direct chunk. */
static void
begin_direct_read(Worker *worker, Chunk *chunk)
{
	SyncTable *table = chunk_table(worker, chunk);
	Source *source = table->set->source;
	Part *part = linitial(chunk->parts);
	MemoryContext old = MemoryContextSwitchTo(worker->copier->round_context);

	work_on(worker, table);
	chunk->is_refused =
		(chunk->has_range &&
		 !snapshot_bound_range(source, chunk->def, &part->range,
							   chunk->part_rows)) ||
		!snapshot_begin(source, part->reader, chunk->def,
						load_wanted_columns(table, chunk->def), &part->range,
						worker->copier->since,
						copy_method(table) != METHOD_PLAIN, &chunk->watermarks);
	work_on(worker, NULL);
	MemoryContextSwitchTo(old);
}

/*
 * Keeps the last part of a large table back until its indexes are built.  So
 * its state stays "copying" until then, also for a worker that starts anew.
 */
static void
build_indexes_first(Worker *worker, Chunk *chunk)
{
	SyncTable *table = chunk_table(worker, chunk);
	int others = list_length(chunk->parts) - 1;
	const char *sql;

	if (table == NULL || table->set->subscription->copy_workers == 1 ||
		chunk->is_direct || chunk->is_requested || !chunk->has_range ||
		!copy_has_started(table) || copy_is_staged(table) ||
		((Part *) llast(chunk->parts))->range.upto != NIL ||
		table->state.copy.rows_copied / chunk->part_rows + others <
			PARTS_BEFORE_BUILDER)
		return;
	work_on(worker, table);
	sql = index_builder_work(table);
	work_on(worker, NULL);
	if (sql == NULL)
		return;
	chunk_keep_parts(chunk, others);
	if (others > 0)
		return;
	index_builder_start(table, sql);
	batch_commit(worker);
	batch_begin(worker);
}

/* If each range would cost a scan, the copy starts over as one read. */
static void
check_ranges(Worker *worker, Chunk *chunk)
{
	SyncTable *table = chunk_table(worker, chunk);
	const Part *inner = NULL;

	if (table == NULL || table->ranges_are_checked)
		return;
	foreach_ptr(Part, part, chunk->parts)
	{
		if (part->range.after != NIL && part->range.upto != NIL)
			inner = part;
	}
	if (inner == NULL)
		return;
	table->ranges_are_checked = true;
	if (range_uses_index(inner->reader, chunk->def, &inner->range))
		return;
	ereport(LOG,
			errmsg("the source uses no index for ranges of the key of table %s",
				   table_name_label(table->state.name)),
			errdetail("The table is copied by one query."));
	table->ranges_are_scans = true;
	copy_request(table, "no index serves the ranges of its key");
	chunk_keep_parts(chunk, 0);
}

/* From the ranges to step 4. */
void
request_chunks(Worker *worker)
{
	Copier *copier = worker->copier;
	Applier *applier = worker->applier;
	MemoryContext old;

	batch_begin(worker);
	old = MemoryContextSwitchTo(copier->round_context);
	plan_ranges(applier->tables, copier->chunks, &copier->ahead,
				history_generation(applier->history));
	foreach_ptr(Chunk, chunk, copier->chunks)
		check_ranges(worker, chunk);
	MemoryContextSwitchTo(old);
	foreach_ptr(Chunk, chunk, copier->chunks)
		build_indexes_first(worker, chunk);
	drop_spent_chunks(worker);
	if (copier->chunks == NIL)
		return;

	if (((Chunk *) linitial(copier->chunks))->is_direct)
		begin_direct_read(worker, linitial(copier->chunks));
	else
	{
		if (!is_on_replica(copier))
			prove_low_watermark(worker);
		send_queries(worker);
	}
	copier->is_sent = true;
	drop_spent_chunks(worker);
	open_windows(worker);

	foreach_ptr(Chunk, chunk, copier->chunks)
	{
		SyncTable *table;

		if (chunk_table(worker, chunk) != NULL)
			follow_to(worker, &chunk->watermarks.high);
		if ((table = chunk_table(worker, chunk)) != NULL)
			copy_advance(table, HIGH_WATERMARK_REACHED, NULL);
	}
}
