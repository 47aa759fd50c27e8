/*
 * value.c
 *		From a local value back to a literal of its source column.
 *
 * A value first becomes the cell that MySQL would return for it, within the
 * limits of the column.  The copy's own converter must then make the same value
 * of that cell.  So whatever types and options a table has, a value either goes
 * back exactly or is refused.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "common/glue.h"
#include "fallback/value.h"
#include "script/literal.h"

#define SHOWN_VALUE_BYTES 60

static bool
has_clock(const TableColumn *column)
{
	return column->type == COLUMN_DATETIME ||
		   column->type == COLUMN_TIMESTAMP || column->type == COLUMN_TIME;
}

WayBack *
way_back_create(const Binding *binding, int i, ConvertContext *context,
				bool round_times)
{
	WayBack *way = palloc(sizeof(WayBack));
	Oid type = getBaseType(binding->columns[i].local->type.oid);

	*way = (WayBack){
		.number = i,
		.column = &binding->def->columns[i],
		.bound = &binding->columns[i],
		.type = type,
		.context = context,
		.forward = binding_converter(binding, i, context, FORMAT_RESULT, NULL)};
	way->rounds = round_times && way->forward != NULL &&
				  has_clock(way->column) &&
				  (type == TIMESTAMPOID || type == TIMESTAMPTZOID ||
				   type == TIMEOID || type == INTERVALOID);
	return way;
}

/* MySQL keeps neither the order of a SET's members, nor their repeats. */
static char *
members_sql(const char *array)
{
	return psprintf(
		"ARRAY(SELECT DISTINCT unnest(%s) COLLATE \"C\" ORDER BY 1)", array);
}

/*
 * One spelling for values that are one on MySQL, or every round would write
 * them again.  Outside the identity, same_local_value() sees to the scale.
 */
static char *
canonical_sql(const WayBack *way, char *value)
{
	if (way->column->type == COLUMN_SET && type_is_array(way->type))
		return members_sql(psprintf("%s::text[]", value));
	if (way->column->type == COLUMN_SET &&
		(way->type == TEXTOID || way->type == VARCHAROID))
		return psprintf("array_to_string(%s, ',')",
						members_sql(psprintf(
							"string_to_array(%s COLLATE \"C\", ',')", value)));

	/* MariaDB has no negative zero. */
	if ((way->type == FLOAT4OID || way->type == FLOAT8OID) &&
		source_info(way->context->source)->is_mariadb)
		return psprintf("(%s + '0')", value);
	if (way->bound->in_identity && way->type == NUMERICOID &&
		(way->column->type == COLUMN_DECIMAL || column_is_integer(way->column)))
		return psprintf("trim_scale(%s)", value);
	if (way->bound->in_identity && way->type == INTERVALOID &&
		way->column->type == COLUMN_TIME)
		return psprintf("justify_hours(%s)", value);
	return value;
}

char *
way_back_sql(const WayBack *way)
{
	char *column = psprintf("t.%s", way->bound->local->quoted);
	char *value = column;

	if (way->rounds)
		value = psprintf("%s::%s(%d)", value,
						 way->type == TIMESTAMPOID	   ? "timestamp"
						 : way->type == TIMESTAMPTZOID ? "timestamptz"
						 : way->type == TIMEOID		   ? "time"
													   : "interval",
						 way->column->scale);

	/* concat() calls the output function, which a cast to text need not. */
	return psprintf(
		"CASE WHEN num_nulls(%s) = 0 THEN concat(%s) COLLATE \"C\" END", column,
		way->forward ? canonical_sql(way, value) : value);
}

static Datum
parse_value(const WayBack *way, const char *value)
{
	Oid input;
	Oid parameter;

	getTypeInputInfo(way->type, &input, &parameter);
	return OidInputFunctionCall(input, unconstify(char *, value), parameter,
								-1);
}

bool
same_local_value(const WayBack *way, const char *a, const char *b)
{
	if (a == NULL || b == NULL)
		return a == b;
	if (strcmp(a, b) == 0)
		return true;

	/* These print equal values in several ways, of which MySQL keeps one. */
	if (way->type != NUMERICOID && way->type != JSONBOID &&
		way->type != INTERVALOID)
		return false;
	return DatumGetBool(FunctionCall2Coll(
		&lookup_type_cache(way->type, TYPECACHE_EQ_OPR_FINFO)->eq_opr_finfo,
		C_COLLATION_OID, parse_value(way, a), parse_value(way, b)));
}

void
raise_no_way_back(const WayBack *way, const char *value, const char *reason)
{
	ereport(
		ERROR, errcode(ERRCODE_DATA_EXCEPTION),
		errmsg("value %s of column \"%s\" cannot go back to MySQL",
			   value ? psprintf("\"%s\"", abbreviate(value, SHOWN_VALUE_BYTES))
					 : "NULL",
			   way->bound->local->name),
		errdetail("%s", reason),
		has_clock(way->column) && !way->rounds && way->forward != NULL &&
				value != NULL
			? errhint(
				  "Correct the value.  If it is too precise, or in an hour that the time zone repeats, pass round_times => true.")
			: errhint(
				  "Correct the value, or leave the table out with the argument \"tables\"."));
}

static Cell
address_cell(const WayBack *way, const char *value)
{
	if (strchr(value, '/') != NULL ||
		(strchr(value, ':') != NULL) != (way->column->type == COLUMN_INET6))
		raise_no_way_back(
			way, value, "It is a network, or an address of the other family.");
	return string_cell(value);
}

static Cell
cell_of(const WayBack *way, const char *value)
{
	switch (way->column->type)
	{
		case COLUMN_TINYINT:
		case COLUMN_SMALLINT:
		case COLUMN_MEDIUMINT:
		case COLUMN_INT:
		case COLUMN_BIGINT:
		case COLUMN_DECIMAL:
		case COLUMN_BIT:
		case COLUMN_YEAR:
			return exact_number_cell(way, value);
		case COLUMN_FLOAT:
		case COLUMN_DOUBLE:
			return float_cell(way, value);
		case COLUMN_DATE:
		case COLUMN_DATETIME:
		case COLUMN_TIMESTAMP:
			return date_cell(way, value);
		case COLUMN_TIME:
			return time_cell(way, value);
		case COLUMN_CHAR:
		case COLUMN_VARCHAR:
		case COLUMN_TEXT:
		case COLUMN_ENUM:
		case COLUMN_SET:
			return is_binary_string(way->column) ? bytes_cell(way, value)
												 : text_cell(way, value);
		case COLUMN_GEOMETRY:
			return geometry_cell(way, value);
		case COLUMN_VECTOR:
			return vector_cell(way, value);
		case COLUMN_INET4:
		case COLUMN_INET6:
			return address_cell(way, value);
		case COLUMN_JSON:
		case COLUMN_UUID:
			break;
	}
	return string_cell(to_utf8(value));
}

char *
literal_of_local_value(const WayBack *way, const char *value)
{
	const ServerInfo *server = source_info(way->context->source);
	const TableColumn *column = way->column;
	StringInfoData sql;
	Cell cell;

	if (way->forward == NULL)
		raise_no_way_back(
			way, value,
			"The column has a transform, which cannot be reversed.");
	if (value == NULL && column->nullable)
		return NULL_LITERAL;

	/* In a date that cannot be NULL there, NULL stands for the zero date. */
	if (value == NULL && column->type != COLUMN_DATE &&
		column->type != COLUMN_DATETIME && column->type != COLUMN_TIMESTAMP)
		raise_no_way_back(way, value, "The column is NOT NULL there.");

	initStringInfo(&sql);
	if (column->type == COLUMN_JSON && !server->is_mariadb)
	{
		append_jsonb(&sql, column,
					 DatumGetJsonbP(DirectFunctionCall1(
						 jsonb_in, CStringGetDatum(value))));
		return sql.data;
	}
	cell = cell_of(way, value);
	if (!way->rounds &&
		!same_local_value(
			way, value,
			convert_to_text(way->forward, &cell, way->bound->local->type.oid)))
		raise_no_way_back(way, value,
						  "The column's type there cannot hold it exactly.");
	append_literal(&sql, server, column, NULL, &cell);
	return sql.data;
}
