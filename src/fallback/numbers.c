/*
 * numbers.c
 *		Local values as cells of integers, DECIMAL, BIT, YEAR, FLOAT and DOUBLE.
 */
#include "postgres.h"

#include <float.h>
#include <math.h>

#include "catalog/pg_type.h"
#include "common/shortest_dec.h"
#include "utils/builtins.h"
#include "utils/numeric.h"

#include "fallback/value.h"

#define FIRST_YEAR 1901
#define LAST_YEAR 2155

static void
require_in_range(const WayBack *way, const char *value, bool is_in_range)
{
	if (!is_in_range)
		raise_no_way_back(way, value,
						  "It is out of the range of the column's type there.");
}

/* The value with as many digits after its point as the column has. */
static const char *
plain_digits(const WayBack *way, const char *value)
{
	Datum number;

	if (way->type == BOOLOID)
		return value[0] == 't' ? "1" : "0";
	if (way->type == BITOID || way->type == VARBITOID)
	{
		require_in_range(way, value, strlen(value) <= 64);
		return psprintf(UINT64_FORMAT, (uint64) strtou64(value, NULL, 2));
	}
	if (way->type == INT2OID || way->type == INT4OID || way->type == INT8OID)
		return value;
	number = way->type == MONEYOID
				 ? DirectFunctionCall1(
					   cash_numeric,
					   DirectFunctionCall1(cash_in, CStringGetDatum(value)))
				 : DirectFunctionCall3(numeric_in, CStringGetDatum(value),
									   ObjectIdGetDatum(InvalidOid),
									   Int32GetDatum(-1));
	require_in_range(way, value,
					 !numeric_is_nan(DatumGetNumeric(number)) &&
						 !numeric_is_inf(DatumGetNumeric(number)));
	number = DirectFunctionCall2(
		numeric_round, number,
		Int32GetDatum(way->column->type == COLUMN_DECIMAL ? way->column->scale
														  : 0));
	return DatumGetCString(DirectFunctionCall1(numeric_out, number));
}

static bool
integer_fits(const TableColumn *column, const char *digits, bool negative)
{
	bool is_signed = column_is_integer(column) && !column->is_unsigned;
	uint64 magnitude;
	int bits;

	errno = 0;
	magnitude = strtou64(digits, NULL, 10);
	if (errno != 0 || (negative && !is_signed))
		return false;
	if (column->type == COLUMN_YEAR)
		return magnitude == 0 ||
			   (magnitude >= FIRST_YEAR && magnitude <= LAST_YEAR);
	bits = (column->type == COLUMN_BIT ? (int) column->length
									   : column_integer_bits(column)) -
		   is_signed;
	return bits >= 64 || (magnitude - negative) >> bits == 0;
}

Cell
exact_number_cell(const WayBack *way, const char *value)
{
	const TableColumn *column = way->column;
	const char *number = plain_digits(way, value);
	bool negative = number[0] == '-';
	const char *digits = number + negative;

	require_in_range(way, value,
					 column->type == COLUMN_DECIMAL
						 ? !(negative && column->is_unsigned) &&
							   strcspn(digits + strspn(digits, "0"), ".") <=
								   column->length - column->scale
						 : integer_fits(column, digits, negative));
	return string_cell(number);
}

Cell
float_cell(const WayBack *way, const char *value)
{
	const TableColumn *column = way->column;
	char *end;
	double number =
		way->type == FLOAT4OID ? strtof(value, &end) : strtod(value, &end);

	require_in_range(
		way, value,
		*end == '\0' &&
			fabs(number) <=
				(column->type == COLUMN_FLOAT ? FLT_MAX : DBL_MAX) &&
			!(number < 0 && column->is_unsigned));

	/* FLOAT(m,d) and DOUBLE(m,d) round to d decimals. */
	if (column->length > 0)
	{
		double unit = pow(10, column->scale);
		double limit = pow(10, column->length - column->scale) - 1 / unit;

		require_in_range(way, value,
						 fabs(number) <= Max(limit, column->type == COLUMN_FLOAT
														? (float) limit
														: limit));
		number = floor(number) + rint((number - floor(number)) * unit) / unit;
	}
	return string_cell(double_to_shortest_decimal(
		column->type == COLUMN_FLOAT ? (float) number : number));
}
