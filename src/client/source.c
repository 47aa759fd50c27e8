/*
 * source.c
 *		What kind of server a source is, and its connection for short queries.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "client/internal.h"
#include "common/glue.h"

#define CLOCK_CHECK_MS 60000

Source *
source_create(const SourceSettings *settings)
{
	Source *source = palloc0(sizeof(Source));

	source->log.methods = &server_log_methods;
	source->log.name = settings->name;
	source->settings = *settings;
	source->context = CurrentMemoryContext;
	return source;
}

LogSource *
source_log(Source *source)
{
	return &source->log;
}

const char *
source_name(const Source *source)
{
	return source->settings.name;
}

static int
parse_version(const char *text)
{
	long version = 0;
	char *end;

	for (int part = 0; part < 3; part++)
	{
		unsigned long number = strtoul(text, &end, 10);

		version = version * 100 + (long) Min(number, 99);
		text = *end == '.' ? end + 1 : end;
	}
	return (int) version;
}

static void
note_variable(ServerInfo *info, const char *name, char *value)
{
	if (strcmp(name, "version") == 0)
	{
		info->version = parse_version(value);
		info->is_mariadb = strstr(value, "MariaDB") != NULL;
	}
	else if (strcmp(name, "server_uuid") == 0)
		info->identity = printable(value);
	else if (strcmp(name, "server_id") == 0)
		info->server_id = (uint32) strtoul(value, NULL, 10);
	else if (strcmp(name, "log_bin") == 0)
		info->has_binlog = strcmp(value, "ON") == 0;
	else if (strcmp(name, "gtid_mode") == 0)
		info->has_gtids = strcmp(value, "ON") == 0;
	else if (strcmp(name, "innodb_native_foreign_keys") == 0)
		info->logs_cascades = strcmp(value, "OFF") == 0;
	else if (strcmp(name, "lower_case_table_names") == 0)
		info->lower_case_table_names = (int) strtol(value, NULL, 10);
}

static ServerInfo
read_server_info(Connection *connection)
{
	ServerInfo info = {0};
	const Cell *row;

	connection_query(
		connection,
		"SHOW GLOBAL VARIABLES WHERE Variable_name IN ('version', 'server_uuid', 'server_id', "
		"'log_bin', 'gtid_mode', 'innodb_native_foreign_keys', 'lower_case_table_names')");
	while ((row = connection_fetch(connection, 2)) != NULL)
		note_variable(&info, cell_to_string(&row[0]), cell_to_string(&row[1]));

	info.has_gtids |= info.is_mariadb;
	if (info.is_mariadb || info.identity == NULL)
		info.identity = psprintf("%u", info.server_id);
	return info;
}

/*
 * Learns about the server from a new connection.  What was read on the earlier
 * ones, positions above all, means nothing if this is another server.
 */
void
source_identify(Source *source, Connection *connection)
{
	ServerInfo info = read_server_info(connection);
	const char *before = source->info ? source->info->identity : NULL;
	bool is_same = before != NULL && strcmp(before, info.identity) == 0;

	info.identity =
		is_same ? before : MemoryContextStrdup(source->context, info.identity);
	if (source->info == NULL)
		source->info = MemoryContextAlloc(source->context, sizeof(ServerInfo));
	*source->info = info;
	if (before == NULL || is_same)
		return;

	if (source->shared != NULL)
		connection_hang_up(source->shared);
	ereport(
		ERROR, errsource(&source->log, ERRCODE_CONNECTION_FAILURE),
		errmsg("server \"%s\" now leads to another MySQL server",
			   source_name(source)),
		errdetail("It was %s, and is %s.", before, info.identity),
		errhint(
			"After a failover, try again.  The host must lead to one server at a time."));
}

const ServerInfo *
source_info(Source *source)
{
	if (source->info == NULL)
		source_connection(source);
	return source->info;
}

Connection *
source_connection(Source *source)
{
	Connection *shared = source->shared;

	if (shared == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(source->context);

		shared = source->shared = connection_create(source);
		MemoryContextSwitchTo(caller);
	}

	/* An idle session has input only when the server has ended it. */
	if (!shared->usable || (!shared->busy && connection_has_input(shared)))
		connection_establish(shared);
	return shared;
}

static void
read_clock(Source *source)
{
	Connection *connection = source_connection(source);
	TimestampTz before = GetCurrentTimestamp();
	char *text = connection_value(
		connection,
		"SELECT TIMESTAMPDIFF(MICROSECOND, '2000-01-01', UTC_TIMESTAMP(6))");
	TimestampTz after = GetCurrentTimestamp();
	TimestampTz theirs = text ? strtoi64(text, NULL, 10) : after;

	/* The server read its clock between our two readings. */
	source->clock_lead =
		theirs > after ? theirs - after : Min(theirs, before) - before;
	source->clock_read_at = after;
}

TimestampTz
source_time_to_local(Source *source, TimestampTz time)
{
	if (time == 0)
		return 0;
	if (GetCurrentTimestamp() >
		TimestampTzPlusMilliseconds(source->clock_read_at, CLOCK_CHECK_MS))
		read_clock(source);
	return time - source->clock_lead;
}

static int
tighter_limit(int a, int b)
{
	return a == 0 || b == 0 ? Max(a, b) : Min(a, b);
}

void
source_limit_waits(Source *source, int timeout_ms)
{
	SourceSettings *settings = &source->settings;

	timeout_ms = Max(timeout_ms, 1);
	settings->connect_timeout_ms =
		tighter_limit(settings->connect_timeout_ms, timeout_ms);
	settings->read_timeout_ms =
		tighter_limit(settings->read_timeout_ms, timeout_ms);
	if (source->shared != NULL)
		connection_limit_waits(source->shared, settings->read_timeout_ms);
}

void
source_disconnect(Source *source)
{
	if (source->shared != NULL)
		connection_hang_up(source->shared);
}
