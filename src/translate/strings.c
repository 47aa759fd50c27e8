/*
 * strings.c
 *		Functions on text.
 */
#include "schema/charsets.h"
#include "schema/unicode.h"
#include "translate/translator.h"

#define MAX_TEXT_LENGTH 1073741823.0

/* Makes text of the first arguments, and returns the type of their sum. */
static SqlValue
take_texts(Translator *t, const Call *call, int count)
{
	for (int i = 0; i < count; i++)
		call->arguments[i] = as_text(t, call->arguments[i]);
	return unify(t, call->arguments, count);
}

static bool
is_one_character(SqlValue text)
{
	return text.literal != NULL &&
		   unicode_count(text.literal->string.data,
						 text.literal->string.length) == 1;
}

/* To PostgreSQL a negative length counts from the other end. */
static const char *
as_length(Translator *t, SqlValue value)
{
	const char *count = as_count(t, value);

	if (value.is_unsigned)
		return count;
	if (value.literal != NULL)
		return refuse(t, "a length is a negative constant").sql;
	return sql_format(t, "CASE WHEN %s < 0 THEN 0 ELSE %s END", count, count);
}

static SqlValue
translate_concat(Translator *t, const Call *call)
{
	SqlValue type = take_texts(t, call, call->count);

	return with_sql(type, sql_format(t, "(%s)",
									 sql_join_values(t, call->arguments,
													 call->count, " || ")));
}

/* A function of text that PostgreSQL has too. */
static SqlValue
translate_alike(Translator *t, const Call *call)
{
	SqlValue type = take_texts(t, call, call->count);

	return with_sql(type,
					sql_format(t, "%s(%s COLLATE \"C\")", call->function->name,
							   sql_join_values(t, call->arguments, call->count,
											   " COLLATE \"C\", ")));
}

static SqlValue
translate_letter_case(Translator *t, const Call *call)
{
	SqlValue text = as_text(t, call->arguments[0]);
	HelperKind kind =
		strcmp(call->function->sql, "upper") == 0 ? HELPER_UPPER : HELPER_LOWER;

	return with_sql(text,
					sql_format(t, "%s(%s)",
							   need_helper(t, kind, text.collation), text.sql));
}

/* Whether the text has the same bytes here as there. */
static bool
is_in_utf8(SqlValue text)
{
	return text.coercibility == COERCIBLE_NUMBER ||
		   (text.collation != NULL &&
			(strncmp(text.collation, "utf8", 4) == 0 ||
			 strncmp(text.collation, "ascii", 5) == 0));
}

static SqlValue
translate_length(Translator *t, const Call *call)
{
	SqlValue text = call->arguments[0];
	const char *name = "octet_length";

	if (text.kind != VALUE_BYTES)
	{
		text = as_text(t, text);
		if (term_is_call(call->term, "char_length"))
			name = "char_length";
		else if (!is_in_utf8(text))
		{
			const char *charset = need_traits(t, text.collation).charset;

			if (charset == NULL || charset_width(charset) > 1)
				return refuse(t, "it counts the bytes of another charset");
			name = "char_length";
		}
	}
	return integer_value(sql_format(t, "%s(%s)", name, text.sql),
						 MAX_TEXT_LENGTH, true);
}

/* LEFT(), RIGHT() and REPEAT(). */
static SqlValue
translate_counted(Translator *t, const Call *call)
{
	SqlValue text = as_text(t, call->arguments[0]);

	return with_sql(text,
					sql_format(t, "%s(%s, %s)", call->function->name, text.sql,
							   as_length(t, call->arguments[1])));
}

/* A negative start counts from the end.  0, or one outside, gives ''. */
static SqlValue
translate_substr(Translator *t, const Call *call)
{
	SqlValue text = as_text(t, call->arguments[0]);
	const char *start = as_count(t, call->arguments[1]);
	const char *sql = sql_format(t, "substr(%s, %s)", text.sql, start);
	int constant;

	if (!constant_integer(call->arguments[1], &constant) || constant < 1)
		sql = sql_format(
			t,
			"CASE WHEN %s > 0 THEN %s WHEN %s >= -char_length(%s) THEN right(%s, -%s) "
			"ELSE left(%s, 0 * %s) END",
			start, sql, start, text.sql, text.sql, start, text.sql, start);
	if (call->count > 2)
		sql = sql_format(t, "left(%s, %s)", sql,
						 as_length(t, call->arguments[2]));
	return with_sql(text, sql);
}

/* MySQL trims repeats of a string, and PostgreSQL any of its characters. */
static SqlValue
translate_trim(Translator *t, const Call *call)
{
	const char *side = call->term->word;
	const char *name = side == NULL					   ? call->function->name
					   : strcmp(side, "leading") == 0  ? "ltrim"
					   : strcmp(side, "trailing") == 0 ? "rtrim"
													   : "btrim";
	SqlValue type = take_texts(t, call, call->count);

	if (call->count > 1 && !is_one_character(call->arguments[1]))
		return refuse(t, "it trims more than one given character");
	return with_sql(type, sql_format(t, "%s(%s)", name,
									 sql_join_values(t, call->arguments,
													 call->count, ", ")));
}

static SqlValue
translate_pad(Translator *t, const Call *call)
{
	SqlValue texts[] = {as_text(t, call->arguments[0]),
						as_text(t, call->arguments[2])};
	SqlValue type = unify(t, texts, 2);
	int length;

	if (!constant_integer(call->arguments[1], &length) || length < 1 ||
		texts[1].literal == NULL || texts[1].literal->string.length == 0)
		return refuse(t, "it pads to a length, or with a string, that varies");
	return with_sql(type, sql_format(t, "%s(%s, %d, %s)", call->function->name,
									 texts[0].sql, length, texts[1].sql));
}

static SqlValue
translate_substring_index(Translator *t, const Call *call)
{
	SqlValue type = take_texts(t, call, 2);
	int count;

	if (!is_one_character(call->arguments[1]) ||
		!constant_integer(call->arguments[2], &count) ||
		(count != 1 && count != -1))
		return refuse(
			t,
			"substring_index() is translated only for the first or last piece");
	return with_sql(type, sql_format(t, "split_part(%s COLLATE \"C\", %s, %d)",
									 call->arguments[0].sql,
									 call->arguments[1].sql, count));
}

/*
 * MySQL searches under the collation.  No collation has other forms of these.
 */
static SqlValue
translate_locate(Translator *t, const Call *call)
{
	SqlValue type = take_texts(t, call, 2);
	SqlValue sought = call->arguments[0];

	if (need_traits(t, type.collation).method != COMPARES_CODES &&
		!(is_one_character(sought) &&
		  strchr(" ,.:/@-_", sought.literal->string.data[0]) != NULL))
		return refuse(t, "it searches for text under collation %s",
					  type.collation ? type.collation : "");
	return integer_value(sql_format(t, "strpos(%s COLLATE \"C\", %s)",
									call->arguments[1].sql, sought.sql),
						 MAX_TEXT_LENGTH, true);
}

static SqlValue
translate_md5(Translator *t, const Call *call)
{
	SqlValue value = call->arguments[0];

	if (value.kind != VALUE_BYTES && !is_in_utf8(value = as_text(t, value)))
		return refuse(t, "it hashes the bytes of another charset");
	return text_value(t, sql_format(t, "md5(%s)", value.sql));
}

static SqlValue
translate_collate(Translator *t, const Call *call)
{
	SqlValue text = as_text(t, call->arguments[0]);

	text.column = NULL;
	text.collation = call->term->word;
	text.coercibility = COERCIBLE_NEVER;
	return text;
}

static SqlValue
translate_uuid(Translator *t, const Call *call)
{
	SqlValue uuid = text_value(t, "gen_random_uuid()::text");

	uuid.is_random = true;
	if (call->count == 0)
		return uuid;
	if (!term_is_call(call->term->arguments.items[0], "uuid"))
		return refuse(t, "uuid_to_bin() is translated only for a new UUID");
	uuid.kind = VALUE_BYTES;
	return with_sql(uuid, "uuid_send(gen_random_uuid())");
}

/* A charset that lacks a character would make "?" of it. */
SqlValue
cast_to_text(Translator *t, const Call *call)
{
	SqlValue text = as_text(t, call->arguments[0]);
	const char *to = call->term->charset;
	const char *from =
		text.collation ? collation_traits(text.collation).charset : NULL;
	bool is_ascii = text.coercibility == COERCIBLE_NUMBER ||
					(text.literal && text_is_ascii(text.literal->string));

	if (to == NULL || charset_find(to, strlen(to)) == NULL ||
		charset_is(to, "binary") ||
		!(is_ascii || charset_is(from, to) || charset_has_all_unicode(to) ||
		  (charset_is(to, "utf8mb3") && charset_is(from, "latin1"))))
		return refuse(t, "it converts text to a charset that may not hold it");
	text.column = NULL;
	if (call->count > 1)
		text = with_sql(text, sql_format(t, "left(%s, %s)", text.sql,
										 as_length(t, call->arguments[1])));
	text.collation = charset_resolve(&t->context->ddl, (CharsetSpec){to, NULL},
									 (CharsetSpec){NULL, NULL})
						 .collation;

	/* The server itself wraps a constant that meets another charset. */
	text.coercibility = text.literal ? COERCIBLE_LITERAL : COERCIBLE_COLUMN;
	return text;
}

const Function string_functions[] = {
	{"concat", 1, ANY_COUNT, translate_concat, NULL},
	{"concat_ws", 2, ANY_COUNT, translate_alike, NULL},
	{"replace", 3, 3, translate_alike, NULL},
	{"reverse", 1, 1, translate_alike, NULL},
	{"upper", 1, 1, translate_letter_case, "upper"},
	{"ucase", 1, 1, translate_letter_case, "upper"},
	{"lower", 1, 1, translate_letter_case, "lower"},
	{"lcase", 1, 1, translate_letter_case, "lower"},
	{"length", 1, 1, translate_length, NULL},
	{"octet_length", 1, 1, translate_length, NULL},
	{"char_length", 1, 1, translate_length, NULL},
	{"left", 2, 2, translate_counted, NULL},
	{"right", 2, 2, translate_counted, NULL},
	{"repeat", 2, 2, translate_counted, NULL},
	{"substr", 2, 3, translate_substr, NULL},
	{"trim", 1, 2, translate_trim, NULL},
	{"ltrim", 1, 1, translate_trim, NULL},
	{"rtrim", 1, 1, translate_trim, NULL},
	{"lpad", 3, 3, translate_pad, NULL},
	{"rpad", 3, 3, translate_pad, NULL},
	{"substring_index", 3, 3, translate_substring_index, NULL},
	{"locate", 2, 2, translate_locate, NULL},
	{"md5", 1, 1, translate_md5, NULL},
	{"collate", 1, 1, translate_collate, NULL},
	{"uuid", 0, 0, translate_uuid, NULL},
	{"uuid_to_bin", 1, 2, translate_uuid, NULL},
	{0}};
