/*
 * history_rewind.c
 *		From the server's present state back to a place in the log.
 *
 * The catalog is read between two readings of the log's end.  If the DDL
 * between those concerns what was read, it is read again; else it holds at the
 * end of the scanned stretch, and the steps back from there can be undone.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "glue.h"
#include "stream/history.h"
#include "stream/history_present.h"
#include "stream/history_trace.h"
#include "stream/table_hash.h"

#define MAX_CATALOG_READS 100

/* What becomes of a table, supposing that it exists at the place. */
typedef struct Fate
{
	TableName name; /* its last one */
	List *steps;	/* that alter or rename it */
	List *copies;	/* the steps that make another table like it */
	DdlStep *end;	/* where its trail ends; NULL if it reaches the present */
	Existence existence;
} Fate;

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
makes_name(const DdlStep *step, TableName name)
{
	if (step->kind == DDL_STEP_RENAME)
		return !table_name_equal(step->name, name);
	return step_creates_table(step) || step->kind == DDL_STEP_CREATE_DATABASE;
}

static Fate
follow_fate(DdlLog *log, TableName name, DdlStep *place)
{
	Fate fate = {.name = name};
	bool first = true;

	for (DdlStep *step = place; step != NULL; step = ddl_log_next(log, step))
	{
		bool makes;

		if (step->kind == DDL_STEP_CREATE_LIKE && !step->conditional &&
			table_name_equal(step->other, fate.name))
			fate.copies = lappend(fate.copies, step);
		if (!step_touches(step, fate.name) || ddl_log_is_temporary(log, step))
			continue;

		makes = makes_name(step, fate.name);
		if (first && !step->conditional)
			fate.existence = makes ? DID_NOT_EXIST : EXISTED;
		first = false;
		if (makes && step->conditional)
			continue;
		if (makes ||
			(step->kind != DDL_STEP_ALTER && step->kind != DDL_STEP_RENAME))
		{
			fate.end = step;
			break;
		}
		fate.steps = lappend(fate.steps, step);
		if (step->kind == DDL_STEP_RENAME)
			fate.name = step->other;
	}
	return fate;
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

	if (fate->end == NULL || makes_name(fate->end, fate->name))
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

static bool
any_touches(DdlLog *log, DdlStep *step, TableName name)
{
	while (step != NULL && !step_touches(step, name))
		step = ddl_log_next(log, step);
	return step != NULL;
}

/* The definition at the end of the stretch, where the fate leads that far. */
static TableDef *
read_present(DdlLog *log, TableName name, const Place *place, Fate *fate)
{
	for (int attempt = 0;; attempt++)
	{
		TableDef *present;

		check_attempt(log, attempt);
		*fate = follow_fate(log, name, place_step(log, place));
		if (fate->end != NULL)
			return NULL;
		present = present_definition(log->source, fate->name);
		if (present != NULL && ddl_log_vouches(log, present))
			return present;
		if (any_touches(log, catch_up(log), fate->name))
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
		tables = lappend(tables, present_definition_if_easy(
									 log->source, *(TableName *) lfirst(cell)));
	meanwhile = catch_up(log);
	foreach(cell, tables)
	{
		const TableDef *table = lfirst(cell);

		if (table != NULL && !any_touches(log, meanwhile, table->name))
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

typedef struct Candidate
{
	TableName name;
	bool is_present;
} Candidate;

static Candidate *
add_candidate(HTAB *hash, List **candidates, TableName name)
{
	bool found;
	Candidate *candidate = hash_search(hash, &name, HASH_ENTER, &found);

	if (!found)
	{
		*candidate = (Candidate){.name = table_name_copy(name)};
		*candidates = lappend(*candidates, candidate);
	}
	return candidate;
}

static bool
candidate_existed(DdlLog *log, const Candidate *candidate, DdlStep *place)
{
	Fate fate = follow_fate(log, candidate->name, place);

	if (fate.existence == EXISTENCE_UNKNOWN &&
		any_touches(log, place, candidate->name))
		fate.existence = trace_existence(log, candidate->name, place);
	if (fate.existence != EXISTENCE_UNKNOWN)
		return fate.existence == EXISTED;
	return fate.steps != NIL || (fate.end == NULL && candidate->is_present);
}

List *
trace_tables(DdlLog *log, const Place *place,
			 bool (*wants)(void *arg, TableName name), void *arg)
{
	HTAB *hash = table_hash_create("mysql_cdc candidates", sizeof(Candidate));
	List *candidates = NIL;
	List *names = NIL;
	DdlStep *start;
	ListCell *cell;

	/* Whatever changes meanwhile has a step, which then decides. */
	foreach(cell, present_tables(log->source))
		add_candidate(hash, &candidates, *(TableName *) lfirst(cell))
			->is_present = true;
	ddl_log_extend(log);

	start = place_step(log, place);
	for (DdlStep *step = start; step != NULL; step = ddl_log_next(log, step))
		if (step->name.table != NULL && step->kind != DDL_STEP_CREATE_TEMPORARY)
			add_candidate(hash, &candidates, step->name);

	foreach(cell, candidates)
	{
		Candidate *candidate = lfirst(cell);

		if (wants(arg, candidate->name) &&
			candidate_existed(log, candidate, start))
			names = lappend(names, &candidate->name);
	}
	return names;
}
