/*
 * retype.c
 *		Which changes of a column leave its values as they are.
 *
 * ALTER TABLE logs no rows.  A change that is not known here to be harmless
 * is taken to rewrite them, which costs a new copy but is never wrong.
 */
#include "schema/column.h"

#include <string.h>

#include "schema/charsets.h"
#include "schema/unicode.h"

/* Above this, labels are only compared in order. */
#define MAX_LABEL_PAIRS 4000000

/* The most digits before the point. */
static int
whole_digits(const TableColumn *column)
{
	if (column->type == COLUMN_DECIMAL)
		return (int) column->length - column->scale;
	if (column->type == COLUMN_BIGINT && !column->is_unsigned)
		return 19;
	if (column->type == COLUMN_MEDIUMINT && !column->is_unsigned)
		return 7;
	return column_integer_bits(column) * 3 / 10 + 1;
}

static bool
keeps_exact_number(const TableColumn *from, const TableColumn *to, bool strict)
{
	bool sign_fits = from->is_unsigned || !to->is_unsigned;

	if (column_is_integer(to) && column_is_integer(from))
		return strict || (sign_fits &&
						  column_integer_bits(to) - !to->is_unsigned >=
							  column_integer_bits(from) - !from->is_unsigned);
	if (column_is_integer(to))
		return strict && from->scale == 0;
	if (to->type == COLUMN_DECIMAL)
		return to->scale >= from->scale &&
			   (strict ||
				(sign_fits && whole_digits(to) >= whole_digits(from)));
	return to->type == COLUMN_DOUBLE && to->length == 0 && sign_fits &&
		   column_is_integer(from) && from->type != COLUMN_BIGINT;
}

static bool
keeps_float(const TableColumn *from, const TableColumn *to)
{
	if (to->is_unsigned && !from->is_unsigned)
		return false;
	if (to->length > 0)
		return to->type == from->type && from->length > 0 &&
			   to->scale == from->scale && to->length >= from->length;
	return to->type == from->type || to->type == COLUMN_DOUBLE;
}

static bool
keeps_characters(const TableColumn *from, const TableColumn *to)
{
	if (from->charset == NULL || to->charset == NULL)
		return false;
	if (charset_is(from->charset, to->charset))
		return true;
	if (charset_is(to->charset, "utf8mb3"))
		return !charset_is(from->charset, "binary") &&
			   !charset_has_all_unicode(from->charset);
	return charset_is(to->charset, "utf8mb4") &&
		   !charset_is(from->charset, "binary");
}

static uint64_t
most_characters(const TableColumn *column)
{
	uint64_t longest = 0;

	if (column->type != COLUMN_ENUM)
		return column->length;
	for (int i = 0; i < column->nlabels; i++)
	{
		const Label *label = &column->labels[i];
		uint64_t count = label->text == NULL ? 255
						 : charset_is(column->charset, "binary")
							 ? label->length
							 : unicode_count(label->text, label->length);

		longest = count > longest ? count : longest;
	}
	return longest;
}

/* Even a strict server cuts trailing spaces off to make a value fit. */
static bool
string_fits(const TableColumn *from, const TableColumn *to)
{
	if (to->type != COLUMN_TEXT)
		return most_characters(from) <= to->length;
	if (from->type == COLUMN_TEXT && charset_is(from->charset, to->charset))
		return from->length <= to->length;
	if (from->type == COLUMN_TEXT && charset_is(from->charset, "utf8mb3"))
		return from->length <= to->length;
	return most_characters(from) * charset_width(to->charset) <= to->length ||
		   to->length == UINT32_MAX;
}

static bool
keeps_string(const DdlContext *context, const TableColumn *from,
			 const TableColumn *to)
{
	if (!column_is_string(to) || !keeps_characters(from, to) ||
		!string_fits(from, to))
		return false;

	/* CHAR loses trailing spaces, and BINARY gains zeros. */
	if (to->type == COLUMN_CHAR)
		return charset_is(to->charset, "binary")
				   ? from->type == COLUMN_CHAR && from->length == to->length
				   : from->type == COLUMN_CHAR || from->type == COLUMN_ENUM;
	return from->type != COLUMN_CHAR ||
		   !(context->sql_mode & SQL_MODE_PAD_CHAR_TO_FULL_LENGTH);
}

static bool
labels_are_appended(const TableColumn *from, const TableColumn *to)
{
	if (to->nlabels < from->nlabels)
		return false;
	for (int i = 0; i < from->nlabels; i++)
		if (!label_equal(from->labels[i], to->labels[i]))
			return false;
	return true;
}

/* A SET lists its members in the order of its labels, so that must stay. */
static bool
labels_are_kept(const TableColumn *from, const TableColumn *to)
{
	int next = 0;

	if ((int64_t) from->nlabels * to->nlabels > MAX_LABEL_PAIRS)
		return false;
	for (int i = 0; i < from->nlabels; i++)
	{
		if (from->type == COLUMN_ENUM)
			next = 0;
		while (next < to->nlabels &&
			   !label_equal(from->labels[i], to->labels[next]))
			next++;
		if (next == to->nlabels)
			return false;
	}
	return true;
}

/* Only a strict server refuses two labels that compare equal. */
static bool
keeps_labels(const TableColumn *from, const TableColumn *to, bool strict)
{
	return from->type == to->type && keeps_characters(from, to) &&
		   (labels_are_appended(from, to) ||
			(strict && labels_are_kept(from, to)));
}

/* MySQL takes a TIMESTAMP through local time, where an hour can come twice. */
static bool
keeps_timestamp(const DdlContext *context, const TableColumn *from,
				const TableColumn *to)
{
	return to->type == COLUMN_TIMESTAMP &&
		   (to->scale == from->scale ||
			(to->scale > from->scale &&
			 (context->mariadb || zone_is_steady(context))));
}

static bool
keeps_type(const DdlContext *context, const TableColumn *from,
		   const TableColumn *to, bool strict)
{
	if (column_is_integer(from) || from->type == COLUMN_DECIMAL)
		return keeps_exact_number(from, to, strict);
	if (column_is_string(from) ||
		(from->type == COLUMN_ENUM && column_is_string(to)))
		return keeps_string(context, from, to);

	switch (from->type)
	{
		case COLUMN_FLOAT:
		case COLUMN_DOUBLE:
			return keeps_float(from, to);
		case COLUMN_ENUM:
		case COLUMN_SET:
			return keeps_labels(from, to, strict);
		case COLUMN_DATE:
			return to->type == COLUMN_DATE || to->type == COLUMN_DATETIME;
		case COLUMN_TIMESTAMP:
			return keeps_timestamp(context, from, to);
		case COLUMN_BIT:
			return to->type == COLUMN_BIT && to->length >= from->length;
		default:
			return to->type == from->type && to->length >= from->length &&
				   to->scale >= from->scale;
	}
}

bool
retype_keeps_values(const DdlContext *context, const TableColumn *from,
					const TableColumn *to, bool strict)
{
	if (from->unknown & UNKNOWN_TO_READ)
		return false;

	/* The expression may have changed, and AUTO_INCREMENT replaces zeros. */
	if (to->generated || (to->auto_increment && !from->auto_increment))
		return false;

	/* NOT NULL turns a NULL TIMESTAMP into the current time, even if strict. */
	if (from->nullable && !to->nullable &&
		(!strict || to->type == COLUMN_TIMESTAMP))
		return false;
	return keeps_type(context, from, to, strict);
}
