/*
 * leads_back.c
 *		Whether a value of a type that the user has chosen is still the
 *		source's.
 *
 * Only our converter defines what such a column should hold, so it cannot be
 * its own judge: it makes 501 of '00501' every time.  Here SQL takes the local
 * value back to the mapped type, and compares it with what MySQL has printed.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "verify/leads_back.h"

/* An SQL expression, and its type. */
typedef struct Operand
{
	const char *sql;
	Oid type;
} Operand;

static const char *
cast(const char *sql, Oid type)
{
	return psprintf("(%s)::%s", sql, type_sql((PgType){type, -1}));
}

/* By its output function, which a cast to text need not be. */
static const char *
printed(Operand value)
{
	return value.type == BPCHAROID ? cast(value.sql, TEXTOID)
								   : psprintf("concat(%s)", value.sql);
}

static char *
equal_sql(const char *a, const char *b)
{
	return psprintf("%s = %s", a, b);
}

static bool
is_of_category(Oid type, TYPCATEGORY category)
{
	return TypeCategory(type) == category;
}

static bool
has_cast_function(Oid from, Oid to)
{
	Oid function;

	return find_coercion_pathway(to, from, COERCION_EXPLICIT, &function) ==
		   COERCION_PATH_FUNC;
}

/* The reference has U+2400 for each NUL, which bytea keeps. */
static const char *
without_nuls(const char *bytes)
{
	return psprintf("replace(encode(%s, 'escape'), '\\000', '\\342\\220\\200')",
					bytes);
}

static char *
back_to_text(const TableColumn *column, Operand local, const char *source)
{
	if (local.type == BYTEAOID)
		return equal_sql(
			without_nuls(local.sql),
			without_nuls(psprintf("convert_to(%s, 'UTF8')", source)));

	/* These have several spellings of one value, or none but the label. */
	if (local.type == JSONBOID || local.type == UUIDOID ||
		column->type == COLUMN_ENUM)
		return equal_sql(
			printed(local),
			printed((Operand){cast(source, local.type), local.type}));
	return equal_sql(printed(local), source);
}

/* A float's text has all its digits, where its cast keeps 15. */
static const char *
as_number(Operand value)
{
	switch (value.type)
	{
		case BOOLOID:
			return cast(value.sql, INT4OID);
		case MONEYOID:
			return cast(value.sql, NUMERICOID);
		case BITOID:
			return psprintf(
				"(lpad(%s, 64, '0')::bit(64)::int8 + 18446744073709551616) %% 18446744073709551616",
				printed(value));
		default:
			return cast(printed(value), NUMERICOID);
	}
}

static bool
is_number(Oid type)
{
	return type == BOOLOID || type == BITOID ||
		   is_of_category(type, TYPCATEGORY_NUMERIC);
}

static char *
back_to_value(const TableColumn *column, Operand local, Operand source)
{
	bool is_geometry = column->type == COLUMN_GEOMETRY;
	bool is_json = local.type == JSONBOID || local.type == JSONOID;

	/* As text, a geometry is the hexadecimal digits of its EWKB. */
	if (is_geometry &&
		(is_json || is_of_category(local.type, TYPCATEGORY_STRING)))
		return psprintf("decode(btrim(%s, '\"'), 'hex') = %s", printed(local),
						cast(source.sql, BYTEAOID));

	if (local.type == BYTEAOID && source.type != BYTEAOID && !is_geometry)
		local =
			(Operand){psprintf("convert_from(%s, 'UTF8')", local.sql), TEXTOID};
	else if (local.type == TIMETZOID)
		local = (Operand){cast(local.sql, TIMEOID), TIMEOID};

	if (is_json)
		return equal_sql(cast(local.sql, JSONBOID),
						 psprintf("to_jsonb(%s)", source.sql));
	if (local.type == FLOAT8OID && source.type == FLOAT4OID)
		return equal_sql(local.sql, source.sql);
	if (is_number(local.type) && is_number(source.type))
		return equal_sql(as_number(local), as_number(source));
	if (local.type == UUIDOID && source.type == BYTEAOID)
		return equal_sql(psprintf("uuid_send(%s)", local.sql), source.sql);
	if (is_of_category(local.type, TYPCATEGORY_STRING))
		local.sql = source.type == TEXTARRAYOID
						? psprintf("string_to_array(%s, ',')", printed(local))
						: cast(printed(local), source.type);
	else if (has_cast_function(local.type, source.type))
		local.sql = cast(local.sql, source.type);
	else if (has_cast_function(source.type, local.type))
	{
		/* The user's own cast has no way back, so it is taken at its word. */
		source.sql = cast(source.sql, local.type);
	}
	return psprintf("concat(%s) = concat(%s)", local.sql, source.sql);
}

/* With a space after each byte, so that replace() cannot match across two. */
static const char *
spaced_hex(const char *bytes)
{
	return psprintf(
		"replace(regexp_replace(encode(%s, 'hex'), '..', '\\& ', 'g'), '00 ', 'e2 90 80 ')",
		bytes);
}

static char *
back_to_bytes(Reading reading, Operand local, const char *source)
{
	if (reading == READ_AS_PADDED_UTF8)
		source = psprintf("rtrim(%s, '\\x00'::bytea)", source);
	return psprintf(
		"(convert_to(%s, 'UTF8') = %s OR %s = %s)", printed(local), source,
		spaced_hex(psprintf("convert_to(%s, 'UTF8')", printed(local))),
		spaced_hex(source));
}

char *
leads_back_sql(const ConvertContext *context, const TableColumn *column,
			   Oid type, const char *local, const char *source)
{
	Oid mapped = mapped_type(column).oid;
	Operand value = {cast(local, getBaseType(type)), getBaseType(type)};

	/* A FLOAT comes as a double, which a real may refuse to read. */
	Operand original = {
		cast(mapped == FLOAT4OID ? cast(source, FLOAT8OID) : source, mapped),
		mapped};
	Reading reading = reading_of(context, column, type);
	char *equal;

	if (shifts_times(context, column, type))
		value = (Operand){psprintf("(%s AT TIME ZONE %s)", value.sql,
								   quote_literal_cstr(context->time_zone)),
						  TIMESTAMPOID};
	if (reads_utf8(reading))
		equal = back_to_bytes(reading, value, original.sql);
	else if (is_of_category(mapped, TYPCATEGORY_STRING))
		equal = back_to_text(column, value, source);
	else
		equal = back_to_value(column, value, original);

	/* The reference has NULL for an invalid date, which text can hold. */
	return psprintf(
		"CASE WHEN %s IS NULL THEN %s OR %s IS NULL ELSE %s IS NOT NULL AND %s END",
		source, is_of_category(mapped, TYPCATEGORY_DATETIME) ? "true" : "false",
		local, local, equal);
}
