/*
 * prepared_actions.h
 *		What prepare_cutover() has done and found.
 */
#ifndef CATALOG_PREPARED_ACTIONS_H
#define CATALOG_PREPARED_ACTIONS_H

#include "nodes/pg_list.h"

#include "schema/table.h"

typedef struct PreparedAction
{
	const char *object;
	const char *kind;
	bool carried_over;
	const char *sql; /* what the cutover has yet to run, or NULL */
	const char *detail;
	const char *verdict;
	const char *basis;
	int phase;

	/* What it has done to its target */
	bool has_run;
	List *indexes; /* their names */
	List *constraints;
	bool evaluates; /* one of those has an expression */
	const char *undo;

	/* Only when it is loaded */
	const char *subscription;
	Oid relid;	   /* the target; InvalidOid for an object of a database */
	bool is_stale; /* the source table has another definition by now */
} PreparedAction;

/* An index or a constraint of a table, other than NOT NULL. */
typedef struct TablePart
{
	Oid oid;
	char *name;
	bool is_index;
	bool is_foreign_key;
	bool evaluates; /* it has an expression */
} TablePart;

extern List *table_parts(Oid relid);

/* The table is NULL for an object of a database. */
extern void prepared_action_store(const char *subscription,
								  const TableName *table,
								  const PreparedAction *action);

/* NULL if there is none. */
extern PreparedAction *prepared_action_find(const char *subscription,
											const char *object,
											const char *kind);

/* These list the latest first. */
extern List *prepared_actions_of_target(Oid relid);
extern List *prepared_actions_of_subscription(const char *subscription);

extern void prepared_action_delete(const PreparedAction *action);

/* All of them, or those that have changed nothing. */
extern void prepared_actions_delete(const char *subscription, bool all);

/* Deletes what is known of the objects of databases. */
extern void prepared_actions_delete_tableless(const char *subscription);

#endif
