/*
 * condition.c
 *		A comparison of a column with values, as MySQL's SQL.
 *
 * PostgreSQL tests each row again, so the server may send too many, but never
 * too few.  Strings are therefore only tested for equality, which a collation
 * can widen but not narrow.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/string.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "common/compat.h"
#include "common/glue.h"
#include "snapshot/condition.h"
#include "value/convert.h"

/* A longer number is compared as a double. */
#define MAX_EXACT_DIGITS 30

/* Well below the smallest default of max_allowed_packet. */
#define MAX_CONDITION_BYTES (1024 * 1024)

Oid
condition_type_class(Oid type)
{
	switch (type)
	{
		case INT2OID:
		case INT4OID:
		case INT8OID:
		case NUMERICOID:
			return NUMERICOID;
		case TEXTOID:
		case VARCHAROID:
			return TEXTOID;
		case BYTEAOID:
		case UUIDOID:
		case DATEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return type;
		default:
			return InvalidOid;
	}
}

static char *
output_text(Oid type, Datum value)
{
	Oid output;
	bool is_varlena;

	getTypeOutputInfo(type, &output, &is_varlena);
	return OidOutputFunctionCall(output, value);
}

/* This and the next two return false if there is no such literal. */
static bool
append_number(StringInfo sql, Oid type, Datum value)
{
	char *number = output_text(type, value);

	appendStringInfoString(sql, number);
	return strlen(number) <= MAX_EXACT_DIGITS &&
		   strspn(number, "-.0123456789") == strlen(number);
}

static bool
append_text(StringInfo sql, const TableColumn *column, Datum value)
{
	const char *utf8 = to_utf8(TextDatumGetCString(value));
	const char *charset = column->charset;
	bool is_ascii = pg_is_ascii(utf8);

	/*
	 * Other charsets can have two codes for a character.  U+2400, U+FFFD and
	 * "?" may stand for what could not be converted.
	 */
	if (charset == NULL || column->collation == NULL ||
		pg_encoding_verifymbstr(PG_UTF8, utf8, (int) strlen(utf8)) <
			(int) strlen(utf8) ||
		strstr(utf8, "\xe2\x90\x80") || strstr(utf8, "\xef\xbf\xbd") ||
		(strncmp(charset, "utf", 3) != 0 && strcmp(charset, "latin1") != 0 &&
		 (!is_ascii || strpbrk(utf8, "?\\~") || strcmp(charset, "swe7") == 0)))
		return false;

	/* A literal takes the column's collation, if its charset can hold it. */
	if (!is_ascii && strcmp(charset, "utf8mb4") != 0)
	{
		appendStringInfoString(sql, "CONVERT(");
		append_mysql_string(sql, "utf8mb4", utf8, strlen(utf8));
		appendStringInfoString(sql, " USING ");
		append_mysql_identifier(sql, charset);
		appendStringInfoString(sql, ") COLLATE ");
		append_mysql_identifier(sql, column->collation);
	}
	else
		append_mysql_string(sql, "utf8mb4", utf8, strlen(utf8));
	return true;
}

/* The session is in UTC.  Times near the type's limits are left alone. */
static bool
append_time(StringInfo sql, const TableColumn *column, Datum value)
{
	bool is_zoned = column->type == COLUMN_TIMESTAMP;
	struct pg_tm time = {0};
	fsec_t fraction = 0;

	if (column->type == COLUMN_DATE)
	{
		if (DATE_NOT_FINITE(DatumGetDateADT(value)))
			return false;
		j2date(DatumGetDateADT(value) + POSTGRES_EPOCH_JDATE, &time.tm_year,
			   &time.tm_mon, &time.tm_mday);
	}
	else if (TIMESTAMP_NOT_FINITE(DatumGetTimestamp(value)) ||
			 timestamp2tm(DatumGetTimestamp(value), NULL, &time, &fraction,
						  NULL, NULL) != 0)
		return false;
	appendStringInfo(sql, "'%04d-%02d-%02d", time.tm_year, time.tm_mon,
					 time.tm_mday);
	if (column->type != COLUMN_DATE)
		appendStringInfo(sql, " %02d:%02d:%02d", time.tm_hour, time.tm_min,
						 time.tm_sec);
	if (fraction != 0)
		appendStringInfo(sql, ".%06d", fraction);
	appendStringInfoChar(sql, '\'');

	/* The server may round a fraction to the column's digits. */
	return (fraction == 0 || column->scale == 6) &&
		   time.tm_year >= (is_zoned ? 1971 : 1000) &&
		   time.tm_year <= (is_zoned ? 2037 : 9999);
}

static bool
append_literal(StringInfo sql, const TableColumn *column,
			   const Condition *condition, Datum value)
{
	Oid class = condition_type_class(condition->type);
	bytea *bytes;

	if (class == NUMERICOID)
		return (column_is_integer(column) || column->type == COLUMN_DECIMAL) &&
			   append_number(sql, condition->type, value);
	if (class != condition_type_class(mapped_type(column).oid))
		return false;
	if (class == DATEOID || class == TIMESTAMPOID || class == TIMESTAMPTZOID)
		return append_time(sql, column, value);
	if (strcmp(condition->op, "=") != 0)
		return false;
	if (class == UUIDOID)
	{
		appendStringInfo(sql, "'%s'", output_text(UUIDOID, value));
		return true;
	}
	if (!column_is_string(column))
		return false;
	if (class == TEXTOID)
		return append_text(sql, column, value);
	bytes = DatumGetByteaPP(value);
	append_mysql_string(sql, "binary", VARDATA_ANY(bytes),
						VARSIZE_ANY_EXHDR(bytes));
	return true;
}

void
append_condition(StringInfo sql, const TableColumn *column,
				 const Condition *condition)
{
	int start = sql->len;
	bool is_list = condition->nvalues > 1;

	Assert(!is_list || strcmp(condition->op, "=") == 0);
	if (condition->nvalues == 0)
	{
		appendStringInfoString(sql, " AND FALSE");
		return;
	}
	appendStringInfoString(sql, " AND ");
	append_mysql_identifier(sql, column->name);
	appendStringInfo(sql, " %s (", is_list ? "IN" : condition->op);
	for (int i = 0; i < condition->nvalues; i++)
	{
		if (!append_literal(sql, column, condition, condition->values[i]) ||
			sql->len > MAX_CONDITION_BYTES)
		{
			sql->data[sql->len = start] = '\0';
			return;
		}
		appendStringInfoChar(sql, i + 1 < condition->nvalues ? ',' : ')');
	}
}
