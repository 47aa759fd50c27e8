/*
 * read_options.c
 *		The options of the functions that read changes, and of foreign tables.
 */
#include "postgres.h"

#include <math.h>

#include "access/reloptions.h"
#include "catalog/pg_attribute.h"
#include "catalog/pg_foreign_server.h"
#include "catalog/pg_foreign_table.h"
#include "catalog/pg_type.h"
#include "catalog/pg_user_mapping.h"
#include "foreign/foreign.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "catalog/server.h"
#include "common/glue.h"
#include "feed/read_options.h"
#include "history/history.h"

const char *const metadata_names[] = {[METADATA_OP] = "op",
									  [METADATA_FILE] = "file",
									  [METADATA_POS] = "pos",
									  [METADATA_SEQ] = "seq",
									  [METADATA_NEXT_POS] = "next_pos",
									  [METADATA_GTID] = "gtid",
									  [METADATA_COMMIT_TIME] = "commit_time",
									  [METADATA_DATABASE_NAME] =
										  "database_name",
									  [METADATA_TABLE_NAME] = "table_name",
									  [METADATA_NONE] = NULL};

static const char *const invalid_value_actions[] = {"replace", "error", NULL};
static const char *const statement_write_actions[] = {"error", "warn", NULL};

static const OptionSpec reading_specs[] = {{.name = "on_invalid_value",
											.type = OPTION_CHOICE,
											.choices = invalid_value_actions},
										   {.name = "on_statement",
											.type = OPTION_CHOICE,
											.choices = statement_write_actions},
										   {.name = NULL}};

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

#define CHECK_OPTIONS(options, ...)                                            \
	options_check(options, (const OptionSpec *const[]){__VA_ARGS__, NULL})

Oid
metadata_type(Metadata metadata)
{
	switch (metadata)
	{
		case METADATA_POS:
		case METADATA_SEQ:
		case METADATA_NEXT_POS:
			return INT8OID;
		case METADATA_COMMIT_TIME:
			return TIMESTAMPTZOID;
		default:
			return TEXTOID;
	}
}

bool
invalid_values_are_errors(List *options)
{
	return option_choice(options, "on_invalid_value", invalid_value_actions) !=
		   0;
}

bool
statement_writes_are_errors(List *options)
{
	return option_choice(options, "on_statement", statement_write_actions) == 0;
}

char *
required_text_argument(FunctionCallInfo fcinfo, int number, const char *name)
{
	if (PG_ARGISNULL(number))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("argument \"%s\" must not be null", name));
	return text_to_cstring(PG_GETARG_TEXT_PP(number));
}

int
wait_milliseconds(const Interval *wait)
{
	double days = (double) wait->month * DAYS_PER_MONTH + wait->day;
	double milliseconds = (days * USECS_PER_DAY + (double) wait->time) / 1000;

	if (milliseconds < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("\"wait\" must not be negative"));
	return (int) Min(ceil(milliseconds), PG_INT32_MAX);
}

List *
function_options(Jsonb *object)
{
	return CHECK_OPTIONS(options_from_jsonb(object), reading_specs,
						 start_option_specs, history_option_specs);
}

List *
slot_read_options(Jsonb *object)
{
	return CHECK_OPTIONS(options_from_jsonb(object), reading_specs,
						 history_option_specs);
}

List *
lasting_options(List *options)
{
	List *lasting = NIL;
	ListCell *cell;

	foreach(cell, options)
		if (option_is_among(lfirst(cell), reading_specs))
			lasting = lappend(lasting, lfirst(cell));
	return lasting;
}

List *
import_options(List *options, const OptionSpec *own)
{
	return CHECK_OPTIONS(options, own, reading_specs, start_option_specs,
						 history_option_specs);
}

/* Without "table_name", the MySQL table is named as the foreign table. */
static ForeignTableOptions *
parse_table_options(List *given, const char *own_name)
{
	ForeignTableOptions *table = palloc0(sizeof(ForeignTableOptions));
	List *options = CHECK_OPTIONS(given, table_specs, reading_specs,
								  start_option_specs, history_option_specs);
	const char *database = option_text(options, "database_name");
	const char *name = option_text(options, "table_name");
	const char *wait = option_text(options, "wait");

	if (database == NULL)
		ereport(ERROR, errcode(ERRCODE_FDW_OPTION_NAME_NOT_FOUND),
				errmsg("option \"database_name\" is required"),
				errhint("Name the MySQL database that holds the table."));
	table->options = options;
	table->tables = patterns_from_names(database, name ? name : own_name);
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
	return parse_table_options(GetForeignTable(relid)->options,
							   get_rel_name(relid));
}

static ColumnOptions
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

PG_FUNCTION_INFO_V1(mysql_cdc_validator);

Datum
mysql_cdc_validator(PG_FUNCTION_ARGS)
{
	List *options = untransformRelOptions(PG_GETARG_DATUM(0));

	switch (PG_GETARG_OID(1))
	{
		case ForeignServerRelationId:
			server_options_validate(options);
			break;
		case UserMappingRelationId:
			user_mapping_options_validate(options);
			break;
		case ForeignTableRelationId:
			parse_table_options(options, "table");
			break;
		case AttributeRelationId:
			parse_column_options(options, "column");
			break;
		default:
			CHECK_OPTIONS(options, NULL);
	}
	PG_RETURN_VOID();
}
