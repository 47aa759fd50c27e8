/*
 * expression.c
 *		The expressions of a table: checks, generated columns, defaults and the
 *		parts of indexes.
 */
#include "translate/translator.h"

/*
 * In strict mode both sides raise an error on text that is no number.  That is
 * how a number gets from JSON into a column.
 */
static SqlValue
store_as_number(Translator *t, SqlValue value, const TableColumn *target)
{
	SqlValue type = column_value(target, "");

	if (value.kind == VALUE_JSON)
		value = unquote_json(t, value);
	if (value.kind == VALUE_TEXT)
		value = (SqlValue){.sql = sql_format(t, "%s::numeric", value.sql),
						   .kind = VALUE_DECIMAL};
	value = as_number(t, value);
	if (type.kind == VALUE_DOUBLE)
		return with_sql(
			type, sql_format(t, "%s%s", as_double(t, value).sql,
							 target->type == COLUMN_FLOAT ? "::real" : ""));
	if (value.kind == VALUE_DOUBLE && type.kind == VALUE_DECIMAL)
		return refuse(t, "it stores a float in a DECIMAL");
	if (value.kind == VALUE_DOUBLE)
		return with_sql(type, sql_format(t, "%s::bigint", value.sql));
	return with_sql(
		type, value.kind == VALUE_INTEGER
				  ? value.sql
				  : sql_format(t, "round(%s, %d)", value.sql, type.scale));
}

/* The value that the column holds after this one is assigned to it. */
static SqlValue
store(Translator *t, SqlValue value, const TableColumn *target)
{
	SqlValue type = column_value(target, "");

	if (target->type == COLUMN_UUID && value.is_random)
		return column_value(target, "gen_random_uuid()");
	if (is_number(type) && target->type != COLUMN_YEAR)
		return store_as_number(t, value, target);
	if (is_moment(type))
		return cast_to_moment(t, value, type.kind == VALUE_DATE, type.scale);
	if (type.kind == VALUE_TEXT && target->type != COLUMN_ENUM)
	{
		const char *sql = as_text(t, value).sql;

		return with_sql(type, target->type == COLUMN_CHAR
								  ? sql_format(t, "rtrim(%s)", sql)
								  : sql);
	}
	if (type.kind == VALUE_JSON && value.kind == VALUE_TEXT && value.literal)
		return with_sql(type, sql_format(t, "%s::jsonb", value.sql));
	if (value.kind == type.kind &&
		(type.kind == VALUE_JSON ||
		 (type.kind == VALUE_BYTES &&
		  (target->type != COLUMN_CHAR || value.is_random))))
		return with_sql(type, value.sql);
	return refuse(t, "its result is not of the type of column %s",
				  target->name);
}

/* MariaDB's check of a JSON column.  The cast raises an error by itself. */
static SqlValue
translate_check(Translator *t, const Term *term)
{
	SqlValue text;

	if (!term_is_call(term, "json_valid") || term->arguments.count != 1)
		return boolean_value(as_condition(t, translate_term(t, term)));
	text = translate_term(t, term->arguments.items[0]);
	return boolean_value(
		sql_format(t, "(json_typeof(%s::json) <> '')",
				   text.kind == VALUE_JSON ? text.sql : as_text(t, text).sql));
}

/* An index serves only queries that spell its expression as it does. */
static SqlValue
translate_index_part(Translator *t, const Term *term)
{
	SqlValue value;

	if ((term_is_call(term, "lower") || term_is_call(term, "upper")) &&
		term->arguments.count == 1 &&
		term->arguments.items[0]->kind == TERM_COLUMN)
	{
		value = as_text(t, translate_term(t, term->arguments.items[0]));
		return with_sql(value, sql_format(t, "%s(%s)", term->name, value.sql));
	}
	return as_shown(t, translate_term(t, term));
}

bool
translate_expression(const TranslateContext *context, Input *table, Bytes text,
					 Purpose purpose, const TableColumn *target,
					 SqlValue *result, Failure *failure)
{
	const Term *term = syntax_parse_expression(&context->ddl, text, failure);
	Scope scope = {0};
	Translator t = {.context = context,
					.scope = &scope,
					.in_check = purpose == PURPOSE_CHECK,
					.failure = failure};
	SqlValue value;

	if (term == NULL)
		return false;
	scope_add_range(&t, "", purpose == PURPOSE_GENERATED ? "new." : "", table);
	value = purpose == PURPOSE_CHECK   ? translate_check(&t, term)
			: purpose == PURPOSE_INDEX ? translate_index_part(&t, term)
									   : translate_term(&t, term);
	if (value.is_random && purpose != PURPOSE_DEFAULT)
		refuse(&t, "its value is random");
	for (int i = 0; purpose == PURPOSE_DEFAULT && i < table->ncolumns; i++)
		if (table->columns[i].is_used)
			refuse(&t, "a default here cannot read another column");
	*result = target != NULL ? store(&t, value, target) : value;
	result->is_random = value.is_random;
	if (purpose == PURPOSE_INDEX && value.kind == VALUE_OTHER)
		refuse(&t, "it has a column of a special type");
	if (purpose == PURPOSE_INDEX && value.kind == VALUE_TEXT)
		result->sql = collated(&t, value);
	return !t.failed;
}
