/*
 * foreign_options.c
 *		What stands here for the options of Flink CDC and Debezium.
 *
 * These are the names in docs/flink-and-debezium.md.  Those that are accepted
 * somewhere are here too, for when they are given in the wrong place.
 */
#include "postgres.h"

#include "common/foreign_options.h"

typedef struct ForeignOption
{
	const char *names[4]; /* one that ends in "_" is a prefix */
	const char *hint;
} ForeignOption;

static const ForeignOption foreign_options[] = {
	{{"hostname", "database_hostname"},
	 "Use the option \"host\" of the foreign server."},
	{{"port", "database_port"},
	 "Use the option \"port\" of the foreign server."},
	{{"username", "database_user"},
	 "Use the option \"username\" of the user mapping."},
	{{"password", "database_password"},
	 "Use the option \"password\" of the user mapping."},
	{{"server_id", "database_server_id"},
	 "Leave it out, or use the option \"server_id\" of the foreign server."},
	{{"connect_timeout", "connect_timeout_ms"},
	 "Use the option \"connect_timeout\" of the foreign server, in seconds."},
	{{"jdbc_properties_", "database_ssl_"},
	 "For TLS, use the options \"sslmode\", \"sslrootcert\", \"sslcert\" and \"sslkey\" of the foreign server."},
	{{"server_time_zone", "database_connectiontimezone"},
	 "Leave it out: no value depends on a time zone setting."},
	{{"heartbeat_interval", "heartbeat_interval_ms"},
	 "Leave it out: an idle reader's position keeps up with the log."},
	{{"connect_max_retries", "errors_max_retries"},
	 "Leave it out: a subscription retries for ever, and a query fails."},
	{{"database_name", "table_name", "database_include_list",
	  "table_include_list"},
	 "Use the options \"database_name\" and \"table_name\" of a foreign table, or the argument \"tables\" of a function."},
	{{"table_exclude_list"},
	 "Put a pattern that begins with ! in the argument \"tables\"."},
	{{"column_exclude_list"},
	 "Use \"exclude_columns\", or leave the columns out of a foreign table."},
	{{"column_include_list"},
	 "Use \"include_columns\", or declare just those columns in a foreign table."},
	{{"scan_newly_added_table_enabled"},
	 "Leave it out: new tables that match are picked up, and mysql_cdc.add_tables() adds others."},
	{{"snapshot_mode", "scan_startup_mode"},
	 "Use \"startup_mode\" where a start is given.  For when_needed, set \"on_purged\" to copy."},
	{{"scan_startup_specific_offset_skip_"},
	 "Leave it out: a transaction always comes whole."},
	{{"scan_startup_specific_offset_", "scan_startup_timestamp_millis"},
	 "Use the arguments \"file\" and \"pos\", \"gtid_set\" or \"since\" of a function, or this option on a foreign table."},
	{{"scan_incremental_snapshot_chunk_size",
	  "incremental_snapshot_chunk_size"},
	 "Use the option \"copy_chunk_rows\" of a subscription."},
	{{"schema_history_internal", "schema_history_internal_"},
	 "Leave it out: the history is in the table mysql_cdc.schema_history."}};

static bool
is_named(const char *known, const char *name)
{
	size_t length = strlen(known);

	return strncmp(known, name, length) == 0 &&
		   (name[length] == '\0' || known[length - 1] == '_');
}

const char *
foreign_option_hint(const char *name)
{
	for (size_t i = 0; i < lengthof(foreign_options); i++)
	{
		const ForeignOption *option = &foreign_options[i];

		for (size_t j = 0; j < lengthof(option->names) && option->names[j]; j++)
		{
			if (is_named(option->names[j], name))
				return option->hint;
		}
	}
	return NULL;
}
