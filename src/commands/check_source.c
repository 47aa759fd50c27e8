/*
 * check_source.c
 *		check_source(): whether a server and its account are fit to be read.
 *
 * A grant is checked by using it, since roles and wildcards make SHOW GRANTS
 * hard to read.  What works for only some readers is "ok", with a detail that
 * says for which.
 */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "catalog/access.h"
#include "catalog/server.h"
#include "catalog/version.h"
#include "common/attempt.h"
#include "common/glue.h"
#include "history/schema_file.h"
#include "logread/events.h"

#define SECONDS_OF_LOG_WANTED SECS_PER_DAY
#define RDS_BASEDIR "/rdsdbbin/"

typedef struct Finding
{
	bool ok;
	const char *detail;
	const char *fix; /* NULL if there is nothing to improve */
} Finding;

typedef struct SourceCheck
{
	const char *item;
	Finding (*run)(Source *source);
	bool needs_log;
} SourceCheck;

PG_FUNCTION_INFO_V1(mysql_cdc_check_source);

static char *
ask(Source *source, const char *sql)
{
	char *value = connection_value(source_connection(source), sql);

	return printable(value ? value : "");
}

/* "" if the server has no such variable.  The name is a constant of ours. */
static char *
setting(Source *source, const char *name)
{
	Connection *connection = source_connection(source);
	char *value = "";
	const Cell *row;

	connection_query(
		connection,
		psprintf("SHOW GLOBAL VARIABLES WHERE Variable_name = '%s'", name));
	while ((row = connection_fetch(connection, 2)) != NULL)
		value = cell_to_string(&row[1]);
	return printable(value);
}

static Finding
check_connection(Source *source)
{
	const char *cipher = connection_cipher(source_connection(source));

	return (Finding){true,
					 psprintf("logged in as %s, %s TLS",
							  ask(source, "SELECT CURRENT_USER()"),
							  cipher ? "with" : "without"),
					 NULL};
}

static Finding
check_version(Source *source)
{
	const ServerInfo *info = source_info(source);
	bool ok = info->version >= (info->is_mariadb ? 100000 : 50700);

	return (Finding){ok, ask(source, "SELECT VERSION()"),
					 ok ? NULL : "Upgrade to MySQL 5.7 or MariaDB 10.11."};
}

static Finding
check_log_bin(Source *source)
{
	source_require_binlog(source);
	return (Finding){true, "ON", NULL};
}

static Finding
check_format(Source *source)
{
	char *value = setting(source, "binlog_format");
	bool ok = strcmp(value, "ROW") == 0;

	return (Finding){
		ok, value,
		ok ? NULL
		   : "Run SET GLOBAL binlog_format = 'ROW', set it in the server's configuration too, and have the writers reconnect."};
}

static Finding
check_row_image(Source *source)
{
	char *value = setting(source, "binlog_row_image");

	if (strcmp(value, "FULL") == 0)
		return (Finding){true, value, NULL};
	return (Finding){
		true,
		psprintf(
			"%s: subscriptions and changes() work, but a foreign table refuses the columns that the log lacks",
			value),
		"Run SET GLOBAL binlog_row_image = 'FULL'."};
}

static Finding
check_select(Source *source)
{
	char *count = ask(
		source,
		"SELECT COUNT(*) FROM information_schema.schemata "
		"WHERE schema_name NOT IN ('information_schema', 'performance_schema')");

	if (text_int64(count) > 0)
		return (Finding){true, psprintf("%s databases are visible", count),
						 NULL};
	return (Finding){
		false, "no database is visible",
		"Run GRANT SELECT ON *.* TO the account, or grant it on the databases to be read."};
}

static Finding
range_of(const RetainedLog *log)
{
	return (Finding){true,
					 psprintf("the log runs from %s:%d to %s",
							  printable(log->files[0].name), BINLOG_FIRST_EVENT,
							  position_label(&log->end)),
					 NULL};
}

static Finding
check_replication_client(Source *source)
{
	RetainedLog log = retained_log(source_log(source));

	return range_of(&log);
}

static Finding
check_replication_slave(Source *source)
{
	Position end = source_log_end(source, NULL);

	binlog_file_created(source_log(source), end.file);
	return (Finding){true, "the log can be read", NULL};
}

static Finding
check_filters(Source *source)
{
	char *filters = source_log_filters(source);

	if (filters == NULL)
		return (Finding){true, "every database is logged", NULL};
	return (Finding){
		false, psprintf("some databases are not logged: %s", filters),
		"Remove binlog_do_db and binlog_ignore_db from the server's configuration, and restart it."};
}

static Finding
check_replica_updates(Source *source)
{
	source_check_replication(source);
	if (source_info(source)->logs_replicated)
		return (Finding){true, "ON", NULL};
	return (Finding){
		true, "OFF, but the server is not replicating",
		"Before it becomes a replica, set log_slave_updates and restart it."};
}

static Finding
check_gtids(Source *source)
{
	if (source_info(source)->has_local_gtids)
		return (Finding){
			true,
			"each Galera node has its own: a reader cannot follow a failover",
			"Set wsrep_gtid_mode to ON, and the same wsrep_gtid_domain_id, on every node."};
	if (source_info(source)->has_gtids)
		return (Finding){true, "ON", NULL};
	return (Finding){true, "OFF: a reader cannot follow a failover",
					 "Set gtid_mode and enforce_gtid_consistency to ON."};
}

/* Alibaba RDS has spelled this setting in both ways. */
static Finding
check_hidden_row_ids(Source *source)
{
	if (strcmp(setting(source, "implicit_primary_key"), "ON") != 0 &&
		strcmp(setting(source, "implict_primary_key"), "ON") != 0)
		return (Finding){true, "none", NULL};
	return (Finding){
		true,
		"Alibaba RDS logs a hidden column in tables without a key, which therefore cannot be read",
		"Give each table a primary key, and set implicit_primary_key to OFF."};
}

static Finding
retention_of(double seconds, const char *fix)
{
	return (Finding){
		true, psprintf("files expire after %g hours", seconds / SECS_PER_HOUR),
		seconds < SECONDS_OF_LOG_WANTED ? fix : NULL};
}

/*
 * Amazon RDS removes files by a setting of its own, and by default as soon as
 * it can.  Returns false on any other server.
 */
static bool
check_rds_retention(Source *source, Finding *finding)
{
	const char *fix =
		"Run CALL mysql.rds_set_configuration('binlog retention hours', 168).";
	Connection *connection = source_connection(source);
	const Cell *row;
	uint64 hours = 0;

	if (connection_try_query(
			connection,
			"SELECT value FROM mysql.rds_configuration WHERE name = 'binlog retention hours'") !=
		0)
	{
		*finding = (Finding){
			true, "unknown: the account may not read mysql.rds_configuration",
			fix};
		return strncmp(setting(source, "basedir"), RDS_BASEDIR,
					   strlen(RDS_BASEDIR)) == 0;
	}
	while ((row = connection_fetch(connection, 1)) != NULL)
		hours = cell_to_uint64(row);
	*finding =
		hours > 0
			? retention_of((double) hours * SECS_PER_HOUR, fix)
			: (Finding){
				  false,
				  "binlog retention hours is not set, so Amazon RDS removes files as soon as it can",
				  fix};
	return true;
}

static Finding
check_retention(Source *source)
{
	double seconds =
		strtod(setting(source, "binlog_expire_logs_seconds"), NULL);
	Finding on_rds;

	if (check_rds_retention(source, &on_rds))
		return on_rds;
	if (seconds == 0)
		seconds =
			strtod(setting(source, "expire_logs_days"), NULL) * SECS_PER_DAY;
	if (seconds == 0)
		return (Finding){true, "files do not expire", NULL};
	return retention_of(
		seconds,
		"Raise binlog_expire_logs_seconds above the longest time that a reader may be down.");
}

static Finding
check_directory(Source *source)
{
	RetainedLog log = retained_log(source_log(source));

	for (int i = 0; i < log.count; i++)
	{
		if (log.files[i].follows_gap)
			return (Finding){
				false,
				psprintf("files are missing between %s and %s",
						 printable(log.files[i - 1].name),
						 printable(log.files[i].name)),
				"Put them in the folder, or read only before or after them."};
		if (log.files[i].is_copy)
			binlog_file_created(source_log(source), log.files[i].name);
	}
	return range_of(&log);
}

static Finding
check_schema_file(Source *source)
{
	const SchemaFile *file = schema_file_of(source);

	return (Finding){true,
					 file ? psprintf("taken to show the tables at %s",
									 position_label(&file->at))
						  : "not used while the folder is empty",
					 NULL};
}

static const SourceCheck directory_check = {"directory", check_directory, true};
static const SourceCheck schema_file_check = {"schema_file", check_schema_file,
											  true};
static const SourceCheck connection_check = {"connection", check_connection,
											 false};
static const SourceCheck checks[] = {
	{"version", check_version, false},
	{"log_bin", check_log_bin, false},
	{"binlog_format", check_format, false},
	{"binlog_row_image", check_row_image, false},
	{"SELECT", check_select, false},
	{"log_replica_updates", check_replica_updates, false},
	{"REPLICATION CLIENT", check_replication_client, true},
	{"REPLICATION SLAVE", check_replication_slave, true},
	{"binlog filters", check_filters, true},
	{"gtids", check_gtids, false},
	{"retention", check_retention, false},
	{"hidden row ids", check_hidden_row_ids, false}};

typedef struct CheckRun
{
	const SourceCheck *check;
	Source *source;
	Finding finding;
} CheckRun;

static bool
make_finding(void *arg)
{
	CheckRun *run = arg;

	run->finding = run->check->run(run->source);
	return true;
}

/* If a check raises an error, that is its finding, and the hint its fix. */
static Finding
run_check(const SourceCheck *check, Source *source)
{
	CheckRun run = {.check = check, .source = source};
	ErrorData *error = attempt_work(make_finding, &run);

	if (error == NULL)
		return run.finding;
	source_disconnect(source);
	return (Finding){false,
					 error->detail
						 ? psprintf("%s: %s", error->message, error->detail)
						 : error->message,
					 error->hint};
}

static bool
report(ReturnSetInfo *result, const SourceCheck *check, Source *source)
{
	Finding finding = run_check(check, source);
	Datum values[] = {CStringGetTextDatum(check->item),
					  BoolGetDatum(finding.ok),
					  CStringGetTextDatum(finding.detail),
					  CStringGetTextDatum(finding.fix ? finding.fix : "")};
	bool nulls[] = {false, false, false, finding.fix == NULL};

	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	return finding.ok;
}

/* Returns whether the server lists its log. */
static bool
report_on_server(ReturnSetInfo *result, Source *source)
{
	bool log_is_listed = true;

	if (!report(result, &connection_check, source))
		return false;
	for (size_t i = 0; i < lengthof(checks); i++)
	{
		const SourceCheck *check = &checks[i];

		if (check->needs_log && !log_is_listed)
			continue;
		if (!report(result, check, source) &&
			(check->run == check_log_bin ||
			 check->run == check_replica_updates ||
			 check->run == check_replication_client))
			log_is_listed = false;
	}
	return log_is_listed;
}

Datum
mysql_cdc_check_source(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Source *source;

	catalog_check_version();
	source =
		source_for_server(text_to_cstring(PG_GETARG_TEXT_PP(0)), GetUserId());
	InitMaterializedSRF(fcinfo, 0);
	if ((!source_has_server(source) || report_on_server(result, source)) &&
		source_has_folder(source) && report(result, &directory_check, source) &&
		source_schema_file(source) != NULL)
		report(result, &schema_file_check, source);
	source_disconnect(source);
	PG_RETURN_VOID();
}
