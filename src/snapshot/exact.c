/*
 * exact.c
 *		Beginning a snapshot of an InnoDB table at one known position.
 *
 * MariaDB tells the position of a consistent snapshot.  On MySQL it is worked
 * out from the rows that changed around its start; see locate.c.  Neither locks
 * anything.  Only if that keeps failing are the chunk's writers kept out by a
 * share lock, provided that it can be had and given up within max_lock_time.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "snapshot/internal.h"
#include "snapshot/locate.h"
#include "snapshot/locks.h"
#include "snapshot/xa_commits.h"

/*
 * Without a key, looking at rows means scanning the table.  So the first
 * attempts just hope for a moment in which it does not change.
 */
#define ATTEMPTS_WITHOUT_SCAN 4
#define MIN_ATTEMPTS 8
#define MAX_ATTEMPTS 200
#define ATTEMPTS_MS 5000

#define LOCK_ATTEMPTS 3

/* The round trips for which the lock is kept after its query has ended. */
#define ROUND_TRIPS_UNDER_LOCK 4

typedef enum Outcome
{
	BEGUN,
	POSITION_UNKNOWN,
	REFUSED /* by a transient error */
} Outcome;

static Outcome
try_limited(const ChunkRead *read, Connection *connection, const char *query,
			int more_ms)
{
	int error = connection_try_query(
		connection, time_limited(read->source, query, more_ms));

	if (ran_out_of_time(error))
		return POSITION_UNKNOWN;
	return query_succeeded(connection, error) ? BEGUN : REFUSED;
}

/*
 * Keeps DDL away from the table until the connection's transaction ends.  It
 * must not wait long: DDL may be queuing behind another connection of ours.
 */
static Outcome
hold_definition(const ChunkRead *read, Connection *connection)
{
	return try_limited(read, connection, table_open_query(read->table),
					   source_max_lock_time(read->source) / 2);
}

/* An XA transaction that has just committed may be missing from it. */
static Outcome
try_mariadb_snapshot(const ChunkRead *read, Position *position)
{
	Connection *holder = open_locker(read->source);
	Position proven;
	Outcome outcome;

	connection_execute(holder, "BEGIN");
	if ((outcome = hold_definition(read, holder)) == BEGUN)
	{
		*position = begin_proven_snapshot(read, &proven);
		outcome = hold_definition(read, read->reader);
	}
	connection_close(holder);
	if (outcome == BEGUN &&
		xa_commit_is_between(read->source, &proven, position))
		return POSITION_UNKNOWN;
	return outcome;
}

/* Begins a snapshot, and finds a narrow window that holds its position. */
static Outcome
begin_in_window(const ChunkRead *read, OpenSnapshot *snapshot)
{
	SourceOffset *low = snapshot_current_offset(read->source);
	Outcome outcome;

	if (!wait_until_visible(read, low))
		return REFUSED;
	connection_execute(snapshot->connection,
					   "START TRANSACTION WITH CONSISTENT SNAPSHOT");
	outcome = hold_definition(read, snapshot->connection);
	snapshot->window.low = low->position;
	snapshot->window.high = source_log_end(read->source, NULL);
	return outcome;
}

static Outcome
try_mysql_snapshot(const ChunkRead *read, bool may_probe, Position *position)
{
	OpenSnapshot snapshot = {.connection = read->reader};
	OpenSnapshot earlier = {0};
	Outcome outcome = BEGUN;

	if (may_probe && table_row_key(read->table) == NULL)
	{
		earlier.connection = snapshot_open_reader(read->source, true);
		outcome = begin_in_window(read, &earlier);
	}
	if (outcome == BEGUN)
		outcome = begin_in_window(read, &snapshot);
	if (outcome == BEGUN &&
		!snapshot_locate(read->source, read->table, read->wanted, &snapshot,
						 earlier.connection ? &earlier : NULL, may_probe,
						 position))
		outcome = POSITION_UNKNOWN;
	if (earlier.connection != NULL)
		connection_close(earlier.connection);
	return outcome;
}

static Outcome
try_share_lock(const ChunkRead *read, Position *position)
{
	Source *source = read->source;
	Connection *locker = open_locker(source);
	TimestampTz began = GetCurrentTimestamp();
	Outcome outcome = POSITION_UNKNOWN;
	int round_trip;

	begin_share_locking(locker);
	round_trip =
		(int) TimestampDifferenceMilliseconds(began, GetCurrentTimestamp()) / 2;
	if (source_max_lock_time(source) == 0 ||
		2 * ROUND_TRIPS_UNDER_LOCK * round_trip < source_max_lock_time(source))
		outcome =
			try_limited(read, locker, locking_query(read->table, read->range),
						ROUND_TRIPS_UNDER_LOCK * round_trip);
	if (outcome == BEGUN)
	{
		*position = source_log_end(source, NULL);
		connection_execute(read->reader,
						   "START TRANSACTION WITH CONSISTENT SNAPSHOT");
		outcome = hold_definition(read, read->reader);
	}
	connection_close(locker);
	return outcome;
}

/* Lets go of the table, and waits for any DDL on it. */
static bool
start_afresh(const ChunkRead *read)
{
	snapshot_end(read->reader);
	return try_execute(read->reader, table_open_query(read->table));
}

static Outcome
try_without_lock(const ChunkRead *read, Position *position)
{
	TimestampTz deadline =
		TimestampTzPlusMilliseconds(GetCurrentTimestamp(), ATTEMPTS_MS);
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "mysql_cdc exact snapshot",
							  ALLOCSET_DEFAULT_SIZES);
	MemoryContext old = MemoryContextSwitchTo(context);
	bool keyed = table_row_key(read->table) != NULL;
	Outcome outcome = POSITION_UNKNOWN;

	for (int attempt = 0;
		 outcome == POSITION_UNKNOWN && attempt < MAX_ATTEMPTS &&
		 (attempt < MIN_ATTEMPTS || GetCurrentTimestamp() < deadline);
		 attempt++)
	{
		bool may_probe = keyed || (attempt >= ATTEMPTS_WITHOUT_SCAN &&
								   attempt < MIN_ATTEMPTS);

		MemoryContextReset(context);
		if (attempt > 0 && !start_afresh(read))
			outcome = REFUSED;
		else if (source_info(read->source)->is_mariadb)
			outcome = try_mariadb_snapshot(read, position);
		else
			outcome = try_mysql_snapshot(read, may_probe, position);
	}
	MemoryContextSwitchTo(old);
	MemoryContextDelete(context);
	return outcome;
}

/*
 * Leaves the reader in a transaction whose snapshot has the chunk as it was at
 * "position".  Returns false on a transient error.
 */
bool
begin_exact_snapshot(const ChunkRead *read, Position *position)
{
	Outcome outcome = try_without_lock(read, position);

	for (int attempt = 0;
		 outcome == POSITION_UNKNOWN && attempt < LOCK_ATTEMPTS; attempt++)
		outcome = start_afresh(read) ? try_share_lock(read, position) : REFUSED;
	if (outcome == POSITION_UNKNOWN)
		refuse_long_lock(
			read->source, read->table,
			"Its rows are needed as of one position in the log, and its writes never pause or show which of them a snapshot has. That happens with a stream of equal rows, with XA transactions, with writes logged as statements, or with binlog_order_commits off.",
			table_row_key(read->table) == NULL
				? "Give it a primary key, or try again when it is less busy."
				: "Try again when it is less busy.");
	return outcome == BEGUN;
}
