/*
 * json_literal.c
 *		A JSON document as calls of JSON_OBJECT() and JSON_ARRAY().
 *
 * Its text would not do.  That turns a DECIMAL into a double and a date into a
 * string, and MySQL's JSON parser misreads the last digit of some doubles.
 */
#include "postgres.h"

#include <math.h>

#include "common/shortest_dec.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/numeric.h"

#include "binlog/json.h"
#include "client/source.h"
#include "common/glue.h"
#include "script/literal.h"
#include "script/number.h"

#define MYSQL_JSON_MAX_DEPTH 100
#define MYSQL_DECIMAL_DIGITS 65
#define MYSQL_DECIMAL_SCALE 30

/* See append_temporal(). */
#define KEEPS_HOURS "JSON_ARRAY(TIME'32:00:00') LIKE '%32%'"

typedef struct JsonWriter
{
	StringInfo sql;
	const TableColumn *column;
	const ServerInfo *server; /* only for a binary document */
	int depth;
	bool needs_comma;
} JsonWriter;

/* A document that is one scalar is taken out of an array. */
static void
begin_scalar(JsonWriter *writer)
{
	if (writer->depth == 0)
		appendStringInfoString(writer->sql, "JSON_EXTRACT(JSON_ARRAY(");
	else if (writer->needs_comma)
		appendStringInfoString(writer->sql, ", ");
}

static void
end_scalar(JsonWriter *writer)
{
	if (writer->depth == 0)
		appendStringInfoString(writer->sql, "), '$[0]')");
	writer->needs_comma = true;
}

static void
open_container(JsonWriter *writer, bool is_object)
{
	if (++writer->depth > MYSQL_JSON_MAX_DEPTH)
		raise_unwritable(writer->column, "The document is nested too deeply.");
	appendStringInfo(writer->sql, "%sJSON_%s(", writer->needs_comma ? ", " : "",
					 is_object ? "OBJECT" : "ARRAY");
	writer->needs_comma = false;
}

static void
close_container(JsonWriter *writer)
{
	appendStringInfoChar(writer->sql, ')');
	writer->depth--;
	writer->needs_comma = true;
}

/*
 * MySQL 8.4 and older turn each 32 hours of a TIME into 24 as they put it in a
 * document.  The statement tests for that, and then makes up for it.
 */
static void
append_temporal(StringInfo sql, const JsonItem *item)
{
	bool is_time = item->type == LOGGED_TIME || item->type == LOGGED_OLD_TIME;
	Temporal stretched = item->temporal;
	char written[TEMPORAL_TEXT_SIZE];
	char other[TEMPORAL_TEXT_SIZE];

	temporal_format(&item->temporal, item->type, TEMPORAL_MAX_SCALE, written);
	stretched.hour += stretched.hour / 24 * (32 - 24);

	/* At the end of TIME's range, leave the last day in the remainder. */
	if (stretched.hour >= MYSQL_TIME_MAX_HOURS && item->temporal.hour % 24 < 8)
		stretched.hour -= 32 - 24;
	if (is_time && item->temporal.hour >= 32 &&
		stretched.hour <= MYSQL_TIME_MAX_HOURS)
	{
		temporal_format(&stretched, item->type, TEMPORAL_MAX_SCALE, other);
		appendStringInfo(sql, "CAST(IF(%s, '%s', '%s') AS TIME(6))",
						 KEEPS_HOURS, written, other);
	}
	else
		appendStringInfo(sql, "CAST('%s' AS %s)", written,
						 item->type == LOGGED_DATE ? "DATE"
						 : is_time				   ? "TIME(6)"
												   : "DATETIME(6)");
}

static void
append_opaque(JsonWriter *writer, const JsonItem *item)
{
	/* MySQL 5.7 gives a type of its own to each way of writing bytes. */
	if ((item->type == LOGGED_BIT || item->type == LOGGED_VAR_STRING) &&
		writer->server->version < 80000)
	{
		char *digits = palloc0(2 * item->length + 1);

		hex_encode((const char *) item->data, item->length, digits);
		appendStringInfo(writer->sql,
						 item->type == LOGGED_BIT ? "X'%s'"
												  : "CAST(X'%s' AS BINARY)",
						 digits);
	}
	else if (item->type == LOGGED_VARCHAR)
		append_mysql_string(writer->sql, "binary", item->data, item->length);
	else
		raise_unwritable(
			writer->column,
			psprintf(
				"The document holds a binary value of type %d, which no literal has.",
				(int) item->type));
}

bool
json_changes_when_stored(const char *literal)
{
	return strstr(literal, KEEPS_HOURS) != NULL;
}

static void
put_scalar(JsonWriter *writer, const JsonItem *item)
{
	StringInfo sql = writer->sql;

	begin_scalar(writer);
	switch (item->kind)
	{
		case JSON_ITEM_KEY:
		case JSON_ITEM_STRING:
			append_string_literal(sql, "utf8mb4", item->data, item->length);
			break;
		case JSON_ITEM_BOOLEAN:
			appendStringInfoString(sql, item->boolean ? "TRUE" : "FALSE");
			break;
		case JSON_ITEM_SIGNED:
			append_signed(sql, item->signed_value);
			break;
		case JSON_ITEM_UNSIGNED:
			appendStringInfo(sql, "CAST(" UINT64_FORMAT " AS UNSIGNED)",
							 (uint64) item->unsigned_value);
			break;
		case JSON_ITEM_DOUBLE:
			append_double_literal(sql, item->double_value);
			break;
		case JSON_ITEM_DECIMAL:
			append_decimal(sql, &item->decimal);
			if (item->decimal.scale == 0)
				appendStringInfoChar(sql, '.');
			break;
		case JSON_ITEM_TEMPORAL:
			append_temporal(sql, item);
			break;
		case JSON_ITEM_OPAQUE:
			append_opaque(writer, item);
			break;
		default:
			appendStringInfoString(sql, NULL_LITERAL);
			break;
	}
	end_scalar(writer);
}

void
append_binary_json(StringInfo sql, const ServerInfo *server,
				   const TableColumn *column, const Cell *cell)
{
	JsonWriter writer = {.server = server, .sql = sql, .column = column};
	JsonWalk walk;
	JsonItem item;
	Failure failure;

	json_walk_begin(&walk, cell->data, cell->length);
	for (;;)
	{
		CHECK_FOR_INTERRUPTS();
		if (!json_walk_next(&walk, &item, &failure))
			raise_failure(&failure);
		if (item.kind == JSON_ITEM_END)
			return;
		if (item.kind == JSON_ITEM_BEGIN_OBJECT ||
			item.kind == JSON_ITEM_BEGIN_ARRAY)
			open_container(&writer, item.kind == JSON_ITEM_BEGIN_OBJECT);
		else if (item.kind == JSON_ITEM_END_OBJECT ||
				 item.kind == JSON_ITEM_END_ARRAY)
			close_container(&writer);
		else
			put_scalar(&writer, &item);
	}
}

static bool
double_holds(double value, Numeric number)
{
	return isfinite(value) &&
		   DatumGetBool(DirectFunctionCall2(
			   numeric_eq, NumericGetDatum(number),
			   DirectFunctionCall3(
				   numeric_in,
				   CStringGetDatum(double_to_shortest_decimal(value)),
				   ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1))));
}

/* As the type that MySQL's parser would choose, unless that loses digits. */
static void
put_number(JsonWriter *writer, Numeric number)
{
	char *digits = DatumGetCString(
		DirectFunctionCall1(numeric_out, NumericGetDatum(number)));
	const char *point = strchr(digits, '.');
	double value = strtod(digits, NULL);
	bool has_final_zero = point != NULL && digits[strlen(digits) - 1] == '0';
	bool fits_decimal =
		strlen(digits) <= MYSQL_DECIMAL_DIGITS &&
		(point == NULL || strlen(point + 1) <= MYSQL_DECIMAL_SCALE);
	bool is_integer = point == NULL && value >= (double) PG_INT64_MIN &&
					  value <= (double) PG_UINT64_MAX;

	begin_scalar(writer);
	if (!is_integer && !(has_final_zero && fits_decimal) &&
		double_holds(value, number))
		append_double_literal(writer->sql, value);
	else if (fits_decimal)
		appendStringInfoString(writer->sql, digits);
	else
		raise_unwritable(writer->column,
						 "The document holds a number with too many digits.");
	end_scalar(writer);
}

static void
put_jsonb_scalar(JsonWriter *writer, const JsonbValue *value)
{
	JsonItem item = {.kind = JSON_ITEM_NULL};

	if (value->type == jbvNumeric)
	{
		put_number(writer, value->val.numeric);
		return;
	}
	if (value->type == jbvBool)
		item = (JsonItem){.kind = JSON_ITEM_BOOLEAN,
						  .boolean = value->val.boolean};
	else if (value->type == jbvString)
	{
		const char *utf8 =
			to_utf8(pnstrdup(value->val.string.val, value->val.string.len));

		item.kind = JSON_ITEM_STRING;
		item.data = (const uint8 *) utf8;
		item.length = strlen(utf8);
	}
	put_scalar(writer, &item);
}

void
append_jsonb(StringInfo sql, const TableColumn *column, Jsonb *document)
{
	JsonWriter writer = {.sql = sql, .column = column};
	JsonbIterator *iterator = JsonbIteratorInit(&document->root);
	JsonbIteratorToken token;
	JsonbValue value;

	while ((token = JsonbIteratorNext(&iterator, &value, false)) != WJB_DONE)
	{
		CHECK_FOR_INTERRUPTS();
		if (token == WJB_KEY || token == WJB_VALUE || token == WJB_ELEM)
			put_jsonb_scalar(&writer, &value);
		else if (JB_ROOT_IS_SCALAR(document))
			continue;
		else if (token == WJB_BEGIN_OBJECT || token == WJB_BEGIN_ARRAY)
			open_container(&writer, token == WJB_BEGIN_OBJECT);
		else
			close_container(&writer);
	}
}
