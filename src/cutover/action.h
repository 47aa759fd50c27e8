/*
 * action.h
 *		The rows of a cutover: what it does, and what it leaves to the user.
 */
#ifndef CUTOVER_ACTION_H
#define CUTOVER_ACTION_H

#include "target/target.h"

typedef struct CutoverAction
{
	const char *object;
	const char *kind;
	bool carried_over;
	const char *sql; /* NULL if there is nothing to run */
	Oid run_as;
	const char *detail;
} CutoverAction;

/* A table as the cutover finds it. */
typedef struct CutTable
{
	SyncTable *table;
	const TableDef *def;
	Binding *binding;
	Target target;
	bool is_first_of_target; /* else another shard has planned for it */
} CutTable;

typedef struct Cutover
{
	TableSet *tables;
	List *cut_tables; /* CutTables */
	List *actions;
} Cutover;

/* "part" is the UTF-8 name of a column or key, or NULL for the table. */
extern void cutover_add(Cutover *cutover, const CutTable *table,
						const char *part, const char *kind, const char *sql);
extern void cutover_leave(Cutover *cutover, const CutTable *table,
						  const char *part, const char *kind,
						  const char *detail);

/* These add the actions for one table. */
extern void plan_columns(Cutover *cutover, const CutTable *table);
extern void plan_indexes(Cutover *cutover, const CutTable *table);
extern void plan_foreign_keys(Cutover *cutover, const CutTable *table);
extern void list_table_leftovers(Cutover *cutover, const CutTable *table);

extern void list_database_leftovers(Cutover *cutover, const char *database);

#endif
