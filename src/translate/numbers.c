/*
 * numbers.c
 *		Arithmetic.
 *
 * MySQL computes with 64 bits whatever the operands are, so each value carries
 * a limit, and is widened here where it could overflow.
 */
#include <math.h>

#include "translate/translator.h"

#define MAX_SCALE 30
#define MAX_HELD_SCALE 36
#define MAX_LIMIT 1e45

#define DIV_PRECISION_INCREMENT 4
#define DIGITS_PER_WORD 9

/* Beyond these limits MySQL drops digits. */
static SqlValue
decimal_value(Translator *t, const char *sql, double limit, int scale,
			  int held_scale)
{
	if (scale > MAX_SCALE || held_scale > MAX_HELD_SCALE || limit > MAX_LIMIT)
		return refuse(t, "it computes with more digits than MySQL may keep");
	return (SqlValue){.sql = sql,
					  .kind = VALUE_DECIMAL,
					  .limit = limit,
					  .scale = scale,
					  .held_scale = held_scale};
}

static SqlValue
double_value(const char *sql)
{
	return (SqlValue){.sql = sql, .kind = VALUE_DOUBLE};
}

static int
larger(int a, int b)
{
	return a > b ? a : b;
}

/* The integer in a type that holds numbers up to that limit. */
static const char *
widened(Translator *t, SqlValue value, double limit)
{
	if (limit >= INT8_LIMIT)
		return sql_format(t, "%s::numeric", value.sql);
	if (limit >= INT4_LIMIT || value.limit > INT4_LIMIT)
		return sql_format(t, "%s::bigint", value.sql);
	return value.literal ? value.sql : sql_format(t, "%s::int", value.sql);
}

/* Converts both to numbers, and returns the kind that MySQL computes in. */
static ValueKind
take_operands(Translator *t, const Call *call, SqlValue *a, SqlValue *b)
{
	*a = as_number(t, call->arguments[0]);
	*b = as_number(t, call->arguments[1]);
	if (a->kind == VALUE_DOUBLE || b->kind == VALUE_DOUBLE)
	{
		*a = as_double(t, *a);
		*b = as_double(t, *b);
	}
	return a->kind > b->kind ? a->kind : b->kind;
}

static SqlValue
translate_arithmetic(Translator *t, const Call *call)
{
	char symbol = call->function->name[0];
	SqlValue a;
	SqlValue b;
	ValueKind kind = take_operands(t, call, &a, &b);
	bool scale_varies = a.scale_varies || b.scale_varies;
	double limit = symbol == '*' ? a.limit * b.limit : a.limit + b.limit;
	const char *sql = sql_format(
		t, "(%s %c %s)", kind == VALUE_INTEGER ? widened(t, a, limit) : a.sql,
		symbol, b.sql);

	if (kind == VALUE_DOUBLE)
		return double_value(sql);
	if (kind == VALUE_INTEGER)
		return integer_value(sql, fmin(limit, 2 * INT8_LIMIT),
							 a.is_unsigned && b.is_unsigned && symbol != '-');
	if (symbol == '*')
		a = decimal_value(t, sql, limit, a.scale + b.scale,
						  a.held_scale + b.held_scale);
	else
		a = decimal_value(t, sql, limit, larger(a.scale, b.scale),
						  larger(a.held_scale, b.held_scale));

	/* MySQL can print a zero with a sign, or with no digits after the point. */
	a.odd_text = true;
	a.scale_varies = scale_varies;
	return a;
}

static int
whole_words(int digits)
{
	return (digits + DIGITS_PER_WORD - 1) / DIGITS_PER_WORD * DIGITS_PER_WORD;
}

/*
 * A quotient shows four more digits than its dividend.  But MySQL computes it
 * in words of nine digits and goes on with all of those: 1 / 3 * 3 is 1.0000.
 */
SqlValue
divide_exactly(Translator *t, SqlValue a, SqlValue b)
{
	int held = larger(
		whole_words(a.held_scale) + whole_words(b.held_scale),
		whole_words(a.held_scale + b.held_scale + DIV_PRECISION_INCREMENT));

	if ((a.scale_varies || b.scale_varies) && held > DIGITS_PER_WORD)
		return refuse(t, "the digits of a quotient vary from row to row");
	return decimal_value(t,
						 sql_format(t,
									"(div(%s * 1e%d, nullif(%s, 0)) * 1e-%d)",
									a.sql, held, b.sql, held),
						 a.limit * pow(10, b.held_scale),
						 a.scale + DIV_PRECISION_INCREMENT, held);
}

/* In strict mode a zero divisor refuses the row; our NULL would pass it. */
static void
check_divisor(Translator *t, const Call *call)
{
	SqlValue divisor = call->arguments[1];

	if (t->in_check &&
		(divisor.literal == NULL ||
		 !(divisor.kind == VALUE_INTEGER || divisor.kind == VALUE_DECIMAL) ||
		 strpbrk(divisor.sql, "123456789") == NULL))
		refuse(t, "its divisor may be zero, which makes MySQL refuse the row");
}

static SqlValue
translate_division(Translator *t, const Call *call)
{
	SqlValue a;
	SqlValue b;

	check_divisor(t, call);
	if (take_operands(t, call, &a, &b) != VALUE_DOUBLE)
		return divide_exactly(t, a, b);
	return double_value(sql_format(t, "(%s / nullif(%s, 0))", a.sql, b.sql));
}

/* DIV and MOD, which both sides define by truncation. */
static SqlValue
translate_integer_division(Translator *t, const Call *call)
{
	SqlValue a;
	SqlValue b;
	ValueKind kind = take_operands(t, call, &a, &b);
	const char *sql = sql_format(t, "%s(%s::numeric, nullif(%s, 0))",
								 call->function->name, a.sql, b.sql);

	check_divisor(t, call);
	if (kind == VALUE_DOUBLE || is_quotient(a) || is_quotient(b))
		return refuse(t, "it takes %s of a float or a quotient",
					  call->function->sql);
	if (term_is_call(call->term, "div") && b.scale > 0 &&
		(t->context->ddl.mariadb || t->context->ddl.version < 80000))
		return refuse(t, "this server may cut the digits of DIV by a fraction");
	if (term_is_call(call->term, "div"))
		return integer_value(sql,
							 fmin(a.limit * pow(10, b.scale), 2 * INT8_LIMIT),
							 a.is_unsigned && b.is_unsigned);
	if (kind == VALUE_INTEGER)
		return integer_value(sql, fmin(a.limit, b.limit), a.is_unsigned);
	a = decimal_value(t, sql, b.limit, larger(a.scale, b.scale),
					  larger(a.scale, b.scale));
	a.odd_text = a.scale_varies = true;
	return a;
}

/* MySQL takes a negative number as unsigned, which would show in the result. */
static SqlValue
translate_bits(Translator *t, const Call *call)
{
	bool is_and = term_is_call(call->term, "&");
	SqlValue a;
	SqlValue b;

	if (take_operands(t, call, &a, &b) != VALUE_INTEGER ||
		fmax(a.limit, b.limit) >= INT8_LIMIT ||
		a.is_unsigned + b.is_unsigned < (is_and ? 1 : 2))
		return refuse(t, "it takes the bits of what may be negative or huge");
	return integer_value(sql_format(t, "(%s::bigint %s %s::bigint)", a.sql,
									call->function->sql, b.sql),
						 2 * fmax(a.limit, b.limit), true);
}

/* Unary minus and ABS(). */
static SqlValue
translate_signed(Translator *t, const Call *call)
{
	SqlValue a = as_number(t, call->arguments[0]);
	bool negates = term_is_call(call->term, "negate");
	SqlValue result;

	if (a.kind == VALUE_DOUBLE)
		a = as_double(t, a);
	result =
		with_sql(a, sql_format(t, negates ? "(-%s)" : "abs(%s)",
							   a.kind == VALUE_INTEGER ? widened(t, a, a.limit)
													   : a.sql));
	result.is_unsigned = !negates;
	if (negates && a.is_unsigned)
		result.literal = a.literal;
	return result;
}

static SqlValue
translate_sign(Translator *t, const Call *call)
{
	SqlValue a = as_number(t, call->arguments[0]);

	return integer_value(sql_format(t, "sign(%s)::int", a.sql), 1, false);
}

static SqlValue
whole_double(Translator *t, const char *function, SqlValue value)
{
	value = double_value(
		sql_format(t, "%s(%s)", function, as_double(t, value).sql));
	value.odd_text = !is_mysql_8(t);
	return value;
}

static SqlValue
translate_floor(Translator *t, const Call *call)
{
	SqlValue a = as_number(t, call->arguments[0]);
	const char *name = call->function->name;

	if (a.kind == VALUE_INTEGER)
		return with_sql(a, a.sql);
	if (a.kind == VALUE_DOUBLE)
		return whole_double(t, name, a);
	return integer_value(sql_format(t, "%s(%s)", name, a.sql), a.limit + 1,
						 a.is_unsigned);
}

/* ROUND() and TRUNCATE().  Both sides round a float's half to even. */
static SqlValue
translate_round(Translator *t, const Call *call)
{
	SqlValue a = as_number(t, call->arguments[0]);
	const char *name = call->function->sql;
	int digits = 0;
	int scale;
	SqlValue result;

	if ((call->count > 1 && !constant_integer(call->arguments[1], &digits)) ||
		digits < -MAX_SCALE || digits > MAX_SCALE ||
		(a.kind == VALUE_DOUBLE && digits != 0))
		return refuse(t, "it rounds a float, or to digits that vary");
	if (a.kind == VALUE_DOUBLE)
		return whole_double(t, name, a);

	if (a.kind == VALUE_INTEGER && digits < 0 && a.limit >= INT8_LIMIT)
		return refuse(t, "rounding a BIGINT may wrap around");

	/* MySQL 8 adds no digits that the value does not show. */
	if (is_mysql_8(t) && digits > a.scale)
		digits = a.scale;
	scale = a.kind == VALUE_INTEGER ? 0 : larger(digits, 0);
	result = decimal_value(
		t, sql_format(t, "%s(%s::numeric, %d)", name, a.sql, digits),
		2 * a.limit + 1, scale, scale);
	result.kind = a.kind;
	return result;
}

static SqlValue
translate_sqrt(Translator *t, const Call *call)
{
	const char *a = as_double(t, call->arguments[0]).sql;

	return double_value(
		sql_format(t, "sqrt(CASE WHEN %s >= 0 THEN %s END)", a, a));
}

static SqlValue
translate_power(Translator *t, const Call *call)
{
	return double_value(sql_format(t, "power(%s, %s)",
								   as_double(t, call->arguments[0]).sql,
								   as_double(t, call->arguments[1]).sql));
}

static SqlValue
translate_rand(Translator *t, const Call *call)
{
	return (SqlValue){
		.sql = "random()", .kind = VALUE_DOUBLE, .is_random = true};
}

/* A number that is too large becomes the largest that fits. */
static SqlValue
cast_to_decimal(Translator *t, const Call *call, SqlValue a)
{
	int precision;
	int scale;
	double limit;
	const char *sql;

	if (call->count != 3 || !constant_integer(call->arguments[1], &precision) ||
		!constant_integer(call->arguments[2], &scale) || scale < 0 ||
		scale > MAX_SCALE || precision < scale)
		return refuse(t, "the digits of a cast are not understood");
	limit = pow(10, precision - scale);
	sql = sql_format(t, "round(%s::numeric, %d)", a.sql, scale);
	if (a.limit >= limit)
	{
		const char *most =
			sql_format(t, "1e%d - 1e-%d", precision - scale, scale);

		if (t->in_check)
			refuse(t, "a cast may overflow, which makes MySQL refuse the row");
		sql = sql_format(t, "(sign(%s) * least(abs(%s), %s))", sql, sql, most);
	}
	return decimal_value(t, sql, fmin(limit, a.limit + 1), scale, scale);
}

SqlValue
cast_to_number(Translator *t, const Call *call)
{
	const char *type = call->term->word;
	bool to_unsigned = strcmp(type, "unsigned") == 0;
	SqlValue a;

	if (!to_unsigned && strcmp(type, "signed") != 0 &&
		strcmp(type, "decimal") != 0 && strcmp(type, "double") != 0)
		return refuse(t, "a cast to %s has no translation", type);
	a = as_number(t, call->arguments[0]);
	if (strcmp(type, "double") == 0)
		return as_double(t, a);
	if (a.kind == VALUE_DOUBLE)
		return refuse(t, "it casts a float to %s", type);
	if (strcmp(type, "decimal") == 0)
		return cast_to_decimal(t, call, a);
	if (to_unsigned ? !a.is_unsigned || a.limit > 2 * INT8_LIMIT
					: a.limit > INT8_LIMIT)
		return refuse(t, "a cast to %s may wrap around", type);
	return a.kind == VALUE_INTEGER
			   ? integer_value(a.sql, a.limit, a.is_unsigned)
			   : integer_value(sql_format(t, "round(%s, 0)", a.sql),
							   a.limit + 1, a.is_unsigned);
}

const Function number_functions[] = {
	{"+", 2, 2, translate_arithmetic, NULL},
	{"-", 2, 2, translate_arithmetic, NULL},
	{"*", 2, 2, translate_arithmetic, NULL},
	{"/", 2, 2, translate_division, NULL},
	{"div", 2, 2, translate_integer_division, "DIV"},
	{"mod", 2, 2, translate_integer_division, "MOD"},
	{"&", 2, 2, translate_bits, "&"},
	{"|", 2, 2, translate_bits, "|"},
	{"^", 2, 2, translate_bits, "#"},
	{"negate", 1, 1, translate_signed, NULL},
	{"abs", 1, 1, translate_signed, NULL},
	{"sign", 1, 1, translate_sign, NULL},
	{"floor", 1, 1, translate_floor, NULL},
	{"ceiling", 1, 1, translate_floor, NULL},
	{"round", 1, 2, translate_round, "round"},
	{"truncate", 2, 2, translate_round, "trunc"},
	{"sqrt", 1, 1, translate_sqrt, NULL},
	{"pow", 2, 2, translate_power, NULL},
	{"rand", 0, 0, translate_rand, NULL},
	{0}};
