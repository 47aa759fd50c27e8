/*
 * debezium.h
 *		MySQL's values as Debezium writes them in JSON.
 *
 * All text that these functions take or append is UTF-8.
 */
#ifndef VALUE_DEBEZIUM_H
#define VALUE_DEBEZIUM_H

#include "datatype/timestamp.h"
#include "lib/stringinfo.h"

#include "value/convert.h"

#define DAYS_FROM_1970_TO_2000 (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE)

static inline int64
unix_microseconds(Timestamp time)
{
	return time + DAYS_FROM_1970_TO_2000 * USECS_PER_DAY;
}

/* Whether it has single precision.  Debezium takes FLOAT(m,d) for a double. */
static inline bool
is_debezium_float(const TableColumn *column)
{
	return column->type == COLUMN_FLOAT && column->length == 0;
}

/* Whether a DATETIME is counted in microseconds, and not in milliseconds. */
static inline bool
has_microseconds(const TableColumn *column)
{
	return column->scale > 3;
}

/* The type for which to create the converter of append_debezium_value(). */
extern PgType debezium_type(const TableColumn *column);

/* For CELL_VALUE and CELL_NULL. */
extern void append_debezium_value(StringInfo out, Converter *converter,
								  const Cell *cell);

/* The value of a JSON column, which Debezium sends as a string. */
extern void append_debezium_document(StringInfo out, Jsonb *document);

/*
 * Appends the prefix and the column's default.  Appends nothing, and returns
 * false, if Debezium's schema has no default for it.
 */
extern bool append_debezium_default(StringInfo out, const char *prefix,
									Source *source, const TableColumn *column);

/* A JSON string, or null for NULL. */
extern void append_debezium_string(StringInfo out, const char *string);

#endif
