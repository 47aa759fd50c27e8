/*
 * default.c
 *		The value that a column's default stands for.
 *
 * Rows get a default without its being logged: all of them when the column is
 * added, and single ones under MINIMAL row images.  So this must arrive at the
 * very value that the server stored.  Where the servers' rules are intricate,
 * or differ, it says that it cannot tell, and the table is copied again.
 */
#include "schema/column.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "schema/charsets.h"
#include "schema/unicode.h"

static const Cell absent = {NULL, 0, CELL_ABSENT};

static Cell
bytes_cell(Bytes bytes)
{
	return (Cell){(const uint8_t *) bytes.data, bytes.length, CELL_VALUE};
}

static Cell
text_cell(const char *text)
{
	return text ? bytes_cell((Bytes){text, strlen(text)}) : absent;
}

static const char *
format_unsigned(Arena arena, uint64_t number)
{
	char text[24];

	(void) snprintf(text, sizeof(text), "%" PRIu64, number);
	return arena_strdup(arena, text);
}

static Cell
padded_binary(Arena arena, Bytes bytes, size_t length)
{
	char *padded = arena_alloc(arena, length + 1);

	memcpy(padded, bytes.data, bytes.length);
	return bytes_cell((Bytes){padded, length});
}

static Bytes
trim_spaces(Bytes text)
{
	while (text.length > 0 && text.data[text.length - 1] == ' ')
		text.length--;
	return text;
}

/* Whether the server prints the number just as it was written. */
static bool
prints_as_written(const char *number)
{
	const char *digits = number + (number[0] == '-');
	size_t length = strlen(digits);

	if (strspn(digits, "0123456789.") != length || digits[0] == '.' ||
		digits[length - 1] == '.' || length > 30)
		return false;
	if (digits[0] == '0' && length > 1 && digits[1] != '.')
		return false;
	return number[0] != '-' || strspn(digits, "0.") != length;
}

static Cell
stored_string(const DdlContext *context, const TableColumn *column,
			  const Literal *literal)
{
	bool binary = charset_is(column->charset, "binary");
	Bytes text = literal->bytes;

	if (column->charset == NULL ||
		(literal->kind == LITERAL_NUMBER
			 ? !prints_as_written(text.data)
			 : !literal_text(context, literal, column->charset, &text)))
		return absent;
	if (column->type == COLUMN_CHAR && !binary)
		text = trim_spaces(text);
	if ((binary ? text.length : unicode_count(text.data, text.length)) >
		column->length)
		return absent;
	if (column->type == COLUMN_CHAR && binary)
		return padded_binary(context->arena, text, column->length);
	return bytes_cell(text);
}

static bool
same_text(Label label, Bytes text, bool ignore_case)
{
	if (label.length != text.length)
		return false;
	for (size_t i = 0; i < text.length; i++)
	{
		uint8_t a = label.text[i];
		uint8_t b = text.data[i];

		if (a != b && !(ignore_case && a < 0x80 && b < 0x80 &&
						unicode_lower(a) == unicode_lower(b)))
			return false;
	}
	return true;
}

/*
 * The server accepted the text, so it equals some label under the collation.
 * Returns that label's number from 1, or 0 if we cannot tell which it is.
 */
static int
find_label(const TableColumn *column, Bytes text)
{
	const char *suffix =
		column->collation ? strrchr(column->collation, '_') : NULL;
	bool ignore_case = suffix != NULL && strcmp(suffix, "_ci") == 0;

	for (int i = 0; i < column->nlabels; i++)
		if (column->labels[i].text != NULL &&
			same_text(column->labels[i], text, ignore_case))
			return i + 1;
	return 0;
}

static bool
find_members(const TableColumn *column, Bytes text, uint64_t *bits)
{
	const char *end = text.data + text.length;

	for (const char *at = text.data; text.length > 0 && at <= end;)
	{
		const char *comma = memchr(at, ',', end - at);
		Bytes member = {at, (comma ? comma : end) - at};
		int number = find_label(column, member);

		if (number == 0 || number > 64)
			return false;
		*bits |= UINT64_C(1) << (number - 1);
		at += member.length + 1;
	}
	return true;
}

static Cell
stored_labels(const DdlContext *context, const TableColumn *column,
			  const Literal *literal)
{
	uint64_t number = 0;
	Bytes text;

	if (literal->kind == LITERAL_NUMBER ||
		!literal_text(context, literal, column->charset, &text))
		return absent;
	if (!charset_is(column->charset, "binary"))
		text = trim_spaces(text);
	if (column->type == COLUMN_ENUM)
		number = find_label(column, text);
	if (column->type == COLUMN_ENUM ? number == 0
									: !find_members(column, text, &number))
		return absent;
	return text_cell(format_unsigned(context->arena, number));
}

/* A literal for a column that holds no text, as ASCII; NULL if it is not. */
static const char *
plain_text(const DdlContext *context, const Literal *literal)
{
	Bytes text = literal->bytes;
	uint64_t number = 0;

	if (literal->kind == LITERAL_BITS)
	{
		for (size_t i = 0; i < text.length; i++)
			number = number << 8 | (uint8_t) text.data[i];
		return text.length <= 8 ? format_unsigned(context->arena, number)
								: NULL;
	}
	if (literal->kind == LITERAL_STRING &&
		!text_is_portable(text, literal->charset, "ascii"))
		return NULL;
	return strlen(text.data) == text.length ? text.data : NULL;
}

static const char *
stored_year(Arena arena, const Literal *literal, const char *text)
{
	size_t length = strlen(text);
	int year = 0;

	if (length == 0 || length > 4 || strspn(text, "0123456789") != length)
		return NULL;
	for (size_t i = 0; i < length; i++)
		year = year * 10 + (text[i] - '0');
	if (year == 0 && (literal->kind != LITERAL_STRING || length == 4))
		return "0000";
	if (year < 100)
		year += year < 70 ? 2000 : 1900;
	return year >= 1901 && year <= 2155 ? format_unsigned(arena, year) : NULL;
}

static const char *
if_made_of(const char *text, const char *characters, const char *needed)
{
	return strspn(text, characters) == strlen(text) && strpbrk(text, needed)
			   ? text
			   : NULL;
}

/* The server checks a default in parentheses only when a row takes it. */
static const char *
stored_bits(const TableColumn *column, const char *text)
{
	uint64_t number;

	if (if_made_of(text, "0123456789", "0123456789") == NULL)
		return NULL;
	errno = 0;
	number = strtoull(text, NULL, 10);
	return errno == 0 && (column->length >= 64 || number >> column->length == 0)
			   ? text
			   : NULL;
}

/* Any other JSON would have to be printed as MySQL prints it. */
static const char *
stored_json(const char *text)
{
	return strcmp(text, "{}") == 0 || strcmp(text, "[]") == 0 ||
				   strcmp(text, "null") == 0
			   ? text
			   : NULL;
}

static const char *
stored_plain(const DdlContext *context, const TableColumn *column,
			 const Literal *literal, const char *text)
{
	switch (column->type)
	{
		case COLUMN_YEAR:
			return stored_year(context->arena, literal, text);
		case COLUMN_DATE:
		case COLUMN_TIME:
		case COLUMN_DATETIME:
		case COLUMN_TIMESTAMP:
			return literal->kind == LITERAL_BITS
					   ? NULL
					   : stored_time(context, column, text);
		case COLUMN_BIT:
			return literal->kind == LITERAL_STRING ? NULL
												   : stored_bits(column, text);
		case COLUMN_JSON:
			return stored_json(text);
		case COLUMN_UUID:
			return strlen(text) == 36 && text[8] == '-' && text[13] == '-' &&
						   text[18] == '-' && text[23] == '-'
					   ? text
					   : NULL;
		case COLUMN_INET4:
		case COLUMN_INET6:
			return if_made_of(text, "0123456789abcdefABCDEF:.", ":.");
		case COLUMN_GEOMETRY:
		case COLUMN_VECTOR:
			return NULL;
		default:
			return stored_number(context->arena, column, text);
	}
}

static Cell
stored_constant(const DdlContext *context, const TableColumn *column,
				const Literal *literal)
{
	const char *text;

	if (column_is_string(column))
		return literal->temporal ? absent
								 : stored_string(context, column, literal);
	if (column_has_labels(column))
		return stored_labels(context, column, literal);
	text = plain_text(context, literal);
	return text_cell(text ? stored_plain(context, column, literal, text)
						  : NULL);
}

/* An expression is printed, stored as that text, and parsed again. */
static bool
is_kept_as_text(const DdlContext *context, const TableColumn *column,
				const Literal *literal)
{
	return context->mariadb ? column->type == COLUMN_TEXT
							: literal->parenthesized;
}

static bool
survives_as_text(const DdlContext *context, const TableColumn *column,
				 const Literal *literal)
{
	Bytes text = literal->bytes;

	for (size_t i = 0; i < text.length; i++)
		if ((context->sql_mode & SQL_MODE_NO_BACKSLASH_ESCAPES) &&
			(text.data[i] == '\\' || text.data[i] == '\'' ||
			 (uint8_t) text.data[i] < ' '))
			return false;
	if (!context->mariadb)
		return literal->kind == LITERAL_BITS || text_is_ascii(text);

	/* MariaDB gives a BLOB the string in the table's charset. */
	return text.length == 0 ||
		   (!literal->introduced && !charset_is(column->charset, "binary"));
}

/* Whether the server may hold another value than the one that was read. */
static bool
is_in_doubt(const DdlContext *context, const TableColumn *column,
			const Literal *literal)
{
	/* The catalog prints six digits of a FLOAT. */
	if (column->type == COLUMN_FLOAT)
		return context->from_catalog && column->length == 0 &&
			   strcmp(literal->bytes.data, "0") != 0;

	/* Each session that takes such a default reads it in its own time zone. */
	if (column->type == COLUMN_TIMESTAMP &&
		is_kept_as_text(context, column, literal))
		return true;

	if (is_kept_as_text(context, column, literal) &&
		literal->kind != LITERAL_NUMBER &&
		!survives_as_text(context, column, literal))
		return true;
	return column->charset != NULL &&
		   literal_is_inexact(context, literal, column->charset);
}

static bool
means_no_default(const DdlContext *context, const TableColumn *column,
				 const Literal *literal)
{
	if (literal->kind == LITERAL_ABSENT || literal->kind == LITERAL_NULL ||
		column->auto_increment || column->generated)
		return true;
	if ((literal->kind != LITERAL_STRING && literal->kind != LITERAL_BITS) ||
		literal->bytes.length > 0)
		return false;
	if (context->mariadb)
		return literal->kind == LITERAL_STRING &&
			   (context->sql_mode & SQL_MODE_MARIADB_EMPTY_STRING_IS_NULL);

	/* MySQL allows these types no constant, but overlooks an empty one. */
	return !literal->parenthesized &&
		   (column->type == COLUMN_TEXT || column->type == COLUMN_JSON ||
			column->type == COLUMN_GEOMETRY);
}

static bool
means_now(const DdlContext *context, const TableColumn *column,
		  const Literal *literal)
{
	if (column->type != COLUMN_DATETIME && column->type != COLUMN_TIMESTAMP)
		return false;

	/* MariaDB reads a missing precision as the column's. */
	return literal->scale == column->scale ||
		   (context->mariadb && literal->scale == 0);
}

void
column_set_default(const DdlContext *context, TableColumn *column,
				   const Literal *literal)
{
	Cell value;

	column->unknown &= ~UNKNOWN_DEFAULT;
	column->default_kind = DEFAULT_EXPRESSION;
	column->default_value = (Cell){0};
	if (means_no_default(context, column, literal))
		column->default_kind = DEFAULT_NONE;
	else if (literal->kind == LITERAL_NOW)
	{
		if (means_now(context, column, literal))
			column->default_kind = DEFAULT_NOW;
	}
	else if (literal->kind != LITERAL_EXPRESSION)
	{
		value = stored_constant(context, column, literal);
		if (value.state == CELL_VALUE && !is_in_doubt(context, column, literal))
		{
			column->default_kind = DEFAULT_CONSTANT;
			column->default_value = value;
		}
	}
}

void
column_replace_default(const DdlContext *context, TableColumn *column,
					   const Literal *literal)
{
	bool may_keep_now = context->mariadb ? !column->nullable
										 : column->default_kind == DEFAULT_NOW;

	/* To MariaDB, DEFAULT NOW() ON UPDATE NOW() is one attribute. */
	if (context->mariadb && column->default_kind == DEFAULT_NOW)
		column->on_update_now = false;
	column_set_default(context, column, literal);

	/* DROP DEFAULT may leave such a column with CURRENT_TIMESTAMP after all. */
	if (may_keep_now && column->type == COLUMN_TIMESTAMP &&
		literal->kind == LITERAL_ABSENT)
		column->default_kind = DEFAULT_EXPRESSION;
}

static Cell
implicit_default(Arena arena, const TableColumn *column)
{
	switch (column->type)
	{
		case COLUMN_CHAR:
			if (column->charset == NULL)
				return absent;
			if (charset_is(column->charset, "binary"))
				return padded_binary(arena, (Bytes){"", 0}, column->length);
			return text_cell("");
		case COLUMN_VARCHAR:
		case COLUMN_TEXT:
			return text_cell("");
		case COLUMN_ENUM:
			return text_cell("1");
		case COLUMN_SET:
		case COLUMN_BIT:
			return text_cell("0");
		case COLUMN_YEAR:
			return text_cell("0000");
		case COLUMN_DATE:
		case COLUMN_TIME:
		case COLUMN_DATETIME:
		case COLUMN_TIMESTAMP:
			return text_cell(
				stored_time(&(DdlContext){.arena = arena}, column, "0"));
		case COLUMN_JSON:
			return text_cell("null");
		case COLUMN_UUID:
			return text_cell("00000000-0000-0000-0000-000000000000");
		case COLUMN_INET4:
			return text_cell("0.0.0.0");
		case COLUMN_INET6:
			return text_cell("::");
		case COLUMN_GEOMETRY:
		case COLUMN_VECTOR:
			return absent;
		default:
			return text_cell(stored_number(arena, column, "0"));
	}
}

Cell
column_default(Arena arena, const TableColumn *column)
{
	if (column->generated || column->auto_increment ||
		(column->unknown & (UNKNOWN_DEFAULT | UNKNOWN_TYPE)))
		return absent;
	if (column->default_kind == DEFAULT_CONSTANT)
		return column->default_value;
	if (column->default_kind != DEFAULT_NONE)
		return absent;
	if (column->nullable)
		return (Cell){NULL, 0, CELL_NULL};
	return implicit_default(arena, column);
}

Cell
column_fill(const DdlContext *context, const TableColumn *column)
{
	if (column->default_kind == DEFAULT_NOW)
		return text_cell(stored_now(context, column));
	return column_default(context->arena, column);
}
