/*
 * printed.c
 *		A column's values as text that both servers print alike.
 *
 * A pair of types is listed here only if equal text means an equal value, in
 * the sense of reference.c and leads_back.c.  The converse need not hold: a
 * value that is spelled in another way, or was replaced, only makes its range's
 * checksums differ, and the rows are then compared.  As there, our decoder has
 * no part in it.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "verify/printed.h"
#include "verify/reference.h"

/* Each side's SQL, with @ for the column.  Without "source" there is none. */
typedef struct Spelling
{
	const char *source;
	const char *local;
} Spelling;

#define AS_UTF8 "CONVERT(@ USING utf8mb4)"

static Spelling
spelled_if(bool condition, const char *source, const char *local)
{
	return (Spelling){condition ? source : NULL, local};
}

static bool
is_text(Oid type)
{
	return type == TEXTOID || type == VARCHAROID;
}

static Spelling
spell_integer(const char *source, Oid type)
{
	return spelled_if(type == INT2OID || type == INT4OID || type == INT8OID ||
						  type == NUMERICOID || type == BOOLOID ||
						  is_text(type),
					  source, type == BOOLOID ? "@::int4" : "@");
}

/*
 * Both print the fewest digits that lead back, but choose exponents apart.
 * MySQL does so only for a plain DOUBLE column, and rounds an expression to 22
 * characters.  A value that loses digits there is given a text that matches
 * none.
 */
static Spelling
spell_float(const TableColumn *column, Oid type)
{
	bool is_plain = column->type == COLUMN_DOUBLE && column->length == 0 &&
					!column->zerofill;

	return spelled_if(
		type == FLOAT8OID ||
			(type == FLOAT4OID && column->type == COLUMN_FLOAT),
		is_plain ? "@"
				 : "IF(CONCAT(@ * 1e0) + 0e0 = @ * 1e0, CONCAT(@ * 1e0), '?')",
		"CASE WHEN abs(@::float8) >= 1e-15 AND abs(@::float8) < 1e15 THEN @::float8::text::numeric::text "
		"ELSE replace(@::float8::text, 'e+', 'e') END");
}

/* PostgreSQL prints a fraction of a second without its trailing zeros. */
static const char *
trimmed_time(const TableColumn *column)
{
	return column->scale == 0
			   ? "@"
			   : "TRIM(TRAILING '.' FROM TRIM(TRAILING '0' FROM @))";
}

static Spelling
spell_string(const TableColumn *column, Oid type)
{
	if (is_binary_string(column))
		return spelled_if(type == BYTEAOID || type == UUIDOID, "HEX(@)",
						  type == UUIDOID ? "uuid_send(@)" : "@");
	if (type == BYTEAOID)
		return (Spelling){"HEX(" AS_UTF8 ")", "@"};
	if (type == UUIDOID)
		return (Spelling){"LOWER(" AS_UTF8 ")", "@"};
	return spelled_if(is_text(type) || type_is_enum(type), AS_UTF8, "@");
}

/*
 * Different arrays can join to one string, as {a,b} and {"a,b"} do.  All but
 * the one that splitting gives are spelled as a SET of 65 members.
 */
static Spelling
spell_set(Oid type)
{
	if (is_text(type))
		return (Spelling){AS_UTF8, "@"};
	return spelled_if(
		type == TEXTARRAYOID, AS_UTF8,
		"CASE WHEN @::text = string_to_array(array_to_string(@, ','), ',')::text COLLATE \"C\" "
		"THEN array_to_string(@, ',') WHEN @ IS NOT NULL THEN repeat(',', 64) END");
}

static Spelling
spell(const TableColumn *column, PgType local)
{
	Oid type = local.oid;

	switch (column->type)
	{
		case COLUMN_TINYINT:
		case COLUMN_SMALLINT:
		case COLUMN_MEDIUMINT:
		case COLUMN_INT:
		case COLUMN_BIGINT:
			return spell_integer(column->zerofill ? "@ + 0" : "@", type);
		case COLUMN_YEAR:
			return spell_integer("@ + 0", type);
		case COLUMN_DECIMAL:
			return spelled_if(type == NUMERICOID || is_text(type),
							  column->zerofill ? "@ + 0" : "@", "@");
		case COLUMN_FLOAT:
		case COLUMN_DOUBLE:
			return spell_float(column, type);
		case COLUMN_BIT:
			if (type == BITOID && local.typmod == (int32) column->length)
				return (Spelling){
					psprintf("LPAD(BIN(@ + 0), %u, '0')", column->length), "@"};
			return spell_integer(is_text(type) ? NULL : "@ + 0", type);
		case COLUMN_DATE:
			return spelled_if(type == DATEOID, "@", "@");
		case COLUMN_TIME:
			return spelled_if(type == INTERVALOID || type == TIMEOID,
							  trimmed_time(column), "@");
		case COLUMN_DATETIME:
		case COLUMN_TIMESTAMP:
			if (type == TIMESTAMPTZOID)
				return (Spelling){
					psprintf("CONCAT(%s, '+00')", trimmed_time(column)), "@"};
			return spelled_if(type == TIMESTAMPOID, trimmed_time(column), "@");
		case COLUMN_CHAR:
		case COLUMN_VARCHAR:
		case COLUMN_TEXT:
		case COLUMN_ENUM:
			return spell_string(column, type);
		case COLUMN_SET:
			return spell_set(type);
		case COLUMN_JSON:
			return spelled_if(type == JSONBOID, AS_UTF8, "@");
		case COLUMN_UUID:
			return spelled_if(type == UUIDOID, AS_UTF8, "@");
		case COLUMN_INET4:
		case COLUMN_INET6:
			return spelled_if(type == INETOID, AS_UTF8, "@");
		case COLUMN_GEOMETRY:
		case COLUMN_VECTOR:
			break;
	}
	return (Spelling){0};
}

/* The same, by what the options say that the values mean. */
static Spelling
spell_as_read(const TableColumn *column, PgType local,
			  const ConvertContext *context)
{
	Reading reading = reading_of(context, column, local.oid);
	Spelling spelling = spell(column, local);

	if (reads_utf8(reading))
		return spelled_if(
			is_text(local.oid) || type_is_enum(local.oid),
			reading == READ_AS_UTF8 ? "@" : "TRIM(TRAILING X'00' FROM @)", "@");

	/*
	 * Bytes that equal the local text are valid UTF-8, and need no CONVERT().
	 */
	if (reading == READ_RECODED)
		return spelled_if(spelling.source != NULL &&
							  strcmp(spelling.source, AS_UTF8) == 0,
						  strcmp(context->latin1_holds, "utf8mb4") == 0
							  ? "@"
							  : recoded_sql(context),
						  spelling.local);

	/* Of the two moments of a repeated time, only the converter's counts. */
	if (shifts_times(context, column, local.oid))
	{
		char *zone = quote_literal_cstr(context->time_zone);

		return spelled_if(
			column->type == COLUMN_DATETIME, trimmed_time(column),
			psprintf(
				"CASE WHEN @ AT TIME ZONE %s AT TIME ZONE %s <> @ THEN 'infinity' ELSE @ AT TIME ZONE %s END",
				zone, zone, zone));
	}
	return spelling;
}

static char *
fill_in(const char *pattern, const char *column)
{
	StringInfo sql = makeStringInfo();

	for (const char *c = pattern; *c != '\0'; c++)
	{
		if (*c == '@')
			appendStringInfoString(sql, column);
		else
			appendStringInfoChar(sql, *c);
	}
	return sql->data;
}

bool
printed_column(const Binding *binding, int i, const ConvertContext *context,
			   PrintedColumn *printed)
{
	const TableColumn *column = &binding->def->columns[i];
	const Attribute *local = binding->columns[i].local;
	char *local_name = psprintf("t.%s", local->quoted);
	StringInfo name = makeStringInfo();
	PgType base = local->type;
	Spelling spelling;

	base.oid = getBaseTypeAndTypmod(base.oid, &base.typmod);
	if ((spelling = spell_as_read(column, base, context)).source == NULL)
		return false;
	if (base.oid != local->type.oid)
		local_name = psprintf("%s::%s", local_name, type_sql(base));
	append_mysql_identifier(name, column->name);
	*printed = (PrintedColumn){.text = fill_in(spelling.source, name->data),
							   .local = fill_in(spelling.local, local_name)};

	/* Zero dates, which are NULL here, are too common to leave to the rows. */
	if (is_date(column) && !binding->columns[i].in_key)
		printed->is_null = fill_in("IFNULL(YEAR(@), 0) = 0", name->data);
	else if (column->nullable)
		printed->is_null = fill_in("ISNULL(@)", name->data);
	return true;
}
