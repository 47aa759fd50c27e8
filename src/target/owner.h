/*
 * owner.h
 *		Acting as the owner of a table.
 */
#ifndef TARGET_OWNER_H
#define TARGET_OWNER_H

#include "executor/spi.h"
#include "utils/guc.h"
#include "utils/tuplestore.h"

typedef struct OwnerScope
{
	Oid user;
	int security;
	int settings;
} OwnerScope;

/* Settings that the owner's code changes are undone on leaving. */
extern void become_owner(Oid owner, OwnerScope *scope);
extern void leave_owner(const OwnerScope *scope);

extern Oid relation_owner(Oid relid);

/* Under use_worker_settings().  Returns the statement's count of rows. */
extern uint64 execute_as(Oid owner, const char *format, ...)
	pg_attribute_printf(2, 3);

/* The rows of a statement, all of whose columns are text. */
typedef struct TextRows
{
	Tuplestorestate *store;
	TupleTableSlot *slot;
} TextRows;

/* The caller frees the plan.  Many rows go to a temporary file. */
extern SPIPlanPtr prepare_as(Oid owner, const char *sql, int nargs, Oid *types);
extern TextRows *run_as(Oid owner, SPIPlanPtr plan, ParamListInfo parameters,
						int ncolumns);

/* Releases the rows once it has returned false. */
extern bool text_rows_next(TextRows *rows);
extern char *text_rows_value(TextRows *rows, int column);

/* The one text value of a query; NULL for NULL or no row. */
extern char *value_as(Oid owner, const char *sql);

/* As the extension's owner, since a restricted operation cannot. */
extern void create_temporary_table(const char *sql);

/* Values and rows must come out alike, whatever a session has set. */
extern void use_worker_settings(GucAction action);

#endif
