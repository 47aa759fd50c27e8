/*
 * table_options.h
 *		How a subscription shapes single tables.
 */
#ifndef CATALOG_TABLE_OPTIONS_H
#define CATALOG_TABLE_OPTIONS_H

#include "nodes/parsenodes.h"

#include "common/patterns.h"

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
	List *column_types; /* DefElems from source name to type; the last wins */
	const char *filter;
	TableMode mode;
	const char *origin_column; /* set for a shard of a shared target */
	bool inherited;			   /* the worker made the table's own entry */
} TableOptions;

/* Which of the entries that match a table count. */
typedef enum EntryKinds
{
	ENTRIES_WILDCARD = 1,
	ENTRIES_OWN = 2, /* those that name just this table */
	ENTRIES_ALL = 3
} EntryKinds;

/*
 * Checks the option table_options, which may be NULL, and returns its entries.
 */
extern List *table_options_parse(const char *json);
extern char *table_options_to_json(List *entries);

/*
 * Changes the entries by a value of table_options.  Each option that it gives
 * replaces that option of the same pattern.  A null removes an option or entry.
 */
extern List *table_options_merge(List *entries, const char *json);

/* Replaces a table's own entry, or with NULL removes it. */
extern List *table_options_put(List *entries, TableName name,
							   const TableOptions *own);

extern void table_options_ignore_case(List *entries);

/* Adds up the entries that match; the table's own wins. */
extern TableOptions table_options_from(List *entries, TableName name,
									   EntryKinds kinds);
#define table_options_for(entries, name)                                       \
	table_options_from(entries, name, ENTRIES_ALL)

extern bool table_options_have_own(List *entries, TableName name);
extern bool table_options_use_mode(List *entries, TableMode mode);

/* The Patterns of each entry. */
extern List *table_options_patterns(List *entries);

/* For a source column's name.  The type is NULL unless one is given. */
extern bool table_options_exclude(const TableOptions *options,
								  const char *column);
extern const char *table_options_type(const TableOptions *options,
									  const char *column);

/* Whether both put rows in the same place, under the same key. */
extern bool table_options_same_target(const TableOptions *a,
									  const TableOptions *b);

/* Whether both keep the same rows and columns, in the same types. */
extern bool table_options_same_content(const TableOptions *a,
									   const TableOptions *b);

#endif
