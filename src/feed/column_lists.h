/*
 * column_lists.h
 *		The columns that a reader leaves out, whatever they are renamed to.
 */
#ifndef FEED_COLUMN_LISTS_H
#define FEED_COLUMN_LISTS_H

#include "catalog/table_options.h"
#include "history/history.h"

typedef struct ColumnLists ColumnLists;

/* include_columns and exclude_columns; and what a slot has added to them. */
extern const OptionSpec column_list_specs[];
extern const OptionSpec inherited_list_specs[];

/*
 * From checked options, in the current memory context; NULL if they have none.
 * "slot" names the slot that has them, or is NULL.
 */
extern ColumnLists *column_lists_create(Source *source, List *options,
										const char *slot);

/* The functions below take NULL for the lists too. */

/* The lists as table options: all of them, and those for one table. */
extern List *column_lists_entries(const ColumnLists *lists);
extern TableOptions column_lists_options(const ColumnLists *lists,
										 TableName name);

/* The definition, with the columns that are left out marked as hidden. */
extern const TableDef *column_lists_apply(const ColumnLists *lists,
										  const TableDef *def);

/* For a reader of those tables, once its history has followed the statement. */
extern void column_lists_follow(ColumnLists *lists, const Patterns *tables,
								SchemaHistory *history,
								const StatementOutcome *statement,
								const Position *at);

/* The options with what the lists have gained, or NIL if that is nothing. */
extern List *column_lists_to_store(ColumnLists *lists, List *options);

/* The TableNames that the lists name without a wildcard. */
extern List *column_lists_tables(const ColumnLists *lists);

/* Reports each listed column that none of its tables has. */
extern void column_lists_validate(const ColumnLists *lists, List *definitions,
								  int level);

#endif
