/*
 * script.h
 *		MySQL statements for a person to read and run, as one transaction.
 *
 * A script sets what its literals depend on, and restores it at the end.  All
 * text here is UTF-8.  Nothing is ever sent to the server.
 */
#ifndef SCRIPT_SCRIPT_H
#define SCRIPT_SCRIPT_H

#include "nodes/execnodes.h"

#include "client/source.h"
#include "script/literal.h"

typedef struct Script Script;

/* What a script does to a table, as bits. */
#define SCRIPT_INSERTS 0x01
#define SCRIPT_UPDATES 0x02
#define SCRIPT_DELETES 0x04

/* In a strict script, MySQL refuses a value that it would have to change. */
extern Script *script_create(bool is_strict);

/* Adds a statement, without its semicolon, to the transaction. */
extern void script_add(Script *script, const char *statement);

/* The same for one that must run before the transaction, or after it. */
extern void script_add_before(Script *script, const char *statement);
extern void script_add_after(Script *script, const char *statement);

/*
 * Whether foreign keys check, and act on, the statements that are added next.
 */
extern void script_use_foreign_keys(Script *script, bool use);

/*
 * These add a statement on one row.  "values" has a literal for each column, or
 * NULL for one that is not to be written; generated ones never are.  An update
 * keeps the columns that would otherwise take the current time.
 */
extern void script_insert(Script *script, const TableDef *table,
						  const char *const *values);
extern void script_update(Script *script, const TableDef *table,
						  const char *const *values, const char *row);
extern void script_delete(Script *script, const TableDef *table,
						  const char *row);

/*
 * Appends the "row" for those.  "identity" has a literal for each column of the
 * table's key, or for the columns that tell apart the rows of a table without.
 */
extern void append_row_condition(StringInfo sql, const TableDef *table,
								 const char *const *identity, bool is_key);

/* Returns the statements as rows of one text; none if nothing was added. */
extern void script_return(Script *script, ReturnSetInfo *result);

/* Warns of a written table whose engine has no transactions. */
extern void warn_if_irrevocable(const TableDef *table);

/* triggers.c */
typedef struct WrittenTable
{
	TableName name;
	int writes; /* SCRIPT_* */
} WrittenTable;

/* Asks the server, and warns of each trigger that those writes would fire. */
extern void warn_of_triggers(Source *source, List *written_tables);

#endif
