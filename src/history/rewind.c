/*
 * rewind.c
 *		From the server's present state back to a place in the log.
 *
 * The catalog is read between two readings of the log's end.  If the DDL
 * between those concerns what was read, it is read again; else it holds at the
 * end of the scanned stretch, and the steps back from there can be undone.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "common/glue.h"
#include "history/history.h"
#include "history/present.h"
#include "history/trace.h"
#include "common/table_hash.h"

#define MAX_CATALOG_READS 100

static void
check_attempt(DdlLog *log, int attempt)
{
	if (attempt == MAX_CATALOG_READS)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("DDL on server \"%s\" overtook each of %d readings of "
					   "its catalog",
					   source_name(log->source), MAX_CATALOG_READS),
				errhint("Try again when the tables have stopped changing."));
}

/* Scans to the end of the log, and returns the first step that this added. */
static DdlStep *
catch_up(DdlLog *log)
{
	Position end = ddl_log_end(log);

	ddl_log_extend(log);
	return ddl_log_place(log, &end, false);
}

static bool
undo_step(Source *source, Sketch *sketch, const DdlStep *step,
		  Obstacle *obstacle)
{
	DdlStatement statement;
	Failure failure;
	char *blame;

	if (step->kind == DDL_STEP_RENAME)
	{
		sketch->table.name = table_name_copy(step->name);
		return true;
	}
	blame = logged_ddl_blame(source, step->ddl);
	if (step_parse(source, step, &statement, &failure) &&
		sketch_undo(sketch, &statement, blame, &failure))
		return true;
	*obstacle = (Obstacle){blame, pstrdup(failure.message), false};
	return false;
}

/* Takes a sketch of the place "from" back to the place "to". */
static bool
undo_steps(DdlLog *log, Sketch *sketch, const Fate *fate, DdlStep *from,
		   const DdlStep *to, Obstacle *obstacle)
{
	for (DdlStep *step = from; step != to;)
	{
		ForeignKeyDef *keys;

		step = ddl_log_previous(log, step);
		if (step_touches(step, sketch->table.name) &&
			list_member_ptr(fate->steps, step) &&
			!undo_step(log->source, sketch, step, obstacle))
			return false;
		keys = foreign_keys_after(log->source, &sketch->table, step, true);
		if (keys != NULL && !ddl_log_is_temporary(log, step))
			sketch->table.foreign_keys = sketch->foreign_keys = keys;
	}
	return true;
}

static Obstacle
obstacle_at_end(Source *source, const Fate *fate)
{
	Obstacle obstacle = {.absent = fate->existence == DID_NOT_EXIST};
	DdlStatement statement;
	Failure failure;

	if (fate->end == NULL || step_makes_name(fate->end, fate->name))
	{
		obstacle.reason = "the table has since gone with no trace in the log, "
						  "or the account cannot see it";
		return obstacle;
	}
	obstacle.blame = logged_ddl_blame(source, fate->end->ddl);
	if (fate->end->kind != DDL_STEP_OPAQUE)
		obstacle.reason = "it removed the table";
	else if (step_parse(source, fate->end, &statement, &failure))
		obstacle.reason = "it failed part-way";
	else
		obstacle.reason =
			psprintf("it is not understood (%s)", failure.message);
	return obstacle;
}

/* A table that is gone may have left a copy, as gh-ost's originals do. */
static Sketch *
rewind_by_copy(DdlLog *log, const Fate *fate, const Place *place)
{
	ListCell *cell;

	foreach(cell, fate->copies)
	{
		DdlStep *copy = lfirst(cell);
		Place after = {.at = logged_ddl_position(copy->ddl), .passed = true};
		Sketch *sketch = trace_rewind(log, copy->name, &after).sketch;
		Obstacle ignored;

		if (sketch == NULL)
			continue;
		sketch->table.name = table_name_copy(copy->other);
		sketch->table.nforeign_keys = 0;
		sketch->keys_lost = true;
		if (undo_steps(log, sketch, fate, copy, place_step(log, place),
					   &ignored))
			return sketch;
	}
	return NULL;
}

/* The definition at the end of the stretch, where the fate leads that far. */
static TableDef *
read_present(DdlLog *log, TableName name, const Place *place, Fate *fate)
{
	for (int attempt = 0;; attempt++)
	{
		TableDef *present;

		check_attempt(log, attempt);
		*fate = trace_fate(log, name, place_step(log, place));
		if (fate->end != NULL)
			return NULL;
		present = current_definition(log->source, fate->name);
		if (present != NULL && ddl_log_vouches(log, present))
			return present;
		if (ddl_log_touches(log, catch_up(log), fate->name))
			continue;
		if (present != NULL)
			ddl_log_vouch(log, present);
		return present;
	}
}

void
trace_in_bulk(DdlLog *log, List *names)
{
	List *tables = NIL;
	DdlStep *meanwhile;
	ListCell *cell;

	foreach(cell, names)
		tables = lappend(tables, current_definition_if_easy(
									 log->source, *(TableName *) lfirst(cell)));
	meanwhile = catch_up(log);
	foreach(cell, tables)
	{
		const TableDef *table = lfirst(cell);

		if (table != NULL && !ddl_log_touches(log, meanwhile, table->name))
			ddl_log_vouch(log, table);
	}
}

Rewound
trace_rewind(DdlLog *log, TableName name, const Place *place)
{
	Rewound result = {0};
	Fate fate;
	TableDef *present = read_present(log, name, place, &fate);

	check_stack_depth();
	if (present == NULL)
		result.obstacle = obstacle_at_end(log->source, &fate);
	else
	{
		result.unchanged = fate.steps == NIL;
		result.sketch =
			sketch_create(context_arena(CurrentMemoryContext), present,
						  source_info(log->source)->is_mariadb);
		if (undo_steps(log, result.sketch, &fate, NULL, place_step(log, place),
					   &result.obstacle))
			return result;
	}

	/* With no step at all, a table that is not there now never was. */
	result.obstacle.absent |= fate.end == NULL && fate.steps == NIL;
	result.sketch = rewind_by_copy(log, &fate, place);
	return result;
}
