/*
 * snapshot_reader.c
 *		A snapshot of the selected tables, returned as inserts.
 *
 * Each table is read by one query, whose result reflects some point between a
 * low and a high watermark in the log.  Before the rows are returned, the log
 * is read up to the high watermark.  If the table did not change between the
 * two, the rows are exactly its contents at the high one.  Otherwise the query
 * is cancelled and tried again, finally as an exact read, whose watermarks are
 * equal.
 *
 * A reader that neither asks for positions nor goes on to read the log cannot
 * tell which point the rows reflect.  It needs no exact snapshot: only DDL
 * forces a retry.
 *
 * A slot can stop at any row or commit, and go on in a later call.  Stopping
 * inside a table stores the rest of its rows; see stored_rows.c.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "common/compat.h"
#include "common/glue.h"
#include "common/table_hash.h"
#include "feed/binding.h"
#include "feed/snapshot_reader.h"
#include "feed/stored_rows.h"
#include "snapshot/snapshot.h"

#define PLAIN_ATTEMPTS 1
#define MAX_ATTEMPTS 20

/*
 * The rows of the n-th table from the end are numbered upward from -n times
 * this.  So they sort before the transaction at their position, and a row keeps
 * its number when it is read again, however many rows other tables have by
 * then.
 */
#define SEQS_PER_TABLE INT64CONST(2000000000)

typedef enum Phase
{
	PHASE_BETWEEN_TABLES,
	PHASE_CATCHING_UP,
	PHASE_ROWS
} Phase;

struct SnapshotReader
{
	SnapshotRequest request;
	Source *source;
	MemoryContext context;
	List *unread;		  /* TableNames; the first is in progress */
	List *read;			  /* TableNames whose rows have been returned */
	SourceOffset *offset; /* up to which the log is read */
	Position began; /* empty until the offset is checked against the server */
	Connection *connection;
	Phase phase;
	bool stopping;

	/* The current attempt to read the first unread table. */
	int attempt;
	StreamTable table;
	Watermarks watermarks;
	LogReader *log;
	bool must_retry;
	Transaction place; /* the position that the rows are given */
	LogEntry row;
	int64 last_seq; /* that a row of this table may have */
	StoredRows *stored;
};

static void
begin_rows(SnapshotReader *reader, const Position *position, int64 first_seq,
		   int64 last_seq)
{
	reader->place.start = *position;
	reader->place.next_pos = position->pos;
	reader->row.change.seq = first_seq - 1;
	reader->last_seq = last_seq;
	reader->phase = PHASE_ROWS;
}

static void
begin_snapshot(SnapshotReader *reader)
{
	const SnapshotRequest *request = &reader->request;

	reader->offset = start_resolve(source_log(reader->source),
								   &(Start){.kind = START_LATEST});
	reader->began = reader->offset->position;
	if (request->slot != NULL)
		slot_begin_snapshot(request->slot, request->selection, &reader->began);
	reader->unread =
		request->slot ? slot_learn_tables(request->graph, request->selection,
										  &reader->began)
					  : history_list_tables(key_graph_history(request->graph),
											&reader->began);
}

static void
resume_snapshot(SnapshotReader *reader, const Slot *slot)
{
	const SnapshotProgress *progress = &slot->stored.snapshot;

	reader->offset = slot->offset;
	reader->unread = list_copy(progress->unread);
	reader->read = list_copy(progress->read);
	if (progress->table == NULL)
		return;
	reader->table.def = progress->table;
	reader->stored =
		stored_rows_open(slot->stored.name, progress->table->ncolumns);
	begin_rows(reader, &slot->offset->position, progress->next_seq,
			   progress->last_seq);
}

SnapshotReader *
snapshot_reader_open(const SnapshotRequest *request)
{
	SnapshotReader *reader = palloc0(sizeof(SnapshotReader));

	Assert(request->exact || request->slot == NULL);
	reader->request = *request;
	reader->source = request->selection->source;
	reader->context = CurrentMemoryContext;
	reader->table.context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc snapshot", ALLOCSET_SMALL_SIZES);
	reader->row.is_snapshot_row = true;
	reader->row.change.kind = CHANGE_INSERT;
	reader->row.change.table = &reader->table;
	reader->row.transaction = &reader->place;
	if (request->slot != NULL && request->slot->stored.snapshot.unread != NIL)
		resume_snapshot(reader, request->slot);
	else
		begin_snapshot(reader);
	return reader;
}

const Position *
snapshot_reader_began(const SnapshotReader *reader)
{
	return reader->began.file[0] != '\0' ? &reader->began
										 : &reader->offset->position;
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
	reader->stored = NULL;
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

/* A name that is missing may belong to any column that was renamed. */
static bool *
columns_to_read(const SnapshotRequest *request, const TableDef *table)
{
	const TableDef *shown =
		column_lists_apply(request->selection->columns, table);
	bool *wanted = palloc0(table->ncolumns * sizeof(bool));
	bool all = request->all_columns;

	foreach_ptr(char, name, request->columns)
	{
		int column = find_visible_column(table, name);

		if (column >= 0)
			wanted[column] = true;
		all |= column < 0;
	}
	for (int i = 0; i < table->ncolumns; i++)
		wanted[i] = (all || wanted[i]) && !shown->columns[i].hidden;
	return wanted;
}

/*
 * Starts the table's query.  Returns false if that must be tried again.  A
 * table that no longer exists needs no query, and gives no rows.
 */
static bool
start_query(SnapshotReader *reader)
{
	Source *source = reader->source;
	TableDef *table = current_definition(source, current_name(reader));
	bool exact = reader->request.exact;

	reader->table.def = table;
	reader->table.plan = NULL;
	if (table == NULL)
	{
		reader->watermarks.high = source_log_end(source, NULL);
		reader->watermarks.low = reader->watermarks.high;
		return true;
	}
	return snapshot_begin(source, reader->connection, table,
						  columns_to_read(&reader->request, table), NULL,
						  exact ? snapshot_current_offset(source) : NULL,
						  exact && reader->attempt > PLAIN_ATTEMPTS,
						  &reader->watermarks);
}

/*
 * Opening the log also checks a stored offset, which may be of another server.
 */
static bool
needs_catching_up(const SnapshotReader *reader)
{
	return reader->began.file[0] == '\0' ||
		   position_compare(&reader->offset->position,
							&reader->watermarks.high) < 0;
}

static void
begin_attempt(SnapshotReader *reader)
{
	MemoryContext old = MemoryContextSwitchTo(reader->context);

	if (++reader->attempt > MAX_ATTEMPTS)
		give_up(current_name(reader));
	if (reader->connection == NULL)
		reader->connection = connection_open(reader->source);
	MemoryContextReset(reader->table.context);
	MemoryContextSwitchTo(reader->table.context);
	if (start_query(reader))
	{
		reader->phase = PHASE_CATCHING_UP;
		reader->must_retry = false;
		if (needs_catching_up(reader))
		{
			Start start = stored_start(reader->offset);

			reader->log = log_reader_open(reader->request.selection,
										  reader->request.graph, &start, 0);
			log_reader_stop_at(reader->log, &reader->watermarks.high);
			if (reader->began.file[0] == '\0')
				reader->began =
					*stream_position(log_reader_stream(reader->log));
		}
	}
	MemoryContextSwitchTo(old);
}

static bool
is_unread(const SnapshotReader *reader, TableName name)
{
	return table_name_is_among(name, reader->unread);
}

/* Moves the name from one list to the end of the other, unless it is there. */
static void
move_name(TableName name, List **from, List **to)
{
	TableName *copy = palloc(sizeof(TableName));
	ListCell *cell;

	foreach(cell, *from)
		if (table_name_equal(*(TableName *) lfirst(cell), name))
			*from = foreach_delete_current(*from, cell);
	*copy = table_name_copy(name);
	if (!table_name_is_among(name, *to))
		*to = lappend(*to, copy);
}

/*
 * A table stays read or unread under its new name.  Returns true if the rename
 * involves a table that has been read already, as a swap can; the reader must
 * then be told of it.
 */
static bool
follow_renames(SnapshotReader *reader, const StatementOutcome *statement)
{
	const Patterns *tables = reader->request.selection->tables;

	/* The renames of a statement happen at once. */
	List *unread = list_copy(reader->unread);
	List *read = list_copy(reader->read);
	MemoryContext old = MemoryContextSwitchTo(reader->context);
	bool mixes = false;

	foreach_ptr(TableChange, change, statement->changes)
	{
		bool was_unread = table_name_is_among(change->name, unread);
		bool was_read;

		if (change->kind != TABLE_RENAMED)
			continue;

		/* The log has given all rows of a table that was created meanwhile. */
		was_read = table_name_is_among(change->name, read) ||
				   (reader->request.exact && !was_unread &&
					patterns_match(tables, change->name));
		mixes |= was_read || table_name_is_among(change->new_name, read);

		/*
		 * A consumer may ignore the helper table of an online schema change, so
		 * its rows are still due under the real name.
		 */
		if (was_read && helper_stem(change->name.table) == NULL)
			move_name(change->new_name, &reader->unread, &reader->read);
		else if (was_unread && patterns_match(tables, change->new_name))
			move_name(change->new_name, &reader->read, &reader->unread);
	}
	MemoryContextSwitchTo(old);
	list_free(unread);
	list_free(read);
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
		reader->request.exact && position_compare(&entry->transaction->start,
												  &reader->watermarks.low) >= 0;
	ListCell *cell;

	if (statement == NULL)
		return matters && table_name_equal(entry_table(entry)->name, name);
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

	if (!reader->request.exact)
		return false;
	if (statement == NULL)
		return !is_unread(reader, entry_table(entry)->name);
	if (statement->effect == EFFECT_WRITE || statement->dropped_database)
		return reader->read != NIL;
	foreach(cell, statement->changes)
	{
		const TableChange *change = lfirst(cell);

		/* A table that takes an unread name will be read under that name. */
		if (!is_unread(reader, change->name) &&
			!(change->kind == TABLE_RENAMED &&
			  !patterns_match(reader->request.selection->tables,
							  change->name) &&
			  is_unread(reader, change->new_name)))
			return true;
	}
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
	if (reader->must_retry || reader->stopping)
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
		int64 base = -SEQS_PER_TABLE * list_length(reader->unread);

		begin_rows(reader, &reader->watermarks.high, base + 1,
				   base + SEQS_PER_TABLE - 1);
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

		if (!reader->must_retry)
			reader->must_retry =
				reader->unread == NIL || invalidates_query(reader, entry);
		if ((statement != NULL && follow_renames(reader, statement)) ||
			must_deliver(reader, entry))
			return entry;
	}
	end_catching_up(reader);
	return NULL;
}

static void
check_seq(const SnapshotReader *reader, int64 seq)
{
	if (seq > reader->last_seq && reader->request.selection->needs_seq)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("table %s has too many rows to number in a snapshot",
					   table_name_label(current_name(reader))),
				errhint("Copy it with a subscription."));
}

static const LogEntry *
fetch_row(SnapshotReader *reader)
{
	Change *change = &reader->row.change;

	if (reader->stored == NULL)
		change->after =
			connection_fetch(reader->connection, reader->table.def->ncolumns);
	else
		change->after = change->seq < reader->last_seq
							? stored_rows_fetch(reader->stored, change->seq + 1)
							: NULL;
	if (change->after != NULL)
	{
		check_seq(reader, ++change->seq);
		return &reader->row;
	}
	if (reader->stored == NULL)
		snapshot_end(reader->connection);
	finish_table(reader);
	return NULL;
}

const LogEntry *
snapshot_reader_next(SnapshotReader *reader)
{
	const LogEntry *entry = NULL;

	/* A rename can leave no table unread while the log is still open. */
	while (entry == NULL &&
		   (reader->unread != NIL || reader->phase == PHASE_CATCHING_UP))
	{
		CHECK_FOR_INTERRUPTS();
		if (reader->phase == PHASE_CATCHING_UP)
			entry = catch_up(reader);
		else if (reader->stopping)
			break;
		else if (reader->phase == PHASE_ROWS)
			entry = fetch_row(reader);
		else
			begin_attempt(reader);
	}
	return entry;
}

void
snapshot_reader_stop(SnapshotReader *reader)
{
	Assert(reader->request.slot != NULL && reader->request.all_columns);
	reader->stopping = true;
	if (reader->log != NULL)
		log_reader_stop_at_commit(reader->log);
}

static void
save_progress(SnapshotReader *reader, StoredSlot *slot)
{
	int64 seq = reader->row.change.seq;

	if (reader->phase == PHASE_ROWS && reader->stored == NULL)
	{
		int64 last_seq =
			stored_rows_write(slot->name, reader->connection,
							  reader->table.def->ncolumns, seq + 1);

		check_seq(reader, last_seq);
		reader->last_seq = last_seq;
	}
	if (reader->phase == PHASE_ROWS && seq == reader->last_seq)
		finish_table(reader);

	slot->snapshot = (SnapshotProgress){0};
	if (reader->unread != NIL)
		slot->snapshot = (SnapshotProgress){
			reader->unread, reader->read,
			reader->phase == PHASE_ROWS ? reader->table.def : NULL, seq + 1,
			reader->last_seq};
}

SourceOffset *
snapshot_reader_close(SnapshotReader *reader)
{
	Slot *slot = reader->request.slot;

	Assert(reader->log == NULL);
	if (slot != NULL && slot->consuming)
		save_progress(reader, &slot->stored);
	if (reader->connection != NULL)
		connection_close(reader->connection);
	return reader->offset;
}
