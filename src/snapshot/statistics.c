/*
 * statistics.c
 *		What the source's information_schema.tables says of a table.
 */
#include "postgres.h"

#include "snapshot/statistics.h"

static void
append_select(StringInfo sql, const char *columns, TableName name)
{
	appendStringInfo(
		sql, "SELECT %s FROM information_schema.tables WHERE table_schema = ",
		columns);
	append_mysql_string(sql, "utf8", name.database, strlen(name.database));
	appendStringInfoString(sql, " AND table_name = ");
	append_mysql_string(sql, "utf8", name.table, strlen(name.table));
}

static char *
read_column(Source *source, const char *column, TableName name)
{
	StringInfo sql = makeStringInfo();

	append_select(sql, column, name);
	return connection_value(source_connection(source), sql->data);
}

/* Older servers would open every table of a database to answer an IN list. */
void
tables_estimated_rows(Source *source, const TableName *names, int count,
					  int64 *rows)
{
	Connection *connection = source_connection(source);
	StringInfo sql = makeStringInfo();
	const Cell *row;

	for (int i = 0; i < count; i++)
	{
		appendStringInfoString(sql, i > 0 ? " UNION ALL " : "");
		append_select(sql, psprintf("%d, table_rows", i), names[i]);
		rows[i] = -1;
	}
	connection_query(connection, sql->data);
	while ((row = connection_fetch(connection, 2)) != NULL)
	{
		uint64 i = cell_to_uint64(&row[0]);

		if (i < (uint64) count && row[1].state == CELL_VALUE)
			rows[i] = (int64) Min(cell_to_uint64(&row[1]), PG_INT64_MAX / 2);
	}
}

uint64
table_estimated_bytes(Source *source, TableName name)
{
	char *bytes = read_column(source, "data_length", name);

	return bytes ? strtou64(bytes, NULL, 10) : 0;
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
