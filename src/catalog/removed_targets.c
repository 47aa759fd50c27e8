/*
 * removed_targets.c
 *		The targets of tables that were taken out of a subscription.
 *
 * If such a table is added back, its target may be overwritten, unlike another
 * table that has taken the name.  Only the OID tells them apart, so this list
 * is not dumped.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "catalog/access.h"
#include "catalog/removed_targets.h"
#include "codec/definition.h"
#include "common/glue.h"
#include "common/options.h"

void
removed_target_store(const char *subscription, TableName name,
					 const RemovedTarget *target)
{
	catalog_run(
		"INSERT INTO mysql_cdc.removed_targets (subscription, database_name, table_name, relid, shape, options) "
		"VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (subscription, database_name, table_name) "
		"DO UPDATE SET relid = $4, shape = $5, options = $6",
		6, subscription, from_utf8(name.database), from_utf8(name.table),
		int64_text(target->relid), definition_to_json(target->shape),
		jsonb_text(options_to_jsonb(target->options)));
}

List *
removed_target_names(const char *subscription)
{
	List *rows = catalog_run(
		"SELECT database_name, table_name FROM mysql_cdc.removed_targets WHERE subscription = $1",
		1, subscription);
	ListCell *cell;

	foreach(cell, rows)
	{
		char **row = lfirst(cell);
		TableName *name = palloc(sizeof(TableName));

		*name = (TableName){to_utf8(row[0]), to_utf8(row[1])};
		lfirst(cell) = name;
	}
	return rows;
}

bool
removed_target_take(const char *subscription, TableName name,
					RemovedTarget *target)
{
	char **row = catalog_row(
		"DELETE FROM mysql_cdc.removed_targets "
		"WHERE (subscription, database_name, table_name) = ($1, $2, $3) RETURNING relid, shape, options",
		3, subscription, from_utf8(name.database), from_utf8(name.table));

	if (row == NULL || get_rel_name(atooid(row[0])) == NULL)
		return false;
	*target = (RemovedTarget){atooid(row[0]), definition_from_json(row[1]),
							  options_from_jsonb(text_jsonb(row[2]))};
	return true;
}

void
removed_targets_delete_all(const char *subscription)
{
	catalog_run("DELETE FROM mysql_cdc.removed_targets WHERE subscription = $1",
				1, subscription);
}
