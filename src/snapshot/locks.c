/*
 * locks.c
 *		Keeping the source's writers from waiting long for our reads.
 *
 * A writer can come to wait for a read in three ways:
 *
 * - The read locks rows.  Each such statement has a time limit on the server.
 * - Any read of a MyISAM table, or the like, locks all of it until the last row
 *   is sent.  A range is read in pieces, each with that time limit.  A whole
 *   table is read for as long as no writer turns up.
 * - DDL waits for the read's metadata lock, and writers queue behind the DDL.
 *   The read then gives way.
 *
 * Our own requests for a table never hold up a writer: the server serves
 * writers first.  That also shows us when one is waiting, with no privilege but
 * SELECT: a query that opens the table and reads nothing gets stuck.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "client/spooled_rows.h"
#include "client/watch.h"
#include "common/glue.h"
#include "common/table_hash.h"
#include "history/history.h"
#include "snapshot/internal.h"
#include "snapshot/locks.h"

/* The errors of a statement that was killed, or ended by its time limit. */
#define SORT_ABORTED 1028
#define QUERY_INTERRUPTED 1317
#define MARIADB_STATEMENT_TIMEOUT 1969
#define MYSQL_QUERY_TIMEOUT 3024

/* Shares of max_lock_time, in percent.  The rest is for the server to react. */
#define STATEMENT_SHARE 60
#define WATCH_PAUSE_SHARE 24
#define PROBE_SHARE 12

/* Under this, a statement that waits for nothing could run out of time. */
#define SHORTEST_LIMIT_MS 10

/* One probe can also time out because the server is busy. */
#define PROBES 3

#define FIRST_PIECE_ROWS 2000
#define WHOLE_READ_ATTEMPTS 3

/* How long a piece is tried again before that counts as an error. */
#define STALL_MS 5000

/* Two names of 64 characters, each of three bytes or a doubled quote. */
#define PROBE_SIZE 512

typedef struct WaiterWatch
{
	char probe[PROBE_SIZE];
	char label[PROBE_SIZE];
	uint64 session; /* whose query is to be killed; 0 to raise an error */
} WaiterWatch;

/* The arguments of read_locking_table(). */
typedef struct LockingRead
{
	Source *source;
	Connection *reader;
	const TableDef *table;
	const char *select_list;
} LockingRead;

bool
table_reads_lock(Source *source, const TableDef *table)
{
	static const char *const engines[] = {"myisam", "aria", "memory",
										  "heap",	"csv",	"mrg_myisam"};

	if (table->engine == NULL)
		table = current_definition(source, table->name);
	for (size_t i = 0; table != NULL && i < lengthof(engines); i++)
	{
		if (table_has_engine(table, engines[i]))
			return true;
	}
	return false;
}

static int
share_of_lock_time(Source *source, int percent)
{
	return (int) Max((int64) source_max_lock_time(source) * percent / 100,
					 SHORTEST_LIMIT_MS);
}

static char *
with_time_limit(Source *source, const char *select, int ms)
{
	Assert(strncmp(select, "SELECT ", strlen("SELECT ")) == 0);
	if (source_info(source)->is_mariadb)
		return psprintf("SET STATEMENT max_statement_time = %d.%03d FOR %s",
						ms / 1000, ms % 1000, select);
	return psprintf("SELECT /*+ MAX_EXECUTION_TIME(%d) */ %s", ms,
					select + strlen("SELECT "));
}

const char *
time_limited(Source *source, const char *select, int more_ms)
{
	int ms = share_of_lock_time(source, STATEMENT_SHARE) - more_ms;

	if (source_max_lock_time(source) == 0)
		return select;
	return with_time_limit(source, select, Max(ms, SHORTEST_LIMIT_MS));
}

bool
ran_out_of_time(int error)
{
	return error == MYSQL_QUERY_TIMEOUT || error == MARIADB_STATEMENT_TIMEOUT ||
		   error == QUERY_INTERRUPTED || error == SORT_ABORTED;
}

void
refuse_long_lock(Source *source, const TableDef *table, const char *cause,
				 const char *advice)
{
	ereport(
		ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		errmsg(
			"cannot read table %s without making its writers wait for more than %d ms",
			table_name_label(table->name), source_max_lock_time(source)),
		errdetail_internal("%s", cause),
		errhint(
			"%s To allow the lock, raise the option max_lock_time of server \"%s\", or set it to 0 for no limit.",
			advice, source_name(source)));
}

Connection *
open_locker(Source *source)
{
	Connection *locker = connection_open_with(
		source, READER_LOCK_WAIT ", innodb_lock_wait_timeout = 5", true);

	connection_limit_waits(locker, SILENT_SCAN_TIMEOUT_MS);
	return locker;
}

/* Under SERIALIZABLE, a plain SELECT in a transaction takes share locks. */
void
begin_share_locking(Connection *locker)
{
	connection_execute(locker, "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE");
	connection_execute(locker, "BEGIN");
}

char *
locking_query(const TableDef *table, const KeyRange *range)
{
	/*
	 * RAND() < 0 rejects every row, so that none is sent.  A constant FALSE
	 * would not do: the optimizer would skip the scan, and with it the locks.
	 * Selecting every column makes InnoDB lock the rows, not just an index that
	 * covers them.
	 */
	return psprintf("%s AND RAND() < 0",
					range_select(table, column_list(table, NULL), range));
}

static long
milliseconds_since(TimestampTz time)
{
	return TimestampDifferenceMilliseconds(time, GetCurrentTimestamp());
}

int
for_each_piece(Connection *connection, Source *source, const TableDef *table,
			   const KeyRange *range, PieceAction action, void *arg)
{
	TimestampTz progressed = GetCurrentTimestamp();
	KeyRange rest = *range;
	int64 rows = FIRST_PIECE_ROWS;

	for (;;)
	{
		TimestampTz began = GetCurrentTimestamp();
		KeyRange piece = rest;
		List *bound;
		int error = range_find_bound(
			connection,
			time_limited(source, range_bound_query(table, &rest, rows), 0),
			table, &bound);

		if (bound != NIL)
			piece.upto = bound;
		if (error == 0)
			error = action(&piece, arg);
		if (error == 0 && bound != NIL)
		{
			rest.after = bound;
			progressed = GetCurrentTimestamp();
			if (3 * milliseconds_since(began) <
				share_of_lock_time(source, STATEMENT_SHARE))
				rows *= 2;
		}
		else if (ran_out_of_time(error) &&
				 milliseconds_since(progressed) < STALL_MS)
			rows = Max(rows / 2, 1);
		else
			return error;
	}
}

static bool
somebody_waits(Connection *connection, const WaiterWatch *watch)
{
	for (int i = 0; i < PROBES; i++)
	{
		if (!ran_out_of_time(connection_try_query(connection, watch->probe)))
			return false;
	}
	return true;
}

/*
 * Over a slow network, the probes of a read that locks no rows take a tenth of
 * its time at most.  Else they would make a copy's chunks seem slow, and small.
 */
static int
pause_before_probe(Source *source, const WaiterWatch *watch)
{
	int pause = share_of_lock_time(source, WATCH_PAUSE_SHARE);

	if (watch->session != 0)
		return pause;
	return (int) Max(pause, Min(10 * source_round_trip_ms(source), STALL_MS));
}

/* A QueryWatcher. */
static int
watch_for_waiters(Source *source, void *state)
{
	const WaiterWatch *watch = state;
	Connection *connection = source_connection(source);

	if (connection_is_busy(connection) || !somebody_waits(connection, watch))
		return pause_before_probe(source, watch);
	if (watch->session == 0)
		ereport(
			ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
			errmsg("the read of table %s has given way to another session",
				   watch->label),
			errdetail(
				"DDL or a lock on the source was waiting for it, and writers would have queued behind that."),
			errhint(
				"Try again. To let them wait, set the option max_lock_time of server \"%s\" to 0.",
				source_name(source)));
	connection_execute(connection,
					   psprintf("KILL QUERY " UINT64_FORMAT, watch->session));
	return QUERY_KILLED;
}

static void
begin_watch(Source *source, Connection *reader, const TableDef *table,
			uint64 session, bool in_silence)
{
	WaiterWatch watch = {.session = session};

	if (source_max_lock_time(source) == 0)
		return;
	strlcpy(watch.probe,
			with_time_limit(source, table_open_query(table),
							share_of_lock_time(source, PROBE_SHARE)),
			PROBE_SIZE);
	strlcpy(watch.label, table_name_label(table->name), PROBE_SIZE);
	connection_watch(reader, watch_for_waiters, &watch, sizeof(watch),
					 pause_before_probe(source, &watch), in_silence);
}

void
give_way_to_ddl(Connection *reader, const TableDef *table, bool is_silent)
{
	begin_watch(connection_source(reader), reader, table, 0, is_silent);
}

/* A PieceAction. */
static int
spool_piece(const KeyRange *piece, void *arg)
{
	const LockingRead *read = arg;
	int error = connection_try_query(
		read->reader,
		time_limited(read->source,
					 range_select(read->table, read->select_list, piece), 0));

	return error != 0 ? error : connection_spool_rows(read->reader);
}

/*
 * The reader's id, or 0 if we could not notice a waiting writer in time: the
 * server is far away, or lets readers go first.
 */
static uint64
watchable_session(const LockingRead *read)
{
	TimestampTz began = GetCurrentTimestamp();
	char *id = connection_value(
		read->reader,
		"SELECT IF(@@global.low_priority_updates, 0, CONNECTION_ID())");

	if (id == NULL || milliseconds_since(began) >
						  share_of_lock_time(read->source, PROBE_SHARE) / 2)
		return 0;
	return strtou64(id, NULL, 10);
}

/* One query, so that all rows are of one moment. */
static int
spool_in_one_read(const LockingRead *read, const KeyRange *range,
				  Position *high)
{
	const char *query = range_select(read->table, read->select_list, range);
	uint64 session = watchable_session(read);
	int error;

	if (session != 0)
		begin_watch(read->source, read->reader, read->table, session, true);
	else
		query = time_limited(read->source, query, 0);
	if ((error = connection_try_query(read->reader, query)) != 0)
		return error;
	*high = source_log_end(read->source, NULL);
	return connection_spool_rows(read->reader);
}

bool
read_locking_table(Source *source, Connection *reader, const TableDef *table,
				   const char *select_list, const KeyRange *range, bool at_once,
				   Position *high)
{
	LockingRead read = {source, reader, table, select_list};
	bool in_pieces = key_range_possible(table) && !at_once;
	int attempts = WHOLE_READ_ATTEMPTS;
	int error = MYSQL_QUERY_TIMEOUT;

	/* A range without bounds may have no index, so try to do without pieces. */
	if (in_pieces)
		attempts = range->after == NIL && range->upto == NIL ? 1 : 0;
	while (ran_out_of_time(error) && attempts-- > 0)
		error = spool_in_one_read(&read, range, high);
	if (ran_out_of_time(error) && in_pieces)
	{
		error =
			for_each_piece(reader, source, table, range, spool_piece, &read);
		*high = source_log_end(source, NULL);
	}
	if (error == 0)
	{
		connection_play_spool(reader);
		return true;
	}
	connection_drop_spool(reader);
	if (!ran_out_of_time(error))
		return query_succeeded(reader, error);

	/* The time may have gone in waiting for somebody else's lock. */
	if (in_pieces ||
		ran_out_of_time(connection_try_query(
			reader, time_limited(source, table_open_query(table), 0))))
		return false;
	refuse_long_lock(
		source, table,
		"Its engine locks the whole table for a read, and all its rows are needed from one read.",
		key_range_possible(table)
			? "Convert it to InnoDB, or copy it with a subscription, which reads ranges of its key."
			: "Convert it to InnoDB, or give it a primary key on whole columns.");
}
