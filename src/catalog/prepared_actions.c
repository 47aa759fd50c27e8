/*
 * prepared_actions.c
 *		What prepare_cutover() has done and found.
 *
 * Everything is stored by name, so it goes into a dump together with the
 * indexes and constraints that it describes.
 */
#include "postgres.h"

#include "catalog/access.h"
#include "catalog/prepared_actions.h"
#include "common/glue.h"

#define SHAPE_DIGEST "sha256(textsend(t.shape::text))"

#define SELECT_ACTIONS                                                                                       \
	"SELECT object, kind, carried_over, sql, detail, verdict, basis, phase, has_run, indexes, constraints, " \
	"evaluates, undo, subscription, coalesce(target_oid, 0), shape_digest IS DISTINCT FROM " SHAPE_DIGEST    \
	" FROM mysql_cdc.prepared_actions LEFT JOIN mysql_cdc.subscription_tables t "                            \
	"USING (subscription, database_name, table_name) "

#define DELETE_ACTION                                                          \
	"DELETE FROM mysql_cdc.prepared_actions WHERE (subscription, object, kind) = ($1, $2, $3)"

static const char *
boolean_text(bool value)
{
	return value ? "t" : "f";
}

void
prepared_action_store(const char *subscription, const TableName *table,
					  const PreparedAction *action)
{
	catalog_run(DELETE_ACTION, 3, subscription, action->object, action->kind);
	catalog_run(
		"INSERT INTO mysql_cdc.prepared_actions (subscription, database_name, table_name, shape_digest, number, "
		"object, kind, carried_over, sql, detail, verdict, basis, phase, has_run, indexes, constraints, evaluates, undo) "
		"VALUES ($1::text, $2::text, $3::text, (SELECT " SHAPE_DIGEST
		" FROM mysql_cdc.subscription_tables t "
		"WHERE (subscription, database_name, table_name) = ($1, $2, $3)), "
		"(SELECT coalesce(max(number), 0) + 1 FROM mysql_cdc.prepared_actions WHERE subscription = $1), "
		"$4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16)",
		16, subscription, table ? from_utf8(table->database) : NULL,
		table ? from_utf8(table->table) : NULL, action->object, action->kind,
		boolean_text(action->carried_over), action->sql, action->detail,
		action->verdict, action->basis, int64_text(action->phase),
		boolean_text(action->has_run), strings_to_array_text(action->indexes),
		strings_to_array_text(action->constraints),
		boolean_text(action->evaluates), action->undo);
}

/* Turns the rows of SELECT_ACTIONS into PreparedActions. */
static List *
read_actions(List *rows)
{
	ListCell *cell;

	foreach(cell, rows)
	{
		char **value = lfirst(cell);
		PreparedAction *action = palloc(sizeof(PreparedAction));

		action->object = *value++;
		action->kind = *value++;
		action->carried_over = **value++ == 't';
		action->sql = *value++;
		action->detail = *value++;
		action->verdict = *value++;
		action->basis = *value++;
		action->phase = (int) text_int64(*value++);
		action->has_run = **value++ == 't';
		action->indexes = array_text_to_strings(*value++);
		action->constraints = array_text_to_strings(*value++);
		action->evaluates = **value++ == 't';
		action->undo = *value++;
		action->subscription = *value++;
		action->relid = (Oid) text_int64(*value++);
		action->is_stale = **value == 't';
		lfirst(cell) = action;
	}
	return rows;
}

PreparedAction *
prepared_action_find(const char *subscription, const char *object,
					 const char *kind)
{
	List *found = read_actions(catalog_run(
		SELECT_ACTIONS "WHERE (subscription, object, kind) = ($1, $2, $3)", 3,
		subscription, object, kind));

	return found ? linitial(found) : NULL;
}

List *
prepared_actions_of_target(Oid relid)
{
	return read_actions(catalog_run(
		SELECT_ACTIONS
		"WHERE EXISTS (SELECT FROM mysql_cdc.prepared_actions) AND target_oid = $1 ORDER BY number DESC",
		1, int64_text(relid)));
}

List *
prepared_actions_of_subscription(const char *subscription)
{
	return read_actions(catalog_run(
		SELECT_ACTIONS "WHERE subscription = $1 ORDER BY number DESC", 1,
		subscription));
}

void
prepared_action_delete(const PreparedAction *action)
{
	catalog_run(DELETE_ACTION, 3, action->subscription, action->object,
				action->kind);
}

void
prepared_actions_delete(const char *subscription, bool all)
{
	catalog_run(
		"DELETE FROM mysql_cdc.prepared_actions WHERE subscription = $1 AND ($2 OR NOT has_run)",
		2, subscription, boolean_text(all));
}

void
prepared_actions_delete_tableless(const char *subscription)
{
	catalog_run(
		"DELETE FROM mysql_cdc.prepared_actions WHERE subscription = $1 AND database_name IS NULL AND NOT has_run",
		1, subscription);
}

List *
table_parts(Oid relid)
{
	List *rows = catalog_run(
		"SELECT oid, conname, false, contype = 'f', contype = 'c' FROM pg_constraint "
		"WHERE conrelid = $1 AND contype <> 'n' AND conparentid = 0 UNION ALL "
		"SELECT oid, relname, true, false, indexprs IS NOT NULL "
		"FROM pg_index JOIN pg_class ON oid = indexrelid WHERE indrelid = $1",
		1, int64_text(relid));
	ListCell *cell;

	foreach(cell, rows)
	{
		char **row = lfirst(cell);
		TablePart *part = palloc(sizeof(TablePart));

		*part = (TablePart){atooid(row[0]), row[1], row[2][0] == 't',
							row[3][0] == 't', row[4][0] == 't'};
		lfirst(cell) = part;
	}
	return rows;
}
