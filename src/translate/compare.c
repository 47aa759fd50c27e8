/*
 * compare.c
 *		Comparing and sorting values as MySQL does.
 */
#include "schema/charsets.h"
#include "translate/translator.h"

/* A YEAR is compared with a smaller number as with a year of two digits. */
#define FIRST_YEAR 1901

CollationTraits
need_traits(Translator *t, const char *collation)
{
	if (collation == NULL)
		refuse(t, "it depends on a collation that its text does not settle");
	return collation_traits(collation ? collation : "");
}

/* The text under the collation that a column of its kind gets here. */
const char *
collated(Translator *t, SqlValue text)
{
	const char *name =
		text.collation != NULL && collation_traits(text.collation).ignores_case
			? t->context->helper(t->context->arg, HELPER_COLLATION,
								 text.collation)
			: NULL;

	return sql_format(t, "(%s COLLATE %s)", text.sql,
					  name ? name : "\"default\"");
}

/* Whether "=" on collated() can differ from MySQL, as on trailing spaces. */
bool
needs_comparison_key(Translator *t, SqlValue value)
{
	CollationTraits traits;

	if (value.kind != VALUE_TEXT)
		return false;
	traits = need_traits(t, value.collation);
	return traits.pads || (traits.method != COMPARES_CODES &&
						   traits.method != COMPARES_BY_UCA);
}

static const char *
text_key(Translator *t, SqlValue text, bool ordered)
{
	CollationTraits traits = need_traits(t, text.collation);
	const char *sql = text.sql;
	bool is_trimmed =
		text.literal != NULL && strstr(text.literal->string.data, " ") == NULL;

	if (t->failed)
		return "";
	if (traits.pads && !is_trimmed)
		sql = sql_format(t, "rtrim(%s)", sql);

	/* The shorter string is padded, and a tab sorts before that space. */
	if (traits.pads && ordered)
		sql = sql_format(t, "(%s || ' ')", sql);
	if (traits.method == COMPARES_WEIGHTS)
		return sql_format(t, "(%s(%s) COLLATE \"C\")",
						  need_helper(t, HELPER_WEIGHTS, text.collation), sql);
	if (traits.method == COMPARES_CODES &&
		(!ordered || strncmp(text.collation, "utf8", 4) == 0 ||
		 charset_is(traits.charset, "ascii")))
		return sql_format(t, "(%s COLLATE \"C\")", sql);

	/* ICU has another order among punctuation and symbols. */
	if (traits.method == COMPARES_BY_UCA && (!ordered || t->in_view))
		return sql_format(t, "(%s COLLATE %s)", sql,
						  need_helper(t, HELPER_COLLATION, text.collation));
	return refuse(t, "PostgreSQL cannot %s text as %s does",
				  ordered ? "order" : "compare", text.collation)
		.sql;
}

static bool
compares_alike(const TableColumn *column, bool ordered)
{
	return column != NULL &&
		   (column->type == COLUMN_TIME || column->type == COLUMN_BIT ||
			(column->type == COLUMN_UUID && !ordered));
}

/* What to group or sort a value by. */
const char *
comparison_key(Translator *t, SqlValue value, bool ordered)
{
	if (value.kind == VALUE_TEXT)
		return text_key(t, value, ordered);
	if (value.kind == VALUE_JSON ||
		(value.kind == VALUE_OTHER && !compares_alike(value.column, ordered)))
		return refuse(t, "it compares JSON, or another special type").sql;
	return is_quotient(value) ? as_shown(t, value).sql : value.sql;
}

static void
make_numbers_comparable(Translator *t, SqlValue *values, int count)
{
	bool as_doubles = false;
	bool has_year = false;

	for (int i = 0; i < count; i++)
	{
		values[i] = as_number(t, values[i]);
		as_doubles |= values[i].kind == VALUE_DOUBLE;
		has_year |= values[i].column && values[i].column->type == COLUMN_YEAR;
	}
	for (int i = 0; i < count; i++)
	{
		if (has_year && (as_doubles || values[i].limit < FIRST_YEAR))
			refuse(t, "it compares a YEAR with what may be a short year");
		if (as_doubles)
			values[i] = as_double(t, values[i]);
		else if (is_quotient(values[i]) && count > 2)
			refuse(t, "it compares a quotient with several values");
		else if (is_quotient(values[i]) && t->context->ddl.mariadb)
			values[i] = as_shown(t, values[i]);
	}
}

static void
make_texts_comparable(Translator *t, SqlValue *values, int count, bool ordered)
{
	SqlValue type = unify(t, values, count);

	for (int i = 0; i < count; i++)
	{
		values[i].collation = type.collation;
		if (values[i].kind != VALUE_NULL)
			values[i].sql = text_key(t, values[i], ordered);
	}
}

static SqlValue
as_bytes(Translator *t, SqlValue value)
{
	if (value.kind == VALUE_TEXT && value.literal != NULL &&
		text_is_ascii(value.literal->string))
		value.sql = sql_format(t, "convert_to(%s, 'UTF8')", value.sql);
	else if (value.kind != VALUE_BYTES && value.kind != VALUE_NULL)
		refuse(t, "it compares a binary string with another type");
	return value;
}

/* "ordered" says that more is asked than whether they are equal. */
void
make_comparable(Translator *t, SqlValue *values, int count, bool ordered)
{
	bool has[VALUE_OTHER + 1] = {false};
	bool has_number = false;
	bool has_moment = false;

	for (int i = 0; i < count; i++)
	{
		has[values[i].kind] = true;
		has_number |= is_number(values[i]);
		has_moment |= is_moment(values[i]);
	}
	if (has[VALUE_JSON] || has[VALUE_OTHER])
		refuse(t, "it compares JSON, or another special type");
	else if (has_moment)
		for (int i = 0; i < count; i++)
			values[i] =
				is_moment(values[i]) ? values[i] : as_moment(t, values[i]);
	else if (has_number)
		make_numbers_comparable(t, values, count);
	else if (has[VALUE_BYTES])
		for (int i = 0; i < count; i++)
			values[i] = as_bytes(t, values[i]);
	else if (has[VALUE_TEXT])
		make_texts_comparable(t, values, count, ordered);
}

/* An ENUM sorts by the places of its labels. */
static const char *
label_number(Translator *t, SqlValue value)
{
	SqlList labels = {0};

	sql_append(t, &labels, "''");
	for (int i = 0; i < value.column->nlabels; i++)
	{
		Label label = value.column->labels[i];

		if (label.text == NULL)
			return refuse(t, "a label of %s is unknown", value.column->name)
				.sql;
		sql_append(t, &labels,
				   sql_string(t, (Bytes){label.text, label.length}));
	}
	return sql_format(t, "array_position(ARRAY[%s], %s::text COLLATE \"C\")",
					  sql_join(t, labels, ", "), value.sql);
}

/* The clause with a space before it, or "".  NULL is the least value. */
const char *
translate_ordering(Translator *t, TermList order)
{
	SqlList keys = {0};

	for (int i = 0; i < order.count; i++)
	{
		SqlValue value = translate_term(t, order.items[i]);
		bool by_label = value.column && value.column->type == COLUMN_ENUM;

		if (value.literal != NULL)
			continue;
		sql_append(t, &keys,
				   sql_format(t, "%s %s",
							  by_label ? label_number(t, value)
									   : comparison_key(t, value, true),
							  order.items[i]->descending ? "DESC NULLS LAST"
														 : "NULLS FIRST"));
	}
	return keys.count == 0
			   ? ""
			   : sql_format(t, " ORDER BY %s", sql_join(t, keys, ", "));
}
