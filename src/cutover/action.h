/*
 * action.h
 *		The plan of a cutover: what it does, and what it leaves to the user.
 *
 * The planners add actions, and change nothing.  prepare_cutover() and
 * cutover() make the same plan, and run its phases in order.  The first stops
 * before PHASE_SWITCH, and stores the outcomes.  Except in a dry run, the
 * worker is held between two source transactions all the while.
 */
#ifndef CUTOVER_ACTION_H
#define CUTOVER_ACTION_H

#include "target/local_keys.h"
#include "target/target.h"

/*
 * Whatever reads or rewrites a table belongs before PHASE_SWITCH.  The stream
 * goes on writing afterwards, so what it could not live with belongs there.
 */
typedef enum CutoverPhase
{
	PHASE_COLUMNS,	   /* types and collations, and what indexes call */
	PHASE_INDEXES,	   /* unique or not */
	PHASE_CONSTRAINTS, /* NOT NULL and CHECK */
	PHASE_FOREIGN_KEYS,
	PHASE_STATISTICS,
	PHASE_SWITCH, /* defaults, sequences, triggers, comments */
	PHASE_VIEWS,
	CUTOVER_PHASES
} CutoverPhase;

/* A table as the cutover finds it. */
typedef struct CutTable
{
	SyncTable *table;
	const TableDef *def;
	Binding *binding;
	Target target;
	int number;				 /* its place in the Cutover's list */
	bool is_first_of_target; /* else another shard has planned for it */
	bool was_created; /* by a subscription; else its definition must stay */
} CutTable;

typedef struct CutoverAction
{
	/* The columns of the result.  No two actions share the first two. */
	const char *object;
	const char *kind;
	bool carried_over;
	const char *sql; /* NULL if there is nothing to run */
	const char *detail;
	const char *verdict; /* of a translation, else NULL */
	const char *finding; /* its detail, without the source's text */
	bool blocks_cutover; /* it has failed in prepare_cutover() */
	bool is_warning;	 /* cutover() also raises it as one */

	const CutTable *table; /* NULL for an object of a database */
	Oid run_as;
	CutoverPhase phase; /* PHASE_SWITCH unless the planner sets another */

	/* If rows can make "sql" fail: a query for all of them, as jsonb. */
	const char *offenders;
	Oid checked_key; /* in place of "sql": they are this foreign key's orphans
					  */

	/*
	 * The worker takes a table's preparation back when that gets in its way.
	 * It drops the indexes and constraints that "sql" made.  To undo anything
	 * else, give a subcommand of ALTER TABLE here.
	 */
	const char *undo;

	/* See cutover_recall(), which sets these. */
	bool is_recallable;
	const char *basis;
} CutoverAction;

typedef enum CutoverMode
{
	CUTOVER_DRY_RUN,
	CUTOVER_PREPARE,
	CUTOVER_FINAL
} CutoverMode;

typedef struct Cutover
{
	CutoverMode mode;
	TableSet *tables;
	List *cut_tables; /* CutTables; see cutover_add_table() */
	HTAB *by_name;
	HTAB *by_target;
	List *actions;
	List *helpers;	  /* see helpers.h */
	HTAB *unrecalled; /* the Questions that cutover_recall() could not answer */
} Cutover;

/* An empty plan, in the current memory context. */
extern Cutover cutover_create(CutoverMode mode, TableSet *tables);
extern void cutover_add_table(Cutover *cutover, CutTable *table);

/*
 * These add an action, which the caller may complete.  "part" is the UTF-8 name
 * of a column or key, or NULL for the table.  Without a table it is the whole
 * name of the object, and the subscription's owner runs the action.
 */
extern CutoverAction *cutover_add(Cutover *cutover, const CutTable *table,
								  const char *part, const char *kind,
								  const char *sql);
extern CutoverAction *cutover_leave(Cutover *cutover, const CutTable *table,
									const char *part, const char *kind,
									const char *detail);

/*
 * Adds the action that prepare_cutover() has stored under that name, if there
 * is one.  Ask this before a proof or a scan, so that cutover() reads no rows.
 * If the answer is no, the action that is then added will be stored.
 *
 * DDL on a table voids its actions.  For any other object, give the text that
 * the action is made from as its basis.
 */
extern bool cutover_recall_if(Cutover *cutover, const CutTable *table,
							  const char *part, const char *kind,
							  const char *basis);
#define cutover_recall(cutover, table, part, kind)                             \
	cutover_recall_if(cutover, table, part, kind, NULL)

/* A name in the target's schema, for an object that belongs to the column. */
extern char *companion_name(const CutTable *table, const Attribute *column,
							const char *suffix);

/* For PL/pgSQL, which reserves words that SQL does not, such as "by". */
extern char *always_quoted(const Attribute *column);

/* NULL if the subscription has no such table. */
extern const CutTable *cutover_find_table(const Cutover *cutover,
										  TableName name);

/* The CutTables with that target: NIL, one, or its shards. */
extern List *cutover_tables_of(const Cutover *cutover, Oid target);

/* Whether the application will use the target, and this table plans for it. */
static inline bool
is_to_be_used(const CutTable *table)
{
	return table->is_first_of_target && !table->table->kind.is_journal;
}

/*
 * The schema of its target.  In a forecast, any will do for one still to come.
 */
extern Oid target_namespace(const CutTable *table);

/* Queries for "offenders".  The arguments are SQL on the target's row "t". */
extern char *rows_where(const CutTable *table, const char *condition);
extern char *rows_with_duplicates(const CutTable *table, List *expressions,
								  const char *condition);
extern char *rows_without_parent(const LocalKey *key);

/* Fills in the tables and the actions, by the planners below. */
extern void cutover_plan(Cutover *cutover);

/*
 * Adds what a cutover of the given tables would leave to the user, as far as
 * definitions tell.  Those that count as created have no targets yet.
 */
extern void cutover_forecast(Cutover *cutover);
extern void forecast_collations(Cutover *cutover, const CutTable *table);
extern void forecast_views(Cutover *cutover, List *first_tables);

/* These add the actions for one table. */
extern void plan_found_table(Cutover *cutover, const CutTable *table);
extern void plan_helper_indexes(Cutover *cutover, const CutTable *table);
extern void plan_columns(Cutover *cutover, const CutTable *table);
extern void plan_indexes(Cutover *cutover, const CutTable *table);
extern void plan_type_checks(Cutover *cutover, const CutTable *table);
extern void plan_foreign_keys(Cutover *cutover, const CutTable *table);

/* These too.  "create" is the output of show_create_table(). */
extern void plan_expressions(Cutover *cutover, const CutTable *table,
							 const char *create);
extern void list_table_leftovers(Cutover *cutover, const CutTable *table,
								 const char *create);

/* These add them for all tables, or for what is no table. */
extern void plan_sequences(Cutover *cutover);
extern void plan_key_checks(Cutover *cutover);
extern void plan_collations(Cutover *cutover);

/* "first_tables" has a CutTable from each database. */
extern void plan_views(Cutover *cutover, List *first_tables);
extern void list_database_leftovers(Cutover *cutover, List *first_tables);
extern void list_source_dangers(Cutover *cutover);

/*
 * From now on, notes what may break those foreign keys, which have no orphans.
 */
extern void watch_keys(Cutover *cutover, List *checked_keys);

#endif
