/*
 * schema_file.h
 *		The server option schema_file: a dump of the tables at one position.
 */
#ifndef HISTORY_SCHEMA_FILE_H
#define HISTORY_SCHEMA_FILE_H

#include "history/schema_script.h"

typedef struct SchemaFile
{
	const char *path;
	SchemaScript *script;
	Position at; /* the one that the dump gives, or the start of the folder */
} SchemaFile;

/* Reads the source's file, once.  NULL if it has none. */
extern const SchemaFile *schema_file_of(Source *source);

/* In the current memory context.  The file must have the table. */
extern TableDef *schema_file_definition(const SchemaFile *file, TableName name);

#endif
