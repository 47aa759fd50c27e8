/*
 * table_options.c
 *		The options of foreign tables and of their columns.
 */
#include "postgres.h"

#include "foreign/foreign.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "catalog/server.h"
#include "common/glue.h"
#include "common/time_zone.h"
#include "fdw/as_of.h"
#include "fdw/table_options.h"
#include "feed/read_options.h"

static const OptionSpec table_specs[] = {
	{.name = "database_name", .aliases = (const char *const[]){"dbname", NULL}},
	{.name = "table_name"},
	{.name = "slot"},
	{.name = "wait"},
	{.name = NULL}};

static const OptionSpec column_specs[] = {
	{.name = "column_name"},
	{.name = "metadata", .type = OPTION_CHOICE, .choices = metadata_names},
	{.name = NULL}};

/* Without "table_name", the MySQL table is named as the foreign table. */
ForeignTableOptions *
parse_table_options(List *given, const char *own_name)
{
	ForeignTableOptions *table = palloc0(sizeof(ForeignTableOptions));
	List *options = CHECK_OPTIONS(given, table_specs, as_of_specs,
								  reading_specs, time_zone_specs,
								  start_option_specs, history_option_specs);
	const char *database = option_text(options, "database_name");
	const char *name = option_text(options, "table_name");
	const char *wait = option_text(options, "wait");

	if (database == NULL)
		ereport(ERROR, errcode(ERRCODE_FDW_OPTION_NAME_NOT_FOUND),
				errmsg("option \"database_name\" is required"),
				errhint("Name the MySQL database that holds the table."));
	(void) time_zone_option(options);
	table->options = options;
	table->tables = patterns_from_names(database, name ? name : own_name);
	table->start = as_of_from_options(options);
	table->is_past = table->start.kind != START_UNSPECIFIED;
	if (!table->is_past)
		table->start = start_from_options(options);
	table->slot = option_text(options, "slot");
	if (table->slot != NULL && table->start.kind != START_UNSPECIFIED)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a foreign table cannot have both a slot and a start"),
				errhint("Give the start to mysql_cdc.create_slot()."));
	if (table->slot == NULL && table->start.kind == START_UNSPECIFIED)
		table->start.kind = START_INITIAL;
	if (wait != NULL)
		table->wait_ms = wait_milliseconds(
			DatumGetIntervalP(option_input("wait", wait, interval_in)));
	return table;
}

ForeignTableOptions *
foreign_table_options(Oid relid)
{
	ForeignTable *foreign = GetForeignTable(relid);
	ForeignTableOptions *table =
		parse_table_options(foreign->options, get_rel_name(relid));

	/* Files have no snapshot to give by default. */
	if (table->start.kind == START_INITIAL &&
		start_from_options(table->options).kind == START_UNSPECIFIED &&
		server_is_folder(foreign->serverid))
		table->start.kind = START_EARLIEST;
	return table;
}

ColumnOptions
parse_column_options(List *given, const char *own_name)
{
	List *options = CHECK_OPTIONS(given, column_specs);
	const char *name = option_text(options, "column_name");

	if (option_text(options, "metadata") == NULL)
		return (ColumnOptions){METADATA_NONE, to_utf8(name ? name : own_name)};
	if (name != NULL)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg(
				"a column cannot have both options \"metadata\" and \"column_name\""));
	return (ColumnOptions){option_choice(options, "metadata", metadata_names),
						   NULL};
}

ColumnOptions
foreign_column_options(Oid relid, AttrNumber attnum)
{
	return parse_column_options(GetForeignColumnOptions(relid, attnum),
								get_attname(relid, attnum, false));
}
