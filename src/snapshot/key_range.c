/*
 * key_range.c
 *		MySQL's SQL for a range of a table's key.
 *
 * Only MySQL ever compares two keys, so any collation works.  A bound is read
 * from the server, kept as literals, and sent back.
 */
#include "postgres.h"

#include "snapshot/key_range.h"

/* A range of a SET is written as a list of its values. */
#define MAX_SET_LABELS 10

#define MYSQL_EXPLAIN_COLUMNS 12
#define MARIADB_EXPLAIN_COLUMNS 10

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
		 * the table.
		 */
		if (key->parts[i].prefix != 0 || column->type == COLUMN_TEXT ||
			column->type == COLUMN_GEOMETRY ||
			(column->type == COLUMN_SET && column->nlabels > MAX_SET_LABELS))
			return false;

		/* MariaDB's index pads such a CHAR, while its comparisons do not. */
		if (column->type == COLUMN_CHAR && column->collation != NULL &&
			strstr(column->collation, "_nopad_") != NULL)
			return false;
	}
	return true;
}

/*
 * An index serves an ENUM or a SET only for equality.  So an inequality becomes
 * a list of the values that meet it.  An ENUM has 0 for an invalid value.
 */
static void
append_label_list(StringInfo sql, const TableColumn *column, bool greater,
				  bool inclusive, int64 bound)
{
	int64 most = column->type == COLUMN_ENUM
					 ? column->nlabels
					 : (INT64CONST(1) << column->nlabels) - 1;
	int64 first = greater ? bound + !inclusive : 0;
	int64 last = greater ? most : Min(bound - !inclusive, most);

	if (first > last)
	{
		appendStringInfoString(sql, "FALSE");
		return;
	}
	append_mysql_identifier(sql, column->name);
	for (int64 value = first; value <= last; value++)
		appendStringInfo(sql, "%s" INT64_FORMAT, value == first ? " IN (" : ",",
						 value);
	appendStringInfoChar(sql, ')');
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
		const TableColumn *column = &table->columns[key->parts[last].column];
		const char *literal = list_nth(literals, last);
		bool greater = lower != key->parts[last].descending;
		bool inclusive = !lower && last == key->nparts - 1;

		for (int i = 0; i < last; i++)
		{
			append_mysql_identifier(sql,
									table->columns[key->parts[i].column].name);
			appendStringInfo(sql, " = %s AND ", (char *) list_nth(literals, i));
		}
		if (column_has_labels(column))
			append_label_list(sql, column, greater, inclusive,
							  Max(strtoi64(literal, NULL, 10), 0));
		else
		{
			append_mysql_identifier(sql, column->name);
			appendStringInfo(sql, " %c%s %s", greater ? '>' : '<',
							 inclusive ? "=" : "", literal);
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
	append_table_name(sql, table->name);
	if (key != NULL && key->kind == KEY_PRIMARY && range->condition == NULL)
		appendStringInfoString(sql, " FORCE INDEX (PRIMARY)");
	appendStringInfoString(sql, " WHERE TRUE");
	if (range->after != NIL)
		append_bound(sql, table, range->after, true);
	if (range->upto != NIL)
		append_bound(sql, table, range->upto, false);
	if (range->condition != NULL)
		appendStringInfoString(sql, range->condition);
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

int
range_find_bound(Connection *connection, const char *query,
				 const TableDef *table, List **bound)
{
	int error = connection_try_query(connection, query);
	const Cell *row;

	*bound = NIL;
	if (error != 0 || (row = connection_fetch(
						   connection, table_row_key(table)->nparts)) == NULL)
		return error;
	*bound = key_literals(table, row);
	return connection_try_discard_rows(connection);
}

/* Every server reads ranges of such a key by its index. */
static bool
has_plain_key(const TableDef *table)
{
	const KeyDef *key = table_row_key(table);

	for (int i = 0; i < key->nparts; i++)
	{
		if (!column_is_integer(&table->columns[key->parts[i].column]) ||
			key->parts[i].descending)
			return false;
	}
	return key->kind == KEY_PRIMARY && table_has_engine(table, "innodb");
}

bool
range_uses_index(Connection *connection, const TableDef *table,
				 const KeyRange *range)
{
	int ncolumns = source_info(connection_source(connection))->is_mariadb
					   ? MARIADB_EXPLAIN_COLUMNS
					   : MYSQL_EXPLAIN_COLUMNS;
	bool uses_index = true;
	const Cell *row;

	/* If the server refuses this, it will refuse the read too. */
	if (range->upto == NIL || has_plain_key(table) ||
		connection_try_query(connection,
							 psprintf("EXPLAIN FORMAT=TRADITIONAL %s",
									  range_bound_query(table, range, 1))) != 0)
		return true;
	while ((row = connection_fetch(connection, ncolumns)) != NULL)
	{
		char *access =
			cell_to_string(&row[ncolumns == MYSQL_EXPLAIN_COLUMNS ? 4 : 3]);

		/* A scan of the whole index is fine for a range at its start. */
		uses_index &=
			strcmp(access, "ALL") != 0 &&
			(range->after == NIL ||
			 (strcmp(access, "index") != 0 && strcmp(access, "ref") != 0)) &&
			strstr(cell_to_string(&row[ncolumns - 1]), "filesort") == NULL;
	}
	return uses_index;
}

char *
table_open_query(const TableDef *table)
{
	StringInfo sql = makeStringInfo();

	appendStringInfoString(sql, "SELECT 1 FROM ");
	append_table_name(sql, table->name);
	appendStringInfoString(sql, " LIMIT 0");
	return sql->data;
}
