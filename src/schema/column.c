/*
 * column.c
 *		From a column as written to the column that the server makes.
 */
#include "schema/column.h"

#include <string.h>

#include "schema/charsets.h"

#define MAX_VARCHAR_BYTES 65535

static bool
has_charset(const TableColumn *column)
{
	return column_is_string(column) || column_has_labels(column);
}

static void
set_charset(TableColumn *column, CharsetSpec charset)
{
	column->charset = charset.charset;
	column->collation = charset.collation;
	column->unknown &= ~UNKNOWN_CHARSET;
	if (charset.charset == NULL)
		column->unknown |= UNKNOWN_CHARSET;
}

/* Makes it the smallest kind of TEXT that holds that many characters. */
static void
make_text(TableColumn *column, uint64_t characters)
{
	uint64_t bytes =
		characters * (column->charset ? charset_width(column->charset) : 1);

	column->type = COLUMN_TEXT;
	column->length = 0xFF;
	while (column->length < bytes && column->length < UINT32_MAX)
		column->length = column->length << 8 | 0xFF;
}

static void
widen_long_varchar(TableColumn *column)
{
	if (column->type == COLUMN_VARCHAR && column->charset != NULL &&
		(uint64_t) column->length * charset_width(column->charset) >
			MAX_VARCHAR_BYTES)
		make_text(column, column->length);
}

static Label
build_label(const DdlContext *context, const Literal *literal,
			const char *charset)
{
	bool binary = charset_is(charset, "binary");
	Bytes text;

	if (!literal_text(context, literal, charset, &text) ||
		literal_is_inexact(context, literal, charset))
		return (Label){NULL, 0};

	/* MySQL 5.7 cuts a label at a NUL, unless its charset is a wide one. */
	if (!context->mariadb && context->version < 80000 &&
		!charset_is_wide(charset))
		text.length = strnlen(text.data, text.length);
	while (!binary && text.length > 0 && text.data[text.length - 1] == ' ')
		text.length--;
	return (Label){arena_copy(context->arena, text.data, text.length),
				   text.length};
}

static void
build_text(const DdlContext *context, const ColumnSpec *spec, CharsetSpec table,
		   TableColumn *column)
{
	Label *labels =
		arena_alloc(context->arena, column->nlabels * sizeof(Label));
	CharsetSpec given = {column->charset, column->collation};

	set_charset(column, charset_resolve(context, given, table));
	if (spec->binary_collation && column->charset && !given.collation)
		column->collation =
			charset_binary_collation(context->arena, column->charset);

	if (spec->sized_text)
		make_text(column, column->length);
	widen_long_varchar(column);

	for (int i = 0; i < column->nlabels; i++)
		labels[i] = build_label(context, &spec->labels[i], column->charset);
	column->labels = labels;
}

/* For a TIMESTAMP.  MySQL 5.7 ignores the attribute NULL on a generated one. */
static bool
is_implicitly_not_null(const DdlContext *context, const ColumnSpec *spec)
{
	if (context->explicit_defaults_for_timestamp ||
		(spec->column.generated && context->mariadb))
		return false;
	return !spec->explicit_null ||
		   (spec->column.generated && context->version < 80000);
}

TableColumn
column_build(const DdlContext *context, const ColumnSpec *spec,
			 CharsetSpec table)
{
	TableColumn column = spec->column;

	if (has_charset(&column))
		build_text(context, spec, table, &column);
	else
		column.charset = column.collation = NULL;

	if (column.type == COLUMN_TIMESTAMP &&
		is_implicitly_not_null(context, spec))
		column.nullable = false;
	column_set_default(context, &column, &spec->default_value);
	return column;
}

/* The servers keep the bytes of labels, and read them in the new charset. */
static void
convert_labels(const DdlContext *context, TableColumn *column, const char *from)
{
	Label *labels =
		arena_alloc(context->arena, column->nlabels * sizeof(Label));

	for (int i = 0; i < column->nlabels; i++)
	{
		Bytes text = {column->labels[i].text, column->labels[i].length};

		if (text.data && text_is_portable(text, from, column->charset))
			labels[i] = column->labels[i];
	}
	column->labels = labels;
}

void
column_convert(const DdlContext *context, TableColumn *column,
			   CharsetSpec charset)
{
	const char *from = column->charset;
	Bytes value = {(const char *) column->default_value.data,
				   column->default_value.length};

	if (!has_charset(column) || charset_is(from, "binary"))
		return;

	/* An unknown charset may have been binary, which is not converted. */
	if (from == NULL)
		charset = (CharsetSpec){NULL, NULL};
	set_charset(column, charset);
	if (from == NULL || charset_is(charset.charset, from))
		return;

	if (column->type == COLUMN_TEXT)
		make_text(column, column->length / charset_width(from));
	widen_long_varchar(column);
	convert_labels(context, column, from);
	if (column->default_kind == DEFAULT_CONSTANT &&
		(charset_is(charset.charset, "binary") ||
		 !(charset_is(charset.charset, "utf8mb4") || text_is_ascii(value))))
		column->default_kind = DEFAULT_EXPRESSION;
}

void
column_convert_spec(const DdlContext *context, ColumnSpec *spec,
					const TableColumn *old, CharsetSpec charset)
{
	/*
	 * The conversion overrides even a charset that the statement gives.  Only
	 * MySQL 5.7 then keeps a BINARY that stood beside it.
	 */
	if (!charset_is(spec->column.charset, "binary"))
	{
		if (spec->column.charset != NULL &&
			(context->mariadb || context->version >= 80000))
			spec->binary_collation = false;
		spec->column.charset = spec->column.collation = NULL;
	}

	/* MySQL 8 sizes a TEXT for the old column, whichever kind was named. */
	if (context->mariadb || context->version < 80000 || old == NULL ||
		spec->column.type != COLUMN_TEXT || charset.charset == NULL ||
		charset_is(old->charset, charset.charset))
		return;
	spec->sized_text = true;
	spec->column.length = old->type == COLUMN_JSON ? UINT32_MAX : old->length;
	if (old->type == COLUMN_TEXT)
		spec->column.length /= charset_width(old->charset);
}
