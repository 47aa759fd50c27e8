/*
 * copy.c
 *		Reading the chunks of a copy, and bringing the stream to their
 *		watermarks.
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
#include "catalog/server.h"
#include "common/glue.h"
#include "common/wait_events.h"
#include "reshape/reshape.h"
#include "reshape/shape.h"
#include "snapshot/replica.h"
#include "target/index_builder.h"
#include "target/differences.h"
#include "worker/batch.h"
#include "worker/copy.h"
#include "worker/copy_plan.h"
#include "worker/follow.h"
#include "worker/recovery.h"
#include "write/tombstones.h"

#define RETRY_MS 50

/* TCP needs this many round trips to gain speed, however few the rows. */
#define ROUND_TRIPS_PER_PIECE 10
#define LONGEST_PIECE_MS 5000

/* A chunk that takes this many times too long ends with the part that it is in.
 */
#define OVERRUN_FACTOR 3

/* With fewer parts before its last, a table builds its indexes at its end. */
#define PARTS_BEFORE_BUILDER 4

/* For how long after asking where the log ends we count as caught up. */
#define CAUGHT_UP_MS 100

/* A wait for the replica is reported once it has lasted this long. */
#define REPLICA_PATIENCE_MS 2000

/* What lasts for as long as there are tables to copy. */
typedef struct Copier
{
	MemoryContext context;
	ReaderPool *source_readers;
	ReaderPool *replica_readers; /* NULL until a table needs them */
	List *replica_credentials;
	Lookahead ahead;
	TimestampTz asked_at; /* where the log ends */

	/* The round that is open, if it has chunks. */
	MemoryContext round_context;
	List *chunks;
	SourceOffset *since;
	TimestampTz planned_at;
	bool is_sent;
} Copier;

static Copier *
create_copier(TableSet *tables)
{
	MemoryContext context = AllocSetContextCreate(
		tables->context, "mysql_cdc copy", ALLOCSET_SMALL_SIZES);
	MemoryContext old = MemoryContextSwitchTo(context);
	Copier *copier = palloc0(sizeof(Copier));

	copier->context = context;
	copier->source_readers =
		reader_pool_create(tables->source, tables->subscription->copy_workers);
	copier->ahead.context = AllocSetContextCreate(context, "mysql_cdc bounds",
												  ALLOCSET_SMALL_SIZES);
	copier->round_context = AllocSetContextCreate(context, "mysql_cdc chunks",
												  ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(old);
	return copier;
}

/* Raises if the owner may not use that server, as batch.c does for the source.
 */
static ReaderPool *
replica_readers(Worker *worker)
{
	Copier *copier = worker->copier;
	const Subscription *subscription = worker->applier->tables->subscription;
	const char *name = subscription->copy_server;
	MemoryContext old;

	if (copier->replica_readers != NULL)
	{
		if (!equal(copier->replica_credentials,
				   batch_credentials(name, subscription->owner)))
			recovery_restart(worker);
		return copier->replica_readers;
	}
	old = MemoryContextSwitchTo(copier->context);
	copier->replica_credentials = batch_credentials(name, subscription->owner);
	copier->replica_readers =
		reader_pool_create(source_for_server(name, subscription->owner),
						   subscription->copy_workers);
	MemoryContextSwitchTo(old);
	return copier->replica_readers;
}

static bool
is_on_replica(const Copier *copier)
{
	return ((Chunk *) linitial(copier->chunks))->pool ==
		   copier->replica_readers;
}

static Position
ask_log_end(Worker *worker)
{
	Position end = source_log_end(worker->applier->tables->source, NULL);

	worker->copier->asked_at = GetCurrentTimestamp();
	return end;
}

static long
piece_ms(const Copier *copier)
{
	long round_trip = source_round_trip_ms(copier->source_readers->source);

	return Max(PIECE_MS,
			   Min(ROUND_TRIPS_PER_PIECE * round_trip, LONGEST_PIECE_MS));
}

/* NULL once the chunk is of no use.  The stream may have dropped its table. */
static SyncTable *
chunk_table(const Worker *worker, const Chunk *chunk)
{
	SyncTable *table = tables_find(worker->applier->tables, chunk->def->name);

	if (table == NULL || chunk->parts == NIL)
		return NULL;
	return !chunk->is_requested || copy_has_chunk(table) ? table : NULL;
}

/* Says which table an error is about; NULL for none. */
static void
work_on(Worker *worker, SyncTable *table)
{
	worker->applier->tables->activity =
		(Activity){.table = table, .verb = table ? "copy" : NULL};
}

/* A refusal usually means DDL that the stream is about to bring, or a lock. */
static void
note_refusal(Worker *worker, SyncTable *table)
{
	work_on(worker, table);
	copy_advance(table, CHUNK_INVALIDATED, NULL);
	copy_advance(table, CHUNK_REFUSED, NULL);
	if (copy_doubts_definition(table))
		history_forget(worker->applier->history, table->state.name);
	work_on(worker, NULL);
}

/* Takes those chunks out of the round that are loaded, refused or of no use. */
static void
drop_spent_chunks(Worker *worker)
{
	Copier *copier = worker->copier;
	ListCell *cell;

	foreach(cell, copier->chunks)
	{
		Chunk *chunk = lfirst(cell);

		if (chunk->is_refused)
			note_refusal(
				worker, tables_find(worker->applier->tables, chunk->def->name));
		else if (chunk_table(worker, chunk) != NULL)
			continue;
		chunk_keep_parts(chunk, 0);
		copier->chunks = foreach_delete_current(copier->chunks, cell);
	}
}

/* The table's definition at the stream's position; NULL if it cannot be read.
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

/* The layout of a second copy, if its merge will leave the columns as they are.
 */
static const Layout *
unchanged_layout(SyncTable *table, const TableDef *def)
{
	Reshape *shapes = compare_shapes(table, def, NULL);

	return !shapes_differ(shapes) && identity_survives(shapes)
			   ? reshaped_layout(table, def)
			   : NULL;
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
static bool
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

/* Step 2 on the source.  Where no proof holds for all tables, each needs one.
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
static void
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

/* The readers of the chunk's first part, and then of all others in the round.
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

static void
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
