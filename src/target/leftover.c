/*
 * leftover.c
 *		Moving what was kept out of the way of what the source makes anew.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/index.h"
#include "commands/defrem.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/rls.h"

#include "catalog/kept_targets.h"
#include "target/leftover.h"
#include "target/owner.h"
#include "target/publication.h"

static bool
table_name_taken(Oid neighbour, const char *name)
{
	return OidIsValid(get_relname_relid(name, get_rel_namespace(neighbour)));
}

static bool
column_name_taken(Oid relid, const char *name)
{
	return attribute_find(relid, name) != NULL;
}

static char *
leftover_stem(const char *name)
{
	return psprintf("%.*s_dropped",
					pg_mbcliplen(name, (int) strlen(name), NAMEDATALEN - 20),
					name);
}

static bool
is_leftover_name(const char *name, const char *original)
{
	const char *stem = leftover_stem(original);
	size_t length = strlen(stem);

	return pg_strncasecmp(name, stem, length) == 0 &&
		   name[length + strspn(name + length, "_0123456789")] == '\0';
}

List *
leftover_columns(Oid relid, const char *original)
{
	Relation relation = relation_open(relid, AccessShareLock);
	TupleDesc columns = RelationGetDescr(relation);
	List *names = NIL;

	for (int i = 0; i < columns->natts; i++)
	{
		const char *name = NameStr(TupleDescAttr(columns, i)->attname);

		if (is_leftover_name(name, original))
			names = lappend(names, pstrdup(name));
	}
	relation_close(relation, NoLock);
	return names;
}

static const char *
free_name(const char *name, bool (*taken)(Oid, const char *), Oid relid)
{
	char *candidate = leftover_stem(name);

	for (int number = 2; taken(relid, candidate); number++)
		candidate = psprintf("%s_%d", leftover_stem(name), number);
	return candidate;
}

TableState
leftover_beside(Target target)
{
	return (TableState){
		.target_schema = get_namespace_name(get_rel_namespace(target.relid)),
		.target_table = free_name(get_rel_name(target.relid), table_name_taken,
								  target.relid)};
}

/* Chooses a name beside the target's, and lists it among the kept targets. */
static const char *
keep_beside(const SyncTable *table, Target target, const TableDef *shape)
{
	TableState kept = leftover_beside(target);

	kept_target_store(table->set->subscription->name, &kept, shape);
	return kept.target_table;
}

void
move_table_aside(const SyncTable *table, Target target, const TableDef *shape)
{
	execute_as(target.owner, "ALTER TABLE %s RENAME TO %s", target.name,
			   quote_identifier(keep_beside(table, target, shape)));
}

void
move_index_aside(const SyncTable *table)
{
	Oid index = target_find_by_name(table);
	char kind = get_rel_relkind(index);
	Target target;

	if ((kind != RELKIND_INDEX && kind != RELKIND_PARTITIONED_INDEX) ||
		!table_state_is_target(IndexGetRelation(index, false)))
		return;
	target = target_describe(index);
	execute_as(
		table->set->subscription->owner, "ALTER INDEX %s RENAME TO %s",
		target.name,
		quote_identifier(ChooseRelationName(get_rel_name(index), NULL, "idx",
											get_rel_namespace(index), true)));
}

void
move_column_aside(Target target, const char *name, const char *original)
{
	execute_as(
		target.owner, "ALTER TABLE %s RENAME %s TO %s", target.name,
		quote_identifier(name),
		quote_identifier(free_name(original, column_name_taken, target.relid)));
}

void
move_rows_aside(const SyncTable *table, Target target, const TableDef *shape,
				const char *condition)
{
	Oid schema = get_rel_namespace(target.relid);
	char *rows = psprintf("%s WHERE %s", target.name, condition);
	const char *name;
	Target copy;

	if (execute_as(target.owner, "SELECT FROM %s LIMIT 1", rows) == 0)
		return;
	name = keep_beside(table, target, shape);
	execute_as(target.owner, "CREATE TABLE %s AS SELECT * FROM %s",
			   quote_qualified_identifier(get_namespace_name(schema), name),
			   rows);

	/* It must show the rows to nobody who could not see them in the target. */
	copy = target_describe(get_relname_relid(name, schema));
	revoke_default_privileges(copy.relid);
	if (check_enable_rls(target.relid, target.owner, true) != RLS_NONE)
		execute_as(copy.owner, "ALTER TABLE %s ENABLE ROW LEVEL SECURITY",
				   copy.name);
	publication_ensure_identity(target, false);
	execute_as(target.owner, "DELETE FROM %s", rows);
}

void
move_deleted_rows_aside(const SyncTable *table, Target target)
{
	move_rows_aside(table, target, table->state.shape,
					DELETED_AT_COLUMN " IS NOT NULL");
}
