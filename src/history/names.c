/*
 * names.c
 *		Follows tables through their renames, and tells which existed at a
 *		point.
 *
 * This uses only the kinds and names of steps, and parses no statement.
 */
#include "postgres.h"

#include "history/trace.h"

/* Collects the DDL on a table from the step "first" on, and before "stop". */
LaterDdl
trace_ddl_between(DdlLog *log, TableName name, const DdlStep *first,
				  const DdlStep *stop)
{
	LaterDdl later = {.name = name};
	bool touched = false;

	for (DdlStep *step = ddl_log_first_on(log, name, first);
		 step != NULL && (stop == NULL || step->number < stop->number);
		 step = ddl_log_next_on(log, later.name, step))
	{
		bool makes;

		if (step->kind == DDL_STEP_CREATE_LIKE && !step->conditional &&
			table_name_equal(step->other, later.name))
			later.copies = lappend(later.copies, step);
		if (!step_touches(step, later.name) || ddl_log_is_temporary(log, step))
			continue;

		makes = step_makes_name(step, later.name);
		if (!touched && !step->conditional)
			later.existence = makes ? DID_NOT_EXIST : EXISTED;
		touched = true;
		if (makes && step->conditional)
			continue;
		if (makes ||
			(step->kind != DDL_STEP_ALTER && step->kind != DDL_STEP_RENAME))
		{
			later.end = step;
			break;
		}
		later.steps = lappend(later.steps, step);
		if (step->kind == DDL_STEP_RENAME)
			later.name = step->other;
	}
	return later;
}

/* The same to the end of the range. */
LaterDdl
trace_later_ddl(DdlLog *log, TableName name, const DdlStep *first)
{
	return trace_ddl_between(log, name, first, NULL);
}

/* The source's schema file, unless it was dumped after the step "next". */
const SchemaFile *
schema_file_before(DdlLog *log, const DdlStep *next)
{
	const SchemaFile *file = schema_file_of(log->source);

	if (file == NULL || (next ? step_precedes(next, &file->at)
							  : ddl_log_ends_before(log, &file->at)))
		return NULL;
	return file;
}

/*
 * The last step before "next" that touches the name, or NULL.  If the schema
 * file is more recent and has that database, returns NULL and sets *dumped.
 */
DdlStep *
trace_previous_step(DdlLog *log, TableName name, const DdlStep *next,
					const SchemaFile **dumped)
{
	const SchemaFile *file = schema_file_before(log, next);
	const Position *since =
		file != NULL && schema_script_has_database(file->script, name.database)
			? &file->at
			: NULL;
	DdlStep *step = ddl_log_search_since(log, name, next, since);

	while (step != NULL &&
		   (!step_touches(step, name) || ddl_log_is_temporary(log, step)))
		step = ddl_log_search_since(log, name, step, since);
	*dumped = step == NULL && since != NULL && ddl_log_reaches(log, since)
				  ? file
				  : NULL;
	return step;
}

/* Whether the table existed before "next", judging by earlier DDL alone. */
Existence
trace_existence(DdlLog *log, TableName name, const DdlStep *next)
{
	const SchemaFile *dumped;
	const DdlStep *step = trace_previous_step(log, name, next, &dumped);

	while (step != NULL && step->kind == DDL_STEP_ALTER && step->conditional)
		step = trace_previous_step(log, name, step, &dumped);
	if (dumped != NULL)
		return schema_script_statement(dumped->script, name) ? EXISTED
															 : DID_NOT_EXIST;
	if (step == NULL)
		return EXISTENCE_UNKNOWN;

	switch (step->kind)
	{
		case DDL_STEP_RENAME:
			if (table_name_equal(step->name, name))
				return DID_NOT_EXIST;
			return step->conditional ? EXISTENCE_UNKNOWN : EXISTED;
		case DDL_STEP_DROP:
		case DDL_STEP_DROP_DATABASE:
		case DDL_STEP_CREATE_DATABASE:
			return DID_NOT_EXIST;
		case DDL_STEP_OPAQUE:
			return step->conditional ? EXISTENCE_UNKNOWN : EXISTED;
		default:
			return EXISTED;
	}
}

/*
 * Whether the name was a table's before the step "next".  "exists_now" says
 * whether the catalog had it before the last scan.
 */
bool
trace_table_existed(DdlLog *log, TableName name, const DdlStep *next,
					bool exists_now)
{
	LaterDdl later = trace_later_ddl(log, name, next);

	if (later.existence == EXISTENCE_UNKNOWN &&
		ddl_log_touches(log, next, name))
		later.existence = trace_existence(log, name, next);
	if (later.existence != EXISTENCE_UNKNOWN)
		return later.existence == EXISTED;
	return later.steps != NIL || (later.end == NULL && exists_now);
}

/* The TableNames of the wanted base tables that existed at the point. */
List *
trace_tables(DdlLog *log, const LogPoint *point, TableFilter wants, void *arg)
{
	HTAB *seen = table_hash_create("mysql_cdc names", sizeof(TableName));
	List *candidates = current_tables(log->source);
	int ncurrent = list_length(candidates);
	List *names = NIL;
	const DdlStep *next;
	ListCell *cell;

	/* Scan after listing, so that any concurrent change has its step. */
	ddl_log_extend(log);
	next = step_after(log, point);
	for (const DdlStep *step = next; step; step = ddl_log_next(log, step))
		if (step->name.table != NULL && step->kind != DDL_STEP_CREATE_TEMPORARY)
			candidates =
				lappend(candidates, arena_copy(current_arena(), &step->name,
											   sizeof(TableName)));

	foreach(cell, candidates)
	{
		TableName *name = lfirst(cell);
		bool found;

		*name = table_name_copy(*name);
		hash_search(seen, name, HASH_ENTER, &found);
		if (!found && wants(arg, *name) &&
			trace_table_existed(log, *name, next,
								foreach_current_index(cell) < ncurrent))
			names = lappend(names, name);
	}
	return names;
}
