/*
 * debezium.c
 *		MySQL's values as Debezium writes them in JSON.
 *
 * These are the encodings of Debezium's default settings, as Kafka Connect's
 * JsonConverter prints them.  The result is text and not jsonb, which could
 * hold no NUL and would reorder the fields.  Kafka partitions and compacts by
 * the bytes of a key, so those must be Debezium's too.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "common/base64.h"
#include "common/shortest_dec.h"
#include "mb/pg_wchar.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/timestamp.h"
#include "utils/varbit.h"

#include "base/reader.h"
#include "common/compat.h"
#include "common/glue.h"
#include "value/converter.h"
#include "value/debezium.h"

/* Holds the 65 digits of a DECIMAL, and a sign. */
#define DECIMAL_BYTES 28

/* MySQL stores an SRID, and then little-endian WKB. */
#define SRID_SIZE 4
#define POINT_X_OFFSET (SRID_SIZE + 5)
#define POINT_SIZE (POINT_X_OFFSET + 2 * sizeof(double))

/* Escapes as Jackson does.  Unlike escape_json(), it takes NULs. */
static void
append_text(StringInfo out, const char *data, size_t length)
{
	static const char special[] = "\"\\\b\f\n\r\t";
	static const char letters[] = "\"\\bfnrt";

	appendStringInfoCharMacro(out, '"');
	for (size_t i = 0; i < length; i++)
	{
		uint8 byte = (uint8) data[i];

		if (byte >= 0xF0 && length - i >= 4)
		{
			pg_wchar code = utf8_to_unicode((const uint8 *) data + i) - 0x10000;

			appendStringInfo(out, "\\u%04X\\u%04X", 0xD800 + (code >> 10),
							 0xDC00 + (code & 0x3FF));
			i += 3;
		}
		else if (byte >= ' ' && byte != '"' && byte != '\\')
			appendStringInfoCharMacro(out, (char) byte);
		else if (byte != '\0' && strchr(special, byte) != NULL)
			appendStringInfo(out, "\\%c",
							 letters[strchr(special, byte) - special]);
		else
			appendStringInfo(out, "\\u%04X", byte);
	}
	appendStringInfoCharMacro(out, '"');
}

void
append_debezium_string(StringInfo out, const char *string)
{
	if (string == NULL)
		appendStringInfoString(out, "null");
	else
		append_text(out, string, strlen(string));
}

void
append_debezium_document(StringInfo out, Jsonb *document)
{
	append_debezium_string(
		out, to_utf8(JsonbToCString(NULL, &document->root, VARSIZE(document))));
}

static void
append_base64(StringInfo out, const void *data, size_t length)
{
	int room = pg_b64_enc_len((int) length);

	appendStringInfoChar(out, '"');
	enlargeStringInfo(out, room);
	out->len += pg_b64_encode(data, (int) length, out->data + out->len, room);
	appendStringInfoChar(out, '"');
}

static void
append_integer(StringInfo out, int64 value)
{
	enlargeStringInfo(out, MAXINT8LEN);
	out->len += pg_lltoa(value, out->data + out->len);
}

/* Always with a point or an exponent, so that no reader takes it for an int. */
static void
append_float(StringInfo out, double value, bool is_single)
{
	char digits[DOUBLE_SHORTEST_DECIMAL_LEN];

	if (is_single)
		float_to_shortest_decimal_buf((float) value, digits);
	else
		double_to_shortest_decimal_buf(value, digits);
	if (!isfinite(value))
		append_debezium_string(out, digits);
	else
		appendStringInfo(out, "%s%s", digits,
						 strpbrk(digits, ".e") ? "" : ".0");
}

static char *
print_numeric(Datum number)
{
	return DatumGetCString(DirectFunctionCall1(numeric_out, number));
}

/* The digits without the point, in the shortest big-endian two's complement. */
static void
append_decimal(StringInfo out, Datum number, int scale)
{
	const char *printed = print_numeric(
		DirectFunctionCall2(numeric_round, number, Int32GetDatum(scale)));
	int sign = printed[0] == '-' ? -1 : 1;
	uint8 bytes[DECIMAL_BYTES] = {0};
	int first = 0;

	for (const char *digit = printed; *digit != '\0'; digit++)
	{
		int carry = sign * (*digit - '0');

		if (*digit == '-' || *digit == '.')
			continue;
		for (int i = DECIMAL_BYTES - 1; i >= 0; i--)
		{
			carry += bytes[i] * 10;
			bytes[i] = (uint8) carry;
			carry = (carry - bytes[i]) / 256;
		}
	}
	while (first < DECIMAL_BYTES - 1 &&
		   bytes[first] == (IS_HIGHBIT_SET(bytes[first + 1]) ? 0xFF : 0))
		first++;
	append_base64(out, bytes + first, DECIMAL_BYTES - first);
}

/* BIT(1) is a boolean.  A longer one is its number, in little-endian bytes. */
static void
append_bits(StringInfo out, const VarBit *bits)
{
	uint8 bytes[sizeof(uint64)];
	int size = (int) VARBITBYTES(bits);
	uint64 number = load_be(VARBITS(bits), size) >> VARBITPAD(bits);

	for (int i = 0; i < size; i++)
		bytes[i] = (uint8) (number >> (BITS_PER_BYTE * i));
	if (VARBITLEN(bits) == 1)
		appendStringInfoString(out, number ? "true" : "false");
	else
		append_base64(out, bytes, size);
}

static void
append_zoned_timestamp(StringInfo out, TimestampTz value, int scale)
{
	struct pg_tm tm;
	fsec_t fraction;

	if (timestamp2tm(value, NULL, &tm, &fraction, NULL, NULL) != 0)
		elog(ERROR, "timestamp out of range");
	appendStringInfo(out, "\"%04d-%02d-%02dT%02d:%02d:%02d", tm.tm_year,
					 tm.tm_mon, tm.tm_mday, tm.tm_hour, tm.tm_min, tm.tm_sec);
	if (scale > 0)
		appendStringInfo(out, ".%.*s", scale, psprintf("%06d", fraction));
	appendStringInfoString(out, "Z\"");
}

static void
append_coordinate(StringInfo out, const char *name, const uint8 *bytes)
{
	uint64 bits = load_le(bytes, sizeof(double));
	double value;

	memcpy(&value, &bits, sizeof(value));
	appendStringInfo(out, "\"%s\":", name);
	append_float(out, value, false);
	appendStringInfoChar(out, ',');
}

static void
append_geometry(StringInfo out, Converter *converter, const Cell *cell)
{
	static const uint8 zeros[POINT_SIZE] = {0};
	Cell value = *cell;
	uint32 srid;

	/* A NOT NULL column can be left with an empty value. */
	if (cell->length == 0)
	{
		count_replacement(converter, ERRCODE_INVALID_BINARY_REPRESENTATION,
						  "a geometry of no bytes");
		value = (Cell){.data = zeros, .length = SRID_SIZE};
	}
	else if (converter->column->is_point && cell->length != POINT_SIZE)
		raise_damaged(converter);

	appendStringInfoChar(out, '{');
	if (converter->column->is_point)
	{
		append_coordinate(out, "x", value.data + POINT_X_OFFSET);
		append_coordinate(out, "y",
						  value.data + POINT_X_OFFSET + sizeof(double));
	}
	appendStringInfoString(out, "\"wkb\":");
	append_base64(out, value.data + SRID_SIZE, value.length - SRID_SIZE);
	srid = load_le(value.data, SRID_SIZE);
	if (srid == 0)
		appendStringInfoString(out, ",\"srid\":null}");
	else
		appendStringInfo(out, ",\"srid\":%d}", (int32) srid);
}

static void
append_vector(StringInfo out, ArrayType *array)
{
	const float *elements = (const float *) ARR_DATA_PTR(array);
	int count = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));

	appendStringInfoChar(out, '[');
	for (int i = 0; i < count; i++)
	{
		if (i > 0)
			appendStringInfoChar(out, ',');
		append_float(out, elements[i], true);
	}
	appendStringInfoChar(out, ']');
}

PgType
debezium_type(const TableColumn *column)
{
	if (column_is_integer(column) && column->type != COLUMN_BIGINT)
		return (PgType){INT8OID, -1};

	/* Text is read as bytea because that is its UTF-8, with any NULs. */
	if (column_is_string(column) || column_has_labels(column) ||
		column->type == COLUMN_GEOMETRY)
		return (PgType){BYTEAOID, -1};
	if (column->type == COLUMN_UUID || column->type == COLUMN_INET4 ||
		column->type == COLUMN_INET6)
		return (PgType){TEXTOID, -1};
	return mapped_type(column);
}

/* Appends a value that the converter has made from the cell. */
static void
append_datum(StringInfo out, Converter *converter, const Cell *cell,
			 Datum value)
{
	const TableColumn *column = converter->column;

	switch (column->type)
	{
		case COLUMN_TINYINT:
		case COLUMN_SMALLINT:
		case COLUMN_MEDIUMINT:
		case COLUMN_INT:
			append_integer(out, DatumGetInt64(value));
			break;
		case COLUMN_BIGINT:
			/* Debezium puts the 64 bits of an unsigned one in a signed long. */
			append_integer(
				out, column->is_unsigned
						 ? (int64) strtou64(print_numeric(value), NULL, 10)
						 : DatumGetInt64(value));
			break;
		case COLUMN_YEAR:
			append_integer(out, DatumGetInt16(value));
			break;
		case COLUMN_DECIMAL:
			append_decimal(out, value, column->scale);
			break;
		case COLUMN_FLOAT:
			append_float(out, DatumGetFloat4(value), is_debezium_float(column));
			break;
		case COLUMN_DOUBLE:
			append_float(out, DatumGetFloat8(value), false);
			break;
		case COLUMN_BIT:
			append_bits(out, DatumGetVarBitP(value));
			break;
		case COLUMN_DATE:
			append_integer(out,
						   DatumGetDateADT(value) + DAYS_FROM_1970_TO_2000);
			break;
		case COLUMN_TIME:
			append_integer(out, DatumGetIntervalP(value)->time);
			break;
		case COLUMN_DATETIME:
			append_integer(out, unix_microseconds(DatumGetTimestamp(value)) /
									(has_microseconds(column) ? 1 : 1000));
			break;
		case COLUMN_TIMESTAMP:
			append_zoned_timestamp(out, DatumGetTimestampTz(value),
								   column->scale);
			break;
		case COLUMN_CHAR:
		case COLUMN_VARCHAR:
		case COLUMN_TEXT:
		case COLUMN_ENUM:
		case COLUMN_SET:
		case COLUMN_UUID:
		case COLUMN_INET4:
		case COLUMN_INET6:
		{
			const bytea *bytes = DatumGetByteaPP(value);

			if (is_binary_string(column))
				append_base64(out, VARDATA_ANY(bytes),
							  VARSIZE_ANY_EXHDR(bytes));
			else
				append_text(out, VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes));
			break;
		}
		case COLUMN_JSON:
			append_debezium_document(out, DatumGetJsonbP(value));
			break;
		case COLUMN_GEOMETRY:
			append_geometry(out, converter, cell);
			break;
		case COLUMN_VECTOR:
			append_vector(out, DatumGetArrayTypeP(value));
			break;
	}
}

static void
append_epoch(StringInfo out, const TableColumn *column)
{
	appendStringInfoString(out, column->type == COLUMN_TIMESTAMP
									? "\"1970-01-01T00:00:00Z\""
									: "0");
}

bool
append_debezium_default(StringInfo out, const char *prefix, Source *source,
						const TableColumn *column)
{
	ConvertContext uncounted = {.source = source};
	Converter *converter = NULL;
	Datum value = (Datum) 0;
	bool is_epoch = column->default_kind == DEFAULT_NOW;

	if (column->unknown != 0)
		return false;
	if (column->default_kind == DEFAULT_CONSTANT &&
		column->default_value.state == CELL_VALUE)
	{
		converter = converter_create(&uncounted, column, FORMAT_LITERAL, NULL,
									 debezium_type(column), false);
		value = convert(converter, &column->default_value, &is_epoch);

		/* The default is an invalid date. */
		if (is_epoch && column->nullable)
			return false;
	}
	else if (!is_epoch)
		return false;

	appendStringInfoString(out, prefix);
	if (is_epoch)
		append_epoch(out, column);
	else
		append_datum(out, converter, &column->default_value, value);
	return true;
}

/* What Debezium sends for a date such as 0000-00-00. */
static void
append_invalid_date(StringInfo out, const Converter *converter)
{
	const TableColumn *column = converter->column;

	/* No valid TIMESTAMP is the epoch, so that can stand for zero. */
	if (column->type == COLUMN_TIMESTAMP)
		append_epoch(out, column);
	else if (converter->in_key)
		ereport(ERROR, errcode(ERRCODE_DATETIME_FIELD_OVERFLOW),
				errmsg("key column \"%s\" holds a zero date",
					   printable(column->name)),
				errdetail("Debezium's encoding would give the row the key of "
						  "another date."),
				errhint("Correct the value in MySQL, and start after it."));
	else if (column->nullable)
		appendStringInfoString(out, "null");
	else if (!append_debezium_default(out, "", converter->context->source,
									  column))
		append_epoch(out, column);
}

/* In a key, the converter makes a zero date -infinity instead of NULL. */
static bool
is_zero_key(ColumnType type, Datum value)
{
	if (type == COLUMN_DATE)
		return DATE_IS_NOBEGIN(DatumGetDateADT(value));
	return (type == COLUMN_DATETIME || type == COLUMN_TIMESTAMP) &&
		   TIMESTAMP_IS_NOBEGIN(DatumGetTimestamp(value));
}

void
append_debezium_value(StringInfo out, Converter *converter, const Cell *cell)
{
	bool isnull;
	Datum value = convert(converter, cell, &isnull);

	if (cell->state == CELL_NULL)
		appendStringInfoString(out, "null");
	else if (isnull || is_zero_key(converter->column->type, value))
		append_invalid_date(out, converter);
	else
		append_datum(out, converter, cell, value);
}
