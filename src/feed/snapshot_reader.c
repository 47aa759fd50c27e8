/*
 * snapshot_reader.c
 *		A snapshot of the selected tables, returned as inserts.
 *
 * Each table is read by one query, whose result reflects some point between a
 * low and a high watermark in the log.  Before the rows are returned, the log
 * is read up to the high watermark.  If the table did not change between the
 * two, the rows are exactly its contents at the high one.  Otherwise the query
 * is cancelled and tried again, finally under a share lock, which makes the
 * watermarks equal.
 *
 * A reader that neither asks for positions nor goes on to read the log cannot
 * tell which point the rows reflect.  It needs no exact snapshot: only DDL
 * forces a retry, and nothing is locked.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "common/compat.h"
#include "common/glue.h"
#include "common/table_hash.h"
#include "feed/snapshot_reader.h"
#include "snapshot/snapshot.h"

#define ATTEMPTS_WITHOUT_LOCK 3
#define MAX_ATTEMPTS 20

typedef enum Phase
{
	PHASE_BETWEEN_TABLES,
	PHASE_CATCHING_UP,
	PHASE_ROWS
} Phase;

struct SnapshotReader
{
	const Selection *selection;
	bool exact;
	ColumnChooser choose;
	void *choose_arg;
	MemoryContext context;
	SchemaHistory *history;
	List *unread;		  /* TableNames; the first is in progress */
	List *read;			  /* TableNames whose rows have been returned */
	SourceOffset *offset; /* up to which the log is read */
	Connection *connection;
	Phase phase;

	/* The current attempt to read the first unread table. */
	int attempt;
	StreamTable table;
	Watermarks watermarks;
	LogReader *log;
	bool must_retry;
	Transaction place; /* the position that the rows are given */
	LogEntry row;
};

SnapshotReader *
snapshot_reader_open(const Selection *selection, bool exact,
					 ColumnChooser choose, void *arg)
{
	SnapshotReader *reader = palloc0(sizeof(SnapshotReader));

	reader->selection = selection;
	reader->exact = exact;
	reader->choose = choose;
	reader->choose_arg = arg;
	reader->context = CurrentMemoryContext;
	reader->history = selection_history(selection);
	reader->offset = start_resolve(source_log(selection->source),
								   &(Start){.kind = START_LATEST});
	reader->unread =
		history_list_tables(reader->history, &reader->offset->position);
	reader->table.context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc snapshot", ALLOCSET_SMALL_SIZES);
	reader->row.change.kind = CHANGE_INSERT;
	reader->row.change.table = &reader->table;
	reader->row.transaction = &reader->place;
	return reader;
}

static TableName
current_name(const SnapshotReader *reader)
{
	return *(TableName *) linitial(reader->unread);
}

static void
finish_table(SnapshotReader *reader)
{
	MemoryContext old = MemoryContextSwitchTo(reader->context);

	if (reader->table.def != NULL)
		reader->read = lappend(reader->read, linitial(reader->unread));
	MemoryContextSwitchTo(old);
	reader->unread = list_delete_first(reader->unread);
	reader->attempt = 0;
	reader->phase = PHASE_BETWEEN_TABLES;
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

/*
 * The end of the log, with its exact GTID set where there is one: that is the
 * cheapest way for snapshot_begin() to establish the low watermark.
 */
static SourceOffset *
current_offset(Source *source)
{
	const ServerInfo *server = source_info(source);
	SourceOffset *offset;

	if (server->has_gtids && !server->is_mariadb)
		return start_resolve(source_log(source),
							 &(Start){.kind = START_LATEST});
	offset = palloc0(sizeof(SourceOffset));
	offset->position = source_log_end(source, NULL);
	return offset;
}

/*
 * Starts the table's query.  Returns false if that must be tried again.  A
 * table that no longer exists needs no query, and gives no rows.
 */
static bool
start_query(SnapshotReader *reader)
{
	Source *source = reader->selection->source;
	TableDef *table = current_definition(source, current_name(reader));
	bool exact = reader->exact;

	reader->table.def = table;
	reader->table.plan = NULL;
	if (table == NULL)
	{
		reader->watermarks.high = source_log_end(source, NULL);
		reader->watermarks.low = reader->watermarks.high;
		return true;
	}
	return snapshot_begin(
		source, reader->connection, table,
		reader->choose ? reader->choose(reader->choose_arg, table) : NULL,
		&(KeyRange){0}, exact ? current_offset(source) : NULL,
		exact && reader->attempt > ATTEMPTS_WITHOUT_LOCK, &reader->watermarks);
}

static void
begin_attempt(SnapshotReader *reader)
{
	MemoryContext old = MemoryContextSwitchTo(reader->context);

	if (++reader->attempt > MAX_ATTEMPTS)
		give_up(current_name(reader));
	if (reader->connection == NULL)
		reader->connection = connection_open(reader->selection->source);
	MemoryContextReset(reader->table.context);
	MemoryContextSwitchTo(reader->table.context);
	if (start_query(reader))
	{
		reader->phase = PHASE_CATCHING_UP;
		reader->must_retry = false;
		if (position_compare(&reader->offset->position,
							 &reader->watermarks.high) < 0)
		{
			Start start = stored_start(reader->offset);

			reader->log =
				log_reader_open(reader->selection, reader->history, &start, 0);
			log_reader_stop_at(reader->log, &reader->watermarks.high);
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
is_unread(const SnapshotReader *reader, TableName name)
{
	return is_among(reader->unread, name);
}

/*
 * Queues a table that is renamed before its turn under its new name.  Returns
 * true if the rename involves a table that has been read already, as a swap
 * can; the reader must then be told of it.
 */
static bool
follow_renames(SnapshotReader *reader, const StatementOutcome *statement)
{
	MemoryContext old = MemoryContextSwitchTo(reader->context);
	bool mixes = false;

	foreach_ptr(TableChange, change, statement->changes)
	{
		if (change->kind != TABLE_RENAMED)
			continue;
		if (is_among(reader->read, change->name) ||
			is_among(reader->read, change->new_name))
			mixes = true;
		else if (is_unread(reader, change->name) &&
				 !is_unread(reader, change->new_name) &&
				 patterns_match(reader->selection->tables, change->new_name))
		{
			TableName *name = palloc(sizeof(TableName));

			*name = table_name_copy(change->new_name);
			reader->unread = lappend(reader->unread, name);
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
 * Whether the entry forces a retry of the current query.  DDL on the table does
 * so even before the low watermark, since the definition was read before that.
 */
static bool
invalidates_query(const SnapshotReader *reader, const LogEntry *entry)
{
	const StatementOutcome *statement = entry->change.statement;
	TableName name = current_name(reader);
	bool matters =
		reader->exact && position_compare(&entry->transaction->start,
										  &reader->watermarks.low) >= 0;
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

/*
 * Whether the entry must be returned, because no query still to come will
 * reflect it.
 */
static bool
must_deliver(const SnapshotReader *reader, const LogEntry *entry)
{
	const StatementOutcome *statement = entry->change.statement;
	ListCell *cell;

	if (!reader->exact)
		return false;
	if (statement == NULL)
		return !is_unread(reader, entry->change.table->def->name);
	if (statement->effect == EFFECT_WRITE || statement->dropped_database)
		return reader->place.next_pos != 0;
	foreach(cell, statement->changes)
		if (!is_unread(reader, ((TableChange *) lfirst(cell))->name))
			return true;
	return false;
}

static void
end_catching_up(SnapshotReader *reader)
{
	if (reader->log != NULL)
	{
		MemoryContext old = MemoryContextSwitchTo(reader->context);

		reader->offset = stream_offset(log_reader_stream(reader->log));
		MemoryContextSwitchTo(old);
		log_reader_close(reader->log);
		reader->log = NULL;
	}
	if (reader->must_retry)
	{
		/* Closing the connection is quicker than draining its rows. */
		connection_close(reader->connection);
		reader->connection = NULL;
		reader->phase = PHASE_BETWEEN_TABLES;
	}
	else if (reader->table.def == NULL)
		finish_table(reader);
	else
	{
		reader->place.start = reader->watermarks.high;
		reader->place.next_pos = reader->watermarks.high.pos;
		reader->phase = PHASE_ROWS;
	}
}

/* Reads the log up to the high watermark.  Returns each entry to deliver. */
static const LogEntry *
catch_up(SnapshotReader *reader)
{
	const LogEntry *entry;

	while (reader->log && (entry = log_reader_next(reader->log)) != NULL)
	{
		const StatementOutcome *statement = entry->change.statement;

		reader->must_retry |= invalidates_query(reader, entry);
		if ((statement != NULL && follow_renames(reader, statement)) ||
			must_deliver(reader, entry))
			return entry;
	}
	end_catching_up(reader);
	return NULL;
}

static const LogEntry *
fetch_row(SnapshotReader *reader)
{
	reader->row.change.after =
		connection_fetch(reader->connection, reader->table.def->ncolumns);
	if (reader->row.change.after != NULL)
		return &reader->row;
	snapshot_end(reader->connection);
	finish_table(reader);
	return NULL;
}

const LogEntry *
snapshot_reader_next(SnapshotReader *reader)
{
	const LogEntry *entry = NULL;

	while (entry == NULL && reader->unread != NIL)
	{
		CHECK_FOR_INTERRUPTS();
		if (reader->phase == PHASE_ROWS)
			entry = fetch_row(reader);
		else if (reader->phase == PHASE_CATCHING_UP)
			entry = catch_up(reader);
		else
			begin_attempt(reader);
	}
	return entry;
}

SourceOffset *
snapshot_reader_close(SnapshotReader *reader)
{
	Assert(reader->log == NULL);
	if (reader->connection != NULL)
		connection_close(reader->connection);
	return reader->offset;
}
