/*
 * number.c
 *		Exact numbers as digits.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "script/number.h"

#define GROUP_DIGITS 4

void
append_signed(StringInfo sql, int64 value)
{
	char digits[MAXINT8LEN + 1];

	appendBinaryStringInfo(sql, digits, pg_lltoa(value, digits));
}

void
append_unsigned(StringInfo sql, uint64 value)
{
	char digits[MAXINT8LEN + 1];

	appendBinaryStringInfo(sql, digits, pg_ulltoa_n(value, digits));
}

/* Appends the first digits of the group that has that power of 10000. */
static void
append_group(StringInfo sql, const Decimal *decimal, int weight, int count)
{
	int i = decimal->weight - weight;
	char digits[GROUP_DIGITS + 1];

	pg_ultostr_zeropad(digits,
					   i >= 0 && i < decimal->ndigits ? decimal->digits[i] : 0,
					   GROUP_DIGITS);
	appendBinaryStringInfo(sql, digits, count);
}

void
append_decimal(StringInfo sql, const Decimal *decimal)
{
	if (decimal->negative)
		appendStringInfoChar(sql, '-');
	append_unsigned(sql, decimal->weight >= 0 && decimal->ndigits > 0
							 ? decimal->digits[0]
							 : 0);
	for (int weight = decimal->weight - 1; weight >= 0; weight--)
		append_group(sql, decimal, weight, GROUP_DIGITS);
	if (decimal->scale > 0)
		appendStringInfoChar(sql, '.');
	for (int done = 0; done < decimal->scale; done += GROUP_DIGITS)
		append_group(sql, decimal, -1 - done / GROUP_DIGITS,
					 Min(decimal->scale - done, GROUP_DIGITS));
}
