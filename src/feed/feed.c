/*
 * feed.c
 *		What one scan or one call reads: its changes, from its start to its end.
 *
 * A feed first reads either a snapshot of its tables, or the log up to the
 * current end.  If that gave no change and the reader asked to wait, it then
 * follows the log until a transaction changes one of its tables.
 *
 * A feed of the past returns nothing but each table's rows at its start.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "common/compat.h"
#include "common/glue.h"
#include "common/time_zone.h"
#include "common/table_hash.h"
#include "feed/feed.h"
#include "feed/read_options.h"
#include "feed/renames.h"
#include "feed/unlogged.h"

const char *const operation_names[] = {
	[OPERATION_INSERT] = "insert", [OPERATION_UPDATE] = "update",
	[OPERATION_DELETE] = "delete", [OPERATION_TRUNCATE] = "truncate",
	[OPERATION_DDL] = "ddl",	   [OPERATION_CASCADE] = "cascade"};

struct Feed
{
	FeedRequest request;
	MemoryContext context;
	ConvertContext values;
	OnCascade on_cascade;
	KeyGraph *graph;
	Renames *renames;

	/* At most one of these is set; none at the end. */
	SnapshotReader *snapshot;
	LogReader *log;
	PastTable *past;

	PastRequest past_request;
	PastCounts past_counts;
	List *past_names; /* the TableNames that are still to be read */

	bool resumes_snapshot;
	bool waiting;
	bool stopping; /* it has enough changes, and may not reach the end */
	SlotRead
		read; /* "to" is NULL until a part ends, and once the slot has moved */
	FeedProgress progress;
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

	feed->log =
		log_reader_open(&request->selection, feed->graph, start, wait_ms);
	feed->waiting = wait_ms > 0;
	if (!feed->waiting)
		log_reader_stop_at(feed->log, &request->until);
	if (feed->progress.from.file[0] == '\0')
		feed->progress.from = *stream_position(log_reader_stream(feed->log));
	if (feed->read.from.file[0] == '\0')
		feed->read.from = feed->progress.from;
}

static void
open_readers(Feed *feed)
{
	const FeedRequest *request = &feed->request;
	const Selection *selection = &request->selection;
	Slot *slot = request->slot;
	bool is_snapshot = request->start.kind == START_INITIAL;
	bool uses_log = !is_snapshot || request->needs_positions || slot ||
					request->wait_ms > 0;
	bool with_parents = uses_log && feed->on_cascade != ON_CASCADE_IGNORE;

	if (uses_log)
		check_log_filters(selection);
	feed->graph = slot ? slot_key_graph(slot, selection, with_parents)
					   : key_graph_create(selection, with_parents);
	feed->read.history = key_graph_history(feed->graph);
	if (!is_snapshot)
	{
		open_log(feed, &request->start, 0);
		return;
	}
	feed->resumes_snapshot =
		slot != NULL && slot->stored.snapshot.unread != NIL;
	feed->snapshot = snapshot_reader_open(
		&(SnapshotRequest){selection, feed->graph, slot, uses_log,
						   !request->rows_only, request->columns});
	feed->read.from = *snapshot_reader_began(feed->snapshot);
}

static void
open_past(Feed *feed)
{
	const FeedRequest *request = &feed->request;
	const Selection *selection = &request->selection;

	Assert(request->start.kind == START_STORED);
	check_log_filters(selection);
	feed->past_request =
		(PastRequest){selection, &request->start.offset, request->start.time,
					  request->columns, request->conditions};
	feed->past_names =
		patterns_have_wildcards(selection->tables)
			? history_list_tables(
				  key_graph_history(key_graph_create(selection, false)),
				  &request->start.offset.position)
			: patterns_exact_names(selection->tables);
}

static const LogEntry *
next_past_row(Feed *feed)
{
	const LogEntry *entry = NULL;

	while (feed->past == NULL || (entry = past_table_next(feed->past)) == NULL)
	{
		MemoryContext old;

		if (feed->past != NULL)
			past_table_close(feed->past);
		feed->past = NULL;
		if (feed->past_names == NIL)
			break;
		old = MemoryContextSwitchTo(feed->context);
		feed->past = past_table_open(&feed->past_request,
									 *(TableName *) linitial(feed->past_names),
									 &feed->past_counts);
		feed->past_names = list_delete_first(feed->past_names);
		MemoryContextSwitchTo(old);
	}
	return entry;
}

/* The position from which a foreign table's columns are followed, or NULL. */
static const Position *
renames_since(const Feed *feed)
{
	if (feed->request.narrowed_from_earliest)
		return NULL;
	return feed->request.table_start.file[0] != '\0'
			   ? &feed->request.table_start
			   : &feed->read.from;
}

Feed *
feed_open(const FeedRequest *request)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc feed", ALLOCSET_DEFAULT_SIZES);
	MemoryContext old = MemoryContextSwitchTo(context);
	Feed *feed = palloc0(sizeof(Feed));
	List *options = request->selection.options;

	Assert(request->start.kind != START_UNSPECIFIED);
	Assert(request->slot == NULL || request->until.file[0] == '\0');

	/* Copy the request, since the readers keep pointers into it. */
	feed->request = *request;
	feed->request.selection.in_batches = request->max_changes > 0;
	feed->context = context;
	feed->item.feed = feed;
	feed->item.values = &feed->values;
	feed->item.columns = request->selection.columns;
	feed->database_drop = list_make1(palloc0(sizeof(TableChange)));
	feed->values.source = request->selection.source;
	feed->values.invalid_is_error = invalid_values_are_errors(options);
	feed->values.time_zone = time_zone_option(options);
	feed->on_cascade = on_cascade_option(
		options, request->rows_only ? ON_CASCADE_ERROR : ON_CASCADE_MARK);
	feed->read.as_of = GetCurrentTimestamp();
	if (request->is_past)
		open_past(feed);
	else
	{
		open_readers(feed);
		feed->renames = renames_create(feed->read.history, renames_since(feed),
									   request->slot);
	}
	MemoryContextSwitchTo(old);
	return feed;
}

/*
 * Closes the reader that has run out, and opens the next one if there is any.
 */
static void
end_part(Feed *feed)
{
	MemoryContext old = MemoryContextSwitchTo(feed->context);
	const FeedRequest *request = &feed->request;
	bool must_wait =
		feed->delivered == 0 && request->wait_ms > 0 && !feed->waiting;

	/* The log has grown since a resumed snapshot read its last table. */
	bool must_catch_up =
		feed->snapshot && feed->resumes_snapshot && !feed->stopping;

	if (feed->snapshot != NULL)
	{
		feed->read.from = *snapshot_reader_began(feed->snapshot);
		feed->read.to = snapshot_reader_close(feed->snapshot);
	}
	else
	{
		if (must_wait || request->slot != NULL)
			feed->read.to = stream_offset(log_reader_stream(feed->log));
		feed->progress = feed_progress(feed);
		log_reader_close(feed->log);
	}
	feed->snapshot = NULL;
	feed->log = NULL;
	if (must_catch_up || must_wait)
	{
		Start start = stored_start(feed->read.to);

		open_log(feed, &start, must_catch_up ? 0 : request->wait_ms);
	}
	MemoryContextSwitchTo(old);
}

static const LogEntry *
next_entry(Feed *feed)
{
	if (feed->request.is_past)
		return next_past_row(feed);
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

	/* What lies before the scan's window must not make it fail. */
	request.selection.options =
		list_concat(list_make3(text_option("on_statement", "warn"),
							   text_option("on_ddl", "warn"),
							   text_option("on_cascade", "ignore")),
					request.selection.options);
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

/* Whether an ALTER TABLE may have changed values that the reader uses. */
static bool
rewrites_used_column(const Feed *feed, const TableChange *change)
{
	bool rewrites_any = false;

	for (int i = 0; i < change->after->ncolumns; i++)
		rewrites_any |= change->origins[i].rewritten;
	foreach_ptr(char, name, feed->request.columns)
	{
		int column = feed_find_column(&feed->item, change->after, name);
		const ColumnOrigin *origin;
		const TableColumn *after;

		if (column < 0 || change->origins[column].old_column < 0)
			continue;
		origin = &change->origins[column];
		after = &change->after->columns[column];

		/* Fewer digits round the values, which a changelog cannot show. */
		if (origin->rewritten || (rewrites_any && after->generated) ||
			after->scale < change->before->columns[origin->old_column].scale)
			return true;
	}
	return false;
}

/*
 * Whether a name that a slot's consumer uses now means another column.  Each
 * row is still right for its time, but no longer builds on the earlier rows.
 */
static bool
reuses_used_name(const Feed *feed, const TableChange *change)
{
	if (feed->request.slot == NULL || change->kind != TABLE_ALTERED ||
		change->origins == NULL)
		return false;
	foreach_ptr(char, name, feed->request.columns)
		if (renames_name_is_reused(feed->renames, change, name,
								   &feed->item.entry->transaction->start))
			return true;
	return false;
}

/* Whether the reader's rows differ after the DDL, with no row to say so. */
static bool
hides_changes(const Feed *feed, const TableChange *change)
{
	const Patterns *tables = feed->request.selection.tables;

	if (change->kind == TABLE_RENAMED)
		return feed->request.needs_table_names ||
			   !patterns_match(tables, change->name) ||
			   !patterns_match(tables, change->new_name);

	/* CREATE TABLE ... SELECT has been reported as a write already. */
	if (feed->item.entry->change.statement->effect == EFFECT_WRITE)
		return false;
	if (!change->keeps_rows)
		return change->rows_unknown != NULL;
	return change->kind == TABLE_ALTERED && rewrites_used_column(feed, change);
}

/*
 * The default of on_ddl.  Rows that surely came or went are always an error.
 * Other DDL is one only for a slot, whose consumer builds on the rows that it
 * has had, and not if the only doubt is what the table was like before.
 */
static int
default_ddl_level(const Feed *feed, const TableChange *change)
{
	bool is_in_doubt = change->kind == TABLE_ALTERED &&
					   change->before != NULL &&
					   table_has_unknown(change->before, UNKNOWN_TO_READ);

	return change->replaces_rows || (feed->request.slot != NULL && !is_in_doubt)
			   ? ERROR
			   : WARNING;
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
		if (hides_changes(feed, change))
			report_unlogged_ddl(&feed->request.selection, feed->item.entry,
								change, default_ddl_level(feed, change),
								feed->request.quiet);
		else if (reuses_used_name(feed, change))
			report_unlogged_ddl(&feed->request.selection, feed->item.entry,
								change, WARNING, feed->request.quiet);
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

	if (statement_may_write(statement, feed->request.selection.tables))
		report_statement_write(&feed->request.selection, feed->item.entry,
							   feed->request.quiet);
	if (statement->dropped_database != NULL)
		changes = database_drop(feed, statement->dropped_database);
	if (changes == NIL)
		return false;
	renames_invalidate(feed->renames);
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

/* Makes the next item from an entry.  Returns false if it gives none. */
static bool
take_entry(Feed *feed, const LogEntry *entry)
{
	feed->item.entry = entry;
	if (entry->change.statement != NULL)
		return take_statement(feed, entry->change.statement);
	if (entry->cascade != NULL && feed->on_cascade == ON_CASCADE_ERROR)
		reject_cascade(entry);
	feed->item.operation =
		entry->cascade ? OPERATION_CASCADE : (Operation) entry->change.kind;
	feed->item.name = entry_table(entry)->name;
	return entry->cascade == NULL || feed->on_cascade == ON_CASCADE_MARK;
}

/* Ends the feed as soon as another can go on from there. */
static void
stop_early(Feed *feed)
{
	const LogEntry *entry = feed->item.entry;

	if (feed->log != NULL)
		log_reader_stop_at_commit(feed->log);
	else if (feed->request.slot != NULL)
		snapshot_reader_stop(feed->snapshot);
	feed->stopping = true;
	feed->read.as_of =
		entry->is_snapshot_row
			? 0
			: source_time_to_local(feed->values.source,
								   entry->transaction->commit_time);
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
		found = take_entry(feed, entry);
	}
	if (++feed->delivered == feed->request.max_changes || feed->waiting)
		stop_early(feed);
	return &feed->item;
}

int
feed_find_column(const FeedItem *item, const TableDef *table, const char *name)
{
	int column = item->feed->request.is_past
					 ? find_visible_column(table, name)
					 : renames_find_column(item->feed->renames, table, name,
										   &item->entry->transaction->start);
	TableOptions options = column_lists_options(item->columns, table->name);

	if (column >= 0 &&
		table_options_exclude(&options, table->columns[column].name))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("the slot leaves out column \"%s\" of %s",
					   printable(name), table_name_label(table->name)),
				errhint("Leave the column out of the query."));
	return column;
}

void
feed_error_context(void *feed)
{
	const FeedItem *item = &((Feed *) feed)->item;

	errcontext("%s of %s.%s at %s",
			   item->entry->is_snapshot_row ? "snapshot row"
											: operation_names[item->operation],
			   printable(item->name.database),
			   item->name.table ? printable(item->name.table) : "*",
			   position_label(&item->entry->transaction->start));
}

void
feed_confirm(Feed *feed)
{
	Slot *slot = feed->request.slot;

	if (slot == NULL || !slot->consuming || feed->read.to == NULL ||
		feed->log != NULL)
		return;
	feed->read.had_changes = feed->delivered > 0;
	slot_advance(slot, &feed->request.selection, &feed->read);
	feed->read.to = NULL;
}

FeedProgress
feed_progress(const Feed *feed)
{
	FeedProgress progress = feed->progress;

	progress.events += feed->past_counts.events;
	progress.bytes += feed->past_counts.bytes;
	progress.source_rows = feed->past_counts.rows;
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
	if (feed->past != NULL)
		past_table_close(feed->past);
	MemoryContextDelete(feed->context);
}
