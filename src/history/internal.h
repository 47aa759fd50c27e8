/*
 * internal.h
 *		What the files that implement history.h share.
 */
#ifndef HISTORY_INTERNAL_H
#define HISTORY_INTERNAL_H

#include "history/history.h"
#include "history/trace.h"
#include "common/table_hash.h"

/* A table at the reader's place. */
typedef struct HeldTable
{
	TableName name;
	MemoryContext context; /* of the name and the definition */
	const TableDef *table; /* NULL only keeps a supplied one from applying */
	bool supplied;		   /* and not yet borne out by a map */
	bool keys_lost;		   /* it may have keys that the definition lacks */
	bool seeded;		   /* and not yet looked at again */

	/* With assume_no_ddl, where the log ended when the catalog was read. */
	const Position *assumed_until;
} HeldTable;

typedef struct KnownDatabase
{
	TableName name; /* with "" for the table */
	char charset[NAMEDATALEN];
	char collation[NAMEDATALEN]; /* or empty */
} KnownDatabase;

struct SchemaHistory
{
	MemoryContext context;
	Source *source;
	TableFilter wants;
	void *wants_arg;
	bool assume_no_ddl;
	List *supplied; /* the DdlStatements of table_definitions */

	DdlLog log;
	int scans_for_bulk;
	HTAB *tables;	 /* HeldTables */
	HTAB *databases; /* KnownDatabases */
	uint64 generation;

	/* The queue of history_take_entries(). */
	bool keeps_entries;
	List *entries;
	MemoryContext entries_context; /* valid while the queue is not empty */

	/* The last statement that was followed, and the definitions it replaced. */
	MemoryContext statement_context;
	Position followed;
	const char *followed_ddl;
};

/* A definition that was worked out, or why there is none. */
typedef struct Finding
{
	const TableDef *table;
	HistoryOrigin origin;
	Obstacle obstacle;
	bool keys_lost;
} Finding;

/* history.c */
extern bool history_wants(const SchemaHistory *history, TableName name);
extern List *history_present_tables(SchemaHistory *history);
extern Place history_place(const SchemaHistory *history, const Position *at);

/* NULL if the definition is not held.  Takes a supplied one if it applies. */
extern HeldTable *history_held(SchemaHistory *history, TableName name,
							   const Position *at);

/* Holds and records a copy, which it returns.  NULL lets the table go. */
extern const TableDef *history_hold(SchemaHistory *history, TableName name,
									const TableDef *table, const Position *at,
									HistoryOrigin origin);

/* learn.c */
extern Finding learn_definition(SchemaHistory *history, TableName name,
								const Position *at, const TableMap *map);

/* The table, with what the present definition can add to it. */
extern const TableDef *learn_more(SchemaHistory *history, const TableDef *table,
								  const Position *at);
extern CharsetSpec learn_database_charset(SchemaHistory *history,
										  const char *database,
										  const Position *at);

/* Notes a database's new default; two NULLs forget it. */
extern void note_database_charset(SchemaHistory *history, const char *database,
								  CharsetSpec charset);
extern void refuse_table(SchemaHistory *history, TableName name,
						 const Position *at, const Obstacle *obstacle)
	__attribute__((noreturn));

/* supplied.c */
extern List *supplied_parse(Source *source, const char *option);
extern bool supplied_covers(const SchemaHistory *history, TableName name);
extern TableDef *supplied_definition(SchemaHistory *history, TableName name,
									 const Position *at);

#endif
