/*
 * parse_type.c
 *		Column types, under all their names.
 */
#include "schema/parser.h"

#include "base/array.h"

#define MAX_LABELS 65535
#define MAX_SET_LABELS 64

/* A type's name, and what it means where nothing more is said. */
typedef struct TypeWord
{
	const char *phrase;
	ColumnType type;
	uint32_t length;
	const char *charset;
} TypeWord;

/* A phrase must come before any shorter one that it begins with. */
static const TypeWord type_words[] = {
	{"INT|INTEGER|INT4", COLUMN_INT, 0, NULL},
	{"BIGINT|INT8|SERIAL", COLUMN_BIGINT, 0, NULL},
	{"TINYINT|INT1", COLUMN_TINYINT, 0, NULL},
	{"BOOL|BOOLEAN", COLUMN_TINYINT, 1, NULL},
	{"SMALLINT|INT2", COLUMN_SMALLINT, 0, NULL},
	{"MEDIUMINT|MIDDLEINT|INT3", COLUMN_MEDIUMINT, 0, NULL},
	{"DECIMAL|DEC|NUMERIC|FIXED|NUMBER", COLUMN_DECIMAL, 10, NULL},
	{"FLOAT|FLOAT4", COLUMN_FLOAT, 0, NULL},
	{"DOUBLE|FLOAT8 PRECISION", COLUMN_DOUBLE, 0, NULL},
	{"DOUBLE|FLOAT8|REAL", COLUMN_DOUBLE, 0, NULL},
	{"BIT", COLUMN_BIT, 1, NULL},
	{"YEAR|SQL_TSI_YEAR", COLUMN_YEAR, 0, NULL},
	{"DATE", COLUMN_DATE, 0, NULL},
	{"TIME", COLUMN_TIME, 0, NULL},
	{"DATETIME", COLUMN_DATETIME, 0, NULL},
	{"TIMESTAMP", COLUMN_TIMESTAMP, 0, NULL},
	{"VARCHAR|VARCHARACTER|VARCHAR2", COLUMN_VARCHAR, 0, NULL},
	{"CHAR|CHARACTER VARYING", COLUMN_VARCHAR, 0, NULL},
	{"CHAR|CHARACTER", COLUMN_CHAR, 1, NULL},
	{"NVARCHAR", COLUMN_VARCHAR, 0, "utf8mb3"},
	{"NATIONAL|NCHAR VARCHAR|VARCHARACTER|VARYING", COLUMN_VARCHAR, 0,
	 "utf8mb3"},
	{"NATIONAL CHAR|CHARACTER VARYING", COLUMN_VARCHAR, 0, "utf8mb3"},
	{"NATIONAL CHAR|CHARACTER", COLUMN_CHAR, 1, "utf8mb3"},
	{"NCHAR", COLUMN_CHAR, 1, "utf8mb3"},
	{"BINARY", COLUMN_CHAR, 1, "binary"},
	{"VARBINARY|RAW", COLUMN_VARCHAR, 0, "binary"},
	{"TINYBLOB", COLUMN_TEXT, 0xFF, "binary"},
	{"BLOB", COLUMN_TEXT, 0xFFFF, "binary"},
	{"MEDIUMBLOB", COLUMN_TEXT, 0xFFFFFF, "binary"},
	{"LONG VARBINARY", COLUMN_TEXT, 0xFFFFFF, "binary"},
	{"LONGBLOB", COLUMN_TEXT, 0xFFFFFFFF, "binary"},
	{"TINYTEXT", COLUMN_TEXT, 0xFF, NULL},
	{"TEXT", COLUMN_TEXT, 0xFFFF, NULL},
	{"LONG CHAR|CHARACTER VARYING", COLUMN_TEXT, 0xFFFFFF, NULL},
	{"LONG VARCHAR|VARCHARACTER", COLUMN_TEXT, 0xFFFFFF, NULL},
	{"MEDIUMTEXT|LONG", COLUMN_TEXT, 0xFFFFFF, NULL},
	{"LONGTEXT|CLOB", COLUMN_TEXT, 0xFFFFFFFF, NULL},
	{"ENUM", COLUMN_ENUM, 0, NULL},
	{"SET", COLUMN_SET, 0, NULL},
	{"JSON", COLUMN_JSON, 0, NULL},
	{"GEOMETRY|POINT|LINESTRING|POLYGON|MULTIPOINT|MULTILINESTRING|"
	 "MULTIPOLYGON|GEOMETRYCOLLECTION|GEOMCOLLECTION",
	 COLUMN_GEOMETRY, 0, NULL},
	{"VECTOR", COLUMN_VECTOR, 2048, NULL},
	{"UUID", COLUMN_UUID, 0, NULL},
	{"INET4", COLUMN_INET4, 0, NULL},
	{"INET6", COLUMN_INET6, 0, NULL}};

/* The sql_mode that gives types their meaning; a prefix can override it. */
static uint64_t
parse_type_mode(Parser *parser)
{
	uint64_t dialects = SQL_MODE_ORACLE | SQL_MODE_MAXDB;
	uint64_t mode = parser->context->sql_mode;

	if (parser_take(parser, "MARIADB_SCHEMA ."))
		return mode & ~dialects;
	if (parser_take(parser, "ORACLE_SCHEMA ."))
		return (mode & ~dialects) | SQL_MODE_ORACLE;
	if (parser_take(parser, "MAXDB_SCHEMA ."))
		return (mode & ~dialects) | SQL_MODE_MAXDB;
	return parser->context->mariadb ? mode : mode & ~SQL_MODE_ORACLE;
}

static const TypeWord *
parse_type_word(Parser *parser)
{
	for (size_t i = 0; i < COUNT_OF(type_words); i++)
		if (parser_take(parser, type_words[i].phrase))
			return &type_words[i];
	parser_fail(parser, FAILURE_UNSUPPORTED, "unknown column type");
	return &type_words[0];
}

static void
parse_type_name(Parser *parser, TableColumn *column)
{
	uint64_t mode = parse_type_mode(parser);
	bool real = parser_at(parser, "REAL");
	bool bare_number =
		parser_at(parser, "NUMBER") && !parser_at(parser, "NUMBER (");
	bool bare_blob = parser_at(parser, "BLOB") && !parser_at(parser, "BLOB (");
	bool point = parser_at(parser, "POINT");
	const TypeWord *word = parse_type_word(parser);

	column->type = word->type;
	column->length = bare_number ? 0 : word->length;
	column->charset = word->charset;
	column->is_point = point;
	if (bare_number)
		column->type = COLUMN_DOUBLE;
	else if (real && (mode & SQL_MODE_REAL_AS_FLOAT))
		column->type = COLUMN_FLOAT;
	else if (bare_blob && (mode & SQL_MODE_ORACLE))
		column->length = 0xFFFFFFFF;
	else if ((word->type == COLUMN_DATE && (mode & SQL_MODE_ORACLE)) ||
			 (word->type == COLUMN_TIMESTAMP && (mode & SQL_MODE_MAXDB)))
		column->type = COLUMN_DATETIME;
}

static void
parse_labels(Parser *parser, ColumnSpec *spec)
{
	int limit = spec->column.type == COLUMN_SET ? MAX_SET_LABELS : MAX_LABELS;
	Literal *labels = NULL;
	int count = 0;

	parser_need(parser, "(");
	do
	{
		if (count == limit)
			parser_over_limit(parser, "labels", limit);
		labels = arena_extend(parser->context->arena, labels, count,
							  sizeof(Literal));
		labels[count++] = parse_literal(parser);
	} while (parser_take(parser, ","));
	parser_need(parser, ")");
	spec->labels = labels;
	spec->column.nlabels = count;
}

/* False if no server takes these numbers for the type. */
static bool
apply_size(ColumnSpec *spec, uint32_t size, bool has_scale, uint32_t scale)
{
	TableColumn *column = &spec->column;

	switch (column->type)
	{
		case COLUMN_TINYINT:
			column->length = size == 1;
			return true;
		case COLUMN_DECIMAL:
			column->length = size > 0 ? size : 10;
			column->scale = (uint8_t) scale;
			return size <= 65 && scale <= size;
		case COLUMN_FLOAT:
		case COLUMN_DOUBLE:
			/* A single number counts bits, and only chooses the type. */
			if (!has_scale && size > 24)
				column->type = COLUMN_DOUBLE;
			column->length = has_scale ? size : 0;
			column->scale = (uint8_t) scale;
			return size <= 255 && scale <= 38;
		case COLUMN_TIME:
		case COLUMN_DATETIME:
		case COLUMN_TIMESTAMP:
			column->scale = (uint8_t) size;
			return size <= 6;
		case COLUMN_BIT:
			column->length = size > 0 ? size : 1;
			return size <= 64;
		case COLUMN_TEXT:
			spec->sized_text = size > 0;
			column->length = size > 0 ? size : column->length;
			return true;
		case COLUMN_CHAR:
			column->length = size;
			return size <= 255;
		case COLUMN_VARCHAR:
		case COLUMN_VECTOR:
			column->length = size;
			return true;
		default:
			return true;
	}
}

static void
parse_size(Parser *parser, ColumnSpec *spec)
{
	uint32_t size = parse_count(parser);
	bool has_scale = parser_take(parser, ",");

	if (!apply_size(spec, size, has_scale, has_scale ? parse_count(parser) : 0))
		parser_fail(parser, FAILURE_SYNTAX, "size out of range for its type");
	parser_need(parser, ")");
}

static void
parse_signedness(Parser *parser, TableColumn *column)
{
	const DdlContext *context = parser->context;

	for (; parser_at(parser, "SIGNED|UNSIGNED|ZEROFILL"); parser_skip(parser))
	{
		column->zerofill |= parser_at(parser, "ZEROFILL");
		column->is_unsigned |=
			!parser_at(parser, "SIGNED") && column->type != COLUMN_YEAR;
	}

	/* MySQL no longer keeps display widths, but for that of BOOLEAN. */
	if (column->type == COLUMN_TINYINT && column->is_unsigned &&
		!column->zerofill && !context->mariadb && context->version >= 80019)
		column->length = 0;
}

void
parse_type(Parser *parser, ColumnSpec *spec, bool *serial)
{
	TableColumn *column = &spec->column;

	*serial = parser_at(parser, "SERIAL");
	column->is_unsigned = *serial;
	parse_type_name(parser, column);
	if (column_has_labels(column))
		parse_labels(parser, spec);
	else if (parser_take(parser, "("))
		parse_size(parser, spec);
	parse_signedness(parser, column);

	if (column->type == COLUMN_JSON && parser->context->mariadb)
	{
		column->type = COLUMN_TEXT;
		column->length = 0xFFFFFFFF;
		column->charset = "utf8mb4";
		spec->binary_collation = true;
	}
}
