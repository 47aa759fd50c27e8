/*
 * snapshot.c
 *		Reading a table's rows, and knowing where in the log they stand.
 *
 * MySQL writes a transaction to the log before it makes it visible.  So the
 * end of the log after a read began is a sound high mark, but the end of the
 * log before it is no low mark until we have seen that all before it is
 * visible.  Three proofs of that are tried, the cheapest first:
 *
 * - gtid_executed, which grows only after a commit, holds the mark's GTIDs.
 * - Every session has been seen between two statements since the mark.
 * - A locking read has passed over the range.  It waits for each writer of
 *   the range, and under READ COMMITTED keeps no lock on rows that it rejects.
 *
 * MariaDB reports the position of a consistent snapshot, and needs no proof.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "catalog/access.h"
#include "snapshot/key_range.h"
#include "snapshot/snapshot.h"
#include "value/convert.h"

#define GTID_WAIT_ATTEMPTS 2000
#define SESSION_WAIT_ATTEMPTS 20

/* It sends nothing until it has passed over the whole range. */
#define LOCKING_READ_TIMEOUT_MS (3600 * 1000)

/* Errors that mean "not now", by MySQL's numbers. */
static bool
is_passing_error(int error)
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

static bool
try_query(Connection *connection, const char *sql)
{
	int error = connection_try_query(connection, sql);

	if (error != 0 && !is_passing_error(error))
		connection_raise(connection);
	return error == 0;
}

static bool
try_execute(Connection *connection, const char *sql)
{
	if (!try_query(connection, sql))
		return false;
	connection_discard_rows(connection);
	return true;
}

static void
nap(void)
{
	CHECK_FOR_INTERRUPTS();
	pg_usleep(1000);
}

static bool
gtids_are_visible(Connection *connection, const char *gtid_set)
{
	StringInfoData sql;

	initStringInfo(&sql);
	appendStringInfoString(&sql, "SELECT GTID_SUBSET(");
	append_mysql_string(&sql, "utf8mb4", gtid_set, strlen(gtid_set));
	appendStringInfoString(&sql, ", @@global.gtid_executed)");
	for (int attempt = 0; attempt < GTID_WAIT_ATTEMPTS; attempt++)
	{
		if (strcmp(connection_value(connection, sql.data), "1") == 0)
			return true;
		nap();
	}
	return false;
}

/* Whether performance_schema lists every session to this account. */
static bool
sessions_are_listed(Connection *connection)
{
	const Cell *row;
	bool complete = false;

	if (connection_try_query(
			connection,
			"SHOW GLOBAL STATUS LIKE 'Performance_schema_thread_instances_lost'") !=
		0)
		return false;
	while ((row = connection_fetch(connection, 2)) != NULL)
		complete = strcmp(cell_to_string(&row[1]), "0") == 0;
	return complete;
}

static bool
sessions_have_rested(Connection *connection)
{
	char *among = "TRUE";

	for (int attempt = 0; attempt < SESSION_WAIT_ATTEMPTS; attempt++)
	{
		StringInfoData busy;
		const Cell *row;
		int count = 0;

		/* Our own session is always busy, which shows that the table works. */
		if (connection_try_query(
				connection,
				psprintf(
					"SELECT THREAD_ID FROM performance_schema.threads "
					"WHERE PROCESSLIST_ID IS NOT NULL AND %s "
					"AND COALESCE(PROCESSLIST_COMMAND, '') NOT IN ('Binlog Dump', 'Binlog Dump GTID', 'Daemon') "
					"AND NOT (NAME = 'thread/sql/one_connection' AND PROCESSLIST_COMMAND <=> 'Sleep') "
					"AND NAME NOT IN ('thread/sql/event_scheduler', 'thread/sql/compress_gtid_table')",
					among)) != 0)
			return false;
		initStringInfo(&busy);
		while ((row = connection_fetch(connection, 1)) != NULL)
			appendStringInfo(&busy, "%s" INT64_FORMAT, count++ ? "," : "",
							 text_int64(cell_to_string(row)));
		if (count <= 1)
			return count == 1 && sessions_are_listed(connection);
		among = psprintf("THREAD_ID IN (%s)", busy.data);
		nap();
	}
	return false;
}

static char *
range_query(const TableDef *table, const bool *wanted, const KeyRange *range)
{
	StringInfoData sql;

	initStringInfo(&sql);
	appendStringInfoString(&sql, "SELECT ");
	for (int i = 0; i < table->ncolumns; i++)
	{
		if (i > 0)
			appendStringInfoString(&sql, ", ");
		if (table->columns[i].hidden || (wanted != NULL && !wanted[i]))
			appendStringInfoString(&sql, "NULL");
		else
			append_column_expression(&sql, &table->columns[i]);
	}
	append_range_source(&sql, table, range);
	return sql.data;
}

/*
 * Begins a transaction that has waited for every writer of the range.  Under
 * REPEATABLE READ it keeps them out until it ends.  Naming every column makes
 * it lock the rows themselves, not just an index.
 */
static bool
lock_range(Connection *connection, const TableDef *table, const KeyRange *range,
		   const char *isolation)
{
	connection_limit_waits(connection, LOCKING_READ_TIMEOUT_MS);
	connection_execute(connection, "SET SESSION innodb_lock_wait_timeout = 5");
	connection_execute(
		connection, psprintf("SET TRANSACTION ISOLATION LEVEL %s", isolation));
	connection_execute(connection, "BEGIN");
	return try_execute(connection,
					   psprintf("%s AND RAND() < 0 LOCK IN SHARE MODE",
								range_query(table, NULL, range)));
}

static bool
make_visible(Source *source, Connection *reader, const TableDef *table,
			 const KeyRange *range, const SourceOffset *since)
{
	Connection *sweeper;
	bool swept;

	if (source_info(source)->has_gtids && since->gtid_set != NULL &&
		!since->by_gtid && gtids_are_visible(reader, since->gtid_set))
		return true;
	if (sessions_have_rested(reader))
		return true;
	sweeper = connection_open(source);
	swept = lock_range(sweeper, table, range, "READ COMMITTED");
	connection_close(sweeper);
	return swept;
}

static Position
begin_mariadb_snapshot(Connection *reader, const Position *since)
{
	for (;;)
	{
		Position position = {0};
		const Cell *row;

		connection_execute(reader,
						   "START TRANSACTION WITH CONSISTENT SNAPSHOT");
		connection_query(reader,
						 "SHOW SESSION STATUS LIKE 'binlog\\_snapshot\\_%'");
		while ((row = connection_fetch(reader, 2)) != NULL)
		{
			if (pg_strcasecmp(cell_to_string(&row[0]),
							  "binlog_snapshot_file") == 0)
				strlcpy(position.file, cell_to_string(&row[1]),
						BINLOG_NAME_SIZE);
			else
				position.pos = text_int64(cell_to_string(&row[1]));
		}
		if (position_compare(&position, since) >= 0)
			return position;
		nap();
	}
}

/* Keeps DDL away from the table until the transaction ends. */
static bool
lock_definition(Connection *guard, const TableDef *table)
{
	KeyRange all = {0};

	connection_execute(guard, "BEGIN");
	return try_execute(guard,
					   psprintf("%s LIMIT 0", range_query(table, NULL, &all)));
}

static bool
begin_exact(Source *source, Connection *reader, const TableDef *table,
			const char *query, const KeyRange *range, const SourceOffset *since,
			Watermarks *marks)
{
	Connection *guard = connection_open(source);
	bool mariadb = source_info(source)->is_mariadb;
	bool begun = mariadb ? lock_definition(guard, table)
						 : lock_range(guard, table, range, "REPEATABLE READ");

	if (begun)
	{
		marks->low = mariadb ? begin_mariadb_snapshot(reader, &since->position)
							 : source_log_end(source, NULL);
		marks->high = marks->low;
		begun = try_query(reader, query);
	}
	connection_close(guard);
	return begun;
}

static bool
begin_loose(Source *source, Connection *reader, const TableDef *table,
			const char *query, const KeyRange *range, const SourceOffset *since,
			Watermarks *marks)
{
	if (since == NULL)
		marks->low = (Position){0};
	else if (source_info(source)->is_mariadb)
		marks->low = begin_mariadb_snapshot(reader, &since->position);
	else if (make_visible(source, reader, table, range, since))
		marks->low = since->position;
	else
		return false;

	/* With the first row the read is fixed, whatever the engine. */
	if (!try_query(reader, query))
		return false;
	marks->high = source_log_end(source, NULL);
	return true;
}

static void
prepare_reader(Connection *reader)
{
	/* A short wait, since an ALTER can queue behind our own guard. */
	connection_execute(reader, "SET SESSION lock_wait_timeout = 2");
	connection_execute(
		reader, "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ");
}

bool
snapshot_begin_query(Source *source, Connection *reader, const TableDef *table,
					 const char *select_list, const KeyRange *range,
					 const SourceOffset *since)
{
	StringInfoData sql;
	Watermarks marks;

	initStringInfo(&sql);
	appendStringInfo(&sql, "SELECT %s", select_list);
	append_range_source(&sql, table, range);
	prepare_reader(reader);
	return begin_loose(source, reader, table, sql.data, range, since, &marks);
}

bool
snapshot_begin(Source *source, Connection *reader, const TableDef *table,
			   const bool *wanted, const KeyRange *range,
			   const SourceOffset *since, bool exact, Watermarks *marks)
{
	char *query = range_query(table, wanted, range);
	bool begun;

	prepare_reader(reader);
	if (exact && table->engine != NULL && strcmp(table->engine, "innodb") == 0)
		begun = begin_exact(source, reader, table, query, range, since, marks);
	else
		begun = begin_loose(source, reader, table, query, range, since, marks);
	if (!begun)
		snapshot_end(reader);
	return begun;
}

void
snapshot_end(Connection *reader)
{
	connection_execute(reader, "ROLLBACK");
}

bool
snapshot_bound_range(Source *source, const TableDef *table, KeyRange *range,
					 int64 rows)
{
	Connection *connection = source_connection(source);
	const Cell *row;

	range->upto = NIL;
	if (!try_query(connection, range_bound_query(table, range, rows)))
		return false;
	while ((row = connection_fetch(connection, table_row_key(table)->nparts)) !=
		   NULL)
		range->upto = key_literals(table, row);
	return true;
}
