/*
 * source.c
 *		What kind of server a source is, and which log it has.
 */
#include "postgres.h"

#include "client/internal.h"
#include "glue.h"

/* Tries to catch MariaDB between two commits, before asking it to scan. */
#define QUIET_ATTEMPTS 3

Source *
source_create(const SourceSettings *settings)
{
	Source *source = palloc0(sizeof(Source));

	source->settings = *settings;
	source->context = CurrentMemoryContext;
	return source;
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
		ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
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

static void
copy_file_name(char name[BINLOG_NAME_SIZE], const Cell *cell)
{
	if (cell->length == 0 || cell->length >= BINLOG_NAME_SIZE)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("the name of a binlog file must have 1 to %d bytes",
					   BINLOG_NAME_SIZE - 1));
	memcpy(name, cell->data, cell->length);
	name[cell->length] = '\0';
}

/* MySQL breaks the line after each comma. */
static char *
cell_to_gtid_set(const Cell *cell)
{
	char *set = cell_to_string(cell);
	char *to = set;

	for (const char *from = set; *from != '\0'; from++)
		if (*from != '\n')
			*to++ = *from;
	*to = '\0';
	return set;
}

static void __attribute__((noreturn)) raise_log_closed(Source *source)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("server \"%s\" is not writing its binary log",
				   source_name(source)),
			errhint("Its error log says why."));
}

/* Only MySQL can be asked for the GTID set. */
static Position
read_log_status(Source *source, char **gtid_set)
{
	Connection *connection = source_connection(source);
	bool renamed = !source->info->is_mariadb && source->info->version >= 80200;
	Position end = {0};
	const Cell *row;

	connection_query(connection,
					 renamed ? "SHOW BINARY LOG STATUS" : "SHOW MASTER STATUS");
	while ((row = connection_fetch(connection, gtid_set ? 5 : 2)) != NULL)
	{
		copy_file_name(end.file, &row[0]);
		end.pos = cell_to_uint64(&row[1]);
		if (gtid_set != NULL)
			*gtid_set = cell_to_gtid_set(&row[4]);
	}
	if (end.file[0] == '\0')
		raise_log_closed(source);
	return end;
}

static Position
read_mariadb_log_end(Source *source, char **gtid_set)
{
	Position end = read_log_status(source, NULL);
	StringInfoData sql;

	for (int attempt = 0; attempt < QUIET_ATTEMPTS; attempt++)
	{
		Position before = end;

		*gtid_set = connection_value(source_connection(source),
									 "SELECT @@global.gtid_binlog_pos");
		end = read_log_status(source, NULL);
		if (position_compare(&before, &end) == 0)
			return end;
	}

	initStringInfo(&sql);
	appendStringInfoString(&sql, "SELECT BINLOG_GTID_POS(");
	append_mysql_string(&sql, "utf8mb4", end.file, strlen(end.file));
	appendStringInfo(&sql, ", " UINT64_FORMAT ")", end.pos);
	*gtid_set = connection_value(source_connection(source), sql.data);

	/* That function cannot see past 4 GB, but such a file is about to end. */
	if (*gtid_set == NULL)
		ereport(
			ERROR, errcode(ERRCODE_CONNECTION_EXCEPTION),
			errmsg("server \"%s\" could not tell the GTIDs at " POSITION_FORMAT,
				   source_name(source), printable(end.file),
				   (unsigned long long) end.pos),
			errhint("Try again."));
	return end;
}

Position
source_log_end(Source *source, char **gtid_set)
{
	require_binlog(source);
	if (gtid_set != NULL)
		*gtid_set = NULL;
	if (gtid_set == NULL || !source->info->has_gtids)
		return read_log_status(source, NULL);
	return source->info->is_mariadb ? read_mariadb_log_end(source, gtid_set)
									: read_log_status(source, gtid_set);
}

BinlogFile *
source_binlogs(Source *source, int *count)
{
	Arena arena = context_arena(CurrentMemoryContext);
	BinlogFile *files = NULL;
	Connection *connection;
	const Cell *row;

	require_binlog(source);
	connection = source_connection(source);
	connection_query(connection, "SHOW BINARY LOGS");
	for (*count = 0; (row = connection_fetch(connection, 2)) != NULL;
		 (*count)++)
	{
		files = arena_extend(arena, files, *count, sizeof(BinlogFile));
		copy_file_name(files[*count].name, &row[0]);
		files[*count].size = cell_to_uint64(&row[1]);
	}
	if (files == NULL)
		raise_log_closed(source);
	return files;
}

static int
errdetail_range(const BinlogFile *oldest, const BinlogFile *newest)
{
	return errdetail("The server has %s:%d to %s:%llu.",
					 printable(oldest->name), BINLOG_FIRST_EVENT,
					 printable(newest->name),
					 (unsigned long long) newest->size);
}

void
source_check_position(Source *source, const Position *position)
{
	int count;
	BinlogFile *files = source_binlogs(source, &count);
	char *name = printable(position->file);
	int i = 0;

	while (i < count && strcmp(files[i].name, position->file) != 0)
		i++;
	if (i == count)
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_FILE),
			binlog_name_compare(position->file, files[0].name) < 0
				? errmsg("binlog file \"%s\" is no longer on server \"%s\"",
						 name, source_name(source))
				: errmsg("binlog file \"%s\" is not on server \"%s\"", name,
						 source_name(source)),
			errdetail_range(&files[0], &files[count - 1]),
			errhint(
				"Start inside that range, or leave out the position to copy the table first."));
	if (position->pos > files[i].size)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg(
				"position %llu is past the end of binlog file \"%s\", which has %llu bytes",
				(unsigned long long) position->pos, name,
				(unsigned long long) files[i].size),
			errdetail_range(&files[0], &files[count - 1]),
			errhint("Start inside that range."));
	pfree(files);
}
