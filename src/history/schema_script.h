/*
 * schema_script.h
 *		The tables that a script creates, such as the output of mysqldump.
 */
#ifndef HISTORY_SCHEMA_SCRIPT_H
#define HISTORY_SCHEMA_SCRIPT_H

#include "history/parse.h"

typedef struct SchemaScript SchemaScript;

/*
 * Makes an empty one in the current memory context.  "path" is the schema
 * file's, or NULL for the option table_definitions.
 */
extern SchemaScript *schema_script_create(Source *source, const char *path);

/* Adds the statements of UTF-8 text.  One that cannot be used is an error. */
extern void schema_script_add(SchemaScript *script, const char *text,
							  size_t length);

/* Raises the error for a script that cannot be used. */
extern void schema_script_reject(const SchemaScript *script, const char *cause)
	__attribute__((noreturn));

/* The CREATE TABLE that applies to the name, or NULL. */
extern const DdlStatement *schema_script_statement(const SchemaScript *script,
												   TableName name);

/* The table that it makes, where "database" is the default that it inherits. */
extern TableDef *schema_script_definition(const SchemaScript *script,
										  TableName name, CharsetSpec database);

/* The TableNames of its tables. */
extern List *schema_script_tables(const SchemaScript *script);

/* Whether it creates neither a table nor a database. */
extern bool schema_script_is_empty(const SchemaScript *script);

/* Whether it creates the database, or a table in it. */
extern bool schema_script_has_database(const SchemaScript *script,
									   const char *database);

/* An empty spec unless it gives the database's default. */
extern CharsetSpec schema_script_database_charset(const SchemaScript *script,
												  const char *database);

#endif
