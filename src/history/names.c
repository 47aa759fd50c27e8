/*
 * names.c
 *		Which names stood for a table at a place, and what came of it.
 *
 * This goes by the kinds and names of steps alone, and parses no statement.
 */
#include "postgres.h"

#include "history/present.h"
#include "history/trace.h"
#include "common/table_hash.h"

Fate
trace_fate(DdlLog *log, TableName name, DdlStep *place)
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

		makes = step_makes_name(step, fate.name);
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

DdlStep *
trace_previous_step(DdlLog *log, TableName name, const DdlStep *place)
{
	DdlStep *step = ddl_log_search_previous(log, place);

	while (step != NULL &&
		   (!step_touches(step, name) || ddl_log_is_temporary(log, step)))
		step = ddl_log_search_previous(log, step);
	return step;
}

Existence
trace_existence(DdlLog *log, TableName name, const DdlStep *place)
{
	const DdlStep *step = trace_previous_step(log, name, place);

	while (step != NULL && step->kind == DDL_STEP_ALTER && step->conditional)
		step = trace_previous_step(log, name, step);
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
	Fate fate = trace_fate(log, candidate->name, place);

	if (fate.existence == EXISTENCE_UNKNOWN &&
		ddl_log_touches(log, place, candidate->name))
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
