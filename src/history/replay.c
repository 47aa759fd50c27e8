/*
 * replay.c
 *		From a table's CREATE TABLE in an older part of the log up to a place.
 *
 * The table is first traced back through its renames to its creation.  Then the
 * steps of that lineage are applied in order, as a reader would have.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "common/glue.h"
#include "history/trace.h"
#include "common/table_hash.h"

/*
 * The steps that made the table what it is at the place, the latest first and
 * its creation last.  NIL if the trail breaks off.
 */
static List *
find_lineage(DdlLog *log, TableName name, const DdlStep *place)
{
	DdlStep *step = trace_previous_step(log, name, place);
	List *lineage = NIL;

	for (; step != NULL; step = trace_previous_step(log, name, step))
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
	return NIL;
}

static TableDef *
find_model(DdlLog *log, DdlStep *step)
{
	Place place = {.step = step};
	TableDef *model = trace_replay(log, step->other, &place);
	Sketch *sketch;

	if (model != NULL)
		return model;
	sketch = trace_rewind(log, step->other, &place).sketch;
	return sketch ? sketch_table(sketch) : NULL;
}

/* "table" is NULL for the step that creates it. */
static TableDef *
replay_step(DdlLog *log, DdlStep *step, const TableDef *table)
{
	Arena arena = context_arena(CurrentMemoryContext);
	CharsetSpec database = {NULL, NULL};
	TableChange change = {0};
	DdlStatement statement;
	Failure failure;

	if (step->kind == DDL_STEP_RENAME)
		return table_rename(arena, table, table_name_copy(step->other));
	if (step->kind == DDL_STEP_CREATE_LIKE)
	{
		table = find_model(log, step);
		return table ? table_create_like(arena, table_name_copy(step->name),
										 table)
					 : NULL;
	}
	if (step->kind == DDL_STEP_CREATE_UNSEEN ||
		!step_parse(log->source, step, &statement, &failure))
		return NULL;

	if (inherits_charset(&statement))
		database = trace_database_charset(log, step->name.database,
										  &(Place){.step = step});
	if (step->kind == DDL_STEP_CREATE)
		change.after = table_create(&statement, database, &failure);
	else if (!table_alter(&statement, table, database, &change, &failure))
		return NULL;
	return change.after ? table_blamed(change.after,
									   logged_ddl_blame(log->source, step->ddl))
						: NULL;
}

static bool
is_before(const DdlStep *step, const Place *place)
{
	Position at;

	if (step == NULL || place->step != NULL)
		return step != NULL && step != place->step;
	at = logged_ddl_position(step->ddl);
	return position_compare(&at, &place->at) < (place->passed ? 1 : 0);
}

TableDef *
trace_replay(DdlLog *log, TableName name, const Place *place)
{
	List *lineage = find_lineage(log, name, place_step(log, place));
	TableDef *table = NULL;

	check_stack_depth();
	for (DdlStep *step = lineage ? llast(lineage) : NULL;
		 is_before(step, place); step = ddl_log_next(log, step))
	{
		ForeignKeyDef *keys;

		if (lineage != NIL && step == llast(lineage))
		{
			lineage = list_delete_last(lineage);
			if ((table = replay_step(log, step, table)) == NULL)
				return NULL;
		}
		keys =
			table ? foreign_keys_after(log->source, table, step, false) : NULL;
		if (keys != NULL && !ddl_log_is_temporary(log, step))
			table->foreign_keys = keys;
	}
	return table;
}
