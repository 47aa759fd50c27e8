/*
 * replay.c
 *		Works out a definition from a CREATE TABLE in an older part of the log.
 *
 * The table is first traced back through its renames to its creation.  Then the
 * steps of that lineage are applied in order.  A schema file that has the table
 * ends the search, and takes the place of the creation.
 */
#include "postgres.h"

#include "datatype/timestamp.h"
#include "miscadmin.h"

#include "history/trace.h"

static void
reject_late_dump(const SchemaFile *file, const DdlStep *step)
{
	ereport(
		ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		errmsg(
			"schema file \"%s\" is newer than the oldest binlog file, and gives no position",
			file->path),
		errdetail("It may already show what the DDL at %s:%llu did to %s.",
				  printable(step->ddl->file),
				  (unsigned long long) step->ddl->pos,
				  table_name_label(step->name)),
		errhint(
			"Dump with --source-data.  Or find where the dump was made with mysql_cdc.resolve_position(), and add the line \"-- CHANGE MASTER TO MASTER_LOG_FILE='file', MASTER_LOG_POS=pos;\" to it."));
}

/*
 * Whether the dump may already show what DDL in the log did to the table.  That
 * is an error without a server, since nothing else would tell its foreign keys.
 */
static bool
may_be_too_new(DdlLog *log, const SchemaFile *file, TableName name)
{
	if (file->made_by == 0)
		return false;
	ddl_log_extend(log);
	for (const DdlStep *step =
			 ddl_log_first_on(log, name, ddl_log_seek(log, &file->at));
		 step != NULL; step = ddl_log_next_on(log, name, step))
		if (step->ddl->statement.time / USECS_PER_SEC <= file->made_by &&
			step_touches(step, name) && !ddl_log_is_temporary(log, step))
		{
			if (!source_has_server(log->source))
				reject_late_dump(file, step);
			return true;
		}
	return false;
}

/*
 * Returns the steps that made the table what it is before the step "next",
 * latest first, down to its creation.  NIL if the log does not go back that
 * far.  If they begin with a table of the schema file, *table is set to that.
 */
static List *
find_lineage(DdlLog *log, TableName name, const DdlStep *next, TableDef **table)
{
	const SchemaFile *dumped;
	DdlStep *step = trace_previous_step(log, name, next, &dumped);
	List *lineage = NIL;

	for (; step != NULL; step = trace_previous_step(log, name, step, &dumped))
	{
		bool renames = step->kind == DDL_STEP_RENAME;
		bool creates = step_creates_table(step);

		if (renames ? table_name_equal(step->name, name)
					: !creates && step->kind != DDL_STEP_ALTER)
			return NIL;
		if (step->conditional && (creates || renames))
		{
			Existence before = trace_existence(log, step->name, step);

			if (before == EXISTENCE_UNKNOWN)
				return NIL;
			if (before == (creates ? EXISTED : DID_NOT_EXIST))
				continue;
		}
		lineage = lappend(lineage, step);
		if (creates)
			return lineage;
		name = step->name;
	}
	if (dumped == NULL ||
		schema_script_statement(dumped->script, name) == NULL ||
		may_be_too_new(log, dumped, name))
		return NIL;
	*table = schema_file_definition(dumped, name);
	return lineage;
}

static const TableDef *
find_model(void *log, const DdlStep *step)
{
	LogPoint point = {.step = step};
	const TableDef *model = trace_replay(log, step->other, &point);
	PartialTable *partial;

	if (model != NULL)
		return model;
	partial = trace_rewind(log, step->other, &point).partial;
	return partial ? partial_to_table(partial) : NULL;
}

static CharsetSpec
find_database_charset(void *log, const DdlStep *step)
{
	return trace_database_charset(log, step->name.database,
								  &(LogPoint){.step = step});
}

/* The first step of the lineage or on a parent from "from" on, or NULL. */
static const DdlStep *
next_in_family(DdlLog *log, const TableDef *table, List *lineage,
			   const DdlStep *from)
{
	const DdlStep *first = lineage ? llast(lineage) : NULL;

	for (int i = 0; i < table->nforeign_keys; i++)
	{
		const DdlStep *next =
			ddl_log_first_on(log, table->foreign_keys[i].parent, from);

		if (first == NULL || (next != NULL && next->number < first->number))
			first = next;
	}
	return first;
}

/* The lookups may add steps at the end, so compare with the point itself. */
static bool
is_before(const DdlStep *step, const LogPoint *point)
{
	return step != NULL && (point->step ? step->number < point->step->number
										: step_precedes(step, &point->at));
}

const TableDef *
trace_replay(DdlLog *log, TableName name, const LogPoint *point)
{
	StepContext context = {log->source, find_model, find_database_charset, log};
	TableDef *table = NULL;
	List *lineage = find_lineage(log, name, step_after(log, point), &table);
	const DdlStep *first = lineage ? llast(lineage) : NULL;
	const DdlStep *step;

	check_stack_depth();
	if (table != NULL)
		first = ddl_log_seek(log, &schema_file_of(log->source)->at);
	if (!source_has_server(log->source))
		for (step = first; is_before(step, point);
			 step = ddl_log_next(log, step))
			files_check_case(log, step, name, step);

	for (step = table ? next_in_family(log, table, lineage, first) : first;
		 is_before(step, point);
		 step = next_in_family(log, table, lineage, ddl_log_next(log, step)))
	{
		ForeignKeyDef *keys;
		TableChange change;
		Failure failure;

		if (lineage != NIL && step == llast(lineage))
		{
			lineage = list_delete_last(lineage);
			if (!step_apply(&context, step, table, &change, &failure))
				return NULL;
			table = unconstify(TableDef *, change.after);
		}
		keys = step_apply_to_child(log->source, step, table, false);
		if (keys != NULL && !ddl_log_is_temporary(log, step))
			table->foreign_keys = keys;
	}
	return table;
}
