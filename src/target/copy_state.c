/*
 * copy_state.c
 *		The state machine of a table's copy.
 *
 * A table is copied in chunks, each a range of its key, while the stream goes
 * on writing it.  A chunk holds every change before one place in the log, its
 * low watermark, and none after another, its high watermark.  The states are:
 *
 * COPY_PENDING
 *   The table waits for its turn.  The stream passes over its rows.
 * COPY_STARTING
 *   The first chunk has been requested, and the stream is brought up to its low
 *   watermark.  There the target, or a staging table, is made ready.
 * COPY_IN_WINDOW
 *   The stream writes the table, and is brought up to the high watermark.  Each
 *   row that it deletes leaves a tombstone, since the chunk may still have it.
 * COPY_LOADING
 *   The chunk's rows are loaded, except those that have a tombstone or that the
 *   stream has written already.  They commit with the chunk's last key.
 * COPY_BETWEEN_CHUNKS
 *   No chunk is open.  A new worker resumes a copy in this state.
 * COPY_READING
 *   As COPY_STARTING for a later chunk, but the stream writes the table.
 * COPY_DONE
 *   The target has all the rows, and follows the stream.
 * COPY_SET_ASIDE
 *   The table has failed, and is left alone until resync_table().
 * COPY_UNSUPPORTED
 *   The table cannot be followed, by its engine or because the source cannot
 *   read it.  It is left alone until resync_table(), or the next DDL on it.
 *
 * So the order is PENDING, STARTING, IN_WINDOW, LOADING; for each further chunk
 * BETWEEN_CHUNKS, READING, IN_WINDOW, LOADING; and then DONE.
 *
 * A large second copy goes back to BETWEEN_CHUNKS after its last chunk, while
 * it is searched for differences from the target, and ends by way of LOADING.
 *
 * A chunk that cannot be reconciled with a change is discarded, which leads
 * back to BETWEEN_CHUNKS, or to PENDING if it was the first.  Whatever makes
 * the rows doubtful leads to PENDING from any state but the last two.  So that
 * every copy ends, copy_method() turns to stronger means when either keeps
 * happening.
 *
 * A write that is logged without its rows only puts a table in doubt, which
 * changes no state; worker/comparisons.c says when it is compared.  A
 * comparison goes through the states of a second copy, whose merge writes only
 * the rows that differ.  It counts as a copy if there are any.
 *
 * copy_advance() is the only function that changes the state.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "common/glue.h"
#include "target/copy_state.h"
#include "target/differences.h"

#define REFUSALS_BEFORE_DOUBT 3
#define REFUSALS_BEFORE_ERROR 6
#define DISCARDS_BEFORE_EXACT 2
#define STARTS_BEFORE_BLOCKING 6

CopyMethod
copy_method(const SyncTable *table)
{
	const TableCopy *copy = &table->state.copy;

	/* A copy that has started ends by the method that it started with. */
	if (copy->starts - copy_has_started(table) >= STARTS_BEFORE_BLOCKING)
		return METHOD_BLOCKING;
	return copy->discards >= DISCARDS_BEFORE_EXACT ? METHOD_EXACT
												   : METHOD_PLAIN;
}

bool
copy_doubts_definition(const SyncTable *table)
{
	return table->state.copy.refusals == REFUSALS_BEFORE_DOUBT;
}

static void
keep_reason(SyncTable *table, const char *reason)
{
	TableCopy *copy = &table->state.copy;
	char *kept = MemoryContextStrdup(table->context, printable(reason));

	if (copy->reason != NULL)
		pfree((char *) copy->reason);
	copy->reason = kept;
	table_mark_dirty(table);
}

/*
 * A first copy starts by emptying its target.  But a journal's records must
 * stay, and soft-deleted rows come back to life only by their key.
 */
static bool
must_keep_rows(const SyncTable *table)
{
	return table->kind.is_journal ||
		   (table->kind.soft_deletes && copy_has_started(table) &&
			table_row_key(table->state.shape) == NULL);
}

/* Forgets the progress of any copy, so that one starts from the first row. */
static CopyState
start_over(SyncTable *table, const char *reason)
{
	TableCopy *copy = &table->state.copy;

	if (reason != NULL && copy->state > COPY_STARTING)
		ereport(LOG,
				errmsg("subscription \"%s\" will copy table %s again",
					   table->set->subscription->name,
					   table_name_label(table->state.name)),
				errdetail_internal("Reason: %s.", printable(reason)));

	copy->again |= !is_being_copied(table) || must_keep_rows(table);
	copy->in_doubt = false;
	copy->discards += copy_has_chunk(table);
	copy->rows_copied = copy->chunk_rows = 0;
	copy->error = NULL;
	table_keep_strings(table, &copy->resume_key, NIL);
	table->set->copy_wanted = true;

	/* That is to be stored even if the table was pending already. */
	table_mark_dirty(table);
	return COPY_PENDING;
}

/* Without a key to resume at, rows loaded cannot be told from those to come. */
static CopyState
resume(SyncTable *table, const char *reason)
{
	if (table->state.copy.resume_key == NIL)
		return start_over(table, reason);
	table->state.copy.discards += copy_has_chunk(table);
	return COPY_BETWEEN_CHUNKS;
}

static CopyState
finish(SyncTable *table)
{
	TableCopy *copy = &table->state.copy;

	table_keep_strings(table, &copy->resume_key, NIL);
	copy->again = copy->comparing = false;
	copy->starts = copy->discards = 0;
	table->ranges_are_checked = table->ranges_are_scans = false;
	return COPY_DONE;
}

/* Does the bookkeeping of an event, and returns the state that follows. */
static CopyState
next_state(SyncTable *table, CopyEvent event, const char *reason)
{
	TableCopy *copy = &table->state.copy;

	switch (event)
	{
		case CHUNK_REFUSED:
			if (++copy->refusals == REFUSALS_BEFORE_ERROR)
				ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
						errmsg("could not read table %s",
							   table_name_label(table->state.name)),
						errdetail(
							"It stays locked on the source, or is not there."),
						errhint("End the transaction or DDL that holds it."));
			break;
		case CHUNK_REQUESTED:
			Assert(is_being_copied(table) && !copy_has_chunk(table));
			copy->refusals = 0;
			return copy_has_started(table) ? COPY_READING : COPY_STARTING;
		case LOW_WATERMARK_REACHED:
			Assert(copy->state == COPY_STARTING || copy->state == COPY_READING);
			if (copy->state == COPY_STARTING)
			{
				copy->starts++;
				copy->rows_copied = 0;
				copy->rows_merged = 0;
				copy->stream_inserted = false;
			}
			return COPY_IN_WINDOW;
		case HIGH_WATERMARK_REACHED:
			Assert(copy->state == COPY_IN_WINDOW);
			return COPY_LOADING;
		case CHUNK_LOADED:
			Assert(copy->state == COPY_LOADING && copy->resume_key != NIL);
			copy->discards = 0;
			return COPY_BETWEEN_CHUNKS;
		case SEARCH_BEGUN:
			Assert(copy->state == COPY_LOADING && table->differences != NULL);
			return COPY_BETWEEN_CHUNKS;
		case SEARCH_ENDED:
			Assert(copy->state == COPY_BETWEEN_CHUNKS);
			return COPY_LOADING;
		case LAST_CHUNK_LOADED:
			Assert(copy->state == COPY_LOADING);
			copy->completed += !copy->comparing || copy->rows_merged > 0;
			copy->rows_estimated = copy->rows_copied;
			return finish(table);
		case CHUNK_INVALIDATED:
			/* The chunk has every change before its low watermark. */
			if (copy->state == COPY_IN_WINDOW || copy->state == COPY_LOADING)
				return resume(table, "changes have overtaken its copy");
			break;
		case DEFINITION_CHANGED:
			if (copy_has_chunk(table))
				return resume(table, "it was altered during its copy");
			break;
		case WORKER_STARTED:
			/* Release 1.0 copied a journal again without a staging table. */
			if (copy_has_started(table) && copy_is_staged(table) &&
				copy->staging_table == NULL)
				return start_over(table, "it has no staging table");
			if (copy_has_started(table))
				return resume(table, "its copy was interrupted");
			break;
		case TABLE_DOUBTED:
			/* A copy that has yet to pass its first low watermark covers it. */
			if (copy->state <= COPY_STARTING || is_set_aside(table))
				break;
			if (!copy->in_doubt)
				keep_reason(table, reason);
			copy->in_doubt = true;
			table->set->doubted_at = GetCurrentTimestamp();
			break;
		case COMPARISON_DUE:
			if (!copy->in_doubt || is_set_aside(table))
				break;
			ereport(
				LOG,
				errmsg(
					"subscription \"%s\" will compare table %s with its source",
					table->set->subscription->name,
					table_name_label(table->state.name)),
				errdetail_internal("Reason: %s.", copy->reason));
			copy->comparing |= copy->state == COPY_DONE;
			return start_over(table, NULL);
		case BLOCKING_COPY_NEEDED:
			copy->starts = Max(copy->starts, STARTS_BEFORE_BLOCKING);
			return start_over(table, reason);
		case CASCADE_MISSED:
			/* On the way to the first low watermark, which covers it. */
			Assert(copy->state == COPY_STARTING);
			copy->again |= table->kind.is_journal;
			table_mark_dirty(table);
			break;
		case COPY_NEEDED:
			return is_set_aside(table) || table->is_held
					   ? copy->state
					   : start_over(table, reason);
		case RESYNC_ORDERED:
			return start_over(table, reason);
		case ROWS_SUPPLIED:
			return finish(table);
		case TABLE_FAILED:
		case TABLE_UNSUPPORTED:
			copy->error = MemoryContextStrdup(table->context, reason);
			return event == TABLE_FAILED ? COPY_SET_ASIDE : COPY_UNSUPPORTED;
		case TABLE_REDEFINED:
			if (copy->state == COPY_UNSUPPORTED)
				return start_over(table, NULL);
			break;
	}
	return copy->state;
}

void
copy_advance(SyncTable *table, CopyEvent event, const char *reason)
{
	TableCopy *copy = &table->state.copy;
	CopyState state;

	/* A doubt is stored as a pending copy, here one that must be staged. */
	if (event == TABLE_DOUBTED && must_keep_rows(table) &&
		is_being_copied(table) && !copy->again)
		event = CASCADE_MISSED;
	if (event == CASCADE_MISSED && copy->state != COPY_STARTING)
		event = COPY_NEEDED;
	if ((event == COPY_NEEDED || event == RESYNC_ORDERED) &&
		(copy->again || !is_being_copied(table)))
	{
		copy->comparing = false;
		keep_reason(table, reason ? reason : "a command asked for it");
	}
	state = next_state(table, event, reason);
	if (state != copy->state)
		table_mark_dirty(table);
	copy->state = state;
	table_queue_copy(table);
	if (state != COPY_IN_WINDOW && state != COPY_LOADING)
		copy->tombstones = NULL;
	if (state != COPY_BETWEEN_CHUNKS && state != COPY_LOADING)
		differences_forget(table);
}

static const char *
why_unsupported(const SyncTable *table, const TableDef *def)
{
	if (table_has_engine(def, "mrg_myisam"))
		return "it is a MERGE table, whose rows are in its parts; subscribe to those";
	if (table_has_engine(def, "federated") || table_has_engine(def, "connect"))
		return "its rows are kept outside the server, and change without being logged";

	/* A journal records the writes, which is what such a table is for. */
	if (table_has_engine(def, "blackhole") && !table->kind.is_journal)
		return "it is a BLACKHOLE table, which keeps no rows; mode \"history\" can record its writes";
	if (def->system_versioned &&
		def->columns[def->row_end_column].type == COLUMN_BIGINT)
		return "it is versioned by transaction id, so its writes are logged without their rows";
	return NULL;
}

bool
copy_check_supported(SyncTable *table, const TableDef *def)
{
	const char *reason = why_unsupported(table, def);

	if (reason != NULL)
		copy_advance(table, TABLE_UNSUPPORTED, reason);
	return reason == NULL;
}
