/*
 * snapshot.c
 *		Reading a chunk of a table between a low and a high watermark.
 *
 * MySQL writes a transaction to the log before it makes it visible.  So the end
 * of the log after a read began is a valid high watermark.  The end of the log
 * before the read is a valid low watermark only once we know that everything
 * before it is visible.  Three proofs of that are tried, the cheapest first:
 *
 * - gtid_executed, which grows only after a commit, has the watermark's GTIDs.
 * - Every session has been seen idle since the watermark was taken.
 * - A locking read has passed over the chunk, and so waited for its writers.
 *
 * MariaDB reports the position of a consistent snapshot.  That needs a proof
 * only for XA transactions; see xa_commits.c.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/timestamp.h"

#include "base/text.h"
#include "catalog/access.h"
#include "snapshot/key_range.h"
#include "snapshot/snapshot.h"
#include "snapshot/xa_commits.h"
#include "value/convert.h"

/* MySQL's ER_TABLEACCESS_DENIED_ERROR. */
#define COMMAND_DENIED 1142

#define GTID_WAIT_ATTEMPTS 2000

/* Sessions are watched for so long, and twice if the server is far away. */
#define SESSION_WAIT_MS 40

/* A locking read sends nothing until it has passed over the whole chunk. */
#define LOCKING_READ_TIMEOUT_MS (3600 * 1000)

/*
 * An ALTER can queue behind one of our connections, and a reader behind that
 * ALTER.  MySQL cannot see this deadlock, so end it by a timeout.
 */
#define READER_LOCK_WAIT "lock_wait_timeout = 2"

/* The arguments of snapshot_begin(). */
typedef struct ChunkRead
{
	Source *source;
	Connection *reader;
	const TableDef *table;
	const KeyRange *range;
	const SourceOffset *since;
} ChunkRead;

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

/* Returns false for a transient error, and raises others. */
static bool
query_succeeded(Connection *connection, int error)
{
	if (error != 0 && !is_transient_error(error))
		connection_raise(connection);
	return error == 0;
}

static bool
try_query(Connection *connection, const char *sql)
{
	return query_succeeded(connection, connection_try_query(connection, sql));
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

/* Returns false if the GTIDs are not committed within about two seconds. */
static bool
wait_for_gtids(Connection *connection, const char *gtid_set)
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

/*
 * Waits briefly until each session has been idle once, so that any commit that
 * was under way has ended.  Returns false if that cannot be shown.
 */
static bool
wait_for_running_statements(Connection *connection)
{
	TimestampTz deadline =
		TimestampTzPlusMilliseconds(GetCurrentTimestamp(), SESSION_WAIT_MS);
	char *among = "TRUE";

	for (int attempt = 0; attempt < 2 || GetCurrentTimestamp() < deadline;
		 attempt++)
	{
		StringInfoData busy;
		const Cell *row;
		int count = 0;

		/*
		 * Ask again only about those that were busy.  Our own session always
		 * is, so an empty answer means that the table is not filled.
		 */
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

/* A select list with an entry for each column; NULL for those not wanted. */
static char *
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

/*
 * Begins a transaction for a locking read of the chunk, and returns the query.
 *
 * RAND() < 0 rejects every row, so that none is sent.  A constant FALSE would
 * not do: the optimizer would skip the scan, and with it the locks.  Selecting
 * every column makes InnoDB lock the rows, not just an index that covers them.
 */
static char *
begin_locking(Connection *locker, const ChunkRead *read, const char *isolation)
{
	connection_limit_waits(locker, LOCKING_READ_TIMEOUT_MS);
	connection_execute(locker, "ROLLBACK");
	connection_execute(locker, "SET SESSION innodb_lock_wait_timeout = 5");
	connection_execute(
		locker, psprintf("SET TRANSACTION ISOLATION LEVEL %s", isolation));
	connection_execute(locker, "BEGIN");
	return psprintf(
		"%s AND RAND() < 0",
		range_select(read->table, column_list(read->table, NULL), read->range));
}

/*
 * Waits for every writer of the chunk, and keeps writers out until the locker's
 * transaction ends.  Under SERIALIZABLE a plain SELECT takes share locks.
 */
static bool
lock_chunk(Connection *locker, const ChunkRead *read)
{
	return try_execute(locker, begin_locking(locker, read, "SERIALIZABLE"));
}

/*
 * Waits for every writer of the chunk.  Under READ COMMITTED no lock is kept on
 * a rejected row, so writers are hardly held up.  But MySQL 8.0 before 8.0.22
 * allows a locking clause only to accounts that may write or lock tables.
 */
static bool
wait_for_writers(Connection *locker, const ChunkRead *read)
{
	int error = connection_try_query(
		locker, psprintf("%s LOCK IN SHARE MODE",
						 begin_locking(locker, read, "READ COMMITTED")));

	if (error == COMMAND_DENIED)
		return lock_chunk(locker, read);
	return query_succeeded(locker, error);
}

/* Begins a consistent snapshot at or after "since"; returns its position. */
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

/*
 * Begins a consistent snapshot that shows all before "since", XA transactions
 * included.  Sets the low watermark, and returns the snapshot's own position.
 */
static Position
begin_proven_snapshot(const ChunkRead *read, Position *low)
{
	for (;; nap())
	{
		*low = begin_mariadb_snapshot(read->reader, &read->since->position);
		if (xa_commits_are_visible(read->source, low))
			return begin_mariadb_snapshot(read->reader, low);
	}
}

/*
 * On MariaDB, begins a snapshot at one exact position without locking a row.
 * The locker only keeps DDL away.  Returns false if that fails, or if an XA
 * transaction has just committed, and so may be missing from the snapshot.
 */
static bool
begin_exact_snapshot(Connection *locker, const ChunkRead *read,
					 Position *position)
{
	Position proven;

	connection_execute(locker, "BEGIN");
	if (!try_execute(locker,
					 psprintf("%s LIMIT 0",
							  range_select(read->table, "1", &(KeyRange){0}))))
		return false;
	*position = begin_proven_snapshot(read, &proven);
	return !xa_commit_is_between(read->source, &proven, position);
}

/*
 * Starts the query at one exact position.  Meanwhile a second connection keeps
 * out whatever could commit between taking the position and the query's start.
 */
static bool
begin_exact(const ChunkRead *read, const char *query, Watermarks *watermarks)
{
	Connection *locker = connection_open(read->source);
	bool begun = source_info(read->source)->is_mariadb &&
				 begin_exact_snapshot(locker, read, &watermarks->low);

	if (!begun && lock_chunk(locker, read))
	{
		snapshot_end(read->reader);
		watermarks->low = source_log_end(read->source, NULL);
		begun = true;
	}
	watermarks->high = watermarks->low;
	begun = begun && try_query(read->reader, query);
	connection_close(locker);
	return begun;
}

bool
snapshot_prove_visible(Source *source, Connection *idle,
					   const SourceOffset *since)
{
	Position *proven = source_visible_until(source);

	if (proven->file[0] != '\0' &&
		position_compare(proven, &since->position) >= 0)
		return true;
	if (source_info(source)->is_mariadb)
	{
		Position shown = begin_mariadb_snapshot(idle, &since->position);

		snapshot_end(idle);
		while (!xa_commits_are_visible(source, &shown))
			nap();
		return true;
	}
	if (!(source_info(source)->has_gtids && since->gtid_set != NULL &&
		  !since->by_gtid && wait_for_gtids(idle, since->gtid_set)) &&
		!wait_for_running_statements(idle))
		return false;
	*proven = since->position;
	return true;
}

bool
snapshot_wait_for_writers(Source *source, const TableDef *table,
						  const KeyRange *range)
{
	ChunkRead read = {.source = source, .table = table, .range = range};
	Connection *locker = connection_open(source);
	bool visible = wait_for_writers(locker, &read);

	connection_close(locker);
	return visible;
}

/* Starts the query without keeping writers out. */
static bool
begin_between(const ChunkRead *read, const char *query, Watermarks *watermarks)
{
	if (read->since == NULL)
		watermarks->low = (Position){0};
	else if (source_info(read->source)->is_mariadb)
		begin_proven_snapshot(read, &watermarks->low);
	else if (snapshot_prove_visible(read->source, read->reader, read->since) ||
			 snapshot_wait_for_writers(read->source, read->table, read->range))
		watermarks->low = read->since->position;
	else
		return false;

	/* Once the first row is here, no later change can show, in any engine. */
	if (!try_query(read->reader, query))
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
	ChunkRead read = {source, reader, table, range, since};
	Watermarks watermarks;

	prepare_reader(reader);
	return begin_between(&read, range_select(table, select_list, range),
						 &watermarks);
}

bool
snapshot_begin(Source *source, Connection *reader, const TableDef *table,
			   const bool *wanted, const KeyRange *range,
			   const SourceOffset *since, bool exact, Watermarks *watermarks)
{
	ChunkRead read = {source, reader, table, range, since};
	char *query = range_select(table, column_list(table, wanted), range);
	bool begun;

	Assert(since != NULL || !exact);
	prepare_reader(reader);
	if (exact && same_string(table->engine, "innodb"))
		begun = begin_exact(&read, query, watermarks);
	else
		begun = begin_between(&read, query, watermarks);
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

	snapshot_send_bound(connection, table, range, rows);
	return snapshot_await_bound(connection, table, range);
}
