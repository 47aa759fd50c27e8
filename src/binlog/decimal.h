/*
 * decimal.h
 *		DECIMAL values, as row images and binary JSON pack them.
 */
#ifndef BINLOG_DECIMAL_H
#define BINLOG_DECIMAL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A column has up to 65 digits, but a result kept in JSON can have more. */
#define DECIMAL_MAX_DIGITS 81

/*
 * The sum of digits[i] * 10000^(weight - i), as in PostgreSQL's numeric.  The
 * first and last digits are not 0.  Zero has none, no sign and a weight of 0.
 */
typedef struct Decimal
{
	bool negative;
	int scale; /* decimal digits to show after the point */
	int weight;
	int ndigits;
	int16_t digits[DECIMAL_MAX_DIGITS / 4 + 2];
} Decimal;

/* The bytes of a packed value, or 0 if there is no such type. */
extern size_t decimal_size(int precision, int scale);

/* False if the bytes are no DECIMAL(precision, scale). */
extern bool decimal_decode(const uint8_t *data, size_t length, int precision,
						   int scale, Decimal *decimal);

#endif
