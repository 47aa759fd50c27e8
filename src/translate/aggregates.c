/*
 * aggregates.c
 *		Aggregates and window functions.
 */
#include "translate/translator.h"

/* More rows than any table has. */
#define MAX_ROWS 1e12

static const char *
translate_over(Translator *t, const Term *term)
{
	const WindowSpec *window = term->window;
	const Select *select = t->scope->select;
	SqlList keys = {0};

	if (window == NULL)
		return "";
	for (int i = 0; i < select->nwindows; i++)
		if (same_string(term->window->name, select->windows[i].name))
			window = &select->windows[i];
	if (window == term->window && window->name != NULL)
		return refuse(t, "window %s is not defined", window->name).sql;
	for (int i = 0; i < window->partition.count; i++)
		sql_append(t, &keys,
				   comparison_key(t,
								  translate_term(t, window->partition.items[i]),
								  false));
	return sql_format(t, " OVER (%s%s%s%s)", keys.count ? "PARTITION BY " : "",
					  sql_join(t, keys, ", "),
					  translate_ordering(t, window->order), window->frame);
}

static const char *
aggregate_sql(Translator *t, const Call *call, const char *name,
			  const char *argument)
{
	return sql_format(t, "%s(%s%s)%s", name,
					  call->term->distinct ? "DISTINCT " : "", argument,
					  translate_over(t, call->term));
}

/* COUNT(*) is printed as count(0). */
static SqlValue
translate_count(Translator *t, const Call *call)
{
	SqlValue value = call->arguments[0];
	const char *counted = call->term->distinct ? comparison_key(t, value, false)
						  : value.literal && value.kind != VALUE_NULL
							  ? "*"
							  : value.sql;

	return integer_value(aggregate_sql(t, call, "count", counted), MAX_ROWS,
						 true);
}

static bool
has_date_function(const Term *term)
{
	bool found =
		term->kind == TERM_CALL && find_function(date_functions, term->name);

	for (int i = 0; i < term->arguments.count && !found; i++)
		found = has_date_function(term->arguments.items[i]);
	return found;
}

static SqlValue
translate_sum(Translator *t, const Call *call)
{
	SqlValue value = as_number(t, call->arguments[0]);
	SqlValue sum;

	if (is_quotient(value))
		return refuse(
			t, "how MySQL rounds a sum of quotients depends on its plan");
	if (value.kind == VALUE_DOUBLE)
	{
		value = as_double(t, value);
		return with_sql(
			value, aggregate_sql(t, call, call->function->name, value.sql));
	}
	sum = with_sql(value, sql_format(t, "(%s)::numeric",
									 aggregate_sql(t, call, "sum", value.sql)));
	sum.kind = VALUE_DECIMAL;
	sum.limit *= MAX_ROWS;
	if (term_is_call(call->term, "sum"))
		return sum;

	/* It gives 9.9999 for the average of HOUR() at noon. */
	if (!is_mysql_8(t) && has_date_function(call->term))
		return refuse(t,
					  "this server can cut an average of parts of dates short");
	sum = divide_exactly(
		t, sum,
		integer_value(aggregate_sql(t, call, "count", value.sql), 0, true));
	sum.limit = value.limit;
	return sum;
}

static SqlValue
translate_min_or_max(Translator *t, const Call *call)
{
	SqlValue value = as_shown(t, call->arguments[0]);
	const char *name = call->function->name;

	if (is_number(value) || is_moment(value))
		return with_sql(value, aggregate_sql(t, call, name, value.sql));
	if (value.kind != VALUE_TEXT || call->term->window != NULL)
		return refuse(t, "%s() has no translation for this type", name);
	value = with_sql(
		value,
		sql_format(t, "(array_agg(%s::text ORDER BY %s %s NULLS LAST))[1]",
				   value.sql, comparison_key(t, value, true),
				   call->function->sql));
	value.any_spelling = true;
	return value;
}

/* The result is not cut at group_concat_max_len. */
static SqlValue
translate_group_concat(Translator *t, const Call *call)
{
	const Term *term = call->term;
	const char *separator = sql_string(t, term->string);
	const char *order = translate_ordering(t, term->order);
	const char *piece;
	SqlValue result;

	if (term->distinct && call->count > 1)
		return refuse(t, "it concatenates distinct lists of values");
	for (int i = 0; i < term->order.count; i++)
		if (term->order.items[i]->kind == TERM_NUMBER)
			return refuse(t, "group_concat() is ordered by a position");
	for (int i = 0; i < call->count; i++)
		call->arguments[i] = as_text(t, call->arguments[i]);
	result = unify(t, call->arguments, call->count);
	piece =
		sql_format(t, "(%s)::text",
				   sql_join_values(t, call->arguments, call->count, " || "));

	/* PostgreSQL's DISTINCT could be ordered by nothing but the piece. */
	if (term->distinct)
		result.sql = sql_format(
			t,
			"(SELECT string_agg(piece, %s ORDER BY place) FROM "
			"(SELECT min(piece COLLATE \"C\") AS piece, min(place) AS place "
			"FROM unnest(array_agg(%s COLLATE \"C\"%s)) WITH ORDINALITY AS pieces (piece, place) "
			"GROUP BY %s) AS pieces)",
			separator, piece, order,
			comparison_key(t, with_sql(result, "pieces.piece"), false));
	else
		result.sql =
			sql_format(t, "string_agg(%s, %s%s)", piece, separator, order);
	result.any_spelling = term->distinct;
	result.separator = term->order.count == 0 ? separator : NULL;
	return result;
}

static SqlValue
translate_rank(Translator *t, const Call *call)
{
	return integer_value(aggregate_sql(t, call, call->function->name, ""),
						 MAX_ROWS, true);
}

/* The value in another row of the window. */
static SqlValue
translate_neighbor(Translator *t, const Call *call)
{
	SqlValue value = as_shown(t, call->arguments[0]);
	const char *arguments = value.sql;

	if (value.kind == VALUE_OTHER || value.literal != NULL)
		return refuse(t, "%s() has no translation for this type",
					  call->function->name);
	if (call->count > 1)
		arguments =
			sql_format(t, "%s, %s", value.sql, as_count(t, call->arguments[1]));
	return with_sql(value,
					aggregate_sql(t, call, call->function->name, arguments));
}

const Function aggregate_functions[] = {
	{"count", 1, 1, translate_count, NULL},
	{"sum", 1, 1, translate_sum, NULL},
	{"avg", 1, 1, translate_sum, NULL},
	{"min", 1, 1, translate_min_or_max, "ASC"},
	{"max", 1, 1, translate_min_or_max, "DESC"},
	{"group_concat", 1, ANY_COUNT, translate_group_concat, NULL},
	{"row_number", 0, 0, translate_rank, NULL},
	{"rank", 0, 0, translate_rank, NULL},
	{"dense_rank", 0, 0, translate_rank, NULL},
	{"lag", 1, 2, translate_neighbor, NULL},
	{"lead", 1, 2, translate_neighbor, NULL},
	{"first_value", 1, 1, translate_neighbor, NULL},
	{"last_value", 1, 1, translate_neighbor, NULL},
	{0}};

/*
 * An aggregate reads the rows of its group, and a window function the groups.
 */
SqlValue
translate_aggregate(Translator *t, const Term *term)
{
	bool saw_groups = t->scope->sees_groups;
	SqlValue value;

	if (t->scope->select == NULL)
		return refuse(t, "%s() is outside a query", term->name);
	t->scope->sees_groups &= term->window != NULL;
	value =
		call_function(t, term, find_function(aggregate_functions, term->name));
	t->scope->sees_groups = saw_groups;
	return value;
}
