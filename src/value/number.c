/*
 * number.c
 *		Readers of integers, YEAR, DECIMAL, FLOAT, DOUBLE and BIT.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "common/int.h"
#include "port/pg_bswap.h"
#include "utils/builtins.h"
#include "utils/varbit.h"

#include "base/reader.h"
#include "binlog/temporal.h"
#include "value/converter.h"

/* Of numeric's binary input format. */
#define NUMERIC_BASE 10000
#define NUMERIC_HEADER_WORDS 4
#define NUMERIC_NEGATIVE 0x4000

/* MySQL prints at most 309 digits before the point, and 38 after it. */
#define NUMBER_TEXT_SIZE 400

/* Holds both BIGINT and BIGINT UNSIGNED. */
typedef struct WideInteger
{
	uint64 magnitude;
	bool negative;
} WideInteger;

Numeric
numeric_from_decimal(const Decimal *decimal)
{
	uint16 words[NUMERIC_HEADER_WORDS + lengthof(decimal->digits)] = {
		pg_hton16(decimal->ndigits), pg_hton16(decimal->weight),
		pg_hton16(decimal->negative ? NUMERIC_NEGATIVE : 0),
		pg_hton16(decimal->scale)};
	StringInfoData message = {.data = (char *) words,
							  .len = (int) sizeof(uint16) *
									 (NUMERIC_HEADER_WORDS + decimal->ndigits)};

	for (int i = 0; i < decimal->ndigits; i++)
		words[NUMERIC_HEADER_WORDS + i] = pg_hton16(decimal->digits[i]);
	return DatumGetNumeric(
		DirectFunctionCall3(numeric_recv, PointerGetDatum(&message),
							ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));
}

Numeric
numeric_from_integer(uint64 magnitude, bool negative)
{
	Decimal decimal = {.negative = negative, .weight = 4, .ndigits = 5};

	if (magnitude <= PG_INT64_MAX)
		return int64_to_numeric(negative ? -(int64) magnitude
										 : (int64) magnitude);
	for (int i = decimal.ndigits - 1; i >= 0; i--, magnitude /= NUMERIC_BASE)
		decimal.digits[i] = (int16) (magnitude % NUMERIC_BASE);
	return numeric_from_decimal(&decimal);
}

Numeric
numeric_from_string(const char *string)
{
	return DatumGetNumeric(
		DirectFunctionCall3(numeric_in, CStringGetDatum(string),
							ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));
}

uint64
parse_unsigned(const Converter *converter, const Cell *cell)
{
	uint64 value = 0;

	if (cell->length == 0)
		raise_damaged(converter);
	for (size_t i = 0; i < cell->length; i++)
	{
		unsigned digit = cell->data[i] - (unsigned) '0';

		if (digit > 9 || pg_mul_u64_overflow(value, 10, &value) ||
			pg_add_u64_overflow(value, digit, &value))
			raise_damaged(converter);
	}
	return value;
}

static WideInteger
parse_integer(const Converter *converter, const Cell *cell)
{
	bool minus = cell->length > 0 && cell->data[0] == '-';
	Cell digits = {cell->data + minus, cell->length - minus, CELL_VALUE};
	uint64 magnitude = parse_unsigned(converter, &digits);

	return (WideInteger){magnitude, minus && magnitude != 0};
}

static pg_attribute_always_inline WideInteger
load_integer(const Converter *converter, const Cell *cell)
{
	uint64 bits;
	int64 value;

	if (converter->format != FORMAT_LOG)
		return parse_integer(converter, cell);
	if (unlikely(cell->length == 0 || cell->length > sizeof(bits)))
		raise_damaged(converter);
	if (converter->logged.type == LOGGED_YEAR)
		return (WideInteger){year_decode(cell->data[0]), false};
	if (converter->logged.type == LOGGED_BIT)
		return (WideInteger){load_be(cell->data, cell->length), false};

	/* With a constant size, this compiles to a single load. */
	bits = cell->length == 4   ? load_le(cell->data, 4)
		   : cell->length == 8 ? load_le(cell->data, 8)
							   : load_le(cell->data, cell->length);
	value = sign_extend(bits, cell->length);
	if (value >= 0)
		return (WideInteger){bits, false};
	if (converter->unknown & UNKNOWN_SIGNEDNESS)
		raise_unknown(converter, "signedness");
	return converter->is_unsigned ? (WideInteger){bits, false}
								  : (WideInteger){-(uint64) value, true};
}

static pg_noinline void
raise_out_of_range(const Converter *converter, WideInteger value)
{
	raise_misfit(converter, ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE,
				 psprintf("%s" UINT64_FORMAT, value.negative ? "-" : "",
						  value.magnitude));
}

/* The value, which must lie in -max - 1 to max. */
static pg_attribute_always_inline int64
load_up_to(const Converter *converter, const Cell *cell, uint64 max)
{
	WideInteger value = load_integer(converter, cell);

	if (unlikely(value.magnitude > max + value.negative))
		raise_out_of_range(converter, value);
	return (int64) (value.negative ? -value.magnitude : value.magnitude);
}

static Datum
read_int2(Converter *converter, const Cell *cell, bool *isnull)
{
	return Int16GetDatum((int16) load_up_to(converter, cell, PG_INT16_MAX));
}

static Datum
read_int4(Converter *converter, const Cell *cell, bool *isnull)
{
	return Int32GetDatum((int32) load_up_to(converter, cell, PG_INT32_MAX));
}

static Datum
read_int8(Converter *converter, const Cell *cell, bool *isnull)
{
	return Int64GetDatum(load_up_to(converter, cell, PG_INT64_MAX));
}

static Datum
read_boolean(Converter *converter, const Cell *cell, bool *isnull)
{
	WideInteger value = load_integer(converter, cell);

	if (value.negative || value.magnitude > 1)
		raise_out_of_range(converter, value);
	return BoolGetDatum(value.magnitude == 1);
}

static Datum
read_integer_as_numeric(Converter *converter, const Cell *cell, bool *isnull)
{
	WideInteger value = load_integer(converter, cell);

	return NumericGetDatum(
		numeric_from_integer(value.magnitude, value.negative));
}

/* Claims the wanted typmod if all values fit it, which saves a cast. */
static void
set_numeric_type(Converter *converter, int precision, int scale)
{
	PgType aim = converter->aim;
	int aim_precision = (aim.typmod - VARHDRSZ) >> 16;

	converter->read_type = (PgType){NUMERICOID, -1};
	if (aim.oid == NUMERICOID && aim.typmod >= 0 &&
		aim_precision >= precision &&
		aim.typmod == numeric_type(aim_precision, scale).typmod)
		converter->read_type = aim;
}

void
plan_integer(Converter *converter)
{
	Signedness logged = converter->logged.signedness;

	converter->is_unsigned = converter->column->is_unsigned;
	if (logged != SIGNEDNESS_NOT_LOGGED)
	{
		converter->is_unsigned = logged == SIGNEDNESS_UNSIGNED;
		converter->unknown &= ~UNKNOWN_SIGNEDNESS;
	}

	converter->read_type = converter->aim;
	switch (converter->aim.oid)
	{
		case INT2OID:
			converter->read = read_int2;
			break;
		case INT4OID:
			converter->read = read_int4;
			break;
		case INT8OID:
			converter->read = read_int8;
			break;
		case BOOLOID:
			converter->read = read_boolean;
			break;
		default:
			converter->read = read_integer_as_numeric;
			set_numeric_type(converter, UNSIGNED_BIGINT_DIGITS, 0);
			break;
	}
}

/* Copies a printed number, with a NUL after it. */
static void
copy_number(const Converter *converter, const Cell *cell,
			char number[NUMBER_TEXT_SIZE])
{
	if (cell->length == 0 || cell->length >= NUMBER_TEXT_SIZE)
		raise_damaged(converter);
	memcpy(number, cell->data, cell->length);
	number[cell->length] = '\0';
}

static Datum
read_logged_decimal(Converter *converter, const Cell *cell, bool *isnull)
{
	Decimal decimal;

	if (!decimal_decode(cell->data, cell->length,
						(int) converter->logged.length, converter->logged.scale,
						&decimal))
		raise_damaged(converter);
	return NumericGetDatum(numeric_from_decimal(&decimal));
}

static Datum
read_printed_decimal(Converter *converter, const Cell *cell, bool *isnull)
{
	char number[NUMBER_TEXT_SIZE];

	copy_number(converter, cell, number);
	return NumericGetDatum(numeric_from_string(number));
}

void
plan_decimal(Converter *converter)
{
	const TableColumn *column = converter->column;

	if (converter->format == FORMAT_LOG)
	{
		converter->read = read_logged_decimal;
		set_numeric_type(converter, (int) converter->logged.length,
						 converter->logged.scale);
	}
	else
	{
		converter->read = read_printed_decimal;
		set_numeric_type(converter, (int) column->length, column->scale);
	}
}

static double
parse_double(const Converter *converter, const Cell *cell)
{
	char number[NUMBER_TEXT_SIZE];
	char *end;
	double value;

	copy_number(converter, cell, number);
	value = strtod(number, &end);
	if (*end != '\0' || !isfinite(value))
		raise_damaged(converter);
	return value;
}

static float
load_float(const Converter *converter, const Cell *cell)
{
	uint32 bits;
	float value;

	if (converter->format != FORMAT_LOG)
		return (float) parse_double(converter, cell);
	bits = load_le(cell->data, sizeof(bits));
	memcpy(&value, &bits, sizeof(value));
	return value;
}

static Datum
read_float(Converter *converter, const Cell *cell, bool *isnull)
{
	return Float4GetDatum(load_float(converter, cell));
}

static Datum
read_float_widened(Converter *converter, const Cell *cell, bool *isnull)
{
	return Float8GetDatum(load_float(converter, cell));
}

static Datum
read_double(Converter *converter, const Cell *cell, bool *isnull)
{
	uint64 bits;
	double value;

	if (converter->format != FORMAT_LOG)
		return Float8GetDatum(parse_double(converter, cell));
	bits = load_le(cell->data, sizeof(bits));
	memcpy(&value, &bits, sizeof(value));
	return Float8GetDatum(value);
}

void
plan_float(Converter *converter)
{
	converter->read_type = (PgType){FLOAT8OID, -1};
	if (converter->column->type == COLUMN_DOUBLE)
		converter->read = read_double;
	else if (converter->aim.oid == FLOAT8OID)
		converter->read = read_float_widened;
	else
	{
		converter->read = read_float;
		converter->read_type.oid = FLOAT4OID;
	}
}

/* A BIT is a number: in a wider type it gains zeros on the left. */
static Datum
read_bits(Converter *converter, const Cell *cell, bool *isnull)
{
	WideInteger value = load_integer(converter, cell);
	int width = converter->read_type.typmod;
	VarBit *bits;

	if (value.negative || (width < 64 && value.magnitude >> width != 0))
		raise_out_of_range(converter, value);
	bits = palloc0(VARBITTOTALLEN(width));
	SET_VARSIZE(bits, VARBITTOTALLEN(width));
	VARBITLEN(bits) = width;
	for (int at = width - 1; value.magnitude != 0; at--, value.magnitude >>= 1)
		if (value.magnitude & 1)
			bits->bit_dat[at / BITS_PER_BYTE] |=
				HIGHBIT >> (at % BITS_PER_BYTE);
	return VarBitPGetDatum(bits);
}

void
plan_bit(Converter *converter)
{
	PgType aim = converter->aim;

	converter->read = read_bits;
	converter->read_type = (PgType){BITOID, (int32) converter->column->length};
	if (aim.oid == BITOID && aim.typmod > 0)
		converter->read_type = aim;
	else if (aim.oid != BITOID && aim.oid != VARBITOID &&
			 !is_string_type(aim.oid))
		plan_integer(converter);
}
