/*
 * convert.c
 *		Plans the conversion of a column, runs it, and reports its errors.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "binlog/compressed.h"
#include "common/glue.h"
#include "common/time_zone.h"
#include "schema/fit.h"
#include "value/converter.h"

static char *
column_name(const Converter *converter)
{
	return printable(converter->column->name);
}

static char *
type_name(const Converter *converter)
{
	return format_type_with_typemod(converter->type.oid,
									converter->type.typmod);
}

bool
is_string_type(Oid type)
{
	char category;
	bool preferred;

	get_type_category_preferred(type, &category, &preferred);
	return category == TYPCATEGORY_STRING;
}

/* Call this before replacing a value that PostgreSQL cannot store. */
void
count_replacement(Converter *converter, int sqlstate, const char *what)
{
	if (converter->context->invalid_is_error)
		ereport(ERROR, errcode(sqlstate),
				errmsg("column \"%s\" holds %s, which PostgreSQL cannot store",
					   column_name(converter), what),
				errhint("Correct the value in MySQL, or set on_invalid_value "
						"to \"replace\"."));
	converter->context->replaced++;
}

void
raise_misfit(const Converter *converter, int sqlstate, const char *value)
{
	bool range = sqlstate == ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE;

	ereport(ERROR, errcode(sqlstate),
			range ? errmsg("value %s is out of range for column \"%s\" of "
						   "type %s",
						   value, column_name(converter), type_name(converter))
				  : errmsg("value %s does not fit column \"%s\" of type %s",
						   value, column_name(converter), type_name(converter)),
			errhint("Give the column a type that holds the value exactly."));
}

/* Names the column in an error that PostgreSQL's own functions raise. */
void
conversion_error_callback(void *converter)
{
	/* PostGIS rejects values without giving an SQLSTATE. */
	if (geterrcode() == ERRCODE_INTERNAL_ERROR)
		(void) errcode(ERRCODE_DATA_EXCEPTION);
	errcontext("value of column \"%s\"", column_name(converter));
}

void
raise_damaged(const Converter *converter)
{
	ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
			errmsg("value of column \"%s\" is not one of its MySQL type",
				   column_name(converter)),
			errdetail("The value is damaged, or the table had another "
					  "definition when it was written."));
}

void
raise_unknown(const Converter *converter, const char *property)
{
	const char *since = converter->column->unknown_since;

	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot read a value of column \"%s\" without knowing its "
				   "%s at that position",
				   column_name(converter), property),
			since != NULL ? errdetail("The log does not tell what the column "
									  "was before %s.",
									  printable(since))
						  : errdetail("Neither the log nor the server's "
									  "catalog tells it."),
			errhint("Give the CREATE TABLE of that time in the option "
					"table_definitions."));
}

static Datum
read_unknown(Converter *converter, const Cell *cell, bool *isnull)
{
	raise_unknown(converter,
				  converter->unknown & UNKNOWN_TYPE ? "type" : "character set");
}

/*
 * Without its character set no string can be read, not even plain ASCII: the
 * same bytes could be binary, swe7, or half as many characters of UTF-16.
 */
static bool
is_unreadable(const Converter *converter)
{
	return (converter->unknown & UNKNOWN_TYPE) ||
		   ((converter->unknown & UNKNOWN_CHARSET) &&
			column_is_string(converter->column));
}

Reading
reading_of(const ConvertContext *context, const TableColumn *column, Oid type)
{
	if (column->type == COLUMN_DATE || column->type == COLUMN_DATETIME)
		return getBaseType(type) == TIMESTAMPTZOID ? READ_IN_ZONE
												   : READ_PLAINLY;
	if (is_binary_string(column))
	{
		type = getBaseType(type);
		if (type == BYTEAOID || type == UUIDOID || type == JSONBOID ||
			type == JSONOID || has_own_cast(BYTEAOID, type))
			return READ_PLAINLY;
		return column->type == COLUMN_CHAR ? READ_AS_PADDED_UTF8 : READ_AS_UTF8;
	}
	if (context->latin1_holds != NULL && column->charset != NULL &&
		strcmp(column->charset, "latin1") == 0)
		return READ_RECODED;
	return READ_PLAINLY;
}

bool
shifts_times(const ConvertContext *context, const TableColumn *column, Oid type)
{
	return context->time_zone != NULL &&
		   strcmp(context->time_zone, ZONE_UTC) != 0 &&
		   reading_of(context, column, type) == READ_IN_ZONE;
}

static void
plan_reader(Converter *converter)
{
	switch (converter->column->type)
	{
		case COLUMN_TINYINT:
		case COLUMN_SMALLINT:
		case COLUMN_MEDIUMINT:
		case COLUMN_INT:
		case COLUMN_BIGINT:
		case COLUMN_YEAR:
			plan_integer(converter);
			break;
		case COLUMN_DECIMAL:
			plan_decimal(converter);
			break;
		case COLUMN_FLOAT:
		case COLUMN_DOUBLE:
			plan_float(converter);
			break;
		case COLUMN_BIT:
			plan_bit(converter);
			break;
		case COLUMN_DATE:
		case COLUMN_DATETIME:
		case COLUMN_TIMESTAMP:
			plan_date(converter);
			break;
		case COLUMN_TIME:
			plan_time(converter);
			break;
		case COLUMN_CHAR:
		case COLUMN_VARCHAR:
		case COLUMN_TEXT:
		case COLUMN_ENUM:
		case COLUMN_SET:
			if (is_binary_string(converter->column) &&
				!reads_utf8(converter->reading))
				plan_bytes(converter);
			else
				plan_text(converter);
			break;
		case COLUMN_JSON:
			plan_json(converter);
			break;
		case COLUMN_GEOMETRY:
			plan_geometry(converter);
			break;
		case COLUMN_VECTOR:
			plan_vector(converter);
			break;
		case COLUMN_UUID:
			plan_uuid(converter);
			break;
		case COLUMN_INET4:
		case COLUMN_INET6:
			plan_inet(converter);
			break;
	}
}

static PgType
reader_aim(const TableColumn *column, PgType type)
{
	PgType aim = type;

	aim.oid = getBaseTypeAndTypmod(type.oid, &aim.typmod);
	if (aim.oid != JSONBOID && aim.oid != JSONOID)
		return aim;

	/* JSON is made from the mapped type, as changes() makes it. */
	return column->type == COLUMN_GEOMETRY ? (PgType){TEXTOID, -1}
										   : mapped_type(column);
}

Converter *
converter_create(ConvertContext *context, const TableColumn *column,
				 CellFormat format, const LoggedColumn *logged, PgType type,
				 bool in_key)
{
	Converter *converter = palloc(sizeof(Converter));

	Assert(format != FORMAT_LOG || logged != NULL);
	if (format == FORMAT_LOG && column->recomputed)
		format = FORMAT_RESULT;
	*converter = (Converter){.context = context,
							 .column = column,
							 .format = format,
							 .in_key = in_key,
							 .type = type,
							 .reading = reading_of(context, column, type.oid),
							 .aim = reader_aim(column, type)};
	if (format == FORMAT_LOG)
	{
		converter->logged = *logged;
		converter->unknown = column->unknown;
	}
	else if (format == FORMAT_LITERAL)
		converter->unknown = column->unknown & (UNKNOWN_TYPE | UNKNOWN_LABELS);

	if (converter->unknown & UNKNOWN_PLACE)
		raise_unknown(converter, "place");
	if (is_unreadable(converter))
	{
		converter->read = read_unknown;
		converter->read_type = converter->aim;
	}
	else if (format == FORMAT_LOG &&
			 !column_can_be_logged_as(column, logged->type))
		ereport(ERROR, errcode(ERRCODE_FDW_INCONSISTENT_DESCRIPTOR_INFORMATION),
				errmsg("column \"%s\" has another type in the log than in the "
					   "table's definition",
					   column_name(converter)),
				errhint("Give the CREATE TABLE of that time in the option "
						"table_definitions."));
	else
		plan_reader(converter);
	converter->coercion = coercion_create(converter);
	return converter;
}

/* The value of a cell of a compressed column. */
Cell
expand_cell(const Converter *converter, const Cell *cell)
{
	Cell value;
	Failure failure;

	if (!column_decompress(&converter->logged, cell,
						   context_arena(CurrentMemoryContext), &value,
						   &failure))
		raise_failure(&failure);
	return value;
}

Datum
convert(Converter *converter, const Cell *cell, bool *isnull)
{
	Datum value = (Datum) 0;

	*isnull = cell->state == CELL_NULL;
	if (likely(cell->state == CELL_VALUE))
		value = converter->read(converter, cell, isnull);
	else if (!*isnull)
		elog(ERROR, "cell of column \"%s\" has no value",
			 column_name(converter));

	if (converter->coercion != NULL)
		value = coerce(converter, value, *isnull);
	return value;
}
