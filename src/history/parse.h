/*
 * parse.h
 *		Runs the plain C of schema/ for one server.
 *
 * Results are in the current memory context.
 */
#ifndef HISTORY_PARSE_H
#define HISTORY_PARSE_H

#include "base/statement.h"
#include "client/source.h"
#include "schema/alter.h"
#include "schema/fit.h"

typedef struct LoggedDdl
{
	LoggedStatement statement;

	/* Where its transaction starts. */
	const char *file;
	uint64 pos;
} LoggedDdl;

/* For text from the server's catalog, or from a user. */
extern DdlContext catalog_ddl_context(Source *source, const char *database);

/* On failure the statement has what ddl_parse() leaves in it. */
extern bool logged_ddl_parse(Source *source, const LoggedStatement *logged,
							 DdlStatement *statement, Failure *failure);

/* The statement in UTF-8, cut after about so many bytes. */
extern char *logged_ddl_text(Source *source, const LoggedStatement *logged,
							 size_t limit);

/* The statement and its position, for a message. */
extern char *logged_ddl_blame(Source *source, const LoggedDdl *ddl);

extern Position logged_ddl_position(const LoggedDdl *ddl);

/* The table, with "blame" for each unknown fact that had nobody to blame. */
extern TableDef *table_blamed(const TableDef *table, const char *blame);

/* Two NULLs if the Source has no collation of that id. */
extern CharsetSpec collation_spec(void *source, uint32_t id);

extern MapReader map_reader(Source *source, const TableMap *map);

#endif
