/*
 * query.c
 *		Statements, and their rows one at a time.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "client/internal.h"
#include "common/glue.h"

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

static bool
next_row(Connection *connection)
{
	if (connection->row_is_ahead)
	{
		connection->row_is_ahead = false;
		return true;
	}
	if (connection->link.mysql == NULL)
		connection_raise(connection);
	if (connection->result == NULL)
		return false;

	CHECK_FOR_INTERRUPTS();
	if (read_row(connection))
		return true;
	if (mysql_errno(connection->link.mysql) != 0)
		connection_raise(connection);
	return false;
}

const Cell *
connection_fetch(Connection *connection, int ncolumns)
{
	if (!next_row(connection))
		return NULL;
	if (unlikely(connection->result->field_count < (unsigned int) ncolumns))
		ereport(
			ERROR, errcode(ERRCODE_PROTOCOL_VIOLATION),
			errmsg("server \"%s\" answered with %u columns instead of %d",
				   source_name(connection->source),
				   connection->result->field_count, ncolumns),
			errhint(
				"Connect to MySQL or MariaDB itself, not through a proxy that rewrites queries."));
	return connection->cells;
}

void
connection_discard_rows(Connection *connection)
{
	while (next_row(connection))
		;
}

int
connection_try_query(Connection *connection, const char *sql)
{
	Link *link = &connection->link;

	connection_discard_rows(connection);
	CHECK_FOR_INTERRUPTS();

	connection->busy = true;
	driver_enter(link);

	/* The first answer can take long, and our own wait serves interrupts. */
	if (mysql_send_query(link->mysql, sql, strlen(sql)) == 0 &&
		link_wait(link, driver_socket(link), POLLIN, false) &&
		mysql_read_query_result(link->mysql) == 0)
		connection->result = mysql_use_result(link->mysql);
	driver_leave(link);
	if (connection_is_lost(connection))
		connection_raise(connection);

	if (connection->result == NULL)
		connection->busy = false;
	else
	{
		connection->cells =
			repalloc(connection->cells,
					 mysql_num_fields(connection->result) * sizeof(Cell));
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
	connection_discard_rows(connection);
}

char *
connection_value(Connection *connection, const char *sql)
{
	const Cell *row;
	char *value = NULL;

	connection_query(connection, sql);
	row = connection_fetch(connection, 1);
	if (row != NULL && row->state == CELL_VALUE)
		value = cell_to_string(row);
	connection_discard_rows(connection);
	return value;
}

char *
cell_to_string(const Cell *cell)
{
	return arena_copy(context_arena(CurrentMemoryContext), cell->data,
					  cell->length);
}

uint64
cell_to_uint64(const Cell *cell)
{
	char digits[24] = {0};

	if (cell->data != NULL)
		memcpy(digits, cell->data, Min(cell->length, sizeof(digits) - 1));
	return strtou64(digits, NULL, 10);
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
