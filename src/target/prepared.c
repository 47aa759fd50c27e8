/*
 * prepared.c
 *		Taking back what prepare_cutover() has done to a target.
 *
 * A prepared index or constraint is work done ahead of time, and must never
 * stop the stream or outlive its counterpart on the source.  So the worker
 * withdraws it in two cases, and the next prepare_cutover() or cutover() makes
 * it again:
 *
 * - The source table is altered, renamed or dropped.  Everything on the target
 *   goes, with the foreign keys that point at it.
 * - A write fails on it.  A zero date becomes NULL, say, or the merge of a
 *   second copy exchanges two unique values.  Only that one goes.
 */
#include "postgres.h"

#include "catalog/index.h"
#include "catalog/namespace.h"
#include "catalog/pg_constraint.h"
#include "commands/trigger.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "base/text.h"
#include "catalog/events.h"
#include "catalog/watched_keys.h"
#include "common/attempt.h"
#include "target/local_keys.h"
#include "target/owner.h"
#include "target/prepared.h"

static bool
has_name(List *names, const char *wanted)
{
	foreach_ptr(char, name, names)
	{
		if (strcmp(name, wanted) == 0)
			return true;
	}
	return false;
}

/* InvalidOid unless the table has an index of that name. */
static Oid
find_index(Oid relid, const char *name)
{
	Oid index = get_relname_relid(name, get_rel_namespace(relid));

	return IndexGetRelation(index, true) == relid ? index : InvalidOid;
}

bool
prepared_is_intact(const PreparedAction *action)
{
	foreach_ptr(char, name, action->indexes)
	{
		if (!OidIsValid(find_index(action->relid, name)))
			return false;
	}
	foreach_ptr(char, name, action->constraints)
	{
		if (!OidIsValid(get_relation_constraint_oid(action->relid, name, true)))
			return false;
	}
	return true;
}

static void
drop_constraint(Oid relid, const char *name)
{
	Target target = target_describe(relid);

	if (OidIsValid(get_relation_constraint_oid(relid, name, true)))
		execute_as(target.owner, "ALTER TABLE %s DROP CONSTRAINT %s",
				   target.name, quote_identifier(name));
}

static List *
actions_that_made(Oid relid, const char *name)
{
	List *found = NIL;

	foreach_ptr(PreparedAction, action, prepared_actions_of_target(relid))
	{
		if (has_name(action->constraints, name) ||
			has_name(action->indexes, name))
			found = lappend(found, action);
	}
	return found;
}

/* The prepared foreign keys to a table; with an index, those that need it. */
static void
withdraw_keys_to(Oid relid, Oid index, const char *reason)
{
	foreach_ptr(LocalKey, key, local_keys_of(relid))
	{
		if (key->parent == relid && (!OidIsValid(index) || key->index == index))
			prepared_withdraw_actions(actions_that_made(key->child, key->name),
									  reason);
	}
}

static bool
run_undo(void *arg)
{
	const PreparedAction *action = arg;
	Target target = target_describe(action->relid);

	execute_as(target.owner, "ALTER TABLE %s %s", target.name, action->undo);
	return true;
}

static void
undo_action(PreparedAction *action, const char *reason)
{
	ErrorData *error;

	foreach_ptr(char, name, action->constraints)
		drop_constraint(action->relid, name);
	foreach_ptr(char, name, action->indexes)
	{
		Oid index = find_index(action->relid, name);

		if (!OidIsValid(index))
			continue;
		withdraw_keys_to(action->relid, index, reason);
		execute_as(relation_owner(index), "DROP INDEX %s",
				   target_describe(index).name);
	}

	/* Both ends of a foreign key must have one collation. */
	if (strcmp(action->kind, COLLATION_ACTION) == 0)
	{
		foreach_ptr(LocalKey, key, local_keys_of(action->relid))
			prepared_withdraw_actions(actions_that_made(key->child, key->name),
									  reason);
	}

	/* The user may have dropped the column, or built a view on it. */
	if (action->undo != NULL &&
		(error = attempt_work(run_undo, action)) != NULL &&
		error->sqlerrcode != ERRCODE_UNDEFINED_COLUMN &&
		error->sqlerrcode != ERRCODE_FEATURE_NOT_SUPPORTED)
		ReThrowError(error);
}

void
prepared_withdraw_actions(List *actions, const char *reason)
{
	int settings = NewGUCNestLevel();

	if (actions != NIL)
		use_worker_settings(GUC_ACTION_SAVE);
	foreach_ptr(PreparedAction, action, actions)
	{
		prepared_action_delete(action);
		if (get_rel_name(action->relid) == NULL ||
			(!action->indexes && !action->constraints && !action->undo))
			continue;
		undo_action(action, reason);
		if (reason != NULL)
			event_record(action->subscription, RECORDED_WITHDRAWAL, NULL, NULL,
						 psprintf("%s %s is no longer prepared: %s",
								  action->kind, action->object, reason));
	}
	AtEOXact_GUC(false, settings);
}

static void
withdraw_target(const char *subscription, Oid relid, const char *reason)
{
	if (!OidIsValid(relid) || prepared_actions_of_target(relid) == NIL)
		return;
	withdraw_keys_to(relid, InvalidOid, reason);
	prepared_withdraw_actions(prepared_actions_of_target(relid), reason);
	prepared_stop_watching(relid);

	/* What was proved of a view held for the tables as they were. */
	prepared_actions_delete_tableless(subscription);
}

void
prepared_withdraw(const SyncTable *table, const char *reason)
{
	withdraw_target(table->set->subscription->name, table->state.target_oid,
					reason);
}

void
prepared_release(const SyncTable *table)
{
	prepared_withdraw(table, "its table has left the subscription");
	prepared_stop_watching(table->state.target_oid);
}

void
prepared_release_all(const char *subscription)
{
	foreach_oid(relid, watched_targets(subscription, WATCH_TRIGGER))
		prepared_stop_watching(relid);
	prepared_withdraw_actions(prepared_actions_of_subscription(subscription),
							  NULL);
}

/* After a jump in the log, a table is reshaped without a statement. */
void
prepared_withdraw_stale(const char *subscription)
{
	foreach_ptr(PreparedAction, action,
				prepared_actions_of_subscription(subscription))
	{
		if (!action->is_stale)
			continue;
		withdraw_target(subscription, action->relid,
						"its table has changed on the source");
		prepared_action_delete(action);
	}
}

bool
prepared_may_cause(const ErrorData *error)
{
	int category = ERRCODE_TO_CATEGORY(error->sqlerrcode);

	return category == ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION ||
		   category == ERRCODE_DATA_EXCEPTION ||
		   error->sqlerrcode == ERRCODE_PROGRAM_LIMIT_EXCEEDED ||
		   error->sqlerrcode == ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST ||
		   error->sqlerrcode == ERRCODE_DATATYPE_MISMATCH;
}

static bool
may_cause(const PreparedAction *action, const ErrorData *error)
{
	/* Two values that the source tells apart may be one to the collation. */
	if (error->sqlerrcode == ERRCODE_UNIQUE_VIOLATION &&
		strcmp(action->kind, COLLATION_ACTION) == 0)
		return true;
	if (error->constraint_name != NULL)
		return has_name(action->constraints, error->constraint_name) ||
			   has_name(action->indexes, error->constraint_name);
	switch (error->sqlerrcode)
	{
		case ERRCODE_NOT_NULL_VIOLATION:
			return error->column_name != NULL && action->undo != NULL &&
				   same_string(action->undo,
							   drop_not_null_sql(error->column_name));
		case ERRCODE_PROGRAM_LIMIT_EXCEEDED:
			return action->indexes != NIL;
		case ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST:
		case ERRCODE_DATATYPE_MISMATCH:
			return action->has_run;
		default:
			return action->evaluates &&
				   ERRCODE_TO_CATEGORY(error->sqlerrcode) ==
					   ERRCODE_DATA_EXCEPTION;
	}
}

List *
prepared_to_blame(const SyncTable *table, const ErrorData *error)
{
	Oid relid = table ? table->state.target_oid : InvalidOid;
	List *blamed = NIL;

	if (error->schema_name != NULL && error->table_name != NULL)
		relid = get_relname_relid(error->table_name,
								  get_namespace_oid(error->schema_name, true));
	foreach_ptr(PreparedAction, action, prepared_actions_of_target(relid))
	{
		if (may_cause(action, error))
			blamed = lappend(blamed, action);
	}
	return blamed;
}

char *
drop_not_null_sql(const char *column)
{
	return psprintf("ALTER %s DROP NOT NULL", quote_identifier(column));
}

void
prepared_stop_watching(Oid relid)
{
	if (OidIsValid(get_trigger_oid(relid, WATCH_TRIGGER, true)))
		execute_as(relation_owner(relid),
				   "DROP TRIGGER " WATCH_TRIGGER " ON %s",
				   target_describe(relid).name);
	watched_keys_forget(relid);
}
