/*
 * conditions.c
 *		Logic, comparisons, and the functions that choose among values.
 */
#include "translate/translator.h"

static SqlValue
translate_logic(Translator *t, const Call *call)
{
	SqlList conditions = {0};

	for (int i = 0; i < call->count; i++)
		sql_append(t, &conditions, as_condition(t, call->arguments[i]));
	return boolean_value(
		sql_format(t, "(%s)", sql_join(t, conditions, call->function->sql)));
}

static SqlValue
translate_not(Translator *t, const Call *call)
{
	return boolean_value(
		sql_format(t, "(NOT %s)", as_condition(t, call->arguments[0])));
}

static SqlValue
translate_truth(Translator *t, const Call *call)
{
	return boolean_value(sql_format(t, "(%s %s)",
									as_condition(t, call->arguments[0]),
									call->function->sql));
}

static SqlValue
translate_isnull(Translator *t, const Call *call)
{
	return boolean_value(sql_format(t, "(%s IS NULL)", call->arguments[0].sql));
}

static SqlValue
translate_comparison(Translator *t, const Call *call)
{
	SqlValue *sides = call->arguments;
	const char *name = call->function->name;

	make_comparable(t, sides, 2,
					strcmp(name, "=") != 0 && strstr(name, "<>") == NULL &&
						strcmp(name, "<=>") != 0);
	return boolean_value(sql_format(t, "(%s %s %s)", sides[0].sql,
									call->function->sql, sides[1].sql));
}

static SqlValue
translate_between(Translator *t, const Call *call)
{
	SqlValue *values = call->arguments;

	make_comparable(t, values, 3, true);
	return boolean_value(sql_format(t, "(%s BETWEEN %s AND %s)", values[0].sql,
									values[1].sql, values[2].sql));
}

static SqlValue
translate_in(Translator *t, const Call *call)
{
	SqlValue *values = call->arguments;

	make_comparable(t, values, call->count, false);
	return boolean_value(
		sql_format(t, "(%s IN (%s))", values[0].sql,
				   sql_join_values(t, values + 1, call->count - 1, ", ")));
}

/* IF() is a CASE with one condition. */
static SqlValue
translate_case(Translator *t, const Call *call)
{
	int first = term_is_call(call->term, "case of");
	int count = (call->count - first) / 2;
	SqlValue *tests = translator_alloc(t, (count + 1) * sizeof(SqlValue));
	SqlValue *results = translator_alloc(t, (count + 1) * sizeof(SqlValue));
	SqlList branches = {0};
	SqlValue type;

	for (int i = 0; i < count; i++)
	{
		tests[i] = call->arguments[first + 2 * i];
		results[i] = call->arguments[first + 2 * i + 1];
	}
	tests[count] = call->arguments[0];
	results[count] = call->arguments[call->count - 1];
	if (first)
	{
		make_comparable(t, tests, count + 1, false);
		sql_append(t, &branches, tests[count].sql);
	}
	type = unify(t, results, count + 1);
	if (type.kind == VALUE_NULL)
		return with_sql(type, "NULL");
	for (int i = 0; i < count; i++)
		sql_append(t, &branches,
				   sql_format(t, "WHEN %s THEN %s",
							  first ? tests[i].sql : as_condition(t, tests[i]),
							  results[i].sql));
	return with_sql(type,
					sql_format(t, "CASE %s ELSE %s END",
							   sql_join(t, branches, " "), results[count].sql));
}

static SqlValue
translate_coalesce(Translator *t, const Call *call)
{
	SqlValue type = unify(t, call->arguments, call->count);

	if (type.kind == VALUE_NULL)
		return with_sql(type, "NULL");
	return with_sql(type, sql_format(t, "coalesce(%s)",
									 sql_join_values(t, call->arguments,
													 call->count, ", ")));
}

static SqlValue
translate_nullif(Translator *t, const Call *call)
{
	SqlValue result = call->arguments[0];
	SqlValue *sides = call->arguments;

	if (result.kind == VALUE_NULL)
		return result;
	make_comparable(t, sides, 2, false);
	return with_sql(result,
					sql_format(t, "CASE WHEN %s = %s THEN NULL ELSE %s END",
							   sides[0].sql, sides[1].sql, result.sql));
}

/* PostgreSQL's pass over a NULL, and MySQL's give NULL. */
static SqlValue
translate_extreme(Translator *t, const Call *call)
{
	SqlValue type = unify(t, call->arguments, call->count);
	const char *list;

	if (type.kind == VALUE_BOOLEAN || is_quotient(type) ||
		(!is_number(type) && !is_moment(type)))
		return refuse(t, "%s() is translated only for plain numbers and dates",
					  call->function->name);
	list = sql_join_values(t, call->arguments, call->count, ", ");
	return with_sql(type,
					sql_format(t, "CASE WHEN num_nulls(%s) = 0 THEN %s(%s) END",
							   list, call->function->name, list));
}

static SqlValue
translate_cast(Translator *t, const Call *call)
{
	const char *type = call->term->word;
	int scale = 0;

	if (strcmp(type, "char") == 0)
		return cast_to_text(t, call);
	if (strcmp(type, "date") != 0 && strcmp(type, "datetime") != 0)
		return cast_to_number(t, call);
	if (call->count > 1 && !constant_integer(call->arguments[1], &scale))
		return refuse(t, "the digits of a cast are not a number");
	return cast_to_moment(t, call->arguments[0], strcmp(type, "date") == 0,
						  scale);
}

const Function condition_functions[] = {
	{"and", 2, ANY_COUNT, translate_logic, " AND "},
	{"or", 2, ANY_COUNT, translate_logic, " OR "},
	{"xor", 2, 2, translate_logic, " <> "},
	{"not", 1, 1, translate_not, NULL},
	{"is true", 1, 1, translate_truth, "IS TRUE"},
	{"is false", 1, 1, translate_truth, "IS FALSE"},
	{"isnull", 1, 1, translate_isnull, NULL},
	{"=", 2, 2, translate_comparison, "="},
	{"<>", 2, 2, translate_comparison, "<>"},
	{"<", 2, 2, translate_comparison, "<"},
	{"<=", 2, 2, translate_comparison, "<="},
	{">", 2, 2, translate_comparison, ">"},
	{">=", 2, 2, translate_comparison, ">="},
	{"<=>", 2, 2, translate_comparison, "IS NOT DISTINCT FROM"},
	{"between", 3, 3, translate_between, NULL},
	{"in", 2, ANY_COUNT, translate_in, NULL},
	{"like", 2, 2, translate_like, NULL},
	{"regexp", 2, 2, translate_regexp, NULL},
	{"regexp_like", 2, 2, translate_regexp, NULL},
	{"case", 3, ANY_COUNT, translate_case, NULL},
	{"case of", 4, ANY_COUNT, translate_case, NULL},
	{"if", 3, 3, translate_case, NULL},
	{"coalesce", 1, ANY_COUNT, translate_coalesce, NULL},
	{"ifnull", 2, 2, translate_coalesce, NULL},
	{"nullif", 2, 2, translate_nullif, NULL},
	{"greatest", 2, ANY_COUNT, translate_extreme, NULL},
	{"least", 2, ANY_COUNT, translate_extreme, NULL},
	{"cast", 1, 3, translate_cast, NULL},
	{0}};
