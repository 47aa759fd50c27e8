/*
 * unlogged.c
 *		Reporting changes whose rows are not in the log.
 *
 * A subscription repairs its tables after such a change.  A scan or a call
 * cannot, so it gets a warning or an error instead of a changelog that only
 * looks complete.
 */
#include "postgres.h"

#include "common/glue.h"
#include "common/table_hash.h"
#include "feed/read_options.h"
#include "feed/unlogged.h"

#define QUOTED_STATEMENT_BYTES 200

static int
errdetail_statement(const LogEntry *entry)
{
	return errdetail("The statement is: %s",
					 abbreviate(printable(entry->change.statement->text),
								QUOTED_STATEMENT_BYTES));
}

void
report_statement_write(const Selection *selection, const LogEntry *entry,
					   bool quiet)
{
	bool fails = statement_writes_are_errors(selection->options);

	if (!fails && quiet)
		return;
	ereport(
		fails ? ERROR : WARNING,
		errcode(fails ? ERRCODE_FEATURE_NOT_SUPPORTED : ERRCODE_WARNING),
		errmsg("the write at %s was logged as a statement, without its rows",
			   position_label(&entry->transaction->start)),
		errdetail_statement(entry),
		fails
			? errhint(
				  "Have every MySQL session use binlog_format=ROW.  To read on without these rows, set the option \"on_statement\" to \"warn\".")
			: 0);
}

static bool
hides_rows(Source *source, const TableChange *change)
{
	/* A new table is empty, unless MariaDB made it from a partition. */
	if (change->kind == TABLE_CREATED && !source_info(source)->is_mariadb)
		return false;
	return change->rows_unknown != NULL || change->kind == TABLE_RENAMED;
}

void
warn_of_hidden_rows(const Selection *selection, const LogEntry *entry,
					const TableChange *change)
{
	TableName name = change->name;

	if (!hides_rows(selection->source, change))
		return;
	if (change->kind == TABLE_RENAMED &&
		!patterns_match(selection->tables, name))
		name = change->new_name;
	ereport(
		WARNING, errcode(ERRCODE_WARNING),
		errmsg("the log does not show what the DDL at %s did to the rows of %s",
			   position_label(&entry->transaction->start),
			   table_name_label(name)),
		errdetail_statement(entry));
}

bool
warn_of_cascades(Source *source, const TableDef *table)
{
	if (table == NULL)
		return false;
	for (int i = 0; i < table->nforeign_keys; i++)
	{
		const ForeignKeyDef *key = &table->foreign_keys[i];

		if (key->on_delete == ACTION_RESTRICT &&
			key->on_update == ACTION_RESTRICT)
			continue;
		ereport(
			WARNING, errcode(ERRCODE_WARNING),
			errmsg(
				"the log lacks the changes that foreign key cascades make to %s",
				table_name_label(table->name)),
			errdetail(
				"Its foreign key to %s has a CASCADE or SET NULL action, and server \"%s\" logs only the parent's row.",
				table_name_label(key->parent), source_name(source)),
			errhint("A subscription applies these actions itself."));
		return true;
	}
	return false;
}

/* MariaDB shows the actions of foreign keys only in SHOW CREATE TABLE. */
static List *
selected_children(const Selection *selection)
{
	Connection *connection = source_connection(selection->source);
	List *names = NIL;
	const Cell *row;

	connection_query(connection,
					 "SELECT DISTINCT CAST(table_schema AS BINARY), "
					 "CAST(table_name AS BINARY) "
					 "FROM information_schema.key_column_usage "
					 "WHERE referenced_table_name IS NOT NULL "
					 "AND table_schema NOT IN ('mysql', 'sys', "
					 "'information_schema', 'performance_schema')");
	while ((row = connection_fetch(connection, 2)) != NULL)
	{
		TableName *name = palloc(sizeof(TableName));

		name->database = cell_to_string(&row[0]);
		name->table = cell_to_string(&row[1]);
		if (patterns_match(selection->tables, *name))
			names = lappend(names, name);
	}
	return names;
}

bool
warn_of_any_cascades(const Selection *selection, List *known)
{
	Source *source = selection->source;
	List *names;
	ListCell *cell;

	if (source_info(source)->logs_cascades)
		return false;
	foreach(cell, known)
		if (warn_of_cascades(source, lfirst(cell)))
			return true;
	if (known != NIL)
		return false;
	names = patterns_have_wildcards(selection->tables)
				? selected_children(selection)
				: patterns_exact_names(selection->tables);
	foreach(cell, names)
		if (warn_of_cascades(source, current_definition(
										 source, *(TableName *) lfirst(cell))))
			return true;
	return false;
}

void
warn_of_log_filters(const Selection *selection)
{
	ListCell *cell;

	if (source_log_filters(selection->source) == NULL)
		return;
	foreach(cell, selection_current_tables(selection))
		if (!source_check_logged(selection->source,
								 ((TableName *) lfirst(cell))->database,
								 WARNING))
			return;
}
