/*
 * past_table.c
 *		One table's rows as they were at a position of the log.
 *
 * First the log is read from that moment to its end, and the table's changes
 * are collected.  Then its query starts, and the log is read on to the query's
 * high watermark.  past_rows.c takes the changes back out of the query's rows.
 *
 * With a key, it does not matter which changes the query has seen: the log
 * alone tells the past of each row that has changed.  Without one, rows are
 * counted, so the query must reflect exactly the changes that were collected.
 *
 * The log is read again from the moment if the table gets a name that the
 * reader was not looking out for, or if DDL makes its key useless.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "common/compat.h"
#include "common/glue.h"
#include "common/table_hash.h"
#include "feed/binding.h"
#include "feed/past_layout.h"
#include "feed/past_table.h"
#include "feed/read_options.h"
#include "feed/unlogged.h"
#include "snapshot/condition.h"
#include "snapshot/snapshot.h"

#define MAX_ATTEMPTS 20
#define QUOTED_STATEMENT_BYTES 200

/* The last transaction that the table cannot be taken back through. */
typedef struct Barrier
{
	Transaction transaction;
	StringInfoData loss;	  /* empty if there is no barrier */
	StringInfoData statement; /* empty if it is not logged */
} Barrier;

struct PastTable
{
	const PastRequest *request;
	PastCounts *counts;
	MemoryContext context;
	TableName name; /* at the moment */
	List *names;	/* TableNames: that, and those that it is known to get */
	bool with_key;

	/* One reading of the log. */
	MemoryContext pass_context;
	MemoryContext entry_context;
	Selection selection;
	KeyGraph *graph;
	Lineage *lineage;
	PastRows *rows;
	const SourceOffset *read_until;
	Position last_change; /* of the followed columns */
	bool has_ddl;		  /* since the query's definition was read */
	Barrier barrier;

	/* The query; no connection once its rows have been fetched. */
	Connection *connection;
	PastLayout *layout;
	int ncolumns;
	bool is_filtered;

	Transaction place;
	LogEntry entry;
};

static char *
moment_label(const PastRequest *request)
{
	return request->time != 0 ? pstrdup(timestamptz_to_str(request->time))
							  : position_label(&request->moment->position);
}

#define errmsg_cannot_show(table)                                              \
	errmsg("cannot show table %s as it was at %s",                             \
		   table_name_label((table)->name), moment_label((table)->request))

/* The first time that surely comes after the commit, whatever its precision. */
static char *
time_after(TimestampTz commit)
{
	return pstrdup(timestamptz_to_str(
		commit + (commit % USECS_PER_SEC == 0 ? USECS_PER_SEC : 1)));
}

static void
raise_barrier(const PastTable *table)
{
	const Barrier *barrier = &table->barrier;
	const Transaction *transaction = &barrier->transaction;

	ereport(
		ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		errmsg_cannot_show(table),
		barrier->statement.len > 0
			? errdetail("The statement \"%s\" at %s %s.",
						barrier->statement.data,
						position_label(&transaction->start), barrier->loss.data)
			: errdetail("The transaction at %s %s.",
						position_label(&transaction->start),
						barrier->loss.data),
		table->lineage->exists
			? errhint(
				  "The earliest moment that can be shown is as_of '%s', or as_of_file '%s' with as_of_pos '%llu'.",
				  time_after(transaction->commit_time),
				  printable(transaction->start.file),
				  (unsigned long long) transaction->next_pos)
			: errhint(
				  "No moment can be shown, since the table is gone.  mysql_cdc.changes() has the rows that are in the log."));
}

static void
set_barrier(PastTable *table, const LogEntry *entry, const char *loss)
{
	Barrier *barrier = &table->barrier;
	const char *text = "";

	if (entry->change.statement != NULL)
		text = printable(entry->change.statement->text);
	else if (entry->query != NULL && entry->gap == NULL)
		text = text_to_cstring(entry->query);
	barrier->transaction = *entry->transaction;
	resetStringInfo(&barrier->loss);
	appendStringInfoString(&barrier->loss, loss);
	resetStringInfo(&barrier->statement);
	appendStringInfoString(&barrier->statement,
						   abbreviate(text, QUOTED_STATEMENT_BYTES));
}

/* MariaDB and MySQL 5.7 log only the second of a commit. */
static void
check_time(const PastTable *table, const Transaction *transaction)
{
	TimestampTz time = table->request->time;

	if (time % USECS_PER_SEC != 0 &&
		transaction->commit_time == time - time % USECS_PER_SEC)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg_cannot_show(table),
			errdetail(
				"The transaction at %s changed it within that second, and the server logs only whole seconds.",
				position_label(&transaction->start)),
			errhint(
				"Give a whole second, or the options \"as_of_file\" and \"as_of_pos\"."));
}

static void
raise_unlogged(const PastTable *table, const char *evidence)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg_cannot_show(table),
			errdetail("It has been changed with logging off: %s.", evidence),
			errhint("Ask for a moment after that change."));
}

static void
begin_lineage(PastTable *table, const Position *at)
{
	MemoryContext old = MemoryContextSwitchTo(table->pass_context);

	table->lineage =
		lineage_begin(key_graph_history(table->graph), table->name,
					  table->request->columns, table->with_key, at);
	if (table->rows != NULL)
		past_rows_free(table->rows);
	table->rows = past_rows_create(table->lineage->nused,
								   lineage_has_key(table->lineage));
	MemoryContextSwitchTo(old);
}

static PastLayout *
make_layout(PastTable *table, const StreamTable *source)
{
	MemoryContext old = MemoryContextSwitchTo(table->pass_context);
	PastLayout *layout =
		past_layout_create(table->selection.source, table->lineage,
						   table->request->columns, table->name, source);

	MemoryContextSwitchTo(old);
	return layout;
}

static void
take_row(PastTable *table, const LogEntry *entry)
{
	const Change *change = &entry->change;
	StreamTable *source = change->table;
	const char *lacking;

	if (source->plan == NULL)
	{
		if (!table->lineage->exists ||
			!table_name_equal(source->def->name, table->lineage->name))
			return;
		if ((source->plan = make_layout(table, source)) == NULL)
			raise_unlogged(table,
						   "its rows in the log lack one of its columns");
	}
	if (!past_layout_is_changed(source->plan, change))
		return;
	check_time(table, entry->transaction);
	table->last_change = entry->transaction->start;
	lacking = past_layout_add_change(source->plan, table->rows, change);
	if (lacking != NULL)
		set_barrier(
			table, entry,
			psprintf("logged a partial row image, without column \"%s\"",
					 printable(lacking)));
}

static void
take_statement(PastTable *table, const LogEntry *entry)
{
	const StatementOutcome *statement = entry->change.statement;
	const char *loss;

	if (statement_may_write_table(statement, table->lineage->name))
	{
		if (table->selection.returns_gaps)
			set_barrier(table, entry, "was logged without its rows");
		else
			report_statement_write(&table->selection, entry, false);
	}
	table->has_ddl |= lineage_is_touched(table->lineage, statement);
	loss = lineage_follow(table->lineage, statement);
	if (loss == NULL)
		return;

	/* Go on as a reader from here would, to find the last barrier. */
	set_barrier(table, entry, loss);
	begin_lineage(table, &entry->transaction->start);
}

static void
take_entry(PastTable *table, const LogEntry *entry)
{
	const char *loss = NULL;

	if (entry->gap != NULL)
		loss = lineage_follow_gap(table->lineage, entry->gap);
	else if (entry->cascade != NULL)
		loss = lineage_follow_cascade(table->lineage, entry->cascade);
	else if (entry->change.statement != NULL)
		take_statement(table, entry);
	else
		take_row(table, entry);
	if (loss != NULL)
		set_barrier(table, entry, loss);
}

static void
add_name(PastTable *table, TableName name)
{
	MemoryContext old = MemoryContextSwitchTo(table->context);
	TableName *copy = palloc(sizeof(TableName));

	*copy = table_name_copy(name);
	table->names = lappend(table->names, copy);
	MemoryContextSwitchTo(old);
}

/* Whether the log must be read again.  If so, prepares for that. */
static bool
must_start_over(PastTable *table)
{
	if (table->lineage->key_lost)
		table->with_key = false;
	else if (!table_name_is_among(table->lineage->name, table->names))
		add_name(table, table->lineage->name);
	else
		return false;
	return true;
}

/* Reads on to "until", or to the end.  Returns false to start over. */
static bool
read_log(PastTable *table, const Position *until)
{
	Start start = stored_start(table->read_until);
	LogReader *log =
		log_reader_open(&table->selection, table->graph, &start, 0);
	const LogEntry *entry;
	bool goes_on = true;
	uint64 events;
	uint64 bytes;

	if (until != NULL)
		log_reader_stop_at(log, until);
	while (goes_on && (entry = log_reader_next(log)) != NULL)
	{
		MemoryContext old = MemoryContextSwitchTo(table->entry_context);

		take_entry(table, entry);
		MemoryContextSwitchTo(old);
		MemoryContextReset(table->entry_context);
		goes_on = !must_start_over(table);
	}
	stream_counts(log_reader_stream(log), &events, &bytes);
	table->counts->events += events;
	table->counts->bytes += bytes;
	if (goes_on)
		table->read_until = stream_offset(log_reader_stream(log));
	log_reader_close(log);
	if (goes_on && table->barrier.loss.len > 0)
		raise_barrier(table);
	return goes_on;
}

static Patterns *
patterns_of(List *names)
{
	ArrayBuildState *array = NULL;

	foreach_ptr(TableName, name, names)
		array = accumArrayResult(array,
								 CStringGetTextDatum(pattern_for_name(*name)),
								 false, TEXTOID, CurrentMemoryContext);
	return patterns_from_array(
		DatumGetArrayTypeP(makeArrayResult(array, CurrentMemoryContext)));
}

static void
begin_pass(PastTable *table)
{
	Selection *selection = &table->selection;

	if (table->rows != NULL)
		past_rows_free(table->rows);
	table->rows = NULL;
	MemoryContextReset(table->pass_context);
	*selection = *table->request->selection;
	selection->tables = patterns_of(table->names);
	selection->needs_query = true;
	selection->returns_gaps =
		option_report_level(selection->options, "on_statement", ERROR) == ERROR;
	table->graph = key_graph_create(
		selection, on_cascade_option(selection->options, ON_CASCADE_ERROR) !=
					   ON_CASCADE_IGNORE);
	table->read_until = table->request->moment;
	table->last_change = (Position){0};
	initStringInfo(&table->barrier.loss);
	initStringInfo(&table->barrier.statement);
	begin_lineage(table, &table->read_until->position);
}

/* The request's conditions as SQL on today's table, or NULL. */
static char *
source_condition(const PastTable *table, const TableDef *def)
{
	StringInfo sql = makeStringInfo();

	foreach_ptr(Condition, condition, table->request->conditions)
		for (int i = 0; i < table->lineage->nused; i++)
		{
			const char *name = table->lineage->columns[i].name;

			if (name != NULL && strcmp(list_nth(table->request->columns, i),
									   condition->column) == 0)
				append_condition(sql,
								 &def->columns[find_visible_column(def, name)],
								 condition);
		}
	return sql->len > 0 ? sql->data : NULL;
}

/* Returns false if the log must be read on before another try. */
static bool
start_query(PastTable *table, bool exact, Watermarks *watermarks)
{
	Source *source = table->selection.source;
	TableDef *def = current_definition(source, table->lineage->name);
	KeyRange range = {0};

	table->has_ddl = false;
	table->layout = def ? make_layout(table, &(StreamTable){.def = def}) : NULL;
	if (table->layout == NULL)
		return false;
	table->ncolumns = def->ncolumns;
	range.condition = source_condition(table, def);
	table->is_filtered = range.condition != NULL;
	return snapshot_begin(
		source, table->connection, def, past_layout_wanted(table->layout),
		table->is_filtered || lineage_has_key(table->lineage) ? &range : NULL,
		snapshot_current_offset(source), exact, watermarks);
}

/* Whether the collected changes take the query's rows back to the moment. */
static bool
query_is_usable(const PastTable *table, const Watermarks *watermarks)
{
	return !table->has_ddl &&
		   (lineage_has_key(table->lineage) ||
			table->last_change.file[0] == '\0' ||
			position_compare(&table->last_change, &watermarks->low) < 0);
}

/* Reads the log and starts the query.  Returns false to start over. */
static bool
try_pass(PastTable *table)
{
	begin_pass(table);
	if (!read_log(table, NULL))
		return false;
	if (!table->lineage->exists)
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_TABLE), errmsg_cannot_show(table),
			errdetail(
				"The server has no such table, and the log since then does not tell of one."));

	for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++)
	{
		Watermarks watermarks;
		bool started;

		table->connection = connection_open(table->selection.source);
		started =
			start_query(table, attempt > 0 && !lineage_has_key(table->lineage),
						&watermarks);
		if (!read_log(table, started ? &watermarks.high : NULL))
			return false;
		if (started && query_is_usable(table, &watermarks))
			return true;
		connection_close(table->connection);
	}
	if (table->layout == NULL)
		raise_unlogged(table, "it is gone, or lacks one of its columns");
	ereport(
		ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE), errmsg_cannot_show(table),
		errdetail("The table was changed or locked during each of %d attempts.",
				  MAX_ATTEMPTS),
		errhint("Try again when it is less busy."));
}

PastTable *
past_table_open(const PastRequest *request, TableName name, PastCounts *counts)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc past table", ALLOCSET_SMALL_SIZES);
	PastTable *table = MemoryContextAllocZero(context, sizeof(PastTable));
	MemoryContext old;

	table->request = request;
	table->counts = counts;
	table->context = context;
	table->name = name;
	table->with_key = true;
	table->pass_context = AllocSetContextCreate(context, "mysql_cdc past rows",
												ALLOCSET_DEFAULT_SIZES);
	table->entry_context = AllocSetContextCreate(context, "mysql_cdc past row",
												 ALLOCSET_DEFAULT_SIZES);
	table->place.start = request->moment->position;
	table->place.next_pos = table->place.start.pos;
	table->entry = (LogEntry){.change.kind = CHANGE_INSERT,
							  .is_snapshot_row = true,
							  .transaction = &table->place};
	add_name(table, name);

	old = MemoryContextSwitchTo(table->pass_context);
	while (!try_pass(table))
		CHECK_FOR_INTERRUPTS();
	MemoryContextSwitchTo(old);
	return table;
}

/* Fetches rows until one has not changed since the moment. */
static PastRow
next_unchanged(PastTable *table)
{
	const Cell *cells;

	while ((cells = connection_fetch(table->connection, table->ncolumns)) !=
		   NULL)
	{
		MemoryContext old = MemoryContextSwitchTo(table->entry_context);
		PastRow row =
			past_layout_add_current(table->layout, table->rows, cells);

		MemoryContextSwitchTo(old);
		MemoryContextReset(table->entry_context);
		table->counts->rows++;
		if (row.cells != NULL)
			return row;
		CHECK_FOR_INTERRUPTS();
	}
	connection_close(table->connection);
	table->connection = NULL;
	return (PastRow){0};
}

const LogEntry *
past_table_next(PastTable *table)
{
	PastRow row = table->connection ? next_unchanged(table) : (PastRow){0};

	if (row.cells == NULL)
		row = past_rows_next(table->rows);
	if (past_rows_are_short(table->rows) && !table->is_filtered)
		raise_unlogged(table, "it lacks a row that the log has added");
	if (row.cells == NULL)
		return NULL;
	table->entry.change.table = past_layout_table(row.layout);
	table->entry.change.after = row.cells;
	return &table->entry;
}

void
past_table_close(PastTable *table)
{
	past_rows_free(table->rows);
	MemoryContextDelete(table->context);
}
