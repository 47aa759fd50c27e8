/*
 * validate.c
 *		Checking the names of tables and columns before a row is read.
 *
 * A misspelled table would read as no rows, and a misspelled column as NULLs.
 * But a name that the server lacks today may be right for an older part of the
 * log, so such a name is looked for there before it is refused.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "common/compat.h"
#include "common/glue.h"
#include "common/table_hash.h"
#include "feed/binding.h"
#include "feed/validate.h"

/* The names that have not been found on the source yet. */
typedef struct Unseen
{
	List *tables;	 /* TableNames */
	List *wildcards; /* Patterns, of one pattern each */
	List *columns;	 /* names */
	bool saw_table;
} Unseen;

static bool
is_complete(const Unseen *unseen)
{
	return unseen->tables == NIL && unseen->wildcards == NIL &&
		   unseen->columns == NIL;
}

static void
see_name(Unseen *unseen, TableName name)
{
	ListCell *cell;

	foreach(cell, unseen->tables)
		if (table_name_equal(*(TableName *) lfirst(cell), name))
			unseen->tables = foreach_delete_current(unseen->tables, cell);
	foreach(cell, unseen->wildcards)
		if (patterns_match(lfirst(cell), name))
			unseen->wildcards = foreach_delete_current(unseen->wildcards, cell);
}

static void
see_table(Unseen *unseen, const TableDef *table)
{
	ListCell *cell;

	if (table == NULL)
		return;
	unseen->saw_table = true;
	see_name(unseen, table->name);
	foreach(cell, unseen->columns)
		if (find_visible_column(table, lfirst(cell)) >= 0)
			unseen->columns = foreach_delete_current(unseen->columns, cell);
}

/* Looks for the names in the tables that the source has now. */
static void
see_current_tables(Unseen *unseen, const Selection *selection)
{
	Source *source = selection->source;

	foreach_ptr(TableName, name, patterns_exact_names(selection->tables))
		if (!is_complete(unseen))
			see_table(unseen, current_definition(source, *name));
	if (is_complete(unseen) || !patterns_have_wildcards(selection->tables))
		return;
	foreach_ptr(TableName, name, selection_current_tables(selection))
	{
		see_name(unseen, *name);
		if (unseen->columns != NIL)
			see_table(unseen, current_definition(source, *name));
	}
}

static void
see_statement(Unseen *unseen, const StatementOutcome *statement)
{
	ListCell *cell;

	foreach(cell, statement->changes)
	{
		const TableChange *change = lfirst(cell);

		see_name(unseen, change->name);
		if (change->kind == TABLE_RENAMED)
			see_name(unseen, change->new_name);
		see_table(unseen, change->before);
		see_table(unseen, change->after);
	}
}

/* Reads the log from the start until every name has been found. */
static void
see_log(Unseen *unseen, const Selection *selection, const Start *start)
{
	Selection ahead = *selection;
	Start quiet = *start;
	LogReader *reader;
	const LogEntry *entry;

	/* The lists must not follow the log ahead of the read itself. */
	ahead.columns = NULL;
	ahead.until = NULL;
	quiet.quiet = true;
	reader =
		log_reader_open(&ahead, key_graph_create(&ahead, false), &quiet, 0);
	while (!is_complete(unseen) && (entry = log_reader_next(reader)) != NULL)
	{
		StreamTable *table = entry->change.table;

		if (entry->cascade != NULL)
			continue;
		if (entry->change.statement != NULL)
			see_statement(unseen, entry->change.statement);
		else if (table->plan == NULL)
		{
			see_table(unseen, table->def);
			table->plan = unseen; /* any pointer marks it as seen */
		}
	}
	log_reader_close(reader);
}

static void
report_missing(const Unseen *unseen, const Selection *selection)
{
	const char *server = source_name(selection->source);

	if (unseen->tables != NIL)
	{
		const TableName *name = linitial(unseen->tables);

		reject_if_view(selection->source, *name);
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
			errmsg("table \"%s\" does not exist on server \"%s\"",
				   table_name_label(*name), server),
			errhint(
				"Check the spelling and the letter case, and that the MySQL account has SELECT on it."));
	}
	foreach_ptr(Patterns, pattern, unseen->wildcards)
		ereport(
			WARNING, errcode(ERRCODE_WARNING),
			errmsg("no table on server \"%s\" matches the pattern \"%s\"",
				   server, patterns_text(pattern)),
			errhint(
				"Check the letter case.  A pattern is not a regular expression: only * is a wildcard."));
	if (unseen->columns != NIL && unseen->saw_table)
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
			errmsg("column \"%s\" does not exist in the table on server \"%s\"",
				   printable(linitial(unseen->columns)), server),
			errhint(
				"Name the MySQL column with the column option \"column_name\", or use the column option \"metadata\"."));
}

/* A misspelled exclusion would let its column through. */
void
validate_column_lists(const Selection *selection, const Start *start)
{
	bool is_current = start->kind == START_UNSPECIFIED ||
					  start->kind == START_INITIAL ||
					  start->kind == START_LATEST;
	List *definitions = NIL;

	if (selection->columns == NULL)
		return;
	foreach_ptr(TableName, name, selection_current_tables(selection))
	{
		TableOptions options = column_lists_options(selection->columns, *name);
		TableDef *def = options_have_secrets(&options)
							? current_definition(selection->source, *name)
							: NULL;

		if (def != NULL)
			definitions = lappend(definitions, def);
	}
	column_lists_validate(selection->columns, definitions,
						  is_current ? ERROR : WARNING);
}

void
validate_names(const Selection *selection, const Start *start, List *columns,
			   List *known)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc validation", ALLOCSET_DEFAULT_SIZES);
	MemoryContext old = MemoryContextSwitchTo(context);
	Unseen unseen = {.tables = patterns_exact_names(selection->tables),
					 .wildcards = patterns_split_wildcards(selection->tables),
					 .columns = list_copy(columns)};

	foreach_ptr(TableDef, table, known)
		if (patterns_match(selection->tables, table->name))
			see_table(&unseen, table);

	/* In a folder, the current tables take a scan of all the files. */
	if (source_has_server(selection->source))
		see_current_tables(&unseen, selection);
	if (!is_complete(&unseen) && start->kind != START_INITIAL)
		see_log(&unseen, selection, start);
	if (!source_has_server(selection->source))
		see_current_tables(&unseen, selection);
	report_missing(&unseen, selection);
	MemoryContextSwitchTo(old);
	MemoryContextDelete(context);
}
