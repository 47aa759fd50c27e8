/*
 * database.c
 *		A database's default character set at a place in the log.
 *
 * A table that names no character set takes this one.  It is the present one
 * unless a later statement set it; then only an earlier statement can tell.
 */
#include "postgres.h"

#include "schema/charsets.h"
#include "history/present.h"
#include "history/trace.h"

CharsetSpec
charset_set_by(Source *source, const DdlStep *step)
{
	const LoggedStatement *logged = &step->ddl->statement;
	CharsetSpec inherited = {NULL, NULL};
	DdlStatement statement;
	Failure failure;

	if (step->kind == DDL_STEP_DROP_DATABASE ||
		!logged_ddl_parse(source, logged, &statement, &failure))
		return (CharsetSpec){NULL, NULL};
	if (step->kind == DDL_STEP_CREATE_DATABASE)
		inherited = collation_spec(source, logged->server_collation);
	return charset_resolve(&statement.context, statement.charset, inherited);
}

static bool
sets_database_charset(const DdlStep *step, const char *database)
{
	return (step->kind == DDL_STEP_CREATE_DATABASE ||
			step->kind == DDL_STEP_ALTER_DATABASE ||
			step->kind == DDL_STEP_DROP_DATABASE) &&
		   strcmp(step->name.database, database) == 0;
}

static CharsetSpec
charset_set_before(DdlLog *log, const char *database, DdlStep *place)
{
	DdlStep *creation = NULL; /* the oldest seen that may have done nothing */
	DdlStep *step = place;

	while ((step = ddl_log_search_previous(log, step)) != NULL)
	{
		if (!sets_database_charset(step, database))
			continue;
		if (step->kind == DDL_STEP_CREATE_DATABASE && step->conditional)
			creation = step;
		else if (step->kind == DDL_STEP_DROP_DATABASE && creation != NULL)
			return charset_set_by(log->source, creation);
		else
			return charset_set_by(log->source, step);
	}
	return (CharsetSpec){NULL, NULL};
}

CharsetSpec
trace_database_charset(DdlLog *log, const char *database, const Place *place)
{
	CharsetSpec present = present_database_charset(log->source, database);

	ddl_log_extend(log);
	for (DdlStep *step = place_step(log, place); step != NULL;
		 step = ddl_log_next(log, step))
		if (sets_database_charset(step, database) &&
			!(step->kind == DDL_STEP_CREATE_DATABASE && step->conditional))
			return charset_set_before(log, database, place_step(log, place));
	return present;
}
