/*
 * alter.h
 *		Applies parsed DDL to table definitions.
 *
 * Results are in the arena of the statement's context, and may point into the
 * statement and the old definition: table_copy() what must outlive them.
 *
 * "database" is the default charset of the table's database at that moment.
 * Where it is needed and not known, the table's charset stays NULL, and the
 * columns that inherit it get a NULL charset and UNKNOWN_CHARSET.  The caller
 * fills in unknown_since.
 */
#ifndef SCHEMA_ALTER_H
#define SCHEMA_ALTER_H

#include "schema/change.h"
#include "schema/ddl.h"

/*
 * The table of a DDL_CREATE_TABLE, or NULL on failure.  Of the hidden columns
 * it has only those of system versioning.
 */
extern TableDef *table_create(const DdlStatement *statement,
							  CharsetSpec database, Failure *failure);

/* The table of a DDL_CREATE_LIKE, which has no foreign keys. */
extern TableDef *table_create_like(Arena arena, TableName name,
								   const TableDef *model);

/* The table under another name; generated names of foreign keys follow it. */
extern TableDef *table_rename(Arena arena, const TableDef *table,
							  TableName name);

/*
 * Applies a DDL_ALTER_TABLE, except for its new_name, and fills in a change of
 * kind TABLE_ALTERED.  "after" has no hidden columns, other than those of
 * system versioning.  FAILURE_MISMATCH means that the statement cannot have run
 * on "before".  Dropping a key that "before" lacks is no failure.
 */
extern bool table_alter(const DdlStatement *statement, const TableDef *before,
						CharsetSpec database, TableChange *change,
						Failure *failure);

/* The statement's last clause of that kind, or NULL. */
extern const AlterClause *find_clause(const DdlStatement *statement,
									  ClauseKind kind);

/* Whether a DDL_CREATE_TABLE or DDL_ALTER_TABLE uses the database's charset. */
extern bool inherits_charset(const DdlStatement *statement);

#endif
