/*
 * feed.c
 *		What one scan or one call reads: its changes, from its start to its end.
 *
 * A feed first reads either a snapshot of its tables, or the log up to the
 * current end.  If that gave no change and the reader asked to wait, it then
 * follows the log until a transaction changes one of its tables.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "common/glue.h"
#include "feed/feed.h"
#include "feed/read_options.h"
#include "feed/unlogged.h"

const char *const operation_names[] = {[OPERATION_INSERT] = "insert",
									   [OPERATION_UPDATE] = "update",
									   [OPERATION_DELETE] = "delete",
									   [OPERATION_TRUNCATE] = "truncate",
									   [OPERATION_DDL] = "ddl"};

struct Feed
{
	FeedRequest request;
	MemoryContext context;
	ConvertContext values;
	SchemaHistory *history;

	/* At most one of these is set; none at the end. */
	SnapshotReader *snapshot;
	LogReader *log;

	bool waiting;
	SourceOffset *end; /* where the slot is to move; NULL once it has */
	FeedProgress progress;
	bool warned_of_cascades;
	int64 delivered;

	/* The changes of the last statement that are still to be looked at. */
	List *table_changes;
	int next_table_change;
	List *database_drop; /* one TableChange, kept for database_drop() */
	FeedItem item;
};

static void
open_log(Feed *feed, const Start *start, int wait_ms)
{
	const FeedRequest *request = &feed->request;

	if (feed->history == NULL)
		feed->history = request->slot
							? slot_history(request->slot, &request->selection)
							: selection_history(&request->selection);
	feed->log =
		log_reader_open(&request->selection, feed->history, start, wait_ms);
	feed->waiting = wait_ms > 0;
	if (!feed->waiting)
		log_reader_stop_at(feed->log, &request->until);
	if (feed->progress.from.file[0] == '\0')
		feed->progress.from = *stream_position(log_reader_stream(feed->log));
}

Feed *
feed_open(const FeedRequest *request)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc feed", ALLOCSET_DEFAULT_SIZES);
	MemoryContext old = MemoryContextSwitchTo(context);
	Feed *feed = palloc0(sizeof(Feed));

	Assert(request->start.kind != START_UNSPECIFIED);
	Assert(request->slot == NULL || request->until.file[0] == '\0');

	/* Copy the request, since the readers keep pointers into it. */
	feed->request = *request;
	request = &feed->request;
	feed->context = context;
	feed->item.values = &feed->values;
	feed->database_drop = list_make1(palloc0(sizeof(TableChange)));
	feed->values.source = request->selection.source;
	feed->values.invalid_is_error =
		invalid_values_are_errors(request->selection.options);
	if (request->start.kind == START_INITIAL)
		feed->snapshot = snapshot_reader_open(
			&request->selection,
			request->needs_positions || request->slot || request->wait_ms > 0,
			request->choose_columns, request->choose_arg);
	else
		open_log(feed, &request->start, 0);
	if (!request->quiet)
		warn_of_log_filters(&request->selection);
	feed->warned_of_cascades =
		request->quiet ||
		warn_of_any_cascades(&request->selection,
							 request->slot ? request->slot->definitions : NIL);
	MemoryContextSwitchTo(old);
	return feed;
}

/* Closes the reader that has run out, and begins the wait if one is due. */
static void
end_part(Feed *feed)
{
	MemoryContext old = MemoryContextSwitchTo(feed->context);
	const FeedRequest *request = &feed->request;
	bool must_wait =
		feed->delivered == 0 && request->wait_ms > 0 && !feed->waiting;

	if (feed->snapshot != NULL)
		feed->end = snapshot_reader_close(feed->snapshot);
	else
	{
		if (must_wait || request->slot != NULL)
			feed->end = stream_offset(log_reader_stream(feed->log));
		feed->progress = feed_progress(feed);
		log_reader_close(feed->log);
	}
	feed->snapshot = NULL;
	feed->log = NULL;
	if (must_wait)
	{
		Start start = stored_start(feed->end);

		open_log(feed, &start, request->wait_ms);
	}
	MemoryContextSwitchTo(old);
}

static const LogEntry *
next_entry(Feed *feed)
{
	while (feed->log != NULL || feed->snapshot != NULL)
	{
		const LogEntry *entry = feed->log
									? log_reader_next(feed->log)
									: snapshot_reader_next(feed->snapshot);

		if (entry != NULL)
			return entry;
		end_part(feed);
	}
	return NULL;
}

/*
 * Whether a feed from the oldest file would have returned an item by the end of
 * the current transaction.
 */
static bool
whole_log_has_item(const Feed *feed)
{
	FeedRequest request = feed->request;
	Feed *whole;
	bool found;

	request.start = (Start){.kind = START_EARLIEST};
	request.until = feed->item.entry->transaction->start;
	request.until.pos++;
	request.quiet = true;
	whole = feed_open(&request);
	found = feed_next(whole) != NULL;
	feed_close(whole);
	return found;
}

/*
 * Whether the change is to be returned as a truncation.  MySQL logs a DROP
 * TABLE IF EXISTS that drops nothing, as at the top of a script.  A drop is
 * therefore left out if the table has had no row since the oldest file.
 */
static bool
empties_table(const Feed *feed, const TableChange *change)
{
	if (change->kind != TABLE_DROPPED)
		return change->kind == TABLE_TRUNCATED;
	if (change->before != NULL || feed->delivered > 0)
		return true;
	if (feed->request.start.kind == START_EARLIEST)
		return false;
	return !feed->request.narrowed_from_earliest || whole_log_has_item(feed);
}

/* Finds the next table that the last statement emptied. */
static bool
next_emptied_table(Feed *feed)
{
	while (feed->next_table_change < list_length(feed->table_changes))
	{
		const TableChange *change =
			list_nth(feed->table_changes, feed->next_table_change++);

		if (empties_table(feed, change))
		{
			feed->item.operation = OPERATION_TRUNCATE;
			feed->item.name = change->name;
			return true;
		}
		if (!feed->request.quiet)
			warn_of_hidden_rows(&feed->request.selection, feed->item.entry,
								change);
	}
	feed->table_changes = NIL;
	return false;
}

/*
 * Describes DROP DATABASE as one change for all its tables, because the schema
 * history lists only those that it has met.  The change names a table only if
 * the reader selects a single one.
 */
static List *
database_drop(Feed *feed, const char *database)
{
	const Patterns *tables = feed->request.selection.tables;
	TableChange *change = linitial(feed->database_drop);

	if (!patterns_match_database(tables, database))
		return NIL;
	*change = (TableChange){.kind = TABLE_DROPPED, .name.database = database};
	if (feed->request.rows_only && !patterns_have_wildcards(tables))
		change->name = *(TableName *) linitial(patterns_exact_names(tables));
	return feed->database_drop;
}

/* Makes the next item from a statement.  Returns false if it gives none. */
static bool
take_statement(Feed *feed, const StatementOutcome *statement)
{
	List *changes = statement->changes;
	const TableChange *first;

	if (statement->effect == EFFECT_WRITE)
		report_statement_write(&feed->request.selection, feed->item.entry,
							   feed->request.quiet);
	if (statement->dropped_database != NULL)
		changes = database_drop(feed, statement->dropped_database);
	if (changes == NIL)
		return false;
	if (feed->request.rows_only)
	{
		feed->table_changes = changes;
		feed->next_table_change = 0;
		return next_emptied_table(feed);
	}
	first = linitial(changes);
	feed->item.operation =
		first->kind == TABLE_TRUNCATED ? OPERATION_TRUNCATE : OPERATION_DDL;
	feed->item.name = first->name;
	return true;
}

static bool
take_row(Feed *feed, const Change *change)
{
	/* The table may have had foreign keys then that feed_open() did not see. */
	if (change->table->plan == NULL && change->table->map != NULL &&
		!change->cascades_logged && !feed->warned_of_cascades)
		feed->warned_of_cascades =
			warn_of_cascades(feed->values.source, change->table->def);
	feed->item.operation = (Operation) change->kind;
	feed->item.name = change->table->def->name;
	return true;
}

const FeedItem *
feed_next(Feed *feed)
{
	bool found = feed->table_changes != NIL && next_emptied_table(feed);

	while (!found)
	{
		const LogEntry *entry = next_entry(feed);

		if (entry == NULL)
			return NULL;
		feed->item.entry = entry;
		found = entry->change.statement
					? take_statement(feed, entry->change.statement)
					: take_row(feed, &entry->change);
	}
	if ((++feed->delivered == feed->request.max_changes || feed->waiting) &&
		feed->log != NULL)
		log_reader_stop_at_commit(feed->log);
	return &feed->item;
}

void
feed_error_context(void *feed)
{
	const FeedItem *item = &((Feed *) feed)->item;

	errcontext("%s of %s.%s at %s",
			   is_snapshot_row(item) ? "snapshot row"
									 : operation_names[item->operation],
			   printable(item->name.database),
			   item->name.table ? printable(item->name.table) : "*",
			   position_label(&item->entry->transaction->start));
}

void
feed_confirm(Feed *feed)
{
	Slot *slot = feed->request.slot;

	if (slot == NULL || !slot->consuming || feed->end == NULL ||
		feed->log != NULL)
		return;
	slot_advance(slot, &feed->request.selection, feed->end);
	feed->end = NULL;
}

FeedProgress
feed_progress(const Feed *feed)
{
	FeedProgress progress = feed->progress;

	if (feed->log != NULL)
	{
		Stream *stream = log_reader_stream(feed->log);
		uint64 events;
		uint64 bytes;

		stream_counts(stream, &events, &bytes);
		progress.to = *stream_position(stream);
		progress.events += events;
		progress.bytes += bytes;
	}
	return progress;
}

void
feed_close(Feed *feed)
{
	uint64 replaced = feed->values.replaced;

	if (replaced > 0 && !feed->request.quiet)
		ereport(
			WARNING, errcode(ERRCODE_WARNING),
			errmsg_plural("replaced %llu value that PostgreSQL cannot hold",
						  "replaced %llu values that PostgreSQL cannot hold",
						  replaced, (unsigned long long) replaced),
			errdetail(
				"A NUL in text or JSON becomes U+2400, and an invalid date becomes NULL."),
			errhint(
				"Set the option \"on_invalid_value\" to \"error\" to stop at the first."));
	if (feed->log != NULL)
		log_reader_close(feed->log);
	MemoryContextDelete(feed->context);
}
