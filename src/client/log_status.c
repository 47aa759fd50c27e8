/*
 * log_status.c
 *		What a server says of its binary log: its files, its end, its filters.
 */
#include "postgres.h"

#include "client/internal.h"
#include "common/glue.h"

/* How often to try for a moment without commits; see below. */
#define QUIET_ATTEMPTS 3

/* A server can be made a replica at any time, so keep checking. */
#define REPLICATION_CHECK_MS 1000

/* Of SHOW REPLICA STATUS. */
#define SQL_THREAD_RUNNING_COLUMN 11

/* MySQL counts this in an encrypted file's size, but not in its positions. */
#define ENCRYPTION_HEADER_SIZE 512

void
source_require_binlog(Source *source)
{
	if (!source_info(source)->has_binlog)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("server \"%s\" has no binary log", source_name(source)),
			errdetail("Its setting log_bin is off."),
			errhint(
				"Set log_bin, server_id and binlog_format = ROW in its configuration, and restart it."));
	if (source->info->log_is_in_innodb)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("server \"%s\" keeps its binary log in InnoDB",
				   source_name(source)),
			errdetail("Such a log cannot be read by file and position."),
			errhint(
				"Remove binlog_storage_engine from its configuration and restart it, or read from a replica without that setting."));
}

/* MariaDB's SHOW SLAVE STATUS would need a fourth grant. */
static bool
is_replicating(Source *source)
{
	Connection *connection = source_connection(source);
	const ServerInfo *info = source->info;
	int column = info->is_mariadb ? 1 : SQL_THREAD_RUNNING_COLUMN;
	bool running = info->is_galera;
	const Cell *row;

	connection_query(connection,
					 info->is_mariadb
						 ? "SHOW GLOBAL STATUS LIKE 'Slaves\\_running'"
					 : info->version >= 80022 ? "SHOW REPLICA STATUS"
											  : "SHOW SLAVE STATUS");
	while ((row = connection_fetch(connection, column + 1)) != NULL)
		running |= info->is_mariadb
					   ? cell_to_uint64(&row[column]) > 0
					   : strcmp(cell_to_string(&row[column]), "Yes") == 0;
	return running;
}

void
source_check_replication(Source *source)
{
	if (!source_info(source)->logs_replicated && is_replicating(source))
		ereport(
			ERROR,
			errsource(&source->log, ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("server \"%s\" does not log the changes that it replicates",
				   source_name(source)),
			errdetail("It is a %s, and its setting log_slave_updates is off.",
					  source->info->is_galera ? "Galera node"
											  : "running replica"),
			errhint(
				"Set log_slave_updates in its configuration, and restart it."));
	source->replication_checked_at = GetCurrentTimestamp();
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

/* Removes the line breaks that MySQL puts after each comma. */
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

static void
note_filter(Source *source, char **filter, const Cell *cell)
{
	char *list = cell_to_string(cell);

	if (*filter == NULL || strcmp(*filter, list) != 0)
		*filter = MemoryContextStrdup(source->context, list);
	pfree(list);
}

/* Reads the log's end and filters.  Only MySQL has the GTID set there too. */
static Position
read_log_status(Source *source, char **gtid_set)
{
	Connection *connection = source_connection(source);
	bool renamed = !source->info->is_mariadb && source->info->version >= 80200;
	Position end = {0};
	const Cell *row;

	connection_query(connection,
					 renamed ? "SHOW BINARY LOG STATUS" : "SHOW MASTER STATUS");
	while ((row = connection_fetch(connection, gtid_set ? 5 : 4)) != NULL)
	{
		copy_file_name(end.file, &row[0]);
		end.pos = cell_to_uint64(&row[1]);
		note_filter(source, &source->logged_only, &row[2]);
		note_filter(source, &source->not_logged, &row[3]);
		if (gtid_set != NULL)
			*gtid_set = cell_to_gtid_set(&row[4]);
	}
	if (end.file[0] == '\0')
		raise_log_closed(source);
	return end;
}

/*
 * MariaDB gives the end and the GTIDs in separate queries, which agree only if
 * nothing committed in between.  Failing that, BINLOG_GTID_POS() finds the
 * GTIDs by scanning the file, which is slow.
 */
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
		ereport(ERROR, errsource(&source->log, ERRCODE_CONNECTION_EXCEPTION),
				errmsg("server \"%s\" could not tell the GTIDs at %s",
					   source_name(source), position_label(&end)),
				errhint("Try again."));
	return end;
}

/* The GTIDs come from a scan to the folder's last boundary, which may move. */
static Position
read_folder_end(Source *source, char **gtid_set)
{
	Position end = folder_end(source->folder);

	if (gtid_set == NULL)
		return end;
	*gtid_set = NULL;
	if (!source_info(source)->has_gtids)
		return end;
	*gtid_set = pstrdup(folder_gtids(source->folder, GTIDS_COMMITTED));
	strlcpy(end.file, source->folder->tail_file, sizeof(end.file));
	end.pos = source->folder->tail.boundary;
	return end;
}

Position
source_log_end(Source *source, char **gtid_set)
{
	TimestampTz began = GetCurrentTimestamp();
	Position end;
	int64 taken;

	if (!source_has_server(source))
		return read_folder_end(source, gtid_set);
	source_require_binlog(source);
	if (TimestampDifferenceExceeds(source->replication_checked_at, began,
								   REPLICATION_CHECK_MS))
		source_check_replication(source);
	if (gtid_set != NULL)
		*gtid_set = NULL;
	if (gtid_set == NULL || !source->info->has_gtids)
		end = read_log_status(source, NULL);
	else if (source->info->is_mariadb)
		end = read_mariadb_log_end(source, gtid_set);
	else
		end = read_log_status(source, gtid_set);

	taken = GetCurrentTimestamp() - began;
	if (source->round_trip_us == 0 || taken < source->round_trip_us)
		source->round_trip_us = taken;
	return end;
}

long
source_round_trip_ms(const Source *source)
{
	return source->round_trip_us / 1000;
}

BinlogFile *
source_binlogs(Source *source, int *count)
{
	return source->log.methods->files(&source->log, count);
}

/* Those that the server itself has. */
BinlogFile *
server_binlogs(Source *source, int *count)
{
	Arena arena = context_arena(CurrentMemoryContext);
	BinlogFile *files = NULL;
	Connection *connection;
	const Cell *row;

	source_require_binlog(source);
	connection = source_connection(source);
	connection_query(connection, "SHOW BINARY LOGS");
	for (*count = 0; (row = connection_fetch(connection, 2)) != NULL;
		 (*count)++)
	{
		files = arena_extend(arena, files, *count, sizeof(BinlogFile));
		files[*count] = (BinlogFile){.size = cell_to_uint64(&row[1])};
		copy_file_name(files[*count].name, &row[0]);
		if (connection->result->field_count > 2 &&
			strcmp(cell_to_string(&row[2]), "Yes") == 0)
			files[*count].size -=
				Min(files[*count].size, ENCRYPTION_HEADER_SIZE);
	}
	if (files == NULL)
		raise_log_closed(source);
	return files;
}

char *
source_log_filters(Source *source)
{
	if (source->logged_only == NULL && source_has_server(source))
		source_log_end(source, NULL);
	if (source->logged_only == NULL ||
		(source->logged_only[0] == '\0' && source->not_logged[0] == '\0'))
		return NULL;
	return printable(
		psprintf("binlog_do_db is \"%s\", and binlog_ignore_db is \"%s\"",
				 source->logged_only, source->not_logged));
}

static bool
is_listed(Source *source, const char *list, const char *database)
{
	char *entries = psprintf(",%s,", list);
	char *entry = psprintf(",%s,", database);

	return (source->info->lower_case_table_names != 0
				? strcasestr(entries, entry)
				: strstr(entries, entry)) != NULL;
}

bool
source_check_logged(Source *source, const char *database, int level)
{
	const int sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE;
	char *filters = source_log_filters(source);

	/* Given both lists, a server looks only at the first. */
	if (filters == NULL ||
		(source->logged_only[0] != '\0'
			 ? is_listed(source, source->logged_only, database)
			 : !is_listed(source, source->not_logged, database)))
		return true;
	ereport(
		level,
		level < ERROR ? errcode(sqlstate) : errsource(&source->log, sqlstate),
		errmsg("server \"%s\" does not log the changes to database \"%s\"",
			   source_name(source), printable(database)),
		errdetail("Its %s.", filters),
		errhint(
			"Remove those settings and restart it, or leave the database out."));
	return false;
}
