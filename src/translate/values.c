/*
 * values.c
 *		The types that MySQL gives to values, and its conversions between them.
 *
 * MySQL converts anything to anything, reading '3 apples' as 3.  Only the
 * conversions that PostgreSQL can do in the same way are here.
 */
#include <math.h>

#include "schema/charsets.h"
#include "translate/translator.h"

static const char *const kind_names[] = {[VALUE_NULL] = "NULL",
										 [VALUE_BOOLEAN] = "a condition",
										 [VALUE_INTEGER] = "an integer",
										 [VALUE_DECIMAL] = "a decimal",
										 [VALUE_DOUBLE] = "a float",
										 [VALUE_TEXT] = "text",
										 [VALUE_BYTES] = "a binary string",
										 [VALUE_DATE] = "a date",
										 [VALUE_DATETIME] = "a datetime",
										 [VALUE_TIMESTAMP] = "a timestamp",
										 [VALUE_JSON] = "JSON",
										 [VALUE_OTHER] = "a special type"};

static SqlValue
refuse_conversion(Translator *t, SqlValue value, const char *use)
{
	if (value.column != NULL)
		return refuse(t, "it uses column %s (%s) as %s", value.column->name,
					  kind_names[value.kind], use);
	return refuse(t, "it uses %s as %s",
				  is_quotient(value) ? "a quotient" : kind_names[value.kind],
				  use);
}

static ValueKind
column_kind(const TableColumn *column)
{
	if (column_is_integer(column) || column->type == COLUMN_YEAR)
		return VALUE_INTEGER;
	if (column_is_string(column) || column->type == COLUMN_ENUM)
		return !charset_is(column->charset, "binary") ? VALUE_TEXT
			   : column_is_string(column)			  ? VALUE_BYTES
													  : VALUE_OTHER;
	switch (column->type)
	{
		case COLUMN_DECIMAL:
			return VALUE_DECIMAL;
		case COLUMN_FLOAT:
		case COLUMN_DOUBLE:
			/* MySQL compares a DOUBLE(m,d) only to its d digits. */
			return column->length == 0 ? VALUE_DOUBLE : VALUE_OTHER;
		case COLUMN_DATE:
			return VALUE_DATE;
		case COLUMN_DATETIME:
			return VALUE_DATETIME;
		case COLUMN_TIMESTAMP:
			return VALUE_TIMESTAMP;
		case COLUMN_JSON:
			return VALUE_JSON;
		default:
			return VALUE_OTHER;
	}
}

SqlValue
column_value(const TableColumn *column, const char *sql)
{
	SqlValue value = {.sql = sql,
					  .kind = column_kind(column),
					  .column = column,
					  .is_unsigned = column->is_unsigned,
					  .scale = column->scale,
					  .held_scale = column->scale,
					  .odd_text =
						  column->zerofill || column->type == COLUMN_YEAR,
					  .collation = column->collation,
					  .coercibility = COERCIBLE_COLUMN};

	if (column_is_integer(column))
		value.limit =
			ldexp(1, column_integer_bits(column) - !value.is_unsigned);
	else if (column->type == COLUMN_DECIMAL)
		value.limit = pow(10, (double) column->length - column->scale);
	else if (column->type == COLUMN_YEAR)
		value.limit = INT16_MAX;
	return value;
}

SqlValue
boolean_value(const char *sql)
{
	return (SqlValue){.sql = sql, .kind = VALUE_BOOLEAN};
}

SqlValue
integer_value(const char *sql, double limit, bool is_unsigned)
{
	return (SqlValue){.sql = sql,
					  .kind = VALUE_INTEGER,
					  .limit = limit,
					  .is_unsigned = is_unsigned};
}

SqlValue
text_value(Translator *t, const char *sql)
{
	return (SqlValue){.sql = sql,
					  .kind = VALUE_TEXT,
					  .collation = t->context->literal_collation,
					  .coercibility = COERCIBLE_LITERAL};
}

/* Another value of the same type. */
SqlValue
with_sql(SqlValue value, const char *sql)
{
	value.sql = sql;
	value.literal = NULL;
	value.column = NULL;
	value.separator = NULL;
	return value;
}

bool
is_number(SqlValue value)
{
	return value.kind >= VALUE_BOOLEAN && value.kind <= VALUE_DOUBLE;
}

bool
is_moment(SqlValue value)
{
	return value.kind >= VALUE_DATE && value.kind <= VALUE_TIMESTAMP;
}

bool
is_quotient(SqlValue value)
{
	return value.kind == VALUE_DECIMAL && value.held_scale > value.scale;
}

bool
constant_integer(SqlValue value, int *number)
{
	if (value.kind != VALUE_INTEGER || value.literal == NULL ||
		value.limit >= INT4_LIMIT)
		return false;
	*number = value.is_unsigned ? (int) value.limit : -(int) value.limit;
	return true;
}

/* An integer, a decimal or a double.  A string of digits is a double. */
SqlValue
as_number(Translator *t, SqlValue value)
{
	Bytes text = value.literal ? value.literal->string : (Bytes){0};

	if (value.kind == VALUE_NULL)
		return integer_value("NULL::int", 0, true);
	if (value.kind == VALUE_BOOLEAN)
		return integer_value(sql_format(t, "%s::int", value.sql), 1, true);
	if (value.kind == VALUE_TEXT && text.length > 0 && text.length < 10 &&
		strspn(text.data, "0123456789") == text.length)
		return (SqlValue){.sql = sql_format(t, "%s::float8", text.data),
						  .kind = VALUE_DOUBLE};
	return is_number(value) ? value : refuse_conversion(t, value, "a number");
}

SqlValue
as_double(Translator *t, SqlValue value)
{
	value = as_number(t, value);
	if (is_quotient(value))
		return refuse_conversion(t, value, "a float");
	if (value.kind == VALUE_DOUBLE && value.odd_text)
		return refuse(
			t,
			"this server cuts digits off what it computes from a rounded float");
	if (value.kind != VALUE_DOUBLE || value.column != NULL)
		value.sql = sql_format(t, "%s::float8", value.sql);
	return (SqlValue){.sql = value.sql, .kind = VALUE_DOUBLE};
}

const char *
as_condition(Translator *t, SqlValue value)
{
	if (value.kind == VALUE_BOOLEAN)
		return value.sql;
	if (is_quotient(value))
		return refuse_conversion(t, value, "a condition").sql;
	return sql_format(t, "(%s <> 0)", as_number(t, value).sql);
}

/* A position or a length, as the integer that PostgreSQL's functions take. */
const char *
as_count(Translator *t, SqlValue value)
{
	value = as_number(t, value);
	if (value.kind != VALUE_INTEGER || value.limit > INT4_LIMIT)
		return refuse(t, "a position or length is not a small integer").sql;
	return value.literal ? value.sql : sql_format(t, "%s::int", value.sql);
}

SqlValue
as_text(Translator *t, SqlValue value)
{
	SqlValue text = text_value(t, "NULL::text");

	if (value.kind == VALUE_TEXT)
		return value;
	if (value.odd_text || is_quotient(value))
		return refuse_conversion(t, value, "text");
	if (value.kind == VALUE_BOOLEAN || value.kind == VALUE_INTEGER)
		text.sql = sql_format(t, "%s::text", as_number(t, value).sql);
	else if (value.kind == VALUE_DECIMAL)
		text.sql = sql_format(t, "round(%s, %d)::text", value.sql, value.scale);
	else if (is_moment(value) && value.scale == 0)
		text.sql =
			sql_format(t, "to_char(%s::timestamp, 'YYYY-MM-DD%s')", value.sql,
					   value.kind == VALUE_DATE ? "" : " HH24:MI:SS");
	else if (value.kind != VALUE_NULL)
		return refuse_conversion(t, value, "text");
	text.coercibility = COERCIBLE_NUMBER;
	return text;
}

/* Whether the text begins as the form does, with a digit for each "9". */
static bool
has_form(Bytes text, const char *form)
{
	for (size_t i = 0; i < text.length; i++)
		if (form[i] == '9' ? text.data[i] < '0' || text.data[i] > '9'
						   : form[i] == '\0' || text.data[i] != form[i])
			return false;
	return true;
}

/* A date or a datetime.  A TIMESTAMP is read in the session's zone. */
SqlValue
as_moment(Translator *t, SqlValue value)
{
	Bytes text = value.literal ? value.literal->string : (Bytes){0};
	size_t date = strlen("9999-99-99");
	size_t seconds = strlen("9999-99-99 99:99:99");

	if (value.kind == VALUE_TIMESTAMP || value.kind == VALUE_NULL)
		return (SqlValue){.sql = sql_format(t, "%s::timestamp", value.sql),
						  .kind = VALUE_DATETIME,
						  .scale = value.scale};
	if (is_moment(value))
		return value;
	if (value.kind != VALUE_TEXT ||
		(text.length != date && text.length < seconds) ||
		!has_form(text, "9999-99-99 99:99:99.999999"))
		return refuse_conversion(t, value, "a date");
	if (strncmp(text.data, "0000", 4) == 0 || strstr(text.data, "-00") != NULL)
		return refuse(t, "the date %s does not exist here", text.data);
	return (SqlValue){
		.sql = sql_format(t, "%s::%s", value.sql,
						  text.length == date ? "date" : "timestamp"),
		.kind = text.length == date ? VALUE_DATE : VALUE_DATETIME,
		.scale = text.length > seconds ? (int) (text.length - seconds - 1) : 0};
}

/* As a SELECT returns it. */
SqlValue
as_shown(Translator *t, SqlValue value)
{
	if (value.kind == VALUE_BOOLEAN)
		return as_number(t, value);
	if (value.kind == VALUE_DECIMAL && value.column == NULL)
	{
		value = with_sql(
			value, sql_format(t, "round(%s, %d)", value.sql, value.scale));
		value.held_scale = value.scale;
	}
	return value;
}

/* Between equally strong collations MySQL has rules that are not known here. */
void
merge_collation(SqlValue *into, SqlValue other)
{
	if (other.coercibility < into->coercibility)
	{
		into->coercibility = other.coercibility;
		into->collation = other.collation;
	}
	else if (other.coercibility == into->coercibility &&
			 !same_string(other.collation, into->collation))
		into->collation = NULL;
}

static ValueKind
common_kind(Translator *t, const SqlValue *values, int count)
{
	SqlValue common = {0};

	for (int i = 0; i < count; i++)
	{
		SqlValue value = values[i];

		if (value.kind == VALUE_OTHER)
			refuse_conversion(t, value, "one of several results");
		else if (value.kind == VALUE_NULL || value.kind == common.kind)
			continue;
		else if (common.kind == VALUE_NULL)
			common = value;
		else if (is_number(value) && is_number(common))
			common.kind = value.kind > common.kind ? value.kind : common.kind;
		else if (is_moment(value) && is_moment(common))
			common.kind = VALUE_DATETIME;
		else
			common.kind = VALUE_TEXT;
	}
	return common.kind;
}

static SqlValue
as_kind(Translator *t, SqlValue value, ValueKind kind)
{
	if (value.kind == VALUE_NULL)
		return value;
	switch (kind)
	{
		case VALUE_INTEGER:
		case VALUE_DECIMAL:
			return as_number(t, value);
		case VALUE_DOUBLE:
			return as_double(t, value);
		case VALUE_TEXT:
			return as_text(t, value);
		case VALUE_DATETIME:
			return as_moment(t, value);
		default:
			return value;
	}
}

/*
 * Converts the results of a choice, such as IF(), to their common type, and
 * returns that type.
 */
SqlValue
unify(Translator *t, SqlValue *values, int count)
{
	SqlValue type = {.sql = "",
					 .kind = common_kind(t, values, count),
					 .is_unsigned = true,
					 .coercibility = COERCIBLE_NUMBER + 1};
	const SqlValue *last = NULL;

	for (int i = 0; i < count; i++)
	{
		SqlValue value = values[i] = as_kind(t, values[i], type.kind);

		if (value.kind == VALUE_NULL)
			continue;

		/* The servers disagree on whose digits such a result prints. */
		type.odd_text |=
			value.odd_text || (last != NULL && (last->scale != value.scale ||
												last->kind != value.kind));
		type.scale_varies |=
			value.scale_varies ||
			(last != NULL && last->held_scale != value.held_scale);
		type.limit = fmax(type.limit, value.limit);
		type.is_unsigned &= value.is_unsigned;
		type.scale = value.scale > type.scale ? value.scale : type.scale;
		if (value.held_scale > type.held_scale)
			type.held_scale = value.held_scale;
		merge_collation(&type, value);
		last = &values[i];
	}
	for (int i = 0; i < count; i++)
		if (is_quotient(values[i]) && values[i].scale < type.scale)
			refuse(t, "it chooses between a quotient and a finer number");
	type.odd_text &= type.kind != VALUE_TEXT;
	return type;
}
