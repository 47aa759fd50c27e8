/*
 * supplied.c
 *		The option table_definitions: CREATE TABLE statements from the user.
 *
 * They say what the tables were where reading starts.  The value is a script,
 * such as the output of "mysqldump --no-data", or a JSON array of scripts.
 */
#include "postgres.h"

#include "utils/fmgrprotos.h"
#include "utils/jsonb.h"

#include "history/internal.h"

static void
add_text(SchemaScript *script, const char *text)
{
	text = to_utf8(text);
	schema_script_add(script, text, strlen(text));
}

static void
add_json_array(SchemaScript *script, const char *json)
{
	Jsonb *array =
		DatumGetJsonbP(option_input("table_definitions", json, jsonb_in));

	for (uint32 i = 0; i < JB_ROOT_COUNT(array); i++)
	{
		JsonbValue *item = getIthJsonbValueFromContainer(&array->root, i);

		if (item->type != jbvString)
			schema_script_reject(script,
								 "an element of the array is no string");
		add_text(script, pnstrdup(item->val.string.val, item->val.string.len));
	}
}

/* Returns NULL for an empty option. */
SchemaScript *
supplied_parse(Source *source, const char *option)
{
	char *text = trim_spaces(option);
	SchemaScript *script;

	if (text[0] == '\0')
		return NULL;
	script = schema_script_create(source, NULL);
	if (text[0] == '[')
		add_json_array(script, text);
	else
		add_text(script, option);
	if (schema_script_tables(script) == NIL)
		schema_script_reject(script, "it has no CREATE TABLE statement");
	return script;
}

/* The user's CREATE TABLE for the name, or NULL. */
const DdlStatement *
supplied_statement(const SchemaHistory *history, TableName name)
{
	return history->supplied ? schema_script_statement(history->supplied, name)
							 : NULL;
}

TableDef *
supplied_definition(SchemaHistory *history, TableName name, const Position *at)
{
	CharsetSpec database = {NULL, NULL};

	if (inherits_charset(supplied_statement(history, name)))
		database = learn_database_charset(history, name.database, at);
	return table_blame_unknown(
		schema_script_definition(history->supplied, name, database),
		"its database's default character set changed");
}
