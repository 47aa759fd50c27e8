/*
 * query.c
 *		Statements, and their rows one at a time.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "client/internal.h"

static void
end_result(Connection *connection)
{
	mysql_free_result(connection->result);
	connection->result = NULL;
	connection->busy = false;
}

/* False after the last row, and after an error. */
static bool
read_row(Connection *connection)
{
	MYSQL_RES *result = connection->result;
	MYSQL_ROW row;
	unsigned long *lengths;

	driver_enter(&connection->link);
	row = mysql_fetch_row(result);
	driver_leave(&connection->link);
	if (row == NULL)
	{
		if (connection_is_lost(connection))
			connection_raise(connection);
		end_result(connection);
		return false;
	}

	lengths = mysql_fetch_lengths(result);
	for (unsigned int i = 0; i < result->field_count; i++)
		connection->cells[i] = (Cell){(const uint8 *) row[i], lengths[i],
									  row[i] ? CELL_VALUE : CELL_NULL};
	return true;
}

const Cell *
connection_fetch(Connection *connection)
{
	if (connection->row_is_ahead)
	{
		connection->row_is_ahead = false;
		return connection->cells;
	}
	if (connection->link.mysql == NULL)
		connection_raise(connection);
	if (connection->result == NULL)
		return NULL;

	CHECK_FOR_INTERRUPTS();
	if (read_row(connection))
		return connection->cells;
	if (mysql_errno(connection->link.mysql) != 0)
		connection_raise(connection);
	return NULL;
}

static void
discard_rows(Connection *connection)
{
	while (connection_fetch(connection) != NULL)
		;
}

static void
size_cells(Connection *connection, unsigned int count)
{
	if (connection->cells != NULL)
		pfree(connection->cells);
	connection->cells = NULL;
	connection->cells =
		MemoryContextAlloc(connection->context, count * sizeof(Cell));
}

int
connection_try_query(Connection *connection, const char *sql)
{
	Link *link = &connection->link;

	discard_rows(connection);
	CHECK_FOR_INTERRUPTS();

	connection->busy = true;
	driver_enter(link);
	if (mysql_real_query(link->mysql, sql, strlen(sql)) == 0)
		connection->result = mysql_use_result(link->mysql);
	driver_leave(link);
	if (connection_is_lost(connection))
		connection_raise(connection);

	if (connection->result == NULL)
		connection->busy = false;
	else
	{
		size_cells(connection, mysql_num_fields(connection->result));
		connection->row_is_ahead = read_row(connection);
	}
	return (int) mysql_errno(link->mysql);
}

void
connection_query(Connection *connection, const char *sql)
{
	if (connection_try_query(connection, sql) != 0)
		connection_raise(connection);
}

void
connection_execute(Connection *connection, const char *sql)
{
	connection_query(connection, sql);
	discard_rows(connection);
}

char *
connection_value(Connection *connection, const char *sql)
{
	const Cell *row;
	char *value = NULL;

	connection_query(connection, sql);
	row = connection_fetch(connection);
	if (row != NULL && row->state == CELL_VALUE)
		value = cell_to_string(row);
	discard_rows(connection);
	return value;
}

/* NULL gives an empty string. */
char *
cell_to_string(const Cell *cell)
{
	return pnstrdup(cell->data ? (const char *) cell->data : "", cell->length);
}

void
append_mysql_identifier(StringInfo sql, const char *name)
{
	appendStringInfoChar(sql, '`');
	for (const char *c = name; *c != '\0'; c++)
	{
		if (*c == '`')
			appendStringInfoChar(sql, '`');
		appendStringInfoChar(sql, *c);
	}
	appendStringInfoChar(sql, '`');
}

void
append_mysql_string(StringInfo sql, const char *charset, const void *data,
					size_t length)
{
	appendStringInfo(sql, "_%s X'", charset);
	enlargeStringInfo(sql, (int) Min(2 * length, PG_INT32_MAX));
	sql->len += (int) hex_encode(data, length, sql->data + sql->len);
	appendStringInfoChar(sql, '\'');
}
