/*
 * copy.c
 *		Taking a copy through its rounds.
 *
 * target/copy_state.c has the states that a table goes through.  The work is
 * done in rounds, between which the stream runs.  A round has one chunk each of
 * one or more tables, and a chunk has one or more parts.  Each part is a query
 * on a connection of its own, so the source works on all of them at once, and
 * they share their round trips.  The steps of a round are:
 *
 * 1. Choose the chunks, and the ranges of their parts (copy_plan.c).
 * 2. Prove that the server shows all that the stream has passed.  That place is
 *	  the low watermark.
 * 3. Send the queries, and wait for the first row of each.  The end of the log
 *	  is then the high watermark.
 * 4. Bring the stream there.
 * 5. Load each chunk in the order of its key, and commit it with its last key.
 *
 * copy_request.c has steps 2 to 4, and copy_load.c step 5.
 *
 * Only this process writes, so rows, progress and offset commit together as in
 * any batch.  A table whose key allows no ranges is one long read, which is
 * loaded in slices; its round stays open while the stream runs between them.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "apply/load.h"
#include "common/glue.h"
#include "common/wait_events.h"
#include "target/index_builder.h"
#include "target/differences.h"
#include "worker/batch.h"
#include "worker/copy.h"
#include "worker/copier.h"
#include "worker/follow.h"
#include "worker/recovery.h"

#define RETRY_MS 50

/* For how long after asking where the log ends we count as caught up. */
#define CAUGHT_UP_MS 100

/*
 * The table's definition at the stream's position; NULL if it cannot be read.
 */
static const TableDef *
definition_to_read(Worker *worker, SyncTable *table)
{
	Applier *applier = worker->applier;
	const TableDef *def = history_lookup(applier->history, table->state.name,
										 applier_position(applier), NULL);

	if (def != NULL)
		return copy_check_supported(table, def) ? def : NULL;

	/* This raises the server's error if it cannot open the table. */
	if (current_definition(table->set->source, table->state.name) == NULL)
		tables_set_discovery(table->set, NEW_TABLES_COPY);
	note_refusal(worker, table);
	return NULL;
}

/* Takes the place of a round.  Merges the table when the search is over. */
static void
search_for_differences(Worker *worker, SyncTable *table)
{
	const TableDef *def;

	work_on(worker, table);
	if ((def = definition_to_read(worker, table)) != NULL &&
		differences_search(table, unchanged_layout(table, def), PIECE_MS))
	{
		copy_advance(table, SEARCH_ENDED, NULL);
		load_finish(worker->applier, table, def);
	}
	work_on(worker, NULL);
	batch_commit(worker);
	recovery_note_copy(worker, 0, !is_being_copied(table));
}

static void
read_without_ranges(const SyncTable *table, Chunk *chunk)
{
	chunk_keep_parts(chunk, 1);
	chunk->has_range = false;
	chunk->part_rows = Max(table->state.copy.rows_estimated, 1);
}

/* Step 1, but for the ranges.  False if no table is left to copy. */
static bool
plan_round(Worker *worker)
{
	Copier *copier = worker->copier;
	TableSet *tables = worker->applier->tables;
	List *chosen;

	/* Catch up first, so that we know the definitions that will be read. */
	if (TimestampDifferenceExceeds(copier->asked_at, GetCurrentTimestamp(),
								   CAUGHT_UP_MS))
	{
		Position end = ask_log_end(worker);

		follow_to(worker, &end);
	}
	batch_commit(worker);
	lookahead_collect(&copier->ahead);
	MemoryContextReset(copier->round_context);

	/* After an error, another table's success must not pass for recovery. */
	chosen = plan_tables(tables, worker->last_error.in_copy
									 ? 1
									 : tables->subscription->copy_workers);
	if (chosen == NIL)
		return false;
	batch_begin(worker);
	foreach_ptr(SyncTable, table, chosen)
	{
		if (table->differences != NULL)
		{
			search_for_differences(worker, table);
			return true;
		}
	}
	foreach_ptr(SyncTable, table, chosen)
	{
		const TableDef *def;
		ReaderPool *pool;
		MemoryContext old;
		Chunk *chunk;

		work_on(worker, table);
		def = definition_to_read(worker, table);
		work_on(worker, NULL);
		if (def == NULL)
			continue;
		pool = plan_uses_replica(table, def) ? replica_readers(worker)
											 : copier->source_readers;
		old = MemoryContextSwitchTo(copier->round_context);
		if ((chunk = plan_chunk(table, def, pool, copier->chunks)) != NULL)
			copier->chunks = lappend(copier->chunks, chunk);
		MemoryContextSwitchTo(old);
		if (chunk == NULL)
			break;
		if (table->ranges_are_scans && !copy_has_started(table))
			read_without_ranges(table, chunk);
	}
	return true;
}

static void
stop_copying(Worker *worker)
{
	MemoryContextDelete(worker->copier->context);
	worker->copier = NULL;
	worker->applier->tables->copy_wanted = false;
}

/* Goes as far with a round as it can.  Returns how long to wait after that. */
static int
copy_piece(Worker *worker)
{
	Copier *copier = worker->copier;

	drop_spent_chunks(worker);
	if (copier->chunks == NIL)
	{
		bool is_building = OidIsValid(index_builder_target());

		if (!plan_round(worker))
		{
			if (is_building)
				return RETRY_MS;
			stop_copying(worker);
			return 0;
		}
		note_low_watermark(worker);
	}
	if (copier->chunks != NIL && !copier->is_sent)
	{
		if (is_on_replica(copier) && !replica_is_ready(worker))
			return RETRY_MS;
		request_chunks(worker);
	}
	if (copier->chunks == NIL)
	{
		/* The stream may be about to bring the cause of a refusal. */
		copier->asked_at = 0;
		return RETRY_MS;
	}
	load_chunks(worker);
	return 0;
}

static bool
stream_must_wait(const Copier *copier)
{
	if (copier == NULL || !copier->is_sent)
		return false;
	foreach_ptr(Chunk, chunk, copier->chunks)
	{
		if (chunk->stream_waits)
			return true;
	}
	return false;
}

int
copy_step(Worker *worker)
{
	int wait = (int) TimestampDifferenceMilliseconds(GetCurrentTimestamp(),
													 worker->copy_resumes_at);

	if (wait == 0)
	{
		if (worker->copier == NULL)
			worker->copier = create_copier(worker->applier->tables);
		worker->in_copy = true;
		wait = copy_piece(worker);
		worker->in_copy = false;
	}
	if (!stream_must_wait(worker->copier))
		return wait;
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
					 wait, wait_event_for(WAIT_FOR_THROTTLE));
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
	return -1;
}
