/*
 * leftover.c
 *		Moving what was kept out of the way of what the source makes anew.
 */
#include "postgres.h"

#include "catalog/index.h"
#include "commands/defrem.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "target/leftover.h"
#include "target/owner.h"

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

bool
is_leftover_name(const char *name, const char *original)
{
	const char *stem = leftover_stem(original);
	size_t length = strlen(stem);

	return pg_strncasecmp(name, stem, length) == 0 &&
		   name[length + strspn(name + length, "_0123456789")] == '\0';
}

static const char *
free_name_sql(const char *name, bool (*taken)(Oid, const char *), Oid relid)
{
	char *candidate = leftover_stem(name);

	for (int number = 2; taken(relid, candidate); number++)
		candidate = psprintf("%s_%d", leftover_stem(name), number);
	return quote_identifier(candidate);
}

static const char *
free_table_name_sql(Target target)
{
	return free_name_sql(get_rel_name(target.relid), table_name_taken,
						 target.relid);
}

void
move_table_aside(Target target)
{
	execute_as(target.owner, "ALTER TABLE %s RENAME TO %s", target.name,
			   free_table_name_sql(target));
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
move_column_aside(Target target, const char *name)
{
	execute_as(target.owner, "ALTER TABLE %s RENAME %s TO %s", target.name,
			   quote_identifier(name),
			   free_name_sql(name, column_name_taken, target.relid));
}

void
move_deleted_rows_aside(Target target)
{
	char *rows =
		psprintf("%s WHERE " DELETED_AT_COLUMN " IS NOT NULL", target.name);

	if (execute_as(target.owner, "SELECT FROM %s LIMIT 1", rows) == 0)
		return;
	execute_as(
		target.owner, "CREATE TABLE %s.%s AS SELECT * FROM %s",
		quote_identifier(get_namespace_name(get_rel_namespace(target.relid))),
		free_table_name_sql(target), rows);
	execute_as(target.owner, "DELETE FROM %s", rows);
}
