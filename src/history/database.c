/*
 * database.c
 *		A database's default character set at a point in the log.
 *
 * A table that names no character set takes its database's.  That is the
 * current one, unless a later statement set it; then only an earlier statement
 * can tell.
 */
#include "postgres.h"

#include "history/trace.h"

static bool
sets_database_charset(const DdlStep *step, const char *database)
{
	return (step->kind == DDL_STEP_CREATE_DATABASE ||
			step->kind == DDL_STEP_ALTER_DATABASE ||
			step->kind == DDL_STEP_DROP_DATABASE) &&
		   strcmp(step->name.database, database) == 0;
}

static CharsetSpec
charset_set_before(DdlLog *log, const char *database, const DdlStep *next)
{
	const DdlStep *creation = NULL; /* the oldest CREATE IF NOT EXISTS seen */
	const DdlStep *step = next;
	TableName name = {database, ""};
	const SchemaFile *file = schema_file_before(log, next);
	const Position *since =
		file && schema_script_has_database(file->script, database) ? &file->at
																   : NULL;

	while ((step = ddl_log_search_since(log, name, step, since)) != NULL)
	{
		if (!sets_database_charset(step, database))
			continue;
		if (step->kind == DDL_STEP_CREATE_DATABASE && step->conditional)
			creation = step;
		else if (step->kind == DDL_STEP_DROP_DATABASE && creation != NULL)
			return step_database_charset(log->source, creation);
		else
			return step_database_charset(log->source, step);
	}
	if (since != NULL && ddl_log_reaches(log, since))
		return schema_script_database_charset(file->script, database);
	return (CharsetSpec){NULL, NULL};
}

CharsetSpec
trace_database_charset(DdlLog *log, const char *database, const LogPoint *point)
{
	CharsetSpec current = current_database_charset(log->source, database);
	TableName name = {database, ""};

	if (!source_has_server(log->source))
		return charset_set_before(log, database, step_after(log, point));
	ddl_log_extend(log);
	for (const DdlStep *step =
			 ddl_log_first_on(log, name, step_after(log, point));
		 step != NULL; step = ddl_log_next_on(log, name, step))
		if (sets_database_charset(step, database) &&
			!(step->kind == DDL_STEP_CREATE_DATABASE && step->conditional))
			return charset_set_before(log, database, step_after(log, point));
	return current;
}
