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

		/* Each range would sort the table, or compare a SET's top bit wrong. */
		if (key->parts[i].prefix != 0 || column->type == COLUMN_TEXT ||
			column->type == COLUMN_GEOMETRY ||
			(column->type == COLUMN_SET && column->nlabels > 52))
			return false;
	}
	return true;
}

/* "a > 1 OR a = 1 AND b > 2": unlike a row comparison, it uses the index. */
static void
append_bound(StringInfo sql, const TableDef *table, List *literals, bool lower)
{
	const KeyDef *key = table_row_key(table);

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

void
append_range_source(StringInfo sql, const TableDef *table,
					const KeyRange *range)
{
	const KeyDef *key = table_row_key(table);

	appendStringInfoString(sql, " FROM ");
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
}

char *
range_bound_query(const TableDef *table, const KeyRange *range, int64 rows)
{
	const KeyDef *key = table_row_key(table);
	StringInfoData sql;

	initStringInfo(&sql);
	for (int i = 0; i < key->nparts; i++)
	{
		const TableColumn *column = &table->columns[key->parts[i].column];

		appendStringInfoString(&sql, i ? ", " : "SELECT ");
		append_mysql_identifier(&sql, column->name);
		if (sorts_as_number(column))
			appendStringInfoString(&sql, " + 0");
		else if (is_float(column))
			appendStringInfoString(&sql, " * 1e0");
	}
	append_range_source(&sql, table, range);
	for (int i = 0; i < key->nparts; i++)
	{
		appendStringInfoString(&sql, i ? ", " : " ORDER BY ");
		append_mysql_identifier(&sql,
								table->columns[key->parts[i].column].name);
		if (key->parts[i].descending)
			appendStringInfoString(&sql, " DESC");
	}
	appendStringInfo(&sql, " LIMIT " INT64_FORMAT ", 1", rows - 1);
	return sql.data;
}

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

	/* A number, a time, a UUID or an address: none can close a quote. */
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
