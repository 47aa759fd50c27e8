/*
 * query.c
 *		Statements, and their rows one at a time.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "client/internal.h"
#include "common/glue.h"
#include "common/memory.h"

static void
end_result(Connection *connection)
{
	const MYSQL *mysql = connection->link.mysql;

	mysql_free_result(connection->result);

	/* The library's buffer keeps the size of the largest row. */
	if (mysql->net.buff != NULL && mysql->net.max_packet >= OUTSIZE_BYTES)
		memory_discard(mysql->net.buff, mysql->net.max_packet);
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

/* The next row that is not stored.  If there is none, sets "error". */
bool
connection_try_read_row(Connection *connection, int *error)
{
	*error = 0;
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
	if (connection->watch != NULL)
		watch_note_row(connection);
	if (read_row(connection))
		return true;
	*error = (int) mysql_errno(connection->link.mysql);
	return false;
}

/* The same, but raises errors. */
bool
connection_read_row(Connection *connection)
{
	int error;
	bool found = connection_try_read_row(connection, &error);

	if (error != 0)
		connection_raise(connection);
	return found;
}

int
connection_try_discard_rows(Connection *connection)
{
	int error;

	while (connection_try_read_row(connection, &error))
		;
	return error;
}

static bool
next_row(Connection *connection)
{
	if (connection->plays_spool)
		return spooled_rows_next(connection);
	return (connection->stored_context != NULL &&
			stored_rows_next(connection)) ||
		   connection_read_row(connection);
}

const Cell *
connection_fetch(Connection *connection, int ncolumns)
{
	if (!next_row(connection))
		return NULL;
	if (unlikely(connection->ncolumns < ncolumns))
		ereport(
			ERROR, errcode(ERRCODE_PROTOCOL_VIOLATION),
			errmsg("server \"%s\" answered with %d columns instead of %d",
				   source_name(connection->source), connection->ncolumns,
				   ncolumns),
			errhint(
				"Connect to MySQL or MariaDB itself, not through a proxy that rewrites queries."));
	return connection->cells;
}

const char *
connection_column_name(Connection *connection, int column)
{
	return column < connection->ncolumns
			   ? mysql_fetch_field_direct(connection->result, column)->name
			   : NULL;
}

void
connection_discard_rows(Connection *connection)
{
	while (next_row(connection))
		;
}

void
connection_send(Connection *connection, const char *sql)
{
	Link *link = &connection->link;

	if (connection->awaits_answer)
		connection_try_answer(connection);
	connection_discard_rows(connection);
	CHECK_FOR_INTERRUPTS();

	if (connection->watch != NULL)
		watch_note_query(connection);
	connection->busy = true;
	driver_enter(link);
	connection->awaits_answer =
		mysql_send_query(link->mysql, sql, strlen(sql)) == 0;
	driver_leave(link);
	if (!connection->awaits_answer)
		connection_raise(connection);
}

int
connection_try_answer(Connection *connection)
{
	Link *link = &connection->link;

	Assert(connection->awaits_answer);
	if (connection->watch != NULL)
		watch_until_answer(connection);
	connection->awaits_answer = false;
	driver_enter(link);

	/* The first answer can take long, and our own wait serves interrupts. */
	if (link_wait(link, driver_socket(link), POLLIN, false) &&
		mysql_read_query_result(link->mysql) == 0)
		connection->result = mysql_use_result(link->mysql);
	driver_leave(link);
	if (connection_is_lost(connection))
		connection_raise(connection);

	if (connection->result == NULL)
		connection->busy = false;
	else
	{
		connection->ncolumns = (int) mysql_num_fields(connection->result);
		connection->cells =
			repalloc(connection->cells, connection->ncolumns * sizeof(Cell));
		connection->row_is_ahead = read_row(connection);
	}
	return (int) mysql_errno(link->mysql);
}

int
connection_try_query(Connection *connection, const char *sql)
{
	connection_send(connection, sql);
	return connection_try_answer(connection);
}

bool
connection_is_busy(const Connection *connection)
{
	return connection->busy;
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

char *
mysql_identifier(const char *name)
{
	StringInfo sql = makeStringInfo();

	append_mysql_identifier(sql, name);
	return sql->data;
}

void
append_table_name(StringInfo sql, TableName name)
{
	append_mysql_identifier(sql, name.database);
	appendStringInfoChar(sql, '.');
	append_mysql_identifier(sql, name.table);
}

char *
mysql_table_name(TableName name)
{
	StringInfo sql = makeStringInfo();

	append_table_name(sql, name);
	return sql->data;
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
