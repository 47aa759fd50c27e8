/*
 * found_table.c
 *		The cutover of a table that we did not create.
 *
 * Its definition is the application's, and stays as it was.  So this drops the
 * indexes that the worker has added, and lists what may surprise the user.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/relation.h"
#include "commands/trigger.h"
#include "rewrite/prs2lock.h"
#include "rewrite/rewriteDefine.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "catalog/created_targets.h"
#include "catalog/cutovers.h"
#include "common/glue.h"
#include "cutover/action.h"
#include "target/helper_index.h"
#include "target/indexes.h"
#include "target/key_index.h"

/* Release 1.0 did not mark its indexes, and let PostgreSQL name them. */
static bool
is_unmarked_helper(Oid oid)
{
	Relation index = index_open(oid, AccessShareLock);
	bool is_hash = key_index_is_row_hash(index);
	bool is_plain = !index->rd_index->indisunique &&
					strstr(RelationGetRelationName(index), "_idx") != NULL;

	index_close(index, NoLock);
	return is_hash || (is_plain && index_dates_from_attachment(oid));
}

void
plan_helper_indexes(Cutover *cutover, const CutTable *table)
{
	if (is_target_elsewhere(cutover->tables->subscription->name,
							table->target.relid))
		return;
	foreach_oid(index, index_oids(table->target.relid))
	{
		/* On a table of ours, one on columns stands for a source's index. */
		if (table->was_created
				? key_index_hashed_attributes(index) != NIL &&
					  is_unmarked_helper(index)
				: is_helper_index(index) || is_unmarked_helper(index))
			cutover_add(cutover, table, to_utf8(get_rel_name(index)),
						"helper index",
						psprintf("DROP INDEX IF EXISTS %s",
								 target_describe(index).name));
	}
}

static void
list_unfired(Cutover *cutover, const CutTable *table)
{
	Relation relation = relation_open(table->target.relid, AccessShareLock);
	const TriggerDesc *triggers = relation->trigdesc;
	const RuleLock *rules = relation->rd_rules;

	for (int i = 0; triggers != NULL && i < triggers->numtriggers; i++)
	{
		const Trigger *trigger = &triggers->triggers[i];

		if (!trigger->tgisinternal &&
			trigger->tgenabled == TRIGGER_FIRES_ON_ORIGIN)
			cutover_leave(
				cutover, table, to_utf8(trigger->tgname), "local trigger",
				"It has not fired for the source's rows.  Fill in whatever it maintains.");
	}
	for (int i = 0; rules != NULL && i < rules->numLocks; i++)
	{
		if (rules->rules[i]->enabled != RULE_FIRES_ON_ORIGIN)
			continue;
		cutover_leave(cutover, table, NULL, "local rule",
					  "Its rules have not applied to the source's rows.");
		break;
	}
	relation_close(relation, NoLock);
}

/* What the source enforces or computes, and the table does not seem to. */
static void
list_lacking(Cutover *cutover, const CutTable *table)
{
	const TableDef *def = table->def;

	for (int i = 0; i < def->nkeys; i++)
	{
		const KeyDef *key = &def->keys[i];

		if (key->kind <= KEY_UNIQUE &&
			index_plan(table->table, table->target, table->binding, key).sql)
			cutover_leave(cutover, table, key->name, "unique index",
						  "The table has no unique index on just its columns.");
	}
	for (int i = 0; i < def->ncolumns; i++)
	{
		if (def->columns[i].on_update_now &&
			table->binding->columns[i].number != 0)
			cutover_leave(
				cutover, table, def->columns[i].name, "on update",
				"The source sets it on each update.  Here a trigger or the application must.");
	}
}

void
plan_found_table(Cutover *cutover, const CutTable *table)
{
	cutover_add(cutover, table, NULL, "table", NULL)->detail =
		"No subscription has created it, so it keeps its definition.";
	list_lacking(cutover, table);
	list_unfired(cutover, table);
}
