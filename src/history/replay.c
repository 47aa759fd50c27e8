/*
 * replay.c
 *		Works out a definition from a CREATE TABLE in an older part of the log.
 *
 * The table is first traced back through its renames to its creation.  Then the
 * steps of that lineage are applied in order.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "history/trace.h"

/*
 * Returns the steps that made the table what it is before the step "next",
 * latest first, down to its creation.  NIL if the log does not go back that
 * far.
 */
static List *
find_lineage(DdlLog *log, TableName name, const DdlStep *next)
{
	DdlStep *step = trace_previous_step(log, name, next);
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

/* The step of the lineage or on a parent that comes after "step", or NULL. */
static const DdlStep *
next_in_family(DdlLog *log, const TableDef *table, List *lineage,
			   const DdlStep *step)
{
	const DdlStep *first = lineage ? llast(lineage) : NULL;

	for (int i = 0; i < table->nforeign_keys; i++)
	{
		const DdlStep *next =
			ddl_log_next_on(log, table->foreign_keys[i].parent, step);

		if (first == NULL || (next != NULL && next->number < first->number))
			first = next;
	}
	return first;
}

const TableDef *
trace_replay(DdlLog *log, TableName name, const LogPoint *point)
{
	StepContext context = {log->source, find_model, find_database_charset, log};
	List *lineage = find_lineage(log, name, step_after(log, point));
	TableDef *table = NULL;

	check_stack_depth();

	/*
	 * The lookups may add steps at the end, so compare with the point itself.
	 */
	for (const DdlStep *step = lineage ? llast(lineage) : NULL;
		 step != NULL && (point->step ? step->number < point->step->number
									  : step_precedes(step, &point->at));
		 step = next_in_family(log, table, lineage, step))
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
