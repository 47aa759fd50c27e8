/*
 * files.c
 *		What stands in for the server's catalog, where there are only files.
 *
 * The tables at a point are those of the schema file and of the logged DDL.
 * The end of the log takes the place of the present.
 */
#include "postgres.h"

#include "history/trace.h"

static List *
add_candidate(List *names, HTAB *seen, TableName name)
{
	bool found;

	if (name.table == NULL)
		return names;
	hash_search(seen, &name, HASH_FIND, &found);
	if (found)
		return names;
	name = table_name_copy(name);
	return lappend(names, hash_search(seen, &name, HASH_ENTER, NULL));
}

/* As trace_tables().  It reads no DDL after the point unless it has to. */
List *
files_tables(DdlLog *log, const LogPoint *point, TableFilter wants, void *arg)
{
	HTAB *seen = table_hash_create("mysql_cdc names", sizeof(TableName));
	const SchemaFile *file = schema_file_of(log->source);
	bool is_before_file = file && position_compare(&point->at, &file->at) < 0;
	List *candidates = NIL;
	List *names = NIL;

	ddl_log_reach_back(log, file && !is_before_file ? &file->at : NULL);
	if (is_before_file)
		ddl_log_extend(log);
	foreach_ptr(TableName, name,
				file ? schema_script_tables(file->script) : NIL)
		candidates = add_candidate(candidates, seen, *name);
	for (const DdlStep *step = ddl_log_seek(log, &(Position){0}); step != NULL;
		 step = ddl_log_next(log, step))
		if (step->kind != DDL_STEP_CREATE_TEMPORARY)
			candidates = add_candidate(
				add_candidate(candidates, seen, step->name), seen, step->other);

	foreach_ptr(TableName, name, candidates)
	{
		Existence existence;

		if (!wants(arg, *name))
			continue;
		existence = trace_existence(log, *name, step_after(log, point));
		if (existence == EXISTED ||
			(existence == EXISTENCE_UNKNOWN &&
			 trace_rewind(log, *name, point).partial != NULL))
			names = lappend(names, name);
	}
	return names;
}

static LogPoint
visit_end(DdlLog *log)
{
	LogPoint end = {.at = source_log_end(log->source, NULL)};

	ddl_log_visit(log, &end.at);
	return end;
}

static bool
any_table(void *arg, TableName name)
{
	return true;
}

List *
files_last_tables(Source *source)
{
	DdlLog log = {.source = source};
	LogPoint end = visit_end(&log);

	return files_tables(&log, &end, any_table, NULL);
}

TableDef *
files_last_definition(Source *source, TableName name)
{
	DdlLog log = {.source = source};
	LogPoint end = visit_end(&log);
	const TableDef *table = trace_replay(&log, name, &end);

	return table ? table_copy(current_arena(), table) : NULL;
}

/* Why the files may not tell what a table was at the position. */
const char *
files_obstacle(Source *source, const Position *at)
{
	const SchemaFile *file = schema_file_of(source);
	RetainedLog log = retained_log(source_log(source));

	for (int i = retained_file(&log, at->file); i > 0; i--)
		if (log.files[i].follows_gap)
			return psprintf(
				"the file before \"%s\" is missing from the folder, "
				"and may have had DDL",
				log.files[i].name);
	if (file == NULL)
		return "the files do not have its CREATE TABLE, and the server has no "
			   "option \"schema_file\"";
	if (retained_file(&log, file->at.file) < 0 ||
		position_compare(&file->at, &log.end) > 0)
		return psprintf("schema file \"%s\" was dumped at " POSITION_FORMAT
						", which is not in the folder",
						file->path, POSITION_ARGS(&file->at));
	return psprintf("schema file \"%s\" lacks the table, or does not show it "
					"as it was at " POSITION_FORMAT,
					file->path, POSITION_ARGS(&file->at));
}

static bool
differs_in_case(TableName a, TableName b)
{
	return a.table != NULL && pg_strcasecmp(a.table, b.table) == 0 &&
		   pg_strcasecmp(a.database, b.database) == 0 &&
		   !table_name_equal(a, b);
}

/*
 * The files do not tell whether their server ignored the case of names.  Raises
 * an error if the step seems to be on that table, under another spelling.
 */
void
files_check_case(DdlLog *log, const DdlStep *step, TableName name,
				 const DdlStep *next)
{
	if (step->kind == DDL_STEP_CREATE_TEMPORARY || step_creates_table(step) ||
		step->conditional || !differs_in_case(step->name, name) ||
		trace_existence(log, step->name, next) == EXISTED)
		return;
	ereport(
		ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		errmsg("cannot tell whether a statement on %s is on table %s",
			   table_name_label(step->name), table_name_label(name)),
		errdetail("The statement is %s.",
				  printable(logged_ddl_label(log->source, step->ddl))),
		errhint(
			"Give server \"%s\" the option \"lower_case_table_names\" with the value that MySQL had, or put both tables in its schema file.",
			source_name(log->source)));
}
