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

	/*
	 * If it gives none, and its date shows that it is newer than the folder's
	 * start: the latest time at which it can have been made.  Else 0.
	 */
	int64 made_by; /* seconds since 1970 */
} SchemaFile;

/* Reads the source's file, once.  NULL if it has none. */
extern const SchemaFile *schema_file_of(Source *source);

/* In the current memory context.  The file must have the table. */
extern TableDef *schema_file_definition(const SchemaFile *file, TableName name);

#endif
