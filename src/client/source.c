/*
 * source.c
 *		What kind of server a source is, and its connection for short queries.
 */
#include "postgres.h"

#include "nodes/pg_list.h"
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
	source->context = source->log.context = CurrentMemoryContext;
	if (settings->directory != NULL)
	{
		source->log.methods = &folder_log_methods;
		source->log.is_folder = settings->host == NULL;
		source->folder = folder_create(&source->log, settings->directory);
	}
	return source;
}

bool
source_has_server(const Source *source)
{
	return !source->log.is_folder;
}

bool
source_has_folder(const Source *source)
{
	return source->folder != NULL;
}

const char *
source_schema_file(const Source *source)
{
	return source->settings.schema_file;
}

struct SchemaFile **
source_parsed_schema(Source *source)
{
	return &source->schema;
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

int
source_max_lock_time(const Source *source)
{
	return source->settings.max_lock_time_ms;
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

/* The global variables that describe a server, each "" if it lacks it. */
typedef struct Variables
{
	List *names;
	List *values;
} Variables;

static const char *
variable(const Variables *variables, const char *name)
{
	for (int i = 0; i < list_length(variables->names); i++)
		if (strcmp(list_nth(variables->names, i), name) == 0)
			return list_nth(variables->values, i);
	return "";
}

static bool
variable_is(const Variables *variables, const char *name, const char *value)
{
	return pg_strcasecmp(variable(variables, name), value) == 0;
}

static Variables
read_variables(Connection *connection)
{
	Variables variables = {NIL, NIL};
	const Cell *row;

	connection_query(
		connection,
		"SHOW GLOBAL VARIABLES WHERE Variable_name IN ('version', 'server_uuid', 'server_id', "
		"'hostname', 'port', 'log_bin', 'binlog_storage_engine', 'gtid_mode', "
		"'log_slave_updates', 'log_replica_updates', 'wsrep_on', 'wsrep_gtid_mode', "
		"'innodb_native_foreign_keys', 'lower_case_table_names')");
	while ((row = connection_fetch(connection, 2)) != NULL)
	{
		variables.names = lappend(variables.names, cell_to_string(&row[0]));
		variables.values =
			lappend(variables.values, printable(cell_to_string(&row[1])));
	}
	return variables;
}

static ServerInfo
describe_server(const Variables *all)
{
	ServerInfo info = {
		.is_mariadb = strstr(variable(all, "version"), "MariaDB") != NULL,
		.version = parse_version(variable(all, "version")),
		.server_id = (uint32) strtoul(variable(all, "server_id"), NULL, 10),
		.has_binlog = variable_is(all, "log_bin", "ON"),
		.is_galera = variable_is(all, "wsrep_on", "ON"),
		.logs_replicated = !variable_is(all, "log_slave_updates", "OFF") &&
						   !variable_is(all, "log_replica_updates", "OFF"),
		.log_is_in_innodb = variable_is(all, "binlog_storage_engine", "innodb"),
		.logs_cascades = variable_is(all, "innodb_native_foreign_keys", "OFF"),
		.lower_case_table_names =
			(int) strtol(variable(all, "lower_case_table_names"), NULL, 10)};

	info.has_gtids = info.is_mariadb || variable_is(all, "gtid_mode", "ON");
	info.has_local_gtids =
		info.is_galera && variable_is(all, "wsrep_gtid_mode", "OFF");
	return info;
}

/*
 * Sets the server's identity, which is stored with offsets, and returns the
 * name of the running instance, which only has to hold between two connections.
 * On MySQL both are the server_uuid.
 *
 * MariaDB has only the server_id, which the nodes of a Galera cluster often
 * share, so its instance includes the host name and the port.  Those can change
 * while the log stays.  They are part of the identity only where that is
 * harmless, because a cluster-wide GTID then carries an offset over.
 */
static const char *
name_server(ServerInfo *info, const Variables *all)
{
	const char *instance;

	info->identity = variable(all, "server_uuid");
	if (!info->is_mariadb && info->identity[0] != '\0')
		return info->identity;

	instance = psprintf("%u@%s:%s", info->server_id, variable(all, "hostname"),
						variable(all, "port"));
	info->identity = info->is_galera && !info->has_local_gtids
						 ? instance
						 : psprintf("%u", info->server_id);
	return instance;
}

/*
 * Learns about the server from a new connection.  What was read on the earlier
 * ones, positions above all, means nothing if this is another server.
 */
void
source_identify(Source *source, Connection *connection)
{
	Variables variables = read_variables(connection);
	ServerInfo info = describe_server(&variables);
	const char *instance = name_server(&info, &variables);
	const char *before = source->instance;

	if (before != NULL && strcmp(before, instance) == 0 &&
		strcmp(source->info->identity, info.identity) == 0)
	{
		info.identity = source->info->identity;
		*source->info = info;
		return;
	}

	info.identity = MemoryContextStrdup(source->context, info.identity);
	source->info =
		arena_copy(context_arena(source->context), &info, sizeof(info));
	source->instance = MemoryContextStrdup(source->context, instance);
	source->visible_until = (Position){0};
	if (before == NULL)
		return;

	if (source->shared != NULL)
		connection_hang_up(source->shared);
	ereport(
		ERROR, errsource(&source->log, ERRCODE_CONNECTION_FAILURE),
		errmsg("server \"%s\" now leads to another MySQL server",
			   source_name(source)),
		errdetail("It was %s, and is %s.", before, instance),
		errhint(
			"After a failover, try again.  The host must lead to one server at a time."));
}

const ServerInfo *
source_info(Source *source)
{
	if (source->info == NULL && source_has_server(source))
		source_connection(source);
	else if (source->info == NULL)
	{
		ServerInfo info = describe_folder(source);

		source->info =
			arena_copy(context_arena(source->context), &info, sizeof(info));
	}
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
	if (time == 0 || !source_has_server(source))
		return time;
	if (GetCurrentTimestamp() >
		TimestampTzPlusMilliseconds(source->clock_read_at, CLOCK_CHECK_MS))
		read_clock(source);
	return time - source->clock_lead;
}

/*
 * The zone's name would not tell, since London's is GMT in winter.  The shared
 * connection may be in the middle of a result.
 */
bool
source_runs_in_utc(Source *source)
{
	Connection *connection;

	if (source->runs_in_utc || !source_has_server(source))
		return source->runs_in_utc;
	connection = connection_open(source);
	source->runs_in_utc =
		connection_value(
			connection,
			"SELECT 1 FROM (SELECT TIMESTAMP(MAKEDATE(YEAR(NOW()), 15)) winter, "
			"TIMESTAMP(MAKEDATE(YEAR(NOW()), 195)) summer) t "
			"WHERE CONVERT_TZ(winter, @@global.time_zone, '+00:00') = winter "
			"AND CONVERT_TZ(summer, @@global.time_zone, '+00:00') = summer") !=
		NULL;
	connection_close(connection);
	return source->runs_in_utc;
}

Position *
source_visible_until(Source *source)
{
	return &source->visible_until;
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

void
source_hide_literals(Source *source)
{
	source->hides_literals = true;
}

bool
source_hides_literals(const Source *source)
{
	return source->hides_literals;
}
