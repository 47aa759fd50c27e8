/*
 * present.h
 *		What the server's catalog says now.  history.h has current_definition().
 */
#ifndef HISTORY_PRESENT_H
#define HISTORY_PRESENT_H

#include "nodes/pg_list.h"

#include "client/source.h"
#include "schema/ddl.h"

/* NULL instead of an error, and instead of a search of the rows for labels. */
extern TableDef *current_definition_if_easy(Source *source, TableName name);

/* The TableNames of all base tables that the account can see. */
extern List *present_tables(Source *source);

/* Two NULLs if there is no such database. */
extern CharsetSpec present_database_charset(Source *source,
											const char *database);

#endif
