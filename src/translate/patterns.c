/*
 * patterns.c
 *		LIKE and REGEXP.
 */
#include "schema/charsets.h"
#include "translate/translator.h"

#define LETTERS_AND_DIGITS                                                     \
	"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

/* What ends a line to MySQL's ICU.  To MariaDB's PCRE only \n does. */
#define ICU_LINE_ENDS "\\n-\\r\\u0085\\u2028\\u2029"

/*
 * MySQL matches character by character under the collation.  A backslash at
 * the end of a pattern stands for itself, where PostgreSQL raises an error.
 * And one may be the weight of a letter, so another escape takes its place.
 */
SqlValue
translate_like(Translator *t, const Call *call)
{
	SqlValue sides[] = {as_text(t, call->arguments[0]),
						as_text(t, call->arguments[1])};
	const char *collation = unify(t, sides, 2).collation;
	CollationMethod method = need_traits(t, collation).method;
	const char *pattern = sides[1].sql;
	const char *escape = "''";
	const char *weights = "";
	bool may_escape = sides[1].literal == NULL ||
					  strchr(sides[1].literal->string.data, '\\') != NULL;

	if (method == COMPARES_BY_UCA)
		return boolean_value(
			sql_format(t, "%s(%s COLLATE %s, %s COLLATE %s)",
					   need_helper(t, HELPER_LIKE, collation), sides[0].sql,
					   need_helper(t, HELPER_COLLATION, collation), pattern,
					   need_helper(t, HELPER_COLLATION, collation)));
	if (method != COMPARES_CODES)
		weights = need_helper(t, HELPER_WEIGHTS, collation);
	if (may_escape)
	{
		escape = "chr(1)";
		pattern = sql_format(
			t,
			"regexp_replace(%s COLLATE \"C\", E'\\\\\\\\(.)', chr(1) || E'\\\\1', 'g')",
			pattern);
	}
	return boolean_value(
		sql_format(t, "(%s(%s) COLLATE \"C\" LIKE %s(%s) ESCAPE %s)", weights,
				   sides[0].sql, weights, pattern, escape));
}

/* The length of [...] if it holds only characters and ranges, else 0. */
static size_t
plain_class_length(const char *at)
{
	size_t length = 1 + (at[1] == '^');
	size_t members = strspn(at + length, LETTERS_AND_DIGITS "-_.%+@ ,/#!?*=~");
	const char *dashes = strstr(at, "--");

	length += members;
	return members > 0 && at[length] == ']' && (!dashes || dashes > at + length)
			   ? length + 1
			   : 0;
}

/* The length of a piece that all three dialects read alike, else 0. */
static size_t
common_piece_length(const char *at)
{
	size_t digits = strspn(at + 1, "0123456789,");

	switch (at[0])
	{
		case '[':
			return plain_class_length(at);
		case '\\':
			return at[1] != '\0' && strchr(".\\+*?()[]{}|^$-/", at[1]) ? 2 : 0;
		case '{':
			return digits > 0 && at[1] != ',' && at[1 + digits] == '}'
					   ? digits + 2
					   : 0;
		case '(':
			return at[1] != '?' && at[1] != '*';
		case '*':
		case '+':
		case '?':
			return at[1] != '+' && at[1] != '*';
		default:
			return at[0] >= ' ' && at[0] <= '~';
	}
}

/* To MySQL "." is no line end, and "$" also matches before the last one. */
SqlValue
translate_regexp(Translator *t, const Call *call)
{
	const DdlContext *server = &t->context->ddl;
	SqlValue sides[] = {as_text(t, call->arguments[0]),
						as_text(t, call->arguments[1])};
	CollationTraits traits = need_traits(t, unify(t, sides, 2).collation);
	const char *any = server->mariadb ? "[^\\n]" : "[^" ICU_LINE_ENDS "]";
	const char *end =
		server->mariadb ? "\\n?$" : "(?:\\r\\n|[" ICU_LINE_ENDS "])?$";
	SqlList pieces = {0};
	const char *pattern;
	size_t length;

	if (!server->mariadb && !is_mysql_8(t))
		return refuse(t, "this server matches a REGEXP byte by byte");
	if (sides[1].literal == NULL)
		return refuse(t, "its regular expression is not a constant");
	for (const char *at = sides[1].literal->string.data; *at != '\0';
		 at += length)
	{
		if ((length = common_piece_length(at)) == 0)
			return refuse(
				t,
				"its regular expression has no translation from \"%.20s\" on",
				text_is_ascii((Bytes){at, strlen(at)}) ? at : "?");
		sql_append(t, &pieces,
				   *at == '.'	? any
				   : *at == '$' ? end
								: sql_format(t, "%.*s", (int) length, at));
	}
	pattern = sql_join(t, pieces, "");
	return boolean_value(
		sql_format(t, "(%s COLLATE \"C\" %s %s)", sides[0].sql,
				   traits.ignores_case ? "~*" : "~",
				   sql_string(t, (Bytes){pattern, strlen(pattern)})));
}
