/*
 * dump.c
 *		A server as the source of a log: the events that it sends to a replica.
 *
 * log_source.h says what each of the methods does.
 */
#include "postgres.h"

#include "pgstat.h"
#include "storage/latch.h"

#include "binlog/event.h"
#include "client/internal.h"
#include "common/glue.h"
#include "common/wait_events.h"

/*
 * A waiting dump thread learns that we have gone only when it writes, so this
 * is also how long it outlives its reader.
 */
#define HEARTBEAT_PERIOD_MS 100

#define DUMP_ENDS_WITH_LOG 0x01
#define DUMP_MARIADB_ANNOTATIONS 0x02

#define MYSQL_DUMP_FAILED 1236

#define FIRST_RANDOM_SERVER_ID 0x40000000

/* Where a packet has its event's type. */
#define PACKET_EVENT_TYPE 5

struct Dump
{
	Connection *connection;
	size_t last_length;
	bool after_heartbeat;
	TimestampTz silent_since; /* 0 until dump_wait() finds nothing */
};

static bool
lock_server_id(Connection *connection, uint32 id, int seconds)
{
	char sql[64];
	char *locked;

	if (id == connection->source->info->server_id)
		return false;
	snprintf(sql, sizeof(sql), "SELECT GET_LOCK('mysql_cdc.server_id.%u', %d)",
			 id, seconds);
	locked = connection_value(connection, sql);
	return locked != NULL && strcmp(locked, "1") == 0;
}

/*
 * Takes a free id from the configured range.  A server drops the older of two
 * replicas with the same id, so each id is reserved by a named lock on the
 * server.  That works across PostgreSQL clusters, and ends with the dump.
 */
static uint32
take_server_id(Connection *connection)
{
	const SourceSettings *settings = &connection->source->settings;
	uint32 first = settings->first_server_id;
	uint32 last = settings->last_server_id;

	/* The second round waits out a dump whose reader has only just gone. */
	for (int round = 0; round < 2; round++)
		for (uint64 id = first; id <= last; id++)
			if (lock_server_id(connection, (uint32) id,
							   round == 1 && id == first))
				return (uint32) id;

	ereport(
		ERROR,
		errsource(&connection->source->log,
				  ERRCODE_SQLSERVER_REJECTED_ESTABLISHMENT_OF_SQLCONNECTION),
		errmsg("every server id from %u to %u is in use on server \"%s\"",
			   first, last, settings->name),
		errhint(
			"Widen the range in the server option server_id, or drop the option."));
}

static uint32
choose_server_id(Connection *connection)
{
	uint32 id;

	if (connection->source->settings.first_server_id != 0)
		return take_server_id(connection);
	if (!pg_strong_random(&id, sizeof(id)))
		ereport(ERROR, errcode(ERRCODE_INTERNAL_ERROR),
				errmsg("could not generate a random server id"));
	return FIRST_RANDOM_SERVER_ID +
		   id % (PG_UINT32_MAX - FIRST_RANDOM_SERVER_ID);
}

/* Tells the server what this reader understands, under old and new names. */
static void
announce_reader(Connection *connection)
{
	connection_execute(
		connection,
		psprintf("SET @master_binlog_checksum = @@global.binlog_checksum, "
				 "@source_binlog_checksum = @@global.binlog_checksum, "
				 "@master_heartbeat_period = %1$d, "
				 "@source_heartbeat_period = %1$d, "
				 "@mariadb_slave_capability = 4",
				 HEARTBEAT_PERIOD_MS * 1000 * 1000));
}

/* Each dump has a connection of its own.  One that waits takes a server id. */
static Dump *
dump_open(LogSource *log, const Position *from, bool waits)
{
	Source *source = (Source *) log;
	Dump *dump = palloc0(sizeof(Dump));
	Connection *connection = connection_open(source);
	DumpRequest request = {.file = from->file, .pos = (uint32) from->pos};

	Assert(from->pos <= PG_UINT32_MAX);
	source_require_binlog(source);
	announce_reader(connection);
	if (waits)
		request.server_id = choose_server_id(connection);
	else
		request.flags |= DUMP_ENDS_WITH_LOG;

	/* They hold statements' texts, and positions count every event's size. */
	if (source->info->is_mariadb)
		request.flags |= DUMP_MARIADB_ANNOTATIONS;

	connection->usable = false;
	connection->busy = true;
	if (!driver_start_dump(&connection->link, &request))
		connection_raise(connection);
	dump->connection = connection;
	return dump;
}

static void
dump_close(Dump *dump)
{
	connection_close(dump->connection);
	pfree(dump);
}

/*
 * After a failed read, returns why the server would not send its log, or raises
 * the error if it has another cause.  One number stands for all that can go
 * wrong with a dump, so the text has to tell a clash of server ids.
 */
static char *
dump_refusal(Connection *connection)
{
	Source *source = connection->source;
	char *message;

	if (connection_is_lost(connection) ||
		mysql_errno(connection->link.mysql) != MYSQL_DUMP_FAILED)
		connection_raise(connection);

	message = printable(mysql_error(connection->link.mysql));
	connection_hang_up(connection);
	if (strstr(message, "same server_uuid") != NULL)
		ereport(
			ERROR, errsource(&source->log, ERRCODE_CONNECTION_FAILURE),
			errmsg("another replica of server \"%s\" took our server id",
				   source_name(source)),
			errhint(
				"Set the server option server_id to a range that no replica uses."));
	return psprintf("MySQL error %d: %s", MYSQL_DUMP_FAILED, message);
}

static const uint8 *
dump_read(Dump *dump, size_t *length, char **refusal)
{
	Connection *connection = dump->connection;
	const uint8 *packet;

	CHECK_FOR_INTERRUPTS();
	if (connection->link.mysql == NULL ||
		!driver_read_packet(&connection->link, &packet, &dump->last_length))
	{
		*refusal = dump_refusal(connection);
		return NULL;
	}
	if (dump->last_length == 0)
		return NULL;
	if (dump->last_length <= EVENT_HEADER_SIZE || packet[0] != PACKET_EVENT)
		ereport(ERROR, errcode(ERRCODE_PROTOCOL_VIOLATION),
				errmsg("server \"%s\" sent a packet that is not an event",
					   source_name(connection->source)));

	dump->silent_since = 0;
	dump->after_heartbeat = packet[PACKET_EVENT_TYPE] == EVENT_HEARTBEAT ||
							packet[PACKET_EVENT_TYPE] == EVENT_HEARTBEAT_V2;
	*length = dump->last_length - 1;
	return packet + 1;
}

/* Raises an error if not even a heartbeat has come within read_timeout. */
static void
check_silence(Dump *dump)
{
	Link *link = &dump->connection->link;
	TimestampTz now = GetCurrentTimestamp();

	if (dump->silent_since == 0)
		dump->silent_since = now;
	if (link->silence_limit_ms != 0 &&
		TimestampDifferenceExceeds(dump->silent_since, now,
								   link->silence_limit_ms))
	{
		link->fault = LINK_TIMED_OUT;
		connection_raise(dump->connection);
	}
}

static bool
wait_for_input(Dump *dump, int timeout_ms)
{
	Connection *connection = dump->connection;
	TimestampTz end =
		TimestampTzPlusMilliseconds(GetCurrentTimestamp(), timeout_ms);
	int events = 0;

	while (timeout_ms > 0 && !(events & (WL_SOCKET_READABLE | WL_LATCH_SET)))
	{
		check_silence(dump);
		events = WaitLatchOrSocket(MyLatch,
								   WL_LATCH_SET | WL_SOCKET_READABLE |
									   WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
								   driver_socket(&connection->link),
								   Min(timeout_ms, 2 * HEARTBEAT_PERIOD_MS),
								   wait_event_for(WAIT_FOR_BINLOG));
		timeout_ms =
			(int) TimestampDifferenceMilliseconds(GetCurrentTimestamp(), end);
	}
	if (!(events & WL_LATCH_SET))
		return (events & WL_SOCKET_READABLE) != 0;
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
	return false;
}

static bool
dump_wait(Dump *dump, int timeout_ms)
{
	Connection *connection = dump->connection;
	Backlog backlog;

	if (connection->link.mysql == NULL)
		connection_raise(connection);
	backlog = driver_backlog(&connection->link, dump->last_length);
	if (backlog == BACKLOG_SOME || connection_has_input(connection))
		return true;

	/*
	 * If the library may hold more bytes, let the caller block in a read.
	 * After a heartbeat it holds none, unless events came so soon that one read
	 * took both; the next heartbeat then wakes us for them.
	 */
	if (timeout_ms > 0 && backlog == BACKLOG_UNKNOWN && !dump->after_heartbeat)
		return true;
	check_silence(dump);
	return timeout_ms > 0 && wait_for_input(dump, timeout_ms);
}

static LogWriter
server_writer(LogSource *log)
{
	const ServerInfo *info = source_info((Source *) log);

	return (LogWriter){info->identity, info->server_id, info->is_mariadb,
					   info->has_gtids, info->has_local_gtids};
}

static BinlogFile *
server_files(LogSource *log, int *count)
{
	return server_binlogs((Source *) log, count);
}

static Position
server_end(LogSource *log)
{
	return source_log_end((Source *) log, NULL);
}

static const char *
server_gtids(LogSource *log, GtidState state)
{
	const char *variables[] = {[GTIDS_COMMITTED] = server_writer(log).is_mariadb
													   ? "gtid_binlog_pos"
													   : "gtid_executed",
							   [GTIDS_COMMITTING] = "gtid_owned",
							   [GTIDS_PURGED] = "gtid_purged",
							   [GTIDS_PER_SERVER] = "gtid_binlog_state"};
	char *value =
		connection_value(source_connection((Source *) log),
						 psprintf("SELECT @@global.%s", variables[state]));

	return value ? value : "";
}

const LogSourceMethods server_log_methods = {
	.writer = server_writer,
	.files = server_files,
	.end = server_end,
	.gtids = server_gtids,
	.open = dump_open,
	.close = dump_close,
	.read = dump_read,
	.wait = dump_wait,
};
