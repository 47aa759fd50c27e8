/*
 * survey.c
 *		Checking the names of tables and columns before a row is read.
 *
 * A misspelled table would read as no rows, and a misspelled column as NULLs.
 * But a name that the server lacks today may be right for an older part of the
 * log, so such a name is looked for there before it is refused.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "common/glue.h"
#include "feed/survey.h"
#include "common/table_hash.h"

/* What has not been seen yet. */
typedef struct Survey
{
	List *tables;  /* TableNames */
	List *columns; /* names */
	bool saw_table;
} Survey;

static bool
is_complete(const Survey *survey)
{
	return survey->tables == NIL && survey->columns == NIL;
}

static void
see_name(Survey *survey, TableName name)
{
	ListCell *cell;

	foreach(cell, survey->tables)
		if (table_name_equal(*(TableName *) lfirst(cell), name))
			survey->tables = foreach_delete_current(survey->tables, cell);
}

static void
see_table(Survey *survey, const TableDef *table)
{
	ListCell *cell;

	if (table == NULL)
		return;
	survey->saw_table = true;
	see_name(survey, table->name);
	foreach(cell, survey->columns)
	{
		int column = table_find_column(table, lfirst(cell));

		if (column >= 0 && !table->columns[column].hidden)
			survey->columns = foreach_delete_current(survey->columns, cell);
	}
}

static void
see_present_tables(Survey *survey, const Selection *selection)
{
	List *names = list_copy(survey->tables);
	ListCell *cell;

	if (names == NIL && survey->columns != NIL)
		names = selection_present_tables(selection);
	foreach(cell, names)
		if (!is_complete(survey))
			see_table(survey, current_definition(selection->source,
												 *(TableName *) lfirst(cell)));
}

static void
see_statement(Survey *survey, const StatementOutcome *statement)
{
	ListCell *cell;

	foreach(cell, statement->changes)
	{
		const TableChange *change = lfirst(cell);

		see_name(survey, change->name);
		if (change->kind == TABLE_RENAMED)
			see_name(survey, change->new_name);
		see_table(survey, change->before);
		see_table(survey, change->after);
	}
}

static void
see_log(Survey *survey, const Selection *selection, const Start *start)
{
	Start quiet = *start;
	LogReader *reader;
	const LogEntry *entry;

	quiet.quiet = true;
	reader =
		log_reader_open(selection, selection_history(selection), &quiet, 0);
	while (!is_complete(survey) && (entry = log_reader_next(reader)) != NULL)
	{
		StreamTable *table = entry->change.table;

		if (entry->change.statement != NULL)
			see_statement(survey, entry->change.statement);
		else if (table->plan == NULL)
		{
			see_table(survey, table->def);
			table->plan = survey;
		}
	}
	log_reader_close(reader);
}

static void
report_missing(const Survey *survey, const Selection *selection)
{
	const char *server = source_name(selection->source);

	if (survey->tables != NIL)
	{
		const TableName *name = linitial(survey->tables);

		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
			errmsg("table \"%s\" does not exist on server \"%s\"",
				   table_name_label(*name), server),
			errhint(
				"Check the spelling and the letter case, and that the MySQL account has SELECT on it."));
	}
	if (survey->columns != NIL && !survey->saw_table)
		ereport(
			WARNING, errcode(ERRCODE_WARNING),
			errmsg(
				"no table on server \"%s\" matches the foreign table's database_name and table_name",
				server),
			errhint("They are not regular expressions: only * is a wildcard."));
	else if (survey->columns != NIL)
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
			errmsg("column \"%s\" does not exist in the table on server \"%s\"",
				   printable(linitial(survey->columns)), server),
			errhint(
				"Name the MySQL column with the column option \"column_name\", or use the column option \"metadata\"."));
}

void
survey_columns(const Selection *selection, const Start *start, List *columns,
			   List *known)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc survey", ALLOCSET_DEFAULT_SIZES);
	MemoryContext old = MemoryContextSwitchTo(context);
	Survey survey = {.tables = patterns_exact_names(selection->tables),
					 .columns = list_copy(columns)};
	ListCell *cell;

	foreach(cell, known)
		see_table(&survey, lfirst(cell));
	see_present_tables(&survey, selection);
	if (!is_complete(&survey) && start->kind != START_INITIAL)
		see_log(&survey, selection, start);
	report_missing(&survey, selection);
	MemoryContextSwitchTo(old);
	MemoryContextDelete(context);
}

void
survey_tables(const Selection *selection, const Start *start)
{
	survey_columns(selection, start, NIL, NIL);
}
