/*
 * kept_targets.c
 *		The targets that have outlived their source tables.
 *
 * If the source creates a table of the same name again, this list tells a
 * target that we left behind from a table that the user has prepared.
 */
#include "postgres.h"

#include "catalog/access.h"
#include "catalog/kept_targets.h"
#include "codec/definition.h"

void
kept_target_store(const char *subscription, const TableState *state,
				  const TableDef *shape)
{
	catalog_run(
		"INSERT INTO mysql_cdc.kept_targets (subscription, target_schema, target_table, shape) "
		"VALUES ($1, $2, $3, $4) "
		"ON CONFLICT (subscription, target_schema, target_table) DO UPDATE SET shape = $4, former_name = NULL",
		4, subscription, state->target_schema, state->target_table,
		definition_to_json(shape));
}

void
kept_target_shelve(const char *subscription, const TableState *state,
				   const TableDef *shape, const char *former_name)
{
	kept_target_store(subscription, state, shape);
	catalog_run(
		"UPDATE mysql_cdc.kept_targets SET former_name = $4 "
		"WHERE (subscription, target_schema, target_table) = ($1, $2, $3)",
		4, subscription, state->target_schema, state->target_table,
		former_name);
}

List *
kept_targets_shelved(const char *subscription, const TableState *state)
{
	return first_column(catalog_run(
		"SELECT target_table FROM mysql_cdc.kept_targets "
		"WHERE (subscription, target_schema, former_name) = ($1, $2, $3) ORDER BY 1 DESC",
		3, subscription, state->target_schema, state->target_table));
}

TableDef *
kept_target_find(const char *subscription, const TableState *state)
{
	char **row = catalog_row(
		"SELECT shape FROM mysql_cdc.kept_targets "
		"WHERE (subscription, target_schema, target_table) = ($1, $2, $3)",
		3, subscription, state->target_schema, state->target_table);

	return row ? definition_from_json(row[0]) : NULL;
}

TableDef *
kept_target_take(const char *subscription, const TableState *state)
{
	char **row = catalog_row(
		"DELETE FROM mysql_cdc.kept_targets "
		"WHERE (subscription, target_schema, target_table) = ($1, $2, $3) RETURNING shape",
		3, subscription, state->target_schema, state->target_table);

	return row ? definition_from_json(row[0]) : NULL;
}

List *
kept_targets_list(const char *subscription)
{
	List *rows = catalog_run(
		"SELECT target_schema, target_table, shape FROM mysql_cdc.kept_targets "
		"WHERE subscription = $1 ORDER BY 1, 2",
		1, subscription);
	ListCell *cell;

	foreach(cell, rows)
	{
		char **row = lfirst(cell);
		TableState *state = palloc(sizeof(TableState));

		*state = (TableState){.target_schema = row[0],
							  .target_table = row[1],
							  .shape = definition_from_json(row[2])};
		lfirst(cell) = state;
	}
	return rows;
}

void
kept_targets_delete_all(const char *subscription)
{
	catalog_run("DELETE FROM mysql_cdc.kept_targets WHERE subscription = $1", 1,
				subscription);
}
