/*
 * secrets.c
 *		Keeping excluded and masked values out of the extension's own tables.
 */
#include "postgres.h"

#include "catalog/access.h"
#include "catalog/secrets.h"
#include "codec/definition.h"
#include "common/compat.h"
#include "common/glue.h"

#define REMOVED "removed, since it may have shown a value that is now kept out"

/* An empty or zero default tells nothing, and a partial image may need it. */
static bool
has_telling_default(const TableColumn *column)
{
	const Cell *value = &column->default_value;

	return column->default_kind == DEFAULT_CONSTANT &&
		   value->state == CELL_VALUE && value->length > 0 &&
		   !(value->length == 1 && value->data[0] == '0');
}

/* Without options, every column counts as secret. */
const TableDef *
without_secret_defaults(const TableDef *def, const TableOptions *options)
{
	TableDef *copy = NULL;

	for (int i = 0; i < def->ncolumns; i++)
	{
		TableColumn *column;

		if (!has_telling_default(&def->columns[i]) ||
			(options && !table_options_hide(options, def->columns[i].name)))
			continue;
		if (copy == NULL)
			copy = table_copy(context_arena(CurrentMemoryContext), def);
		column = unconstify(TableColumn *, &copy->columns[i]);
		column->default_kind = DEFAULT_EXPRESSION;
		column->default_value = (Cell){.state = CELL_ABSENT};
	}
	return copy ? copy : def;
}

static const TableDef *
discreet_definition(const TableDef *def, List *table_options)
{
	TableOptions options = table_options_for(table_options, def->name);

	/* The helper table of a schema change loses its options when it goes. */
	if (helper_stem(def->name.table) != NULL &&
		!options_have_secrets(&options) &&
		table_options_have_secrets(table_options))
		return without_secret_defaults(def, NULL);
	return without_secret_defaults(def, &options);
}

void
schema_history_add_discreetly(ReaderId reader, const HistoryEntry *entry,
							  List *table_options)
{
	HistoryEntry discreet = *entry;

	if (entry->table != NULL && table_options != NIL)
		discreet.table = discreet_definition(entry->table, table_options);
	schema_history_add(reader, &discreet);
}

void
schema_history_remove_secrets(ReaderId reader, List *table_options,
							  StatementFilter filter)
{
	List *rows = catalog_run(
		"SELECT database_name, table_name, version, ddl, definition "
		"FROM mysql_cdc.schema_history WHERE kind = $1 AND name = $2",
		2, reader.kind, reader.name);
	ListCell *cell;

	foreach(cell, rows)
	{
		char **row = lfirst(cell);
		const TableDef *def = row[4] ? definition_from_json(row[4]) : NULL;
		const TableDef *discreet =
			def ? discreet_definition(def, table_options) : NULL;
		const char *ddl = row[3] ? from_utf8(filter(to_utf8(row[3]))) : NULL;

		if (discreet == def && (ddl == NULL || strcmp(ddl, row[3]) == 0))
			continue;
		catalog_run(
			"UPDATE mysql_cdc.schema_history SET ddl = $6, definition = $7 "
			"WHERE (kind, name, database_name, table_name, version) = ($1, $2, $3, $4, $5)",
			7, reader.kind, reader.name, row[0], row[1], row[2], ddl,
			discreet ? definition_to_json(discreet) : NULL);
	}
}

void
reports_remove_secrets(const char *subscription, List *tables)
{
	List *databases = NIL;
	List *names = NIL;

	foreach_ptr(TableName, table, tables)
	{
		databases = lappend(databases, from_utf8(table->database));
		names = lappend(names, from_utf8(table->table));
	}
	catalog_run(
		"WITH named AS (SELECT * FROM unnest($2::text[], $3::text[])), "
		"rejected AS (UPDATE mysql_cdc.rejections SET before = NULL, after = NULL, error = '" REMOVED
		"' WHERE subscription = $1 AND (database_name, table_name) IN (TABLE named)), "
		"failed AS (UPDATE mysql_cdc.subscription_tables SET last_error = '" REMOVED
		"' WHERE subscription = $1 AND state = 'error' AND (database_name, table_name) IN (TABLE named)) "
		"UPDATE mysql_cdc.event_log SET detail = '" REMOVED
		"' WHERE subscription = $1 AND kind NOT IN ('position', 'command') "
		"AND (table_name IS NULL OR (database_name, table_name) IN (TABLE named))",
		3, subscription, strings_to_array_text(databases),
		strings_to_array_text(names));

	/* Their statistics hold some of the old texts. */
	catalog_run(
		"ANALYZE mysql_cdc.rejections, mysql_cdc.event_log, mysql_cdc.schema_history",
		0);
}
