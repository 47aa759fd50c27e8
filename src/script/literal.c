/*
 * literal.c
 *		Values as MySQL's SQL.
 *
 * Cells are written from their own bytes, and not by way of a Datum, which
 * could hold neither a zero date nor a NUL.  A string is quoted where a person
 * can read it and nothing can misread it, and is otherwise in hexadecimal.
 */
#include "postgres.h"

#include <float.h>
#include <math.h>

#include "common/shortest_dec.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"

#include "base/reader.h"
#include "binlog/compressed.h"
#include "binlog/temporal.h"
#include "client/source.h"
#include "common/glue.h"
#include "schema/charsets.h"
#include "schema/fit.h"
#include "script/literal.h"
#include "script/number.h"
#include "value/convert.h"

void
raise_unwritable(const TableColumn *column, const char *reason)
{
	ereport(
		ERROR, errcode(ERRCODE_DATA_EXCEPTION),
		errmsg("cannot write a value of column \"%s\" to MySQL",
			   printable(column->name)),
		errdetail("%s", reason),
		errhint(
			"Correct that value, or leave its table out with the argument \"tables\"."));
}

static void
require_readable(const TableColumn *column, bool is_readable)
{
	if (likely(is_readable))
		return;
	ereport(
		ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		errmsg(
			"cannot read a value of column \"%s\" by what is known of its definition",
			printable(column->name)),
		column->unknown_since
			? errdetail("The log does not tell what the column was before %s.",
						printable(column->unknown_since))
			: 0,
		errhint(
			"Give the CREATE TABLE of that time in the option table_definitions."));
}

/* Whether the bytes mean the same between quotes, all the way to the server. */
static bool
can_be_quoted(const char *charset, const uint8 *bytes, size_t length)
{
	bool is_utf8 =
		charset_is(charset, "utf8mb4") || charset_is(charset, "utf8mb3");
	bool unfit = false;
	uint8 all_bits = 0;

	if (!is_utf8 && !charset_is(charset, "latin1") &&
		!charset_is(charset, "ascii") && !charset_is(charset, "binary"))
		return false;
	for (size_t i = 0; i < length; i++)
	{
		unfit |= (bytes[i] < ' ') | (bytes[i] == '\\') | (bytes[i] == 0x7f);
		all_bits |= bytes[i];
	}
	if (unfit || !IS_HIGHBIT_SET(all_bits))
		return !unfit;
	return is_utf8 && GetDatabaseEncoding() == PG_UTF8 &&
		   pg_get_client_encoding() == PG_UTF8 &&
		   pg_verify_mbstr(PG_UTF8, (const char *) bytes, (int) length, true);
}

void
append_string_literal(StringInfo sql, const char *charset, const void *data,
					  size_t length)
{
	const char *rest = data;
	const char *quote;

	if (!can_be_quoted(charset, data, length))
	{
		append_mysql_string(sql, charset, data, length);
		return;
	}
	appendStringInfoChar(sql, '\'');
	while (length > 0 && (quote = memchr(rest, '\'', length)) != NULL)
	{
		appendBinaryStringInfo(sql, rest, (int) (quote + 1 - rest));
		appendStringInfoChar(sql, '\'');
		length -= quote + 1 - rest;
		rest = quote + 1;
	}
	if (length > 0)
		appendBinaryStringInfo(sql, rest, (int) length);
	appendStringInfoChar(sql, '\'');
}

/* Without an exponent, MySQL would read a DECIMAL. */
void
append_double_literal(StringInfo sql, double value)
{
	char digits[DOUBLE_SHORTEST_DECIMAL_LEN];

	double_to_shortest_decimal_buf(value, digits);
	appendStringInfoString(sql, digits);
	if (strchr(digits, 'e') == NULL)
		appendStringInfoString(sql, "e0");
}

static void
append_logged_integer(StringInfo sql, const TableColumn *column,
					  const LoggedColumn *logged, const Cell *cell)
{
	bool is_unsigned = logged->signedness == SIGNEDNESS_UNSIGNED;
	uint64 bits;
	int64 value;

	require_readable(column, cell->length > 0 && cell->length <= sizeof(bits));
	bits = load_le(cell->data, cell->length);
	value = sign_extend(bits, cell->length);

	if (value < 0 && logged->signedness == SIGNEDNESS_NOT_LOGGED)
	{
		require_readable(column, !(column->unknown & UNKNOWN_SIGNEDNESS));
		is_unsigned = column->is_unsigned;
	}
	if (is_unsigned)
		append_unsigned(sql, bits);
	else
		append_signed(sql, value);
}

static void
append_logged_float(StringInfo sql, const TableColumn *column, const Cell *cell)
{
	uint64 bits = load_le(cell->data, cell->length);
	uint32 low_bits = (uint32) bits;
	float narrow;
	double value;

	memcpy(&value, &bits, sizeof(value));
	memcpy(&narrow, &low_bits, sizeof(narrow));
	if (column->type == COLUMN_FLOAT)
		value = narrow;
	require_readable(column, isfinite(value));
	append_double_literal(sql, value);
}

static void
append_logged_temporal(StringInfo sql, const TableColumn *column,
					   const LoggedColumn *logged, const Cell *cell)
{
	char written[TEMPORAL_TEXT_SIZE];
	Temporal value = {0};
	size_t length;

	require_readable(column, column->type == COLUMN_TIMESTAMP
								 ? timestamp_to_temporal(logged, cell, &value)
								 : temporal_decode(logged, cell->data,
												   cell->length, &value));
	length = temporal_format(&value,
							 column->type == COLUMN_DATE   ? LOGGED_DATE
							 : column->type == COLUMN_TIME ? LOGGED_TIME
														   : LOGGED_DATETIME,
							 logged->scale, written);
	append_string_literal(sql, "ascii", written, length);
}

/*
 * Only its number tells an ENUM's value exactly.  The label is for the reader.
 */
static void
append_logged_label(StringInfo sql, const TableColumn *column, const Cell *cell)
{
	uint64 number = load_le(cell->data, cell->length);
	const Label *label;

	append_unsigned(sql, number);
	if (column->type != COLUMN_ENUM || number == 0 ||
		number > (uint64) column->nlabels || (column->unknown & UNKNOWN_LABELS))
		return;
	label = &column->labels[number - 1];
	if (label->text == NULL)
		return;
	for (size_t i = 0; i < label->length; i++)
		if (IS_HIGHBIT_SET(label->text[i]) ||
			!(isalnum((unsigned char) label->text[i]) ||
			  label->text[i] == '_' || label->text[i] == '-' ||
			  label->text[i] == ' '))
			return;
	appendStringInfo(sql, " /* %.*s */", (int) label->length, label->text);
}

static const char *
charset_of_bytes(const TableColumn *column)
{
	return (column_is_string(column) || column_has_labels(column)) &&
				   column->charset
			   ? column->charset
			   : "binary";
}

static void
append_bytes(StringInfo sql, const TableColumn *column, const Cell *cell)
{
	if (column->type == COLUMN_GEOMETRY && cell->length == 0)
		raise_unwritable(column, "It is a geometry of no bytes.");
	if (column_is_string(column) || column_has_labels(column))
		append_string_literal(sql, charset_of_bytes(column), cell->data,
							  cell->length);
	else
		append_mysql_string(sql, "binary", cell->data, cell->length);
}

static void
append_logged_bytes(StringInfo sql, const TableColumn *column,
					const LoggedColumn *logged, const Cell *cell)
{
	Cell value = *cell;
	Failure failure;

	require_readable(column, !column_is_string(column) ||
								 !(column->unknown & UNKNOWN_CHARSET));
	if (logged->compressed &&
		!column_decompress(logged, cell, context_arena(CurrentMemoryContext),
						   &value, &failure))
		raise_failure(&failure);

	/* The log leaves out the zeros at the end of a value of fixed size. */
	if (logged->type == LOGGED_CHAR && value.length < logged->length &&
		charset_is(charset_of_bytes(column), "binary"))
	{
		value.data = memcpy(palloc0(logged->length), value.data, value.length);
		value.length = logged->length;
	}
	append_bytes(sql, column, &value);
}

static void
append_logged(StringInfo sql, const ServerInfo *server,
			  const TableColumn *column, const LoggedColumn *logged,
			  const Cell *cell)
{
	Decimal decimal;

	require_readable(column, !(column->unknown & UNKNOWN_TYPE) &&
								 column_can_be_logged_as(column, logged->type));
	switch (column->type)
	{
		case COLUMN_TINYINT:
		case COLUMN_SMALLINT:
		case COLUMN_MEDIUMINT:
		case COLUMN_INT:
		case COLUMN_BIGINT:
			append_logged_integer(sql, column, logged, cell);
			break;
		case COLUMN_DECIMAL:
			require_readable(column, decimal_decode(cell->data, cell->length,
													(int) logged->length,
													logged->scale, &decimal));
			append_decimal(sql, &decimal);
			break;
		case COLUMN_FLOAT:
		case COLUMN_DOUBLE:
			append_logged_float(sql, column, cell);
			break;
		case COLUMN_BIT:
			append_unsigned(sql, load_be(cell->data, cell->length));
			break;
		case COLUMN_YEAR:
			append_unsigned(sql, year_decode(cell->data[0]));
			break;
		case COLUMN_DATE:
		case COLUMN_TIME:
		case COLUMN_DATETIME:
		case COLUMN_TIMESTAMP:
			append_logged_temporal(sql, column, logged, cell);
			break;
		case COLUMN_ENUM:
		case COLUMN_SET:
			append_logged_label(sql, column, cell);
			break;
		case COLUMN_JSON:
			append_binary_json(sql, server, column, cell);
			break;
		default:
			append_logged_bytes(sql, column, logged, cell);
			break;
	}
}

static void
append_printed(StringInfo sql, const TableColumn *column, const Cell *cell)
{
	char *number;

	switch (column->type)
	{
		case COLUMN_TINYINT:
		case COLUMN_SMALLINT:
		case COLUMN_MEDIUMINT:
		case COLUMN_INT:
		case COLUMN_BIGINT:
		case COLUMN_DECIMAL:
		case COLUMN_BIT:
		case COLUMN_YEAR:
			number = cell_to_string(cell);
			require_readable(column, cell->length > 0 &&
										 strspn(number, "-.0123456789") ==
											 cell->length);
			appendStringInfoString(sql, number);
			break;
		case COLUMN_FLOAT:
		case COLUMN_DOUBLE:
			append_double_literal(sql, strtod(cell_to_string(cell), NULL));
			break;
		case COLUMN_DATE:
		case COLUMN_TIME:
		case COLUMN_DATETIME:
		case COLUMN_TIMESTAMP:
		case COLUMN_JSON:
		case COLUMN_UUID:
		case COLUMN_INET4:
		case COLUMN_INET6:
			append_string_literal(sql, "utf8mb4", cell->data, cell->length);
			break;
		default:
			append_bytes(sql, column, cell);
			break;
	}
}

void
append_literal(StringInfo sql, const ServerInfo *server,
			   const TableColumn *column, const LoggedColumn *logged,
			   const Cell *cell)
{
	Assert(cell->state == CELL_VALUE || cell->state == CELL_NULL);
	require_readable(column,
					 logged == NULL || !(column->unknown & UNKNOWN_PLACE));
	if (cell->state == CELL_NULL)
		appendStringInfoString(sql, NULL_LITERAL);
	else if (logged == NULL || column->recomputed)
		append_printed(sql, column, cell);
	else
		append_logged(sql, server, column, logged, cell);
}

void
append_match(StringInfo sql, const TableColumn *column, const char *literal,
			 bool exact)
{
	bool only_bytes =
		(column->type == COLUMN_JSON && !json_changes_when_stored(literal)) ||
		column->type == COLUMN_GEOMETRY || column->type == COLUMN_VECTOR;
	const char *charset = charset_of_bytes(column);

	if (strcmp(literal, NULL_LITERAL) == 0)
	{
		/* IS NULL would also find a zero date, or the last AUTO_INCREMENT. */
		append_mysql_identifier(sql, column->name);
		appendStringInfoString(
			sql, column->type == COLUMN_VECTOR ? " IS NULL" : " <=> NULL");
		return;
	}

	/* MySQL compares a SET with a number as a double. */
	if (column->type == COLUMN_SET && column->nlabels > DBL_MANT_DIG &&
		isdigit((unsigned char) literal[0]))
	{
		appendStringInfoString(sql, "CAST(");
		append_mysql_identifier(sql, column->name);
		appendStringInfo(sql, " AS UNSIGNED) = %s", literal);
		return;
	}

	/* This comparison can use an index. */
	if (!only_bytes)
	{
		append_mysql_identifier(sql, column->name);
		appendStringInfoString(sql, " = ");
		appendStringInfoString(sql, literal);
		if (!exact || !column_is_string(column) ||
			charset_is(charset, "binary"))
			return;
		appendStringInfoString(sql, " AND ");
	}
	appendStringInfoString(sql, "CAST(");
	append_mysql_identifier(sql, column->name);

	/* The log can have the padding that a query leaves out. */
	appendStringInfo(sql,
					 column->type == COLUMN_CHAR
						 ? " AS BINARY) = CAST(RTRIM(%s) AS BINARY)"
						 : " AS BINARY) = CAST(%s AS BINARY)",
					 literal);
}
