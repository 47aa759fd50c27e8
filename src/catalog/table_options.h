/*
 * table_options.h
 *		How a subscription shapes single tables.
 */
#ifndef CATALOG_TABLE_OPTIONS_H
#define CATALOG_TABLE_OPTIONS_H

#include "nodes/pg_list.h"

#include "schema/table.h"

typedef enum TableMode
{
	MODE_MIRROR,
	MODE_SOFT_DELETE,
	MODE_HISTORY
} TableMode;

typedef struct TableOptions
{
	const char *target_schema; /* both NULL unless "target" gives them */
	const char *target_table;
	List *excluded_columns; /* source names, as UTF-8 strings */
	List *column_types;		/* DefElems from source name to type */
	const char *filter;
	TableMode mode;
	const char *origin_column; /* set for a shard of a shared target */
} TableOptions;

/* Checks the option table_options, which may be NULL. */
extern List *table_options_parse(const char *json);

/* Merges the entries that match; those without a wildcard win. */
extern void table_options_ignore_case(List *entries);
extern TableOptions table_options_for(List *entries, TableName name);

extern bool table_options_use_mode(List *entries, TableMode mode);

/* The raw parse tree of a filter, which must be one expression. */
extern Node *parse_row_filter(const char *filter);

/* The TableNames of the entries without a wildcard. */
extern List *table_options_exact_names(List *entries);

/* Whether both put rows in the same place, under the same key. */
extern bool table_options_same_target(const TableOptions *a,
									  const TableOptions *b);

/* Whether both keep the same rows and columns, in the same types. */
extern bool table_options_same_content(const TableOptions *a,
									   const TableOptions *b);

#endif
