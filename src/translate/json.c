/*
 * json.c
 *		Functions on JSON.
 *
 * MariaDB's JSON is text, and its functions return pieces of that text as they
 * were written.  jsonb cannot, so only its check for validity is translated.
 */
#include "translate/translator.h"

#define DIGITS "0123456789"
#define KEY_CHARACTERS                                                         \
	"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS

static SqlValue
json_value(const char *sql)
{
	return (SqlValue){.sql = sql, .kind = VALUE_JSON};
}

/* As in MySQL, and unlike with "->", [0] of a scalar is the scalar. */
static SqlValue
translate_extract(Translator *t, const Call *call)
{
	const Term *path = call->arguments[1].literal;
	const char *sql = call->arguments[0].sql;
	const char *at;

	if (call->arguments[0].kind != VALUE_JSON)
		return refuse(t, "it reads JSON from text");
	if (path == NULL || path->kind != TERM_STRING ||
		path->string.data[0] != '$')
		return refuse(t, "a JSON path is not a constant");
	for (at = path->string.data + 1; *at != '\0';)
	{
		bool quoted = at[0] == '.' && at[1] == '"';
		int length =
			(int) strspn(at + 1 + quoted, *at == '[' ? DIGITS
										  : quoted	 ? KEY_CHARACTERS " -."
													 : KEY_CHARACTERS);
		char next = at[1 + quoted + length];

		if (length > 0 && *at == '[' && next == ']')
			sql = sql_format(t, "jsonb_path_query_first(%s, '$[%.*s]')", sql,
							 length, at + 1);
		else if (length > 0 && *at == '.' && (!quoted || next == '"'))
			sql = sql_format(t, "(%s -> '%.*s')", sql, length, at + 1 + quoted);
		else
			return refuse(t,
						  "a JSON path has more than plain keys and numbers");
		at += 1 + length + 2 * quoted + (*at == '[');
	}
	return json_value(sql);
}

/* JSON's null becomes 'null'. */
SqlValue
unquote_json(Translator *t, SqlValue value)
{
	if (value.kind != VALUE_JSON)
		return refuse(t, "it reads JSON from text");
	return (SqlValue){.sql = sql_format(t, "coalesce(%s #>> '{}', %s::text)",
										value.sql, value.sql),
					  .kind = VALUE_TEXT,
					  .collation = "utf8mb4_bin",
					  .coercibility = COERCIBLE_COLUMN};
}

static SqlValue
translate_unquote(Translator *t, const Call *call)
{
	return unquote_json(t, call->arguments[0]);
}

static SqlValue
translate_empty(Translator *t, const Call *call)
{
	return json_value(call->function->sql);
}

const Function json_functions[] = {
	{"json_extract", 2, 2, translate_extract, NULL},
	{"json_unquote", 1, 1, translate_unquote, NULL},
	{"json_array", 0, 0, translate_empty, "'[]'::jsonb"},
	{"json_object", 0, 0, translate_empty, "'{}'::jsonb"},
	{0}};
