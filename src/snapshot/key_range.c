/*
 * key_range.c
 *		MySQL's SQL for a range of a table's key.
 *
 * Only MySQL ever compares two keys, so any collation works.  A bound is read
 * from the server, kept as literals, and sent back.
 */
#include "postgres.h"

#include "snapshot/key_range.h"

/* These sort by their number, but compare with a string by their text. */
static bool
sorts_as_number(const TableColumn *column)
{
	return column->type == COLUMN_ENUM || column->type == COLUMN_SET ||
		   column->type == COLUMN_BIT || column->type == COLUMN_YEAR;
}

static bool
is_float(const TableColumn *column)
{
	return column->type == COLUMN_FLOAT || column->type == COLUMN_DOUBLE;
}

bool
key_range_possible(const TableDef *table)
{
	const KeyDef *key = table_row_key(table);

	if (key == NULL)
		return false;
	for (int i = 0; i < key->nparts; i++)
	{
		const TableColumn *column = &table->columns[key->parts[i].column];

		/*
		 * No index gives the order of a prefix key, so each chunk would sort
		 * the table.  A SET is compared as a double, which is exact only to 52
		 * bits.
		 */
		if (key->parts[i].prefix != 0 || column->type == COLUMN_TEXT ||
			column->type == COLUMN_GEOMETRY ||
			(column->type == COLUMN_SET && column->nlabels > 52))
			return false;

		/* MariaDB's index pads such a CHAR, while its comparisons do not. */
		if (column->type == COLUMN_CHAR && column->collation != NULL &&
			strstr(column->collation, "_nopad_") != NULL)
			return false;
	}
	return true;
}

/*
 * Appends a bound in the form "a > 1 OR a = 1 AND b > 2".  MySQL would not use
 * the index for the row comparison "(a, b) > (1, 2)".
 */
static void
append_bound(StringInfo sql, const TableDef *table, List *literals, bool lower)
{
	const KeyDef *key = table_row_key(table);

	Assert(list_length(literals) == key->nparts);
	appendStringInfoString(sql, " AND (");
	for (int last = 0; last < key->nparts; last++)
	{
		for (int i = 0; i <= last; i++)
		{
			const char *comparison =
				lower != key->parts[i].descending ? ">" : "<";
			bool inclusive = !lower && i == key->nparts - 1;

			append_mysql_identifier(sql,
									table->columns[key->parts[i].column].name);
			appendStringInfo(sql, " %s%s %s", i < last ? "" : comparison,
							 i < last || inclusive ? "=" : "",
							 (char *) list_nth(literals, i));
			if (i < last)
				appendStringInfoString(sql, " AND ");
		}
		appendStringInfoString(sql, last < key->nparts - 1 ? " OR " : ")");
	}
}

char *
range_select(const TableDef *table, const char *select_list,
			 const KeyRange *range)
{
	const KeyDef *key = table_row_key(table);
	StringInfo sql = makeStringInfo();

	appendStringInfo(sql, "SELECT %s FROM ", select_list);
	append_mysql_identifier(sql, table->name.database);
	appendStringInfoChar(sql, '.');
	append_mysql_identifier(sql, table->name.table);
	if (key != NULL && key->kind == KEY_PRIMARY)
		appendStringInfoString(sql, " FORCE INDEX (PRIMARY)");
	appendStringInfoString(sql, " WHERE TRUE");
	if (range->after != NIL)
		append_bound(sql, table, range->after, true);
	if (range->upto != NIL)
		append_bound(sql, table, range->upto, false);
	return sql->data;
}

char *
range_bound_query(const TableDef *table, const KeyRange *range, int64 rows)
{
	const KeyDef *key = table_row_key(table);
	StringInfo columns = makeStringInfo();
	StringInfo order = makeStringInfo();

	Assert(key_range_possible(table) && rows > 0);
	for (int i = 0; i < key->nparts; i++)
	{
		const TableColumn *column = &table->columns[key->parts[i].column];

		appendStringInfoString(columns, i ? ", " : "");
		append_mysql_identifier(columns, column->name);

		/* "+ 0" gives a label's number, and "* 1e0" all of a float's digits. */
		if (sorts_as_number(column))
			appendStringInfoString(columns, " + 0");
		else if (is_float(column))
			appendStringInfoString(columns, " * 1e0");

		appendStringInfoString(order, i ? ", " : "");
		append_mysql_identifier(order, column->name);
		if (key->parts[i].descending)
			appendStringInfoString(order, " DESC");
	}
	return psprintf("%s ORDER BY %s LIMIT " INT64_FORMAT ", 1",
					range_select(table, columns->data, range), order->data,
					rows - 1);
}

/* A key value from a result as an SQL literal that compares equal to it. */
static char *
key_literal(const TableColumn *column, const Cell *cell)
{
	char *text = cell_to_string(cell);
	bool is_number = column->type <= COLUMN_DOUBLE || sorts_as_number(column);
	StringInfoData literal;

	if (!is_number && column->charset != NULL)
	{
		initStringInfo(&literal);
		append_mysql_string(&literal, column->charset, cell->data,
							cell->length);
		return literal.data;
	}

	/*
	 * The rest are numbers, times, UUIDs and addresses.  Check their
	 * characters, since they go into a query as they are.
	 */
	if (cell->length == 0 ||
		strspn(text, is_number ? "0123456789+-.e" : "0123456789abcdef-:. ") !=
			cell->length)
		ereport(ERROR, errcode(ERRCODE_PROTOCOL_VIOLATION),
				errmsg("MySQL sent a malformed key value"));
	if (!is_number)
		return psprintf("'%s'", text);
	return is_float(column) && strchr(text, 'e') == NULL
			   ? psprintf("%se0", text)
			   : text;
}

List *
key_literals(const TableDef *table, const Cell *row)
{
	const KeyDef *key = table_row_key(table);
	List *literals = NIL;

	for (int i = 0; i < key->nparts; i++)
		literals =
			lappend(literals, key_literal(&table->columns[key->parts[i].column],
										  &row[i]));
	return literals;
}
