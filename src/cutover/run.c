/*
 * run.c
 *		Carrying out the plan of a cutover, or its slow part.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "catalog/created_targets.h"
#include "common/attempt.h"
#include "common/glue.h"
#include "cutover/run.h"
#include "target/owner.h"
#include "target/prepared.h"

#define QUOTED_ROW_BYTES 300

static void
check_for_orphans(const CutoverAction *action)
{
	/* A LIMIT would make the planner expect to meet an orphan soon. */
	char *orphan =
		value_as(action->run_as,
				 psprintf("SELECT min(orphan::text) FROM (%s) orphans (orphan)",
						  action->offenders));

	if (orphan != NULL)
		ereport(
			ERROR, errcode(ERRCODE_FOREIGN_KEY_VIOLATION),
			errmsg("rows violate foreign key constraint \"%s\"",
				   get_constraint_name(action->checked_key)),
			errdetail("Row %s has no parent.",
					  abbreviate(orphan, QUOTED_ROW_BYTES)),
			errhint(
				"Use mysql_cdc.prepare_cutover() to list them all, and correct them on the source."));
}

static bool
has_work(const CutoverAction *action)
{
	return action->sql != NULL ||
		   (OidIsValid(action->checked_key) && action->offenders != NULL);
}

static bool
run_action(void *arg)
{
	const CutoverAction *action = arg;

	if (action->sql != NULL)
		execute_as(action->run_as, "%s", action->sql);
	else
		check_for_orphans(action);
	return true;
}

/* The actions with work in those phases, in the order in which they run. */
static List *
actions_to_run(const Cutover *cutover, CutoverPhase first, CutoverPhase end)
{
	List *actions = NIL;

	for (CutoverPhase phase = first; phase < end; phase++)
	{
		foreach_ptr(CutoverAction, action, cutover->actions)
		{
			if (action->phase == phase && has_work(action))
				actions = lappend(actions, action);
		}
	}
	return actions;
}

/* What we add to a table of release 1.0 makes it look like a user's. */
static void
note_creations(const Cutover *cutover)
{
	foreach_ptr(CutTable, table, cutover->cut_tables)
		target_note_creation(table->target.relid, table->was_created);
}

static void
describe_action(void *action)
{
	errcontext("cutover of %s %s; nothing has been changed",
			   ((CutoverAction *) action)->kind,
			   ((CutoverAction *) action)->object);
}

void
cutover_run(Cutover *cutover)
{
	ErrorContextCallback callback = {error_context_stack, describe_action,
									 NULL};

	note_creations(cutover);
	foreach_ptr(CutoverAction, action,
				actions_to_run(cutover, 0, CUTOVER_PHASES))
	{
		callback.arg = action;
		error_context_stack = &callback;
		run_action(action);
		error_context_stack = callback.previous;
	}

	/* The indexes and constraints are the application's from now on. */
	prepared_actions_delete(cutover->tables->subscription->name, true);
	foreach_ptr(CutTable, table, cutover->cut_tables)
		prepared_stop_watching(table->target.relid);
}

/* Returns false, with the action marked, if it fails. */
static bool
try_action(CutoverAction *action)
{
	ErrorData *error = attempt_work(run_action, action);

	if (error == NULL)
		return true;

	/* Trouble of the moment, such as a deadlock, says nothing of the plan. */
	if (error_is_transient(error->sqlerrcode))
		ReThrowError(error);
	action->carried_over = false;
	action->blocks_cutover = true;
	action->detail = error->message;
	if (ERRCODE_TO_CATEGORY(error->sqlerrcode) !=
		ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION)
		action->offenders = NULL;
	return false;
}

static void
store_action(const Cutover *cutover, const CutoverAction *action,
			 PreparedAction *stored)
{
	stored->object = action->object;
	stored->kind = action->kind;
	stored->carried_over = action->carried_over;
	stored->sql = stored->has_run ? NULL : action->sql;
	stored->detail = action->detail;
	stored->verdict = action->verdict;
	stored->basis = action->basis;
	stored->phase = (int) action->phase;
	prepared_action_store(
		cutover->tables->subscription->name,
		action->table ? &action->table->table->state.name : NULL, stored);
}

/*
 * Runs a slow action, and stores what it has added to its table.  Returns the
 * foreign keys that it has checked, or validated as it made them.
 */
static List *
prepare_action(const Cutover *cutover, CutoverAction *action)
{
	Oid relid = action->table ? action->table->target.relid : InvalidOid;
	PreparedAction stored = {.has_run = true, .undo = action->undo};
	List *before = table_parts(relid);
	List *keys = NIL;

	if (!try_action(action) || action->sql == NULL)
		return NIL;
	foreach_ptr(TablePart, part, table_parts(relid))
	{
		bool is_new = true;

		foreach_ptr(TablePart, old, before)
			is_new &= old->is_index != part->is_index ||
					  strcmp(old->name, part->name) != 0;
		if (!is_new)
			continue;
		if (part->is_index)
			stored.indexes = lappend(stored.indexes, part->name);
		else
			stored.constraints = lappend(stored.constraints, part->name);
		stored.evaluates |= part->evaluates;
		if (part->is_foreign_key)
			keys = lappend_oid(keys, part->oid);
	}
	store_action(cutover, action, &stored);
	return keys;
}

static bool
rehearse_and_undo(void *cutover)
{
	foreach_ptr(CutoverAction, action,
				actions_to_run(cutover, PHASE_SWITCH, CUTOVER_PHASES))
		try_action(action);
	return false;
}

void
cutover_prepare(Cutover *cutover)
{
	List *checked_keys = NIL;
	ErrorData *error;

	note_creations(cutover);
	foreach_ptr(CutoverAction, action, actions_to_run(cutover, 0, PHASE_SWITCH))
		checked_keys =
			list_concat(checked_keys, prepare_action(cutover, action));
	if ((error = attempt_work(rehearse_and_undo, cutover)) != NULL)
		ReThrowError(error);

	foreach_ptr(CutoverAction, action, cutover->actions)
	{
		if (action->blocks_cutover)
			continue;
		if (OidIsValid(action->checked_key))
			checked_keys = lappend_oid(checked_keys, action->checked_key);
		else if (action->is_recallable &&
				 (action->sql == NULL || action->phase >= PHASE_SWITCH))
			store_action(cutover, action, &(PreparedAction){0});
	}
	watch_keys(cutover, checked_keys);
}
