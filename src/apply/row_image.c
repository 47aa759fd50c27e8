/*
 * row_image.c
 *		A source row as JSON, for when it cannot be had in the target's types.
 */
#include "postgres.h"

#include "utils/json.h"

#include "apply/row_image.h"
#include "catalog/access.h"
#include "common/attempt.h"
#include "write/rejected.h"

typedef struct ShownValue
{
	ConvertContext convert;
	const TableColumn *column;
	const LoggedColumn *logged;
	const Cell *cell;
	const char *json;
} ShownValue;

static bool
show_value(void *arg)
{
	ShownValue *value = arg;
	JsonbValue tree;

	convert_to_jsonb(
		converter_create(&value->convert, value->column,
						 value->logged ? FORMAT_LOG : FORMAT_RESULT,
						 value->logged, mapped_type(value->column), false),
		value->cell, &tree);
	value->json = jsonb_text(JsonbValueToJsonb(&tree));
	return true;
}

static char *
columns_json(SyncTable *table, const TableDef *def, const TableMap *map,
			 const Cell *cells, bool identity_only)
{
	const Layout *layout = layout_build(table, def);
	StringInfoData json;

	initStringInfo(&json);
	appendStringInfoChar(&json, '{');
	for (int i = 0; i < def->ncolumns; i++)
	{
		const LocalColumn *local = &layout->columns[i];
		ShownValue value = {.convert.source = table->set->source,
							.column = &def->columns[i],
							.logged = map ? &map->columns[i] : NULL,
							.cell = &cells[i]};
		ErrorData *error;

		if (local->name == NULL || local->transform != NULL ||
			cells[i].state >= CELL_ABSENT ||
			(identity_only && layout->key != NIL && !local->in_key))
			continue;

		/* The database's encoding may lack a character, for example. */
		if ((error = attempt_work(show_value, &value)) != NULL &&
			!error_is_of_row(error))
			ReThrowError(error);
		if (json.len > 1)
			appendStringInfoChar(&json, ',');
		escape_json(&json, local->name);
		appendStringInfo(&json, ":%s",
						 error ? "\"(cannot be shown)\"" : value.json);
	}
	appendStringInfoChar(&json, '}');
	return json.data;
}

char *
row_image_json(SyncTable *table, const TableDef *def, const TableMap *map,
			   const Cell *cells)
{
	return cells ? columns_json(table, def, map, cells, false) : NULL;
}

char *
row_image_identity(SyncTable *table, const TableDef *def, const TableMap *map,
				   const Cell *cells)
{
	return source_identity(columns_json(table, def, map, cells, true));
}
