/*
 * import.h
 *		IMPORT FOREIGN SCHEMA.
 */
#ifndef FDW_IMPORT_H
#define FDW_IMPORT_H

#include "nodes/parsenodes.h"

/* The CREATE FOREIGN TABLE commands for the tables of a MySQL database. */
extern List *import_schema(ImportForeignSchemaStmt *statement, Oid server);

#endif
