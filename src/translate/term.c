/*
 * term.c
 *		Translating one term: a constant, a column, or a call.
 */
#include "base/array.h"
#include "schema/charsets.h"
#include "schema/unicode.h"
#include "translate/translator.h"

#define MAX_EXACT_DIGITS 30

static SqlValue
translate_number(Translator *t, const Term *term)
{
	const char *point = strchr(term->name, '.');
	SqlValue value = integer_value(term->name, 0, true);

	value.literal = term;
	for (const char *at = term->name; *at >= '0' && *at <= '9'; at++)
		value.limit = value.limit * 10 + (*at - '0');
	if (strpbrk(term->name, "eE") != NULL)
		return (SqlValue){.sql = sql_format(t, "%s::float8", term->name),
						  .kind = VALUE_DOUBLE};
	if (strlen(term->name) > MAX_EXACT_DIGITS)
		return refuse(t, "a number has more than %d digits", MAX_EXACT_DIGITS);
	if (point != NULL || value.limit > 2 * INT8_LIMIT)
	{
		value.kind = VALUE_DECIMAL;
		value.limit += 1;
		value.scale = value.held_scale = point ? (int) strlen(point + 1) : 0;
	}
	return value;
}

static SqlValue
translate_bytes(Translator *t, const Term *term)
{
	char *hex = translator_alloc(t, 2 * term->string.length + 1);

	for (size_t i = 0; i < 2 * term->string.length; i++)
		hex[i] = "0123456789abcdef"[((uint8_t) term->string.data[i / 2] >>
									 (i % 2 ? 0 : 4)) &
									0xF];
	return (SqlValue){.sql = sql_format(t, "decode('%s', 'hex')", hex),
					  .kind = VALUE_BYTES};
}

/* The catalog prints strings of other charsets, and emoji, inexactly. */
static bool
is_printed_exactly(const Translator *t, const Term *term)
{
	const char *end = term->string.data + term->string.length;

	for (const char *at = term->string.data; at < end;)
		if (unicode_read(&at, end) == UNICODE_INVALID)
			return false;
	if (!t->in_view && strstr(term->string.data, "????") != NULL)
		return false;
	if (term->charset == NULL || strncmp(term->charset, "utf8", 4) == 0)
		return true;
	return text_is_ascii(term->string) && !charset_is_wide(term->charset);
}

static SqlValue
translate_string(Translator *t, const Term *term)
{
	SqlValue value;

	if (charset_is(term->charset, "binary"))
		return translate_bytes(t, term);
	if (!is_printed_exactly(t, term))
		return refuse(t,
					  "the server does not print one of its strings exactly");
	value = text_value(t, sql_string(t, term->string));
	value.literal = term;
	if (term->charset != NULL)
		value.collation = charset_resolve(&t->context->ddl,
										  (CharsetSpec){term->charset, NULL},
										  (CharsetSpec){NULL, NULL})
							  .collation;
	return value;
}

const Function *
find_function(const Function *list, const char *name)
{
	for (; list->name != NULL; list++)
		if (strcmp(list->name, name) == 0)
			return list;
	return NULL;
}

/* The function is NULL if there is none of that name. */
SqlValue
call_function(Translator *t, const Term *term, const Function *function)
{
	Call call = {function, term, term->arguments.count, NULL};

	if (function == NULL)
		return refuse(t, "%s() has no translation", term->name);
	if (call.count < function->fewest || call.count > function->most)
		return refuse(t, "%s() has no translation with %d arguments",
					  term->name, call.count);
	call.arguments = translator_alloc(t, (call.count + 1) * sizeof(SqlValue));
	for (int i = 0; i < call.count; i++)
	{
		call.arguments[i] = translate_term(t, term->arguments.items[i]);
		if (call.arguments[i].is_random && !term_is_call(term, "uuid_to_bin"))
			refuse(t, "it computes with a random value");
	}
	return t->failed ? (SqlValue){.sql = ""} : function->translate(t, &call);
}

static SqlValue
translate_call(Translator *t, const Term *term)
{
	static const Function *const lists[] = {condition_functions,
											number_functions, string_functions,
											date_functions, json_functions};
	const Function *function = NULL;

	if (term->query != NULL)
		return translate_subquery(t, term);
	if (term->window != NULL || find_function(aggregate_functions, term->name))
		return translate_aggregate(t, term);
	for (size_t i = 0; i < COUNT_OF(lists) && function == NULL; i++)
		function = find_function(lists[i], term->name);
	return call_function(t, term, function);
}

static SqlValue
translate(Translator *t, const Term *term, bool is_item)
{
	SqlValue value;

	/* An alias stands for another tree, so the parser's limit is not enough. */
	if (t->failed || t->depth > 2 * SYNTAX_MAX_DEPTH)
		return refuse(t, "it is nested too deeply");
	t->depth++;
	if (term->kind == TERM_NULL)
		value = (SqlValue){.sql = "NULL", .literal = term};
	else if (term->kind == TERM_NUMBER)
		value = translate_number(t, term);
	else if (term->kind == TERM_STRING)
		value = translate_string(t, term);
	else if (!translate_group_key(t, term, &value))
		value = term->kind == TERM_COLUMN ? translate_column(t, term, is_item)
										  : translate_call(t, term);
	t->depth--;
	return value;
}

SqlValue
translate_term(Translator *t, const Term *term)
{
	return translate(t, term, false);
}

/* A term that is selected, and that nothing computes with. */
SqlValue
translate_item(Translator *t, const Term *term)
{
	return translate(t, term, true);
}
