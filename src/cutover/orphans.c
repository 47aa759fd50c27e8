/*
 * orphans.c
 *		Checking the local foreign keys against the rows.
 *
 * This covers every key from or to a target, whoever has made it.  Of a key
 * that is watched (watch.c), only the values in doubt are looked at.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_collation.h"
#include "commands/trigger.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/rls.h"
#include "utils/ruleutils.h"

#include "catalog/cutovers.h"
#include "catalog/watched_keys.h"
#include "common/attempt.h"
#include "common/glue.h"
#include "cutover/action.h"
#include "target/owner.h"
#include "target/prepared.h"

/* More would not be worth holding in memory: all rows are read then. */
#define MAX_DOUBTS 200000

typedef struct KeyColumn
{
	const char *quoted;
	Oid type;
	int32 typmod;
	Oid collation;
} KeyColumn;

static KeyColumn
key_column(Oid relid, AttrNumber number)
{
	KeyColumn column = {
		.quoted = quote_identifier(get_attname(relid, number, false))};

	get_atttypetypmodcoll(relid, number, &column.type, &column.typmod,
						  &column.collation);
	return column;
}

/* A key does not reach into the tables that inherit from its own. */
static char *
table_sql(Oid relid)
{
	return psprintf(
		"%s%s",
		get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE ? "" : "ONLY ",
		target_describe(relid).name);
}

/*
 * Appends " AND ..." for each column of row "t", which must equal a value that
 * is of the parent's or the child's type.  That is a column of row "p", or else
 * an element of the array "doubt".
 */
static void
append_match(StringInfo sql, const LocalKey *key, bool of_parent, bool doubted)
{
	for (int i = 0; i < key->ncolumns; i++)
	{
		KeyColumn child = key_column(key->child, key->child_columns[i]);
		KeyColumn other =
			of_parent ? key_column(key->parent, key->parent_columns[i]) : child;

		appendStringInfoString(sql, " AND ");
		generate_operator_clause(
			sql,
			doubted ? psprintf("(doubt ->> %d)::%s", i,
							   type_sql((PgType){other.type, other.typmod}))
					: psprintf("p.%s", other.quoted),
			other.type,
			of_parent ? key->parent_equals_child[i]
					  : key->child_equals_child[i],
			psprintf("t.%s", child.quoted), child.type);
		if (other.collation != child.collation && OidIsValid(child.collation) &&
			OidIsValid(other.collation))
			appendStringInfo(sql, " COLLATE %s",
							 generate_collation_name(other.collation));
	}
}

/* A query for the orphans; with an array of doubts, only among those values. */
static char *
orphans_sql(const LocalKey *key, const char *doubts, bool of_parent)
{
	StringInfo sql = makeStringInfo();
	StringInfo columns = makeStringInfo();

	for (int i = 0; i < key->ncolumns; i++)
		append_item(
			columns,
			psprintf("t.%s",
					 key_column(key->child, key->child_columns[i]).quoted));
	appendStringInfo(
		sql,
		"SELECT to_jsonb(t.*) FROM %s t WHERE num_nulls(%s) < %d AND NOT EXISTS (SELECT FROM %s p WHERE true",
		table_sql(key->child), columns->data,
		key->match_full ? key->ncolumns : 1, table_sql(key->parent));
	append_match(sql, key, true, false);
	appendStringInfoChar(sql, ')');
	if (doubts == NULL)
		return sql->data;
	appendStringInfo(
		sql, " AND EXISTS (SELECT FROM unnest(%s::jsonb[]) doubt WHERE true",
		quote_literal_cstr(doubts));
	append_match(sql, key, of_parent, true);
	appendStringInfoChar(sql, ')');
	return sql->data;
}

char *
rows_without_parent(const LocalKey *key)
{
	return orphans_sql(key, NULL, false);
}

static bool
has_watch_trigger(Oid relid)
{
	Relation relation = relation_open(relid, AccessShareLock);
	const TriggerDesc *triggers = relation->trigdesc;
	bool found = false;

	for (int i = 0; triggers != NULL && i < triggers->numtriggers; i++)
		found |= triggers->triggers[i].tgenabled == TRIGGER_FIRES_ON_REPLICA &&
				 strcmp(triggers->triggers[i].tgname, WATCH_TRIGGER) == 0;
	relation_close(relation, NoLock);
	return found;
}

/* Whether no worker can write the table unnoticed, or while we check it. */
static bool
is_watched(const Cutover *cutover, Oid relid)
{
	return get_rel_relkind(relid) == RELKIND_RELATION &&
		   !get_rel_relispartition(relid) &&
		   !is_target_elsewhere(cutover->tables->subscription->name, relid) &&
		   (has_watch_trigger(relid) || !table_state_is_target(relid));
}

/* The trigger passes over a child with a NULL, which MATCH FULL may forbid. */
static bool
is_watched_at_both_ends(const Cutover *cutover, const LocalKey *key)
{
	return is_watched(cutover, key->child) &&
		   is_watched(cutover, key->parent) &&
		   !(key->match_full && key->ncolumns > 1);
}

/* NULL if there can be none. */
static char *
possible_orphans_sql(const Cutover *cutover, const LocalKey *key)
{
	DoubtedValues doubts;

	if (!is_watched_at_both_ends(cutover, key) ||
		!watched_key_doubts(key->oid, MAX_DOUBTS, &doubts))
		return rows_without_parent(key);
	if (doubts.of_children != NULL && doubts.of_parents != NULL)
		return psprintf("%s UNION %s",
						orphans_sql(key, doubts.of_children, false),
						orphans_sql(key, doubts.of_parents, true));
	if (doubts.of_parents != NULL)
		return orphans_sql(key, doubts.of_parents, true);
	return doubts.of_children ? orphans_sql(key, doubts.of_children, false)
							  : NULL;
}

static bool
sees_all_rows(Oid role, Oid relid)
{
	return pg_class_aclcheck(relid, role, ACL_SELECT) == ACLCHECK_OK &&
		   check_enable_rls(relid, role, true) != RLS_ENABLED;
}

/* The owner of one of the two tables, if it can read both; else InvalidOid. */
static Oid
choose_checker(const Cutover *cutover, const LocalKey *key)
{
	Oid owners[] = {relation_owner(key->child), relation_owner(key->parent)};

	for (size_t i = 0; i < lengthof(owners); i++)
	{
		if (can_become_role(cutover->tables->subscription->owner, owners[i]) &&
			sees_all_rows(owners[i], key->child) &&
			sees_all_rows(owners[i], key->parent))
			return owners[i];
	}
	return InvalidOid;
}

static void
plan_key_check(Cutover *cutover, const CutTable *table, const LocalKey *key)
{
	CutoverAction *action =
		key->child == table->target.relid
			? cutover_add(cutover, table, to_utf8(key->name),
						  "foreign key check", NULL)
			: cutover_add(
				  cutover, NULL,
				  to_utf8(psprintf("%s.%s", target_describe(key->child).name,
								   key->name)),
				  "foreign key check", NULL);

	action->phase = PHASE_FOREIGN_KEYS;
	action->run_as = choose_checker(cutover, key);
	action->carried_over = key->validated && OidIsValid(action->run_as);
	if (!key->validated)
		action->detail = "It is NOT VALID, so its rows are not checked.";
	else if (!action->carried_over)
		action->detail =
			"Its rows are not checked: no owner of its two tables that the subscription can act as sees all rows of both.";
	else
	{
		action->detail = "Its rows are checked for orphans.";
		action->checked_key = key->oid;
		action->offenders = possible_orphans_sql(cutover, key);
	}
}

void
plan_key_checks(Cutover *cutover)
{
	foreach_ptr(CutTable, table, cutover->cut_tables)
	{
		if (!table->is_first_of_target)
			continue;

		/* A key between two targets is listed under its child. */
		foreach_ptr(LocalKey, key, local_keys_of(table->target.relid))
		{
			if (key->child == table->target.relid ||
				cutover_tables_of(cutover, key->child) == NIL)
				plan_key_check(cutover, table, key);
		}
	}
}

static bool
create_watch_trigger(void *arg)
{
	const Target *target = arg;

	prepared_stop_watching(target->relid);
	execute_as(target->owner,
			   "CREATE TRIGGER " WATCH_TRIGGER
			   " AFTER INSERT OR UPDATE OR DELETE ON %s "
			   "FOR EACH ROW EXECUTE FUNCTION mysql_cdc.watch_keys(); "
			   "ALTER TABLE %s ENABLE REPLICA TRIGGER " WATCH_TRIGGER,
			   target->name, target->name);
	return true;
}

void
watch_keys(Cutover *cutover, List *checked_keys)
{
	/* A table that takes no triggers, as one of Citus, is checked in full. */
	foreach_ptr(CutTable, table, cutover->cut_tables)
	{
		Oid relid = table->target.relid;

		if (table->is_first_of_target &&
			get_rel_relkind(relid) == RELKIND_RELATION &&
			!has_watch_trigger(relid) && local_keys_of(relid) != NIL)
			(void) attempt_work(create_watch_trigger, &table->target);
	}
	foreach_oid(key, checked_keys)
		watched_key_reset(key);
}
