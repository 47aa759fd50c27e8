/*
 * snapshot.c
 *		Reading a chunk of a table between a low and a high watermark.
 *
 * MySQL writes a transaction to the log before it makes it visible.  So the end
 * of the log after a read began is a valid high watermark.  The end of the log
 * before the read is a valid low watermark only once we know that everything
 * before it is visible; visibility.c proves that.  exact.c makes the two
 * watermarks equal, and locks.c keeps a read from holding up writers.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "snapshot/internal.h"
#include "snapshot/locks.h"
#include "value/convert.h"

/* A table whose reads lock is searched for a bound in steps of this size. */
#define BOUND_STEP_ROWS 20000

/*
 * Whether a MySQL error may be gone on a later try.  The caller's definition of
 * the table can be behind the server's, so unknown names count too.
 */
static bool
is_transient_error(int error)
{
	switch (error)
	{
		case 1049: /* unknown database */
		case 1054: /* unknown column */
		case 1146: /* unknown table */
		case 1176: /* unknown key */
		case 1205: /* lock wait timeout */
		case 1213: /* deadlock */
		case 1412: /* table definition has changed */
			return true;
		default:
			return false;
	}
}

bool
query_succeeded(Connection *connection, int error)
{
	if (error != 0 && !is_transient_error(error))
		connection_raise(connection);
	return error == 0;
}

bool
try_query(Connection *connection, const char *sql)
{
	return query_succeeded(connection, connection_try_query(connection, sql));
}

bool
try_execute(Connection *connection, const char *sql)
{
	if (!try_query(connection, sql))
		return false;
	connection_discard_rows(connection);
	return true;
}

void
nap(void)
{
	CHECK_FOR_INTERRUPTS();
	pg_usleep(1000);
}

char *
column_list(const TableDef *table, const bool *wanted)
{
	StringInfoData sql;

	initStringInfo(&sql);
	for (int i = 0; i < table->ncolumns; i++)
	{
		if (i > 0)
			appendStringInfoString(&sql, ", ");
		if (table->columns[i].hidden || (wanted != NULL && !wanted[i]))
			appendStringInfoString(&sql, "NULL");
		else
			append_column_expression(&sql, &table->columns[i]);
	}
	return sql.data;
}

/* Sets the low watermark.  Returns false on a transient error. */
static bool
find_low_watermark(const ChunkRead *read, Position *low)
{
	*low = read->since ? read->since->position : (Position){0};
	if (read->since == NULL)
		return true;
	if (!source_info(read->source)->is_mariadb)
		return wait_until_visible(read, read->since);
	begin_proven_snapshot(read, low);
	return true;
}

static bool
start_query(const ChunkRead *read, const char *select_list)
{
	give_way_to_ddl(read->reader, read->table, read->is_silent);
	return try_query(read->reader,
					 range_select(read->table, select_list, read->range));
}

static bool
begin_between(const ChunkRead *read, const char *select_list,
			  Watermarks *watermarks)
{
	if (!find_low_watermark(read, &watermarks->low))
		return false;
	if (table_reads_lock(read->source, read->table))
	{
		/* A transaction would keep the table's metadata lock. */
		snapshot_end(read->reader);
		return read_locking_table(read->source, read->reader, read->table,
								  select_list, read->range, read->at_once,
								  &watermarks->high);
	}

	/* Once the first row is here, no later change can show. */
	if (!start_query(read, select_list))
		return false;
	watermarks->high = source_log_end(read->source, NULL);
	return true;
}

static void
prepare_reader(Connection *reader)
{
	connection_execute(reader, "SET " READER_LOCK_WAIT);
	connection_execute(
		reader, "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ");
}

bool
snapshot_begin_query(Source *source, Connection *reader, const TableDef *table,
					 const char *select_list, const KeyRange *range,
					 const SourceOffset *since)
{
	ChunkRead read = {source, reader, table, NULL, range, since, true, false};
	Watermarks watermarks;

	prepare_reader(reader);
	return begin_between(&read, select_list, &watermarks);
}

bool
snapshot_begin(Source *source, Connection *reader, const TableDef *table,
			   const bool *wanted, const KeyRange *range,
			   const SourceOffset *since, bool exact, Watermarks *watermarks)
{
	ChunkRead read = {source,
					  reader,
					  table,
					  wanted,
					  range ? range : &(KeyRange){0},
					  since,
					  false,
					  range == NULL || range->condition != NULL};
	char *select_list = column_list(table, wanted);
	bool begun;

	Assert(since != NULL || !exact);
	prepare_reader(reader);
	if (exact && table_has_engine(table, "innodb"))
	{
		begun = begin_exact_snapshot(&read, &watermarks->low) &&
				start_query(&read, select_list);
		watermarks->high = watermarks->low;
	}
	else
		begun = begin_between(&read, select_list, watermarks);
	if (!begun)
		snapshot_end(reader);
	return begun;
}

Connection *
snapshot_open_reader(Source *source, bool required)
{
	const ServerInfo *server = source_info(source);
	bool renamed = server->version >= (server->is_mariadb ? 110100 : 50720);

	return connection_open_with(
		source,
		psprintf(READER_LOCK_WAIT ", %s = 'REPEATABLE-READ'",
				 renamed ? "transaction_isolation" : "tx_isolation"),
		required);
}

void
snapshot_send(Connection *reader, const TableDef *table, const bool *wanted,
			  const KeyRange *range)
{
	give_way_to_ddl(reader, table, false);
	connection_send(reader,
					range_select(table, column_list(table, wanted), range));
}

bool
snapshot_await(Connection *reader)
{
	return query_succeeded(reader, connection_try_answer(reader));
}

void
snapshot_end(Connection *reader)
{
	connection_execute(reader, "ROLLBACK");
}

void
snapshot_send_bound(Connection *reader, const TableDef *table,
					const KeyRange *range, int64 rows)
{
	connection_send(reader, range_bound_query(table, range, rows));
}

bool
snapshot_await_bound(Connection *reader, const TableDef *table, KeyRange *range)
{
	const Cell *row;

	range->upto = NIL;
	if (!snapshot_await(reader))
		return false;
	while ((row = connection_fetch(reader, table_row_key(table)->nparts)) !=
		   NULL)
		range->upto = key_literals(table, row);
	return true;
}

bool
snapshot_bound_range(Source *source, const TableDef *table, KeyRange *range,
					 int64 rows)
{
	Connection *connection = source_connection(source);
	int64 step = table_reads_lock(source, table) ? BOUND_STEP_ROWS : rows;
	KeyRange rest = {.after = range->after};

	range->upto = NIL;
	for (int64 passed = 0; passed < rows; passed += step)
	{
		if (!query_succeeded(
				connection,
				range_find_bound(
					connection,
					range_bound_query(table, &rest, Min(step, rows - passed)),
					table, &range->upto)))
			return false;
		if (passed == 0 && !range_uses_index(connection, table, range))
			range->upto = NIL;
		if (range->upto == NIL)
			break;
		rest.after = range->upto;
	}
	return true;
}
