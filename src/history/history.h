/*
 * history.h
 *		The definitions of tables at a reader's place in the log.
 */
#ifndef HISTORY_HISTORY_H
#define HISTORY_HISTORY_H

#include "base/statement.h"
#include "binlog/table_map.h"
#include "catalog/schema_history.h"
#include "client/source.h"
#include "common/options.h"
#include "schema/change.h"

typedef struct SchemaHistory SchemaHistory;

typedef bool (*TableFilter)(void *arg, TableName name);

typedef enum StatementEffect
{
	EFFECT_NONE, /* a view, a routine, a grant */
	EFFECT_DDL,	 /* on tables or databases */
	EFFECT_WRITE /* may have changed rows that the log does not show */
} StatementEffect;

typedef struct StatementOutcome
{
	StatementEffect effect;
	const char *text; /* UTF-8 */
	List *changes;	  /* TableChanges of the tables that the filter wants */
	const char *dropped_database; /* whose tables may not all be in those */
} StatementOutcome;

/* table_definitions and assume_no_ddl. */
extern const OptionSpec history_option_specs[];

/* Lives in the current memory context; "options" is a checked list. */
extern SchemaHistory *history_create(Source *source, List *options,
									 TableFilter wants, void *arg);

/*
 * Makes the history queue a HistoryEntry for each definition that it learns or
 * discards.  A reader that stores definitions also acts on keys and defaults,
 * so from now on the history searches harder for those.
 */
extern void history_keep_entries(SchemaHistory *history);

/* Empties that queue, oldest first, into the current memory context. */
extern List *history_take_entries(SchemaHistory *history);

/* Puts in a stored definition that holds at the reader's place. */
extern void history_seed(SchemaHistory *history, const TableDef *table);

/*
 * The table's definition at the reader's place "at".  With a table map it is
 * one that fits the map, or an error.  Without one it is NULL if the table did
 * not exist, or if only a map could tell.  It stays valid until the statement
 * after the one that replaces it, or until a later lookup refines it.
 */
extern const TableDef *history_lookup(SchemaHistory *history, TableName name,
									  const Position *at, const TableMap *map);

/* Changes whenever a definition that was handed out is replaced. */
extern uint64 history_generation(const SchemaHistory *history);

/* The TableNames of the wanted base tables that existed at "at". */
extern List *history_list_tables(SchemaHistory *history, const Position *at);

/* Drops a definition, so that the next lookup learns it anew. */
extern void history_forget(SchemaHistory *history, TableName name);

/* Follows the statement at "at".  The outcome lasts until the next one. */
extern const StatementOutcome *history_follow(SchemaHistory *history,
											  const LoggedStatement *logged,
											  const Position *at);

/* The definition that the server has now, or NULL if there is no such table. */
extern TableDef *current_definition(Source *source, TableName name);

#endif
