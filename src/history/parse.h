/*
 * parse.h
 *		Connects the plain C of schema/ to one server.
 *
 * Results are in the current memory context.
 */
#ifndef HISTORY_PARSE_H
#define HISTORY_PARSE_H

#include "base/statement.h"
#include "client/source.h"
#include "common/compat.h"
#include "common/glue.h"
#include "common/table_hash.h"
#include "schema/alter.h"
#include "schema/fit.h"

#define current_arena() context_arena(CurrentMemoryContext)

typedef struct LoggedDdl
{
	LoggedStatement statement;

	/* Where its transaction starts. */
	const char *file;
	uint64 pos;
} LoggedDdl;

/* The context in which to parse SHOW CREATE TABLE, or DDL from a user. */
extern DdlContext catalog_ddl_context(Source *source, const char *database);

/* Calls ddl_parse() with the settings of the session that ran the statement. */
extern bool logged_ddl_parse(Source *source, const LoggedStatement *logged,
							 DdlStatement *statement, Failure *failure);

/* The statement in UTF-8, cut after about so many bytes. */
extern char *logged_ddl_text(Source *source, const LoggedStatement *logged,
							 size_t limit);

/* The statement and its position, for a message. */
extern char *logged_ddl_label(Source *source, const LoggedDdl *ddl);

/*
 * A copy of the table in which unknown facts that have no cause yet have this
 * one.
 */
extern TableDef *table_blame_unknown(const TableDef *table, const char *blame);

/* An empty spec if the Source has no collation with that id. */
extern CharsetSpec collation_spec(void *source, uint32_t id);

extern MapReader map_reader(Source *source, const TableMap *map);

#endif
