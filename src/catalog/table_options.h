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

/* What the origin_column of a shard holds. */
typedef enum OriginForm
{
	ORIGIN_IS_TABLE, /* server.database.table */
	ORIGIN_IS_DATABASE
} OriginForm;

/*
 * Columns go by their source names, in UTF-8.  The maps hold DefElems, of which
 * the last for a name wins.
 */
typedef struct TableOptions
{
	const char *target_schema; /* both NULL unless "target" gives them */
	const char *target_table;
	List *included_columns; /* NIL for all */
	List *excluded_columns;
	List *column_types;	  /* a map to types */
	List *column_names;	  /* a map to local names */
	List *transforms;	  /* a map to expressions */
	List *never_computed; /* names in that map that can only mask a column */
	List *key;			  /* NIL for the source's */
	const char *source_charset;
	const char *filter;
	TableMode mode;
	const char *origin_column; /* set for a shard of a shared target */
	OriginForm origin_form;
	bool inherited; /* the worker made the table's own entry */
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

/*
 * The strings of a JSON array, or the keys and values of an object, as UTF-8.
 */
extern List *json_strings(const char *json, bool object, const char *option,
						  const char *example);

/*
 * Finds a type on the search_path, and returns a name for it that the worker
 * finds without one.
 */
extern const char *qualified_type(const char *name);

/* Does that to the column_types of each entry. */
extern void table_options_qualify_types(List *entries);

/* Adds up the entries that match; the table's own wins. */
extern TableOptions table_options_from(List *entries, TableName name,
									   EntryKinds kinds);
#define table_options_for(entries, name)                                       \
	table_options_from(entries, name, ENTRIES_ALL)

extern bool table_options_have_own(List *entries, TableName name);
extern bool table_options_use_mode(List *entries, TableMode mode);

/* The Patterns of each entry. */
extern List *table_options_patterns(List *entries);

/* Whether the entries keep the values of any column out. */
extern bool table_options_have_secrets(List *entries);

/* The same for one table's options. */
static inline bool
options_have_secrets(const TableOptions *options)
{
	return options->included_columns || options->excluded_columns ||
		   options->transforms;
}

/* For the lists and maps in TableOptions.  NULL if the map lacks the name. */
extern bool column_list_has(List *names, const char *column);
extern List *column_list_add(List *names, const char *column);
extern const char *column_map_get(List *map, const char *column);
extern List *column_map_put(List *map, const char *column, const char *value);

/*
 * The allow list for a name that another table's rows come under; NIL for none.
 * The giver may be known to have begun with a copy of the heir's list.
 */
extern List *allow_list_inherited(List *giver_entries, TableName giver,
								  List *heir_entries, TableName heir,
								  bool began_as_copy);

/* Whether a source column is left out, by either list. */
extern bool table_options_exclude(const TableOptions *options,
								  const char *column);

/* Whether it is left out or masked. */
extern bool table_options_hide(const TableOptions *options, const char *column);

#define table_options_type(options, column)                                    \
	column_map_get((options)->column_types, column)
#define table_options_transform(options, column)                               \
	column_map_get((options)->transforms, column)

/*
 * Whether a name in "transform" makes a column in a table that has none of that
 * name.  One that reads its own name is only meant for tables that do.
 */
extern bool table_options_compute(const TableOptions *options,
								  const char *column);

/* Whether both put rows in the same place, under the same key. */
extern bool table_options_same_target(const TableOptions *a,
									  const TableOptions *b);

/* Whether both keep the same rows and columns, with the same values. */
extern bool table_options_same_content(const TableOptions *a,
									   const TableOptions *b);

/* Whether both say the same in every respect. */
extern bool table_options_equal(const TableOptions *a, const TableOptions *b);

#endif
