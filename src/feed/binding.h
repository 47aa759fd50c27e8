/*
 * binding.h
 *		From a source table's columns to the values that a reader returns.
 */
#ifndef FEED_BINDING_H
#define FEED_BINDING_H

#include "stream/stream.h"
#include "value/convert.h"

/* A source column, and its converter to the type that the reader wants. */
typedef struct BoundColumn
{
	int column;
	Converter *converter;
} BoundColumn;

/* Like table_find_column(), but -1 for a column that no MySQL user sees. */
extern int find_visible_column(const TableDef *table, const char *name);

extern bool is_in_primary_key(const TableDef *table, int column);

/*
 * Binds a column, for rows from the log and from a snapshot alike.  The
 * converter is in the current memory context, and uses the StreamTable.
 */
extern BoundColumn bind_column(ConvertContext *context,
							   const StreamTable *table, int column,
							   PgType type);

/*
 * Computes the column's new value from a partial JSON update and the old value.
 * Returns false if the change is no such update, or lacks the old value.
 */
extern bool apply_partial_json(const BoundColumn *bound, const Change *change,
							   Datum *value);

#endif
