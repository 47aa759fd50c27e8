/*
 * table_options.h
 *		The options of foreign tables and of their columns.
 */
#ifndef FDW_TABLE_OPTIONS_H
#define FDW_TABLE_OPTIONS_H

#include "access/attnum.h"

#include "feed/metadata.h"

typedef struct ForeignTableOptions
{
	List *options; /* checked */
	Patterns *tables;
	Start start;
	bool is_past; /* it shows the rows at "start", by the option as_of */
	const char *slot;
	int wait_ms;
} ForeignTableOptions;

typedef struct ColumnOptions
{
	Metadata metadata;
	const char *name; /* in MySQL, as UTF-8 */
} ColumnOptions;

/* These check the options.  "own_name" is the foreign table's or column's. */
extern ForeignTableOptions *parse_table_options(List *given,
												const char *own_name);
extern ColumnOptions parse_column_options(List *given, const char *own_name);

extern ForeignTableOptions *foreign_table_options(Oid relid);
extern ColumnOptions foreign_column_options(Oid relid, AttrNumber attnum);

#endif
