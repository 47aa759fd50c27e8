/*
 * convert.h
 *		From MySQL's values to Datums, by the type map.
 */
#ifndef VALUE_CONVERT_H
#define VALUE_CONVERT_H

#include "utils/jsonb.h"

#include "binlog/temporal.h"
#include "client/source.h"
#include "schema/table.h"

typedef enum CellFormat
{
	FORMAT_LOG,	   /* a row image */
	FORMAT_RESULT, /* the text result of append_column_expression() */

	/*
	 * A default.  Numbers, dates and times are as MySQL prints them (TIMESTAMP
	 * in UTC, floats with all their digits); text and JSON are UTF-8; binary
	 * strings are their bytes, padded; ENUM, SET and BIT are a decimal number.
	 */
	FORMAT_LITERAL
} CellFormat;

typedef struct PgType
{
	Oid oid;
	int32 typmod;
} PgType;

/* Shared by the converters of one table, which report through it. */
typedef struct ConvertContext
{
	Source *source;
	bool invalid_is_error; /* on_invalid_value */
	const char *time_zone; /* see time_zone_option(); NULL if it is not known */
	const char *latin1_holds; /* source_charset; NULL for latin1 itself */
	uint64 replaced;		  /* counts NULs and invalid dates */
	bool ambiguous_key; /* set when another key could give the same Datum */
} ConvertContext;

typedef struct Converter Converter;

/* What a converter takes a column's values to mean, beyond their MySQL type. */
typedef enum Reading
{
	READ_PLAINLY,
	READ_AS_UTF8,		 /* bytes, for a type that takes text */
	READ_AS_PADDED_UTF8, /* the same for BINARY(n), less the zeros at its end */
	READ_RECODED,		 /* latin1 that holds another character set */
	READ_IN_ZONE		 /* a date or DATETIME for timestamptz */
} Reading;

extern Reading reading_of(const ConvertContext *context,
						  const TableColumn *column, Oid type);

static inline bool
reads_utf8(Reading reading)
{
	return reading == READ_AS_UTF8 || reading == READ_AS_PADDED_UTF8;
}

/* Whether a converter to that type applies a zone other than UTC. */
extern bool shifts_times(const ConvertContext *context,
						 const TableColumn *column, Oid type);

extern PgType mapped_type(const TableColumn *column);

/*
 * Makes a converter to any type, in the current memory context.  A value that
 * does not fit the type is an error that names the column.  "logged" is needed
 * for FORMAT_LOG.  The context and the column must outlive the converter.
 */
extern Converter *converter_create(ConvertContext *context,
								   const TableColumn *column, CellFormat format,
								   const LoggedColumn *logged, PgType type,
								   bool in_key);

/* For CELL_VALUE and CELL_NULL.  The Datum never points into the cell. */
extern Datum convert(Converter *converter, const Cell *cell, bool *isnull);

/* Applies a CELL_JSON_DIFF to the old value, of the converter's type. */
extern Datum convert_json_diff(Converter *converter, const Cell *cell,
							   Datum old_value);

/* The edits of a CELL_JSON_DIFF, as an array of {op, path, value}. */
extern Jsonb *describe_json_diff(Converter *converter, const Cell *cell);

/*
 * to_jsonb() of the mapped type's value, in UTC and with default output
 * settings.  The converter must be one to the mapped type.  The result is a
 * tree with no jbvBinary in it, and may point into the cell.
 */
extern void convert_to_jsonb(Converter *converter, const Cell *cell,
							 JsonbValue *result);

/* Unpacks a jsonb into such a tree.  The tree's scalars point into it. */
extern void jsonb_to_tree(Jsonb *jsonb, JsonbValue *tree);

/* The order of keys in a jsonb object. */
extern int json_key_compare(const JsonbValue *a, const JsonbValue *b);

/* Fills a zeroed Temporal from a logged TIMESTAMP, in UTC; false if damaged. */
extern bool timestamp_to_temporal(const LoggedColumn *logged, const Cell *cell,
								  Temporal *value);

/* What a query must select to get the column in FORMAT_RESULT. */
extern void append_column_expression(StringInfo sql, const TableColumn *column);

#endif
