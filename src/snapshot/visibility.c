/*
 * visibility.c
 *		Proving that all transactions before a position are visible.
 *
 * MySQL writes a transaction to the log before it makes it visible.  Three
 * proofs that it has done both are tried, the cheapest first:
 *
 * - gtid_executed, which grows only after a commit, has the position's GTIDs.
 * - Every session has since been seen doing something other than committing.
 * - A locking read has passed over the chunk, and so waited for its writers.
 *
 * MariaDB reports the position of a consistent snapshot.  That needs a proof
 * only for XA transactions; see xa_commits.c.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "base/text.h"
#include "catalog/access.h"
#include "logread/start.h"
#include "snapshot/internal.h"
#include "snapshot/locks.h"
#include "snapshot/xa_commits.h"

/* MySQL's ER_TABLEACCESS_DENIED_ERROR and ER_LOCK_NOWAIT. */
#define COMMAND_DENIED 1142
#define ROW_IS_LOCKED 3572

/* From this version on, SELECT is enough for a read with NOWAIT. */
#define MYSQL_NOWAIT_VERSION 80022

#define GTID_WAIT_ATTEMPTS 2000

/* Sessions are watched for so long, and twice if the server is far away. */
#define SESSION_WAIT_MS 200

#define WHOLE_PASS_ATTEMPTS 10

/*
 * A statement can stay in these states for long, and leaves them before it
 * commits.  The last ones are those of a replica's idle threads.
 */
#define STATES_BEFORE_COMMIT                                                        \
	"'User sleep', 'User lock', 'executing', 'Sending data', 'Sending to client', " \
	"'Creating sort index', 'update', 'updating', 'Searching rows for update', "    \
	"'altering table', 'copy to tmp table', 'Waiting for table metadata lock', "    \
	"'Waiting for table level lock', 'Waiting for an event from Coordinator', "     \
	"'Waiting for master to send event', 'Waiting for source to send event', "      \
	"'Slave has read all relay log; waiting for more updates', "                    \
	"'Replica has read all relay log; waiting for more updates'"

/* What a locking read passes over. */
typedef struct LockingPass
{
	Source *source;
	Connection *locker;
	const TableDef *table;
	bool needs_serializable;
} LockingPass;

SourceOffset *
snapshot_current_offset(Source *source)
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
 * Waits briefly until each session has been seen outside a commit, or in
 * another statement than at first.  Then any commit that was under way has
 * ended.  Returns false if that cannot be shown.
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
		StringInfo busy = makeStringInfo();
		const Cell *row;
		bool saw_us = false;

		/*
		 * Ask again only about those that were busy.  Without our own session
		 * in the answer, the table is not filled.
		 */
		if (connection_try_query(
				connection,
				psprintf(
					"SELECT PROCESSLIST_ID = CONNECTION_ID(), THREAD_ID, COALESCE(statement, 0) "
					"FROM performance_schema.threads LEFT JOIN "
					"(SELECT THREAD_ID, MAX(EVENT_ID) AS statement "
					"FROM performance_schema.events_statements_current GROUP BY THREAD_ID) s USING (THREAD_ID) "
					"WHERE PROCESSLIST_ID = CONNECTION_ID() OR PROCESSLIST_ID IS NOT NULL AND %s "
					"AND COALESCE(PROCESSLIST_COMMAND, '') NOT IN ('Binlog Dump', 'Binlog Dump GTID', 'Daemon') "
					"AND NOT (NAME = 'thread/sql/one_connection' AND PROCESSLIST_COMMAND <=> 'Sleep') "
					"AND NAME NOT IN ('thread/sql/event_scheduler', 'thread/sql/compress_gtid_table') "
					"AND NOT (INSTRUMENTED = 'YES' AND COALESCE(PROCESSLIST_STATE, '') IN (" STATES_BEFORE_COMMIT
					"))",
					among)) != 0)
			return false;
		while ((row = connection_fetch(connection, 3)) != NULL)
		{
			if (cell_to_uint64(&row[0]) != 0)
				saw_us = true;
			else
				appendStringInfo(
					busy, "%s(" UINT64_FORMAT ", " UINT64_FORMAT ")",
					busy->len > 0 ? ", " : "", cell_to_uint64(&row[1]),
					cell_to_uint64(&row[2]));
		}
		if (busy->len == 0)
			return saw_us && sessions_are_listed(connection);
		among =
			psprintf("(THREAD_ID, COALESCE(statement, 0)) IN (%s)", busy->data);
		nap();
	}
	return false;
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
Position
begin_proven_snapshot(const ChunkRead *read, Position *low)
{
	for (;; nap())
	{
		*low = begin_mariadb_snapshot(read->reader, &read->since->position);
		if (xa_commits_are_visible(read->source, low))
			return begin_mariadb_snapshot(read->reader, low);
	}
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

/*
 * A PieceAction.  Under READ COMMITTED the lock on a rejected row is kept only
 * if it had to be waited for.  But MySQL 8.0 before 8.0.22 allows a locking
 * clause only to accounts that may write or lock tables.
 */
static int
pass_over(const KeyRange *piece, void *arg)
{
	LockingPass *pass = arg;
	const char *query =
		time_limited(pass->source, locking_query(pass->table, piece), 0);
	int error;

	if (!pass->needs_serializable)
	{
		error = connection_try_query(pass->locker,
									 psprintf("%s LOCK IN SHARE MODE", query));
		if (error != COMMAND_DENIED)
			return error;
		pass->needs_serializable = true;
	}
	begin_share_locking(pass->locker);
	error = connection_try_query(pass->locker, query);
	if (error == 0 || ran_out_of_time(error))
		connection_execute(pass->locker, "ROLLBACK");
	return error;
}

/*
 * A read that never waits keeps no lock, and so may take as long as it needs.
 */
static int
pass_over_whole_table(LockingPass *pass, const KeyRange *range)
{
	bool has_nowait =
		source_info(pass->source)->version >= MYSQL_NOWAIT_VERSION;

	for (int attempt = 0; attempt < WHOLE_PASS_ATTEMPTS; attempt++)
	{
		int error = pass_over(range, pass);

		if (has_nowait && ran_out_of_time(error))
		{
			give_way_to_ddl(pass->locker, pass->table, true);
			error = connection_try_query(
				pass->locker, psprintf("%s FOR SHARE NOWAIT",
									   locking_query(pass->table, range)));
		}
		if (!ran_out_of_time(error) && error != ROW_IS_LOCKED)
			return error;
	}
	refuse_long_lock(
		pass->source, pass->table,
		"Neither GTIDs nor performance_schema show that the latest commits have ended, so only a locking read can. The table has no key by which to cut that read short.",
		"Switch on gtid_mode or performance_schema, or give the table a primary key.");
}

bool
snapshot_wait_for_writers(Source *source, const TableDef *table,
						  const KeyRange *range)
{
	LockingPass pass = {.source = source, .table = table};
	bool visible;
	int error;

	/* There the read itself waits for them. */
	if (table_reads_lock(source, table))
		return true;
	pass.locker = open_locker(source);
	connection_execute(
		pass.locker, "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED");
	if (!key_range_possible(table))
		error = pass_over_whole_table(&pass, range);
	else if (ran_out_of_time(error = pass_over(range, &pass)))
		error =
			for_each_piece(pass.locker, source, table, range, pass_over, &pass);
	visible = !ran_out_of_time(error) && query_succeeded(pass.locker, error);
	connection_close(pass.locker);
	return visible;
}

/* Returns false on a transient error. */
bool
wait_until_visible(const ChunkRead *read, const SourceOffset *offset)
{
	return snapshot_prove_visible(read->source, read->reader, offset) ||
		   snapshot_wait_for_writers(read->source, read->table, read->range);
}
