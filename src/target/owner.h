/*
 * owner.h
 *		Acting as the owner of a table.
 */
#ifndef TARGET_OWNER_H
#define TARGET_OWNER_H

#include "executor/spi.h"
#include "miscadmin.h"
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

/* For assertions: whether become_owner() is in force for that role. */
#define acts_as(owner)                                                         \
	(GetUserId() == (owner) && InSecurityRestrictedOperation())

extern Oid relation_owner(Oid relid);

/* Under use_worker_settings().  Returns the statement's count of rows. */
extern uint64 execute_as(Oid owner, const char *format, ...)
	pg_attribute_printf(2, 3);

/* The caller frees the plan. */
extern SPIPlanPtr prepare_as(Oid owner, const char *sql, int nargs, Oid *types);

/* The result of a statement.  Many rows go to a temporary file. */
typedef struct ResultRows
{
	Tuplestorestate *store;
	TupleTableSlot *slot;
	uint64 count; /* of the rows that it returned or wrote */
} ResultRows;

/* The caller reads the rows to their end, which releases them. */
extern ResultRows *run_as(Oid owner, SPIPlanPtr plan, ParamListInfo parameters);
extern bool result_rows_next(ResultRows *rows);

/* The one text value of a query; NULL for NULL or no row. */
extern char *value_as(Oid owner, const char *sql);

/* Leaves a table that has just been created to its owner alone. */
extern void revoke_default_privileges(Oid relid);

/* As the extension's owner, since a restricted operation cannot. */
extern void create_temporary_table(const char *sql);

/* Values and rows must come out alike, whatever a session has set. */
extern void use_worker_settings(GucAction action);

#endif
