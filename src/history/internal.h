/*
 * internal.h
 *		Declarations shared by the files that implement history.h.
 */
#ifndef HISTORY_INTERNAL_H
#define HISTORY_INTERNAL_H

#include "history/trace.h"
#include "schema/expression.h"

typedef struct ParentReference ParentReference;

/* A table whose definition the history keeps up to date. */
typedef struct TrackedTable
{
	TableName name;
	MemoryContext context; /* of the name and the definition */

	/* NULL marks a table whose supplied definition no longer applies. */
	const TableDef *table;
	ParentReference *references; /* see children.c */
	bool supplied;	 /* by the user, and no table map has matched it yet */
	bool keys_lost;	 /* the table may have keys that the definition lacks */
	bool seeded;	 /* by history_seed(), and not completed since */
	bool is_outline; /* or was made from one; see partial_outline() */

	/* With assume_no_ddl, where the log ended when the catalog was read. */
	const Position *assumed_until;
} TrackedTable;

typedef struct TrackedDatabase
{
	TableName name; /* with "" for the table */
	char charset[NAMEDATALEN];
	char collation[NAMEDATALEN]; /* or empty */
} TrackedDatabase;

struct SchemaHistory
{
	MemoryContext context;
	Source *source;
	TableFilter wants;
	void *wants_arg;
	bool assume_no_ddl;
	bool numbers_unknown;
	bool uses_outlines;
	SchemaScript *supplied; /* table_definitions, or NULL */

	DdlLog log;
	int scans_for_bulk; /* see consider_bulk_read() */
	HTAB *tables;		/* TrackedTables */
	HTAB *databases;	/* TrackedDatabases */
	HTAB *parents;		/* see children.c */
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

/* A definition that was worked out, or the reason why none was. */
typedef struct LearnedTable
{
	const TableDef *table;
	HistoryOrigin origin;
	Obstacle obstacle;
	bool keys_lost;
	bool is_outline;
} LearnedTable;

static inline bool
history_wants(const SchemaHistory *history, TableName name)
{
	return history->wants(history->wants_arg, name);
}

/* Whether the reader has passed DDL in the transaction that starts at "at". */
static inline bool
history_is_after_ddl(const SchemaHistory *history, const Position *at)
{
	return history->followed_ddl != NULL &&
		   position_compare(at, &history->followed) == 0;
}

/* children.c */
extern void children_add(SchemaHistory *history, TrackedTable *tracked);
extern void children_remove(SchemaHistory *history,
							const TrackedTable *tracked);
extern List *children_of(SchemaHistory *history, TableName name);

/* history.c */
extern LogPoint history_visit(SchemaHistory *history, const Position *at);
extern TrackedTable *history_tracked(SchemaHistory *history, TableName name,
									 const Position *at);
extern const TableDef *history_track(SchemaHistory *history, TableName name,
									 const TableDef *table, const Position *at,
									 HistoryOrigin origin);

/* learn.c */
extern LearnedTable learn_definition(SchemaHistory *history, TableName name,
									 const Position *at, const TableMap *map);
extern LearnedTable learn_outline(SchemaHistory *history, TableName name,
								  const Position *at);
extern const TableDef *learn_more(SchemaHistory *history, const TableDef *table,
								  const Position *at);
extern CharsetSpec learn_database_charset(SchemaHistory *history,
										  const char *database,
										  const Position *at);
extern void track_database_charset(SchemaHistory *history, const char *database,
								   CharsetSpec charset);

/* session.c */
extern bool session_disproves(SchemaHistory *history,
							  const DdlStatement *statement,
							  const TableDef *table, const Position *at);
extern bool session_renamed_temporary(SchemaHistory *history,
									  const DdlStep *step, const Position *at);

/* supplied.c */
extern SchemaScript *supplied_parse(Source *source, const char *option);
extern const DdlStatement *supplied_statement(const SchemaHistory *history,
											  TableName name);
extern TableDef *supplied_definition(SchemaHistory *history, TableName name,
									 const Position *at);

#endif
