/*
 * binding.c
 *		From a source table's columns to the values that a reader returns.
 */
#include "postgres.h"

#include "feed/binding.h"

int
find_visible_column(const TableDef *table, const char *name)
{
	int column = table_find_column(table, name);

	return column >= 0 && !table->columns[column].hidden ? column : -1;
}

bool
is_in_primary_key(const TableDef *table, int column)
{
	const KeyDef *key = table_row_key(table);

	for (int i = 0; key && key->kind == KEY_PRIMARY && i < key->nparts; i++)
		if (key->parts[i].column == column)
			return true;
	return false;
}

BoundColumn
bind_column(ConvertContext *context, const StreamTable *table, int column,
			PgType type)
{
	Converter *converter;

	Assert(column >= 0 && column < table->def->ncolumns);
	converter =
		converter_create(context, &table->def->columns[column],
						 table->map ? FORMAT_LOG : FORMAT_RESULT,
						 table->map ? &table->map->columns[column] : NULL, type,
						 is_in_primary_key(table->def, column));
	return (BoundColumn){column, converter};
}

bool
apply_partial_json(const BoundColumn *bound, const Change *change, Datum *value)
{
	int column = bound->column;
	bool isnull;

	if (change->before == NULL || change->after == NULL ||
		change->before[column].state != CELL_VALUE ||
		change->after[column].state != CELL_JSON_DIFF)
		return false;
	*value = convert_json_diff(
		bound->converter, &change->after[column],
		convert(bound->converter, &change->before[column], &isnull));
	return true;
}
