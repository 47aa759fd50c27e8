/*
 * history.h
 *		The schema history: table definitions at a reader's position in the log.
 *
 * A lookup may query the source and scan its log.  It writes nothing and starts
 * no transaction: what it learns is queued for history_take_entries().
 */
#ifndef HISTORY_HISTORY_H
#define HISTORY_HISTORY_H

#include "base/statement.h"
#include "binlog/table_map.h"
#include "catalog/schema_history.h"
#include "client/source.h"
#include "common/patterns.h"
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

	/* Of DROP DATABASE.  "changes" has only the tables that were tracked. */
	const char *dropped_database;

	/* Of EFFECT_WRITE: the only databases that it can have changed, or NIL. */
	List *written_databases;
} StatementOutcome;

/* A write's "written_databases", from its event. */
extern List *statement_databases(const LoggedStatement *logged);

/* Whether the statement is a write that may have changed a matching table. */
extern bool statement_may_write(const StatementOutcome *outcome,
								const Patterns *tables);

/* The same for one table. */
extern bool statement_may_write_table(const StatementOutcome *outcome,
									  TableName name);

/* table_definitions and assume_no_ddl. */
extern const OptionSpec history_option_specs[];

/* The history lives in the current memory context.  "options" are validated. */
extern SchemaHistory *history_create(Source *source, List *options,
									 TableFilter wants, void *arg);

/*
 * Makes the history queue a HistoryEntry for each definition that it learns or
 * discards.  A reader that stores definitions also acts on keys and defaults,
 * so from now on the history searches harder for those.
 */
extern void history_keep_entries(SchemaHistory *history);

/*
 * Makes a lookup that finds no definition for a table map return one of
 * table_numbered(), instead of raising an error.  That one is never stored.
 */
extern void history_number_unknown(SchemaHistory *history);

/*
 * Makes a lookup without a table map settle for an outline, which has only the
 * right names and keys.  DDL is applied to that until a map tells more.
 * Such a reader acts on keys, so the history also searches harder for those.
 */
extern void history_use_outlines(SchemaHistory *history);

/*
 * Empties the queue of entries, oldest first, into the current memory context.
 */
extern List *history_take_entries(SchemaHistory *history);

/* Adds a stored definition that is valid at the reader's position. */
extern void history_seed(SchemaHistory *history, const TableDef *table);

/*
 * Returns the table's definition at "at", the reader's position.  Given a table
 * map, it returns one that fits the map or raises an error.  Without a map, it
 * returns NULL if the table did not exist or cannot be worked out.  Once the
 * result is replaced, it stays valid until the next history_follow().
 */
extern const TableDef *history_lookup(SchemaHistory *history, TableName name,
									  const Position *at, const TableMap *map);

/*
 * A table's engine, without learning its definition: as tracked, or else as the
 * server has it now.  NULL if the table is gone, or the account cannot see it.
 */
extern const char *history_engine(SchemaHistory *history, TableName name,
								  const Position *at);

/* A counter that changes whenever a definition is replaced. */
extern uint64 history_generation(const SchemaHistory *history);

/* The TableNames of the wanted base tables that existed at "at". */
extern List *history_list_tables(SchemaHistory *history, const Position *at);

/* Those that the server has now.  This does not read the log. */
extern List *history_current_tables(SchemaHistory *history);

/* The TableNames of the wanted tables that DDL after "at" alters or removes. */
extern List *history_tables_with_later_ddl(SchemaHistory *history,
										   const Position *at);

/*
 * Returns a ColumnAlias for each name that a column of the table had between
 * "since" and "at", and that none has at "at".  "aliases" are those that held
 * at "since".  If "since" is NULL, the whole retained log is searched.
 */
extern List *history_column_aliases(SchemaHistory *history, TableName table,
									const Position *at, const Position *since,
									List *aliases);

/* The same, just before the statement at "at" that has been followed. */
extern List *history_aliases_before_ddl(SchemaHistory *history, TableName table,
										const Position *at,
										const Position *since, List *aliases);

/*
 * Takes the aliases that hold at "since" back to the earlier position "at".
 * Those of which the statements in between leave any doubt are left out.
 */
extern List *history_rewind_aliases(SchemaHistory *history, TableName table,
									const Position *at, const Position *since,
									List *aliases);

/* The name at "at" of the column that is next given that name, or NULL. */
extern const char *history_earlier_column_name(SchemaHistory *history,
											   TableName table,
											   const char *column,
											   const Position *at);

/* Discards a definition, so that the next lookup learns it again. */
extern void history_forget(SchemaHistory *history, TableName name);

/* Applies the statement at "at".  The outcome is valid until the next call. */
extern const StatementOutcome *history_follow(SchemaHistory *history,
											  const LoggedStatement *logged,
											  const Position *at);

/*
 * The definition that the server has now, or NULL if there is no such table.
 * For a folder alone, "now" is the end of its files.
 */
extern TableDef *current_definition(Source *source, TableName name);

/* Raises an error if a name that is not a table's is a view's. */
extern void reject_if_view(Source *source, TableName name);

/* Whether the server has the table, but cannot even tell its definition. */
extern bool current_is_unreadable(Source *source, TableName name);

#endif
