/*
 * import.c
 *		IMPORT FOREIGN SCHEMA.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "foreign/fdwapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/timestamp.h"

#include "catalog/server.h"
#include "catalog/version.h"
#include "common/compat.h"
#include "common/glue.h"
#include "common/table_hash.h"
#include "fdw/as_of.h"
#include "fdw/import.h"
#include "feed/metadata.h"
#include "feed/read_options.h"
#include "value/convert.h"
#include "value/names.h"

#define ER_BAD_DB_ERROR 1049

/* Any other option goes to each foreign table. */
static const OptionSpec import_specs[] = {
	{.name = "lowercase_names", .type = OPTION_BOOLEAN},
	{.name = "metadata_prefix"},
	{.name = NULL}};

typedef struct Import
{
	const char *server;
	List *options;
	bool lowercase;
	const char *metadata_prefix;

	/* With as_of, the tables are those that "history" has at that moment. */
	SchemaHistory *history;
	const Position *moment;
} Import;

/* Quotes a name, if need be, so that as a pattern it matches only itself. */
static char *
literal_pattern(const char *name)
{
	StringInfoData quoted;

	if (strpbrk(name, "*`") == NULL && strcmp(name, trim_spaces(name)) == 0)
		return from_utf8(name);
	initStringInfo(&quoted);
	append_mysql_identifier(&quoted, name);
	return from_utf8(quoted.data);
}

static bool
has_local_column(const Import *import, const TableDef *table, const char *name)
{
	for (int i = 0; i < table->ncolumns; i++)
		if (strcmp(local_column_name(table->columns[i].name, import->lowercase),
				   name) == 0)
			return true;
	return false;
}

static void
append_metadata_column(StringInfo sql, const Import *import,
					   const TableDef *table, Metadata metadata)
{
	const char *name =
		psprintf("%s%s", import->metadata_prefix, metadata_names[metadata]);

	while (has_local_column(import, table, name))
		name = psprintf("_%s", name);
	appendStringInfo(
		sql, "%s %s OPTIONS (metadata '%s')", quote_identifier(name),
		format_type_be(metadata_type(metadata)), metadata_names[metadata]);
}

static void
append_column(StringInfo sql, const Import *import, const TableColumn *column)
{
	const char *name = local_column_name(column->name, import->lowercase);
	PgType type = mapped_type(column);

	appendStringInfo(sql, "%s %s", quote_identifier(name),
					 format_type_with_typemod(type.oid, type.typmod));
	if (strcmp(name, from_utf8(column->name)) != 0)
		appendStringInfo(sql, " OPTIONS (column_name %s)",
						 quote_literal_cstr(from_utf8(column->name)));
}

static void
append_table_options(StringInfo sql, const Import *import, TableName name)
{
	appendStringInfo(sql, "database_name %s, table_name %s",
					 quote_literal_cstr(literal_pattern(name.database)),
					 quote_literal_cstr(literal_pattern(name.table)));
	foreach_ptr(DefElem, option, import->options)
	{
		if (!option_is_among(option, import_specs))
			appendStringInfo(sql, ", %s %s", quote_identifier(option->defname),
							 quote_literal_cstr(strVal(option->arg)));
	}
}

static char *
create_command(const Import *import, const TableDef *table)
{
	StringInfoData sql;

	initStringInfo(&sql);
	appendStringInfo(
		&sql, "CREATE FOREIGN TABLE %s (",
		quote_identifier(local_name(table->name.table, import->lowercase)));
	if (import->moment == NULL)
		append_metadata_column(&sql, import, table, METADATA_OP);
	for (int i = 0; i < table->ncolumns; i++)
	{
		if (table->columns[i].hidden)
			continue;
		if (sql.data[sql.len - 1] != '(')
			appendStringInfoString(&sql, ", ");
		append_column(&sql, import, &table->columns[i]);
	}
	for (Metadata metadata = METADATA_FILE;
		 import->moment == NULL && metadata <= METADATA_COMMIT_TIME; metadata++)
	{
		appendStringInfoString(&sql, ", ");
		append_metadata_column(&sql, import, table, metadata);
	}
	appendStringInfo(&sql, ") SERVER %s OPTIONS (",
					 quote_identifier(import->server));
	append_table_options(&sql, import, table->name);
	appendStringInfoChar(&sql, ')');
	return sql.data;
}

static void
check_database(Source *source, const char *database)
{
	Connection *connection = source_connection(source);
	StringInfoData sql;
	int error;

	initStringInfo(&sql);
	appendStringInfoString(&sql, "SHOW CREATE DATABASE ");
	append_mysql_identifier(&sql, to_utf8(database));
	error = connection_try_query(connection, sql.data);
	if (error == ER_BAD_DB_ERROR)
		ereport(ERROR, errcode(ERRCODE_FDW_SCHEMA_NOT_FOUND),
				errmsg("database \"%s\" does not exist on server \"%s\"",
					   database, source_name(source)),
				errhint("Put its name in double quotes to keep upper case."));
	if (error != 0)
		connection_raise(connection);
	connection_discard_rows(connection);
}

/* Warns of a name in LIMIT TO or EXCEPT that is no table: core does not. */
static void
check_listed_tables(const ImportForeignSchemaStmt *statement, List *local_names)
{
	ListCell *cell;

	foreach(cell, statement->table_list)
	{
		char *name = lfirst_node(RangeVar, cell)->relname;

		if (!list_member(local_names, makeString(name)))
			ereport(
				WARNING, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("database \"%s\" has no table \"%s\"",
					   statement->remote_schema, name),
				errhint("Put its name in double quotes to keep upper case."));
	}
}

/*
 * Prepares to import the tables of a past moment, and returns their TableNames.
 * A time such as "today" is spelled out, so that it means the same in each
 * scan.
 */
static List *
begin_past_import(Import *import, Selection *selection, const Start *moment)
{
	import->moment = &as_of_resolve(selection->source, moment)->position;
	foreach_ptr(DefElem, option, import->options)
		if (strcmp(option->defname, "as_of") == 0)
			option->arg = (Node *) makeString(JsonEncodeDateTime(
				NULL, TimestampTzGetDatum(moment->time), TIMESTAMPTZOID, NULL));
	selection->options = import->options;
	selection->uses_outlines = true;
	import->history = key_graph_history(key_graph_create(selection, false));
	return history_list_tables(import->history, import->moment);
}

/* NULL if the table is to be left out. */
static const TableDef *
definition_to_import(const Import *import, Source *source, TableName name)
{
	const TableDef *table;

	if (import->moment == NULL)
		return current_definition(source, name);
	table = history_lookup(import->history, name, import->moment, NULL);
	if (table == NULL)
		ereport(
			WARNING, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg(
				"leaving out table %s, whose columns at that moment are not known",
				table_name_label(name)),
			errhint(
				"Give its CREATE TABLE of that time in option \"table_definitions\"."));
	return table;
}

List *
import_schema(ImportForeignSchemaStmt *statement, Oid server)
{
	List *options = CHECK_OPTIONS(statement->options, import_specs, as_of_specs,
								  reading_specs, time_zone_specs,
								  start_option_specs, history_option_specs);
	const char *prefix = option_text(options, "metadata_prefix");
	Import import = {.server = statement->server_name,
					 .options = options,
					 .lowercase =
						 option_boolean(options, "lowercase_names", false),
					 .metadata_prefix = prefix ? prefix : ""};
	Selection selection = {
		.source = source_for_server(statement->server_name, GetUserId()),
		.tables = patterns_from_names(
			literal_pattern(to_utf8(statement->remote_schema)), "*")};
	Start moment = as_of_from_options(options);
	List *names;
	List *local_names = NIL;
	List *commands = NIL;

	catalog_check_version();
	selection_prepare(&selection);
	if (source_has_server(selection.source))
		check_database(selection.source, statement->remote_schema);
	names = moment.kind == START_UNSPECIFIED
				? selection_current_tables(&selection)
				: begin_past_import(&import, &selection, &moment);
	if (names == NIL && !source_has_server(selection.source))
		ereport(
			ERROR, errcode(ERRCODE_FDW_SCHEMA_NOT_FOUND),
			errmsg(
				"the files of server \"%s\" define no table in database \"%s\"",
				statement->server_name, statement->remote_schema),
			errhint(
				"Check the name's letter case, and the server option \"schema_file\"."));
	foreach_ptr(TableName, name, names)
	{
		char *local = local_name(name->table, import.lowercase);
		const TableDef *table = NULL;

		local_names = lappend(local_names, makeString(local));
		if (IsImportableForeignTable(local, statement))
			table = definition_to_import(&import, selection.source, *name);
		if (table != NULL)
			commands = lappend(commands, create_command(&import, table));
	}
	check_listed_tables(statement, local_names);
	source_disconnect(selection.source);
	return commands;
}
