/*
 * json_text.c
 *		Reading a large JSON document as MySQL prints it.
 *
 * jsonb_in() would hold the text, each string twice, a tree and the result.
 * This holds only the result.  It takes only what MySQL prints, and leaves all
 * else, with the errors, to jsonb_in().
 */
#include "postgres.h"

#include "common/jsonapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "value/converter.h"
#include "value/jsonb_builder.h"

typedef struct JsonText
{
	const char *next;
	const char *end;
	JsonbBuilder *builder;
} JsonText;

static void
skip_spaces(JsonText *text)
{
	while (text->next < text->end &&
		   (*text->next == ' ' || *text->next == '\n' || *text->next == '\t' ||
			*text->next == '\r'))
		text->next++;
}

static bool
take(JsonText *text, const char *token)
{
	size_t length = strlen(token);

	skip_spaces(text);
	if ((size_t) (text->end - text->next) < length ||
		memcmp(text->next, token, length) != 0)
		return false;
	text->next += length;
	return true;
}

/* What follows a backslash; 0 for a NUL and for anything beyond ASCII. */
static char
read_escape(JsonText *text)
{
	static const char letters[] = "\"\\/bfnrt";
	static const char meanings[] = "\"\\/\b\f\n\r\t";
	const char *escape = text->next;
	const char *letter;
	char character;

	if (escape == text->end)
		return 0;
	if ((letter = strchr(letters, *text->next++)) != NULL)
		return meanings[letter - letters];
	if (text->end - escape < 5 || memcmp(escape, "u00", 3) != 0 ||
		escape[3] < '0' || escape[3] > '7' ||
		!isxdigit((unsigned char) escape[4]))
		return 0;
	text->next = escape + 5;
	hex_decode(escape + 3, 2, &character);
	return character;
}

/* MySQL 5.7 does not escape the line breaks of base64. */
static inline bool
is_literal(char character)
{
	return character != '"' && character != '\\' &&
		   ((unsigned char) character >= ' ' || character == '\n');
}

/* After the opening quote. */
static bool
read_string(JsonText *text)
{
	for (;;)
	{
		const char *start = text->next;
		char character;

		while (text->next < text->end && is_literal(*text->next))
			text->next++;
		builder_append(text->builder, start, text->next - start);
		if (text->next == text->end)
			return false;
		if ((character = *text->next++) == '"')
			break;
		if (character != '\\' || (character = read_escape(text)) == 0)
			return false;
		builder_append(text->builder, &character, 1);
	}
	builder_end_string(text->builder);
	return true;
}

static bool
read_number(JsonText *text, JsonbValue *number)
{
	const char *start = text->next;

	while (text->next < text->end && *text->next != '\0' &&
		   strchr("0123456789.-+eE", *text->next) != NULL)
		text->next++;
	if (!IsValidJsonNumber(start, (int) (text->next - start)))
		return false;
	number->type = jbvNumeric;
	number->val.numeric =
		numeric_from_string(pnstrdup(start, text->next - start));
	return true;
}

static bool read_value(JsonText *text);

/* After the opening bracket. */
static bool
read_container(JsonText *text, bool is_object)
{
	const char *closing = is_object ? "}" : "]";

	check_stack_depth();
	builder_open(text->builder, is_object);
	for (bool first = true; !take(text, closing); first = false)
	{
		if (!first && !take(text, ","))
			return false;
		if (is_object &&
			!(take(text, "\"") && read_string(text) && take(text, ":")))
			return false;
		if (!read_value(text))
			return false;
	}
	builder_close(text->builder);
	return true;
}

static bool
read_value(JsonText *text)
{
	JsonbValue scalar = {.type = jbvBool};

	if (take(text, "\""))
		return read_string(text);
	if (take(text, "{"))
		return read_container(text, true);
	if (take(text, "["))
		return read_container(text, false);
	if (take(text, "null"))
		scalar.type = jbvNull;
	else if (take(text, "true"))
		scalar.val.boolean = true;
	else if (!take(text, "false") && !read_number(text, &scalar))
		return false;
	builder_add(text->builder, &scalar);
	return true;
}

static bool
produce_from_text(JsonbBuilder *builder, void *whole)
{
	JsonText text = *(JsonText *) whole;

	text.builder = builder;
	if (!read_value(&text))
		return false;
	skip_spaces(&text);
	return text.next == text.end;
}

/* For text in the database's encoding.  NULL if it takes jsonb_in(). */
Jsonb *
json_parse_large(const char *data, size_t length)
{
	return jsonb_build(produce_from_text,
					   &(JsonText){data, data + length, NULL});
}
