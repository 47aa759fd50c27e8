/*
 * default_number.c
 *		What a numeric column stores for a number.
 */
#include "schema/column.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

/* The servers' decimal arithmetic gives out at 81 digits. */
#define MAX_NUMBER_BYTES 70

static bool
fits_integer(const TableColumn *column, const char *text)
{
	bool negative = text[0] == '-';
	uint64_t largest = UINT64_MAX >> (64 - column_integer_bits(column));
	uint64_t magnitude;

	errno = 0;
	magnitude = strtoull(text + negative, NULL, 10);
	return errno == 0 &&
		   magnitude <=
			   (column->is_unsigned ? largest : largest / 2 + negative);
}

/* Adds one to the last digit.  The first is a spare zero. */
static void
round_up(char *digits, size_t count)
{
	while (digits[--count] == '9')
		digits[count] = '0';
	digits[count]++;
}

/* Rounds half away from zero.  NULL unless the text is [+-]digits[.digits]. */
static char *
round_decimal(Arena arena, const char *text, size_t scale)
{
	const char *whole = text + (text[0] == '-' || text[0] == '+');
	size_t nwhole = strspn(whole, DIGITS);
	const char *fraction = whole + nwhole + (whole[nwhole] == '.');
	size_t nfraction = strspn(fraction, DIGITS);
	char *digits;
	char *point;

	if (fraction[nfraction] != '\0' || nwhole + nfraction == 0)
		return NULL;

	/* Room for a sign, a spare zero, the point and a NUL. */
	digits = (char *) arena_alloc(arena, nwhole + scale + 4) + 1;
	point = digits + 1 + nwhole;
	memset(digits, '0', 1 + nwhole + scale);
	memcpy(digits + 1, whole, nwhole);
	memcpy(point, fraction, nfraction < scale ? nfraction : scale);
	if (nfraction > scale && fraction[scale] >= '5')
		round_up(digits, 1 + nwhole + scale);
	if (scale > 0)
	{
		memmove(point + 1, point, scale);
		*point = '.';
	}

	while (digits[0] == '0' && digits + 1 < point)
		digits++;
	if (text[0] == '-' && strpbrk(digits, "123456789") != NULL)
		*--digits = '-';
	return digits;
}

static const char *
stored_exact(Arena arena, const TableColumn *column, const char *text)
{
	const char *number = round_decimal(arena, text, column->scale);
	const char *digits;

	if (number == NULL || (number[0] == '-' && column->is_unsigned))
		return NULL;
	if (column_is_integer(column))
		return fits_integer(column, number) ? number : NULL;
	digits = number + strspn(number, "-0");
	return strspn(digits, DIGITS) + column->scale <= column->length ? number
																	: NULL;
}

static const char *
stored_float(Arena arena, const TableColumn *column, const char *text)
{
	char printed[32];
	char *end;
	double value = strtod(text, &end);

	if (end == text || *end != '\0' ||
		strspn(text, DIGITS "+-.eE") != strlen(text) || !isfinite(value) ||
		(signbit(value) && (value == 0 || column->is_unsigned)))
		return NULL;

	if (column->length > 0)
	{
		double unit = pow(10, column->scale);

		/* Past this the power is inexact, and a digit may depend on that. */
		if (value != floor(value) && column->scale > 22)
			return NULL;
		value = rint((value - floor(value)) * unit) / unit + floor(value);
		if (fabs(value) >= pow(10, (double) column->length - column->scale))
			return NULL;
	}
	if (column->type == COLUMN_FLOAT)
	{
		if (fabs(value) > 3.4e38)
			return NULL;
		(void) snprintf(printed, sizeof(printed), "%.9g", (float) value);
	}
	else
		(void) snprintf(printed, sizeof(printed), "%.17g", value);
	return arena_strdup(arena, printed);
}

const char *
stored_number(Arena arena, const TableColumn *column, const char *text)
{
	if (strlen(text) > MAX_NUMBER_BYTES)
		return NULL;
	if (column->type == COLUMN_FLOAT || column->type == COLUMN_DOUBLE)
		return stored_float(arena, column, text);
	return stored_exact(arena, column, text);
}

/* The servers may carry a FLOAT's default over as text of six digits. */
void
column_carry_default(TableColumn *column)
{
	const Cell *cell = &column->default_value;
	char text[32];
	float value;

	if (column->type != COLUMN_FLOAT || column->length > 0 ||
		column->default_kind != DEFAULT_CONSTANT)
		return;
	(void) snprintf(text, sizeof(text), "%.*s", (int) cell->length, cell->data);
	value = strtof(text, NULL);
	(void) snprintf(text, sizeof(text), "%.6g", value);
	if (strtof(text, NULL) != value)
		column->default_kind = DEFAULT_EXPRESSION;
}
