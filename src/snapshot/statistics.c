/*
 * statistics.c
 *		What the source's information_schema.tables says of a table.
 */
#include "postgres.h"

#include "snapshot/statistics.h"

static char *
read_column(Source *source, const char *column, TableName name)
{
	Connection *connection = source_connection(source);
	const ServerInfo *server = source_info(source);
	StringInfoData sql;

	/* MySQL 8 would otherwise answer from a cache that can be a day old. */
	if (!server->is_mariadb && server->version >= 80003)
		connection_execute(connection,
						   "SET SESSION information_schema_stats_expiry = 0");
	initStringInfo(&sql);
	appendStringInfo(
		&sql, "SELECT %s FROM information_schema.tables WHERE table_schema = ",
		column);
	append_mysql_string(&sql, "utf8", name.database, strlen(name.database));
	appendStringInfoString(&sql, " AND table_name = ");
	append_mysql_string(&sql, "utf8", name.table, strlen(name.table));
	return connection_value(connection, sql.data);
}

int64
table_estimated_rows(Source *source, TableName name)
{
	char *rows = read_column(source, "table_rows", name);

	return rows ? strtoi64(rows, NULL, 10) : -1;
}

uint64
table_next_auto_increment(Source *source, TableName name)
{
	char *next = read_column(source, "auto_increment", name);

	return next ? strtou64(next, NULL, 10) : 0;
}

char *
table_present_type(Source *source, TableName name)
{
	return read_column(source, "table_type", name);
}
