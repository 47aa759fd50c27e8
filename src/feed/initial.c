/*
 * initial.c
 *		The present rows of the selected tables, as inserts.
 *
 * Each table is read by one query, which stands somewhere between two marks
 * in the log.  Before its rows are handed out, the log is read up to the high
 * mark.  If the table did not change between the marks, the rows hold exactly
 * at the high one.  Otherwise the query is dropped and made again, in the end
 * under a share lock, which makes the marks equal.
 *
 * A reader that asks for no position and reads no further cannot tell where
 * the rows stand.  For it only DDL spoils a query, and nothing is ever locked.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "common/glue.h"
#include "feed/initial.h"
#include "snapshot/snapshot.h"
#include "common/table_hash.h"

#define ATTEMPTS_WITHOUT_LOCK 3
#define MAX_ATTEMPTS 20

typedef enum Phase
{
	PHASE_BETWEEN_TABLES,
	PHASE_CATCHING_UP,
	PHASE_ROWS
} Phase;

struct InitialRead
{
	const Selection *selection;
	bool exact;
	ColumnChooser choose;
	void *choose_arg;
	MemoryContext context;
	SchemaHistory *history;
	List *unread;		  /* TableNames; the first is in progress */
	List *read;			  /* those whose rows are handed out */
	SourceOffset *offset; /* up to which the log is read */
	Connection *connection;
	Phase phase;

	/* Of the attempt in progress. */
	int attempt;
	StreamTable table;
	Watermarks marks;
	LogReader *log;
	bool spoiled;
	Transaction place;
	LogEntry row;
};

InitialRead *
initial_open(const Selection *selection, bool exact, ColumnChooser choose,
			 void *arg)
{
	InitialRead *initial = palloc0(sizeof(InitialRead));

	initial->selection = selection;
	initial->exact = exact;
	initial->choose = choose;
	initial->choose_arg = arg;
	initial->context = CurrentMemoryContext;
	initial->history = selection_history(selection);
	initial->offset =
		start_resolve(selection->source, &(Start){.kind = START_LATEST});
	initial->unread =
		history_list_tables(initial->history, &initial->offset->position);
	initial->table.context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc present rows", ALLOCSET_SMALL_SIZES);
	initial->row.change.kind = CHANGE_INSERT;
	initial->row.change.table = &initial->table;
	initial->row.transaction = &initial->place;
	return initial;
}

static TableName
current_name(const InitialRead *initial)
{
	return *(TableName *) linitial(initial->unread);
}

static void
finish_table(InitialRead *initial)
{
	MemoryContext old = MemoryContextSwitchTo(initial->context);

	if (initial->table.def != NULL)
		initial->read = lappend(initial->read, linitial(initial->unread));
	MemoryContextSwitchTo(old);
	initial->unread = list_delete_first(initial->unread);
	initial->attempt = 0;
	initial->phase = PHASE_BETWEEN_TABLES;
}

static void __attribute__((noreturn)) give_up(TableName name)
{
	ereport(
		ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
		errmsg("could not read the rows of %s at one position of the log",
			   table_name_label(name)),
		errdetail("The table was changed or locked during each of %d attempts.",
				  MAX_ATTEMPTS),
		errhint("Try again when it is less busy."));
}

/* The end of the log.  Its exact GTID set is the cheapest proof of a mark. */
static SourceOffset *
present_offset(Source *source)
{
	const ServerInfo *server = source_info(source);
	SourceOffset *offset;

	if (server->has_gtids && !server->is_mariadb)
		return start_resolve(source, &(Start){.kind = START_LATEST});
	offset = palloc0(sizeof(SourceOffset));
	offset->position = source_log_end(source, NULL);
	return offset;
}

/* Starts the query.  A table that is gone has no query, and no rows. */
static bool
start_query(InitialRead *initial)
{
	Source *source = initial->selection->source;
	TableDef *table = current_definition(source, current_name(initial));
	bool exact = initial->exact;

	initial->table.def = table;
	initial->table.plan = NULL;
	if (table == NULL)
	{
		initial->marks.high = source_log_end(source, NULL);
		initial->marks.low = initial->marks.high;
		return true;
	}
	return snapshot_begin(
		source, initial->connection, table,
		initial->choose ? initial->choose(initial->choose_arg, table) : NULL,
		&(KeyRange){0}, exact ? present_offset(source) : NULL,
		exact && initial->attempt > ATTEMPTS_WITHOUT_LOCK, &initial->marks);
}

static void
begin_attempt(InitialRead *initial)
{
	MemoryContext old = MemoryContextSwitchTo(initial->context);

	if (++initial->attempt > MAX_ATTEMPTS)
		give_up(current_name(initial));
	if (initial->connection == NULL)
		initial->connection = connection_open(initial->selection->source);
	MemoryContextReset(initial->table.context);
	MemoryContextSwitchTo(initial->table.context);
	if (start_query(initial))
	{
		initial->phase = PHASE_CATCHING_UP;
		initial->spoiled = false;
		if (position_compare(&initial->offset->position, &initial->marks.high) <
			0)
		{
			Start start = stored_start(initial->offset);

			initial->log = log_reader_open(initial->selection, initial->history,
										   &start, 0);
			log_reader_stop_at(initial->log, &initial->marks.high);
		}
	}
	MemoryContextSwitchTo(old);
}

static bool
is_among(List *names, TableName name)
{
	ListCell *cell;

	foreach(cell, names)
		if (table_name_equal(*(TableName *) lfirst(cell), name))
			return true;
	return false;
}

static bool
is_unread(const InitialRead *initial, TableName name)
{
	return is_among(initial->unread, name);
}

/*
 * A table that is renamed before its turn is read under its new name.  True if
 * a rename mixes up tables that are read with others, as a swap can.
 */
static bool
follow_renames(InitialRead *initial, const StatementOutcome *statement)
{
	MemoryContext old = MemoryContextSwitchTo(initial->context);
	bool mixes = false;
	ListCell *cell;

	foreach(cell, statement->changes)
	{
		const TableChange *change = lfirst(cell);

		if (change->kind != TABLE_RENAMED)
			continue;
		if (is_among(initial->read, change->name) ||
			is_among(initial->read, change->new_name))
			mixes = true;
		else if (is_unread(initial, change->name) &&
				 !is_unread(initial, change->new_name) &&
				 patterns_match(initial->selection->tables, change->new_name))
		{
			TableName *name = palloc(sizeof(TableName));

			*name = table_name_copy(change->new_name);
			initial->unread = lappend(initial->unread, name);
		}
	}
	MemoryContextSwitchTo(old);
	return mixes;
}

static bool
concerns(const TableChange *change, TableName name)
{
	return table_name_equal(change->name, name) ||
		   (change->kind == TABLE_RENAMED &&
			table_name_equal(change->new_name, name));
}

/*
 * Whether the entry makes the query in progress useless.  Any DDL does, since
 * the definition was read before the low mark.
 */
static bool
spoils_query(const InitialRead *initial, const LogEntry *entry)
{
	const StatementOutcome *statement = entry->change.statement;
	TableName name = current_name(initial);
	bool matters =
		initial->exact &&
		position_compare(&entry->transaction->start, &initial->marks.low) >= 0;
	ListCell *cell;

	if (statement == NULL)
		return matters &&
			   table_name_equal(entry->change.table->def->name, name);
	if (statement->effect == EFFECT_WRITE)
		return matters;
	if (statement->dropped_database != NULL)
		return strcmp(statement->dropped_database, name.database) == 0;
	foreach(cell, statement->changes)
		if (concerns(lfirst(cell), name))
			return true;
	return false;
}

/* Whether the rows that are still to be read will not show the entry. */
static bool
must_deliver(const InitialRead *initial, const LogEntry *entry)
{
	const StatementOutcome *statement = entry->change.statement;
	ListCell *cell;

	if (!initial->exact)
		return false;
	if (statement == NULL)
		return !is_unread(initial, entry->change.table->def->name);
	if (statement->effect == EFFECT_WRITE || statement->dropped_database)
		return initial->place.next_pos != 0;
	foreach(cell, statement->changes)
		if (!is_unread(initial, ((TableChange *) lfirst(cell))->name))
			return true;
	return false;
}

static void
end_catching_up(InitialRead *initial)
{
	if (initial->log != NULL)
	{
		MemoryContext old = MemoryContextSwitchTo(initial->context);

		initial->offset = log_reader_offset(initial->log);
		MemoryContextSwitchTo(old);
		log_reader_close(initial->log);
		initial->log = NULL;
	}
	if (initial->spoiled)
	{
		/* That is quicker than fetching the rows. */
		connection_close(initial->connection);
		initial->connection = NULL;
		initial->phase = PHASE_BETWEEN_TABLES;
	}
	else if (initial->table.def == NULL)
		finish_table(initial);
	else
	{
		initial->place.start = initial->marks.high;
		initial->place.next_pos = initial->marks.high.pos;
		initial->phase = PHASE_ROWS;
	}
}

static const LogEntry *
catch_up(InitialRead *initial)
{
	const LogEntry *entry;

	while (initial->log && (entry = log_reader_next(initial->log)) != NULL)
	{
		const StatementOutcome *statement = entry->change.statement;

		initial->spoiled |= spoils_query(initial, entry);
		if ((statement != NULL && follow_renames(initial, statement)) ||
			must_deliver(initial, entry))
			return entry;
	}
	end_catching_up(initial);
	return NULL;
}

static const LogEntry *
fetch_row(InitialRead *initial)
{
	initial->row.change.after =
		connection_fetch(initial->connection, initial->table.def->ncolumns);
	if (initial->row.change.after != NULL)
		return &initial->row;
	snapshot_end(initial->connection);
	finish_table(initial);
	return NULL;
}

const LogEntry *
initial_next(InitialRead *initial)
{
	const LogEntry *entry = NULL;

	while (entry == NULL && initial->unread != NIL)
	{
		CHECK_FOR_INTERRUPTS();
		if (initial->phase == PHASE_ROWS)
			entry = fetch_row(initial);
		else if (initial->phase == PHASE_CATCHING_UP)
			entry = catch_up(initial);
		else
			begin_attempt(initial);
	}
	return entry;
}

SourceOffset *
initial_close(InitialRead *initial)
{
	if (initial->connection != NULL)
		connection_close(initial->connection);
	return initial->offset;
}
