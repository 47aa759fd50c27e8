/*
 * number.h
 *		Exact numbers as digits, without the cost of printf() or of a numeric.
 */
#ifndef SCRIPT_NUMBER_H
#define SCRIPT_NUMBER_H

#include "lib/stringinfo.h"

#include "binlog/decimal.h"

extern void append_signed(StringInfo sql, int64 value);
extern void append_unsigned(StringInfo sql, uint64 value);
extern void append_decimal(StringInfo sql, const Decimal *decimal);

#endif
