/*
 * unlogged.c
 *		Reporting changes whose rows are not in the log.
 *
 * A subscription repairs its tables after such a change.  A scan or a call
 * cannot, so by default it fails, instead of returning a changelog that only
 * looks complete.
 */
#include "postgres.h"

#include "common/compat.h"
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
	int level = option_report_level(selection->options, "on_statement", ERROR);

	if (level == WARNING && quiet)
		return;
	ereport(
		level,
		errcode(level == ERROR ? ERRCODE_FEATURE_NOT_SUPPORTED
							   : ERRCODE_WARNING),
		errmsg("the write at %s was logged as a statement, without its rows",
			   position_label(&entry->transaction->start)),
		errdetail_statement(entry),
		level == ERROR
			? errhint(
				  "Have every MySQL session use binlog_format=ROW.  To read on without these rows, set the option \"on_statement\" to \"warn\".")
			: 0);
}

void
report_unlogged_ddl(const Selection *selection, const LogEntry *entry,
					const TableChange *change, int default_level, bool quiet)
{
	int level =
		option_report_level(selection->options, "on_ddl", default_level);
	TableName name = patterns_match(selection->tables, change->name)
						 ? change->name
						 : change->new_name;

	if (level == WARNING && quiet)
		return;
	ereport(
		level,
		errcode(level == ERROR ? ERRCODE_FEATURE_NOT_SUPPORTED
							   : ERRCODE_WARNING),
		errmsg("the log does not show what the DDL at %s did to the rows of %s",
			   position_label(&entry->transaction->start),
			   table_name_label(name)),
		errdetail_statement(entry),
		level == ERROR
			? errhint(
				  "Start again from a snapshot.  To read on without these changes, set the option \"on_ddl\" to \"warn\".")
			: 0);
}

void
reject_cascade(const LogEntry *entry)
{
	const Cascade *cascade = entry->cascade;
	char *table = table_name_label(cascade->child->name);
	char *position = position_label(&entry->transaction->start);

	ereport(
		ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		cascade->key
			? errmsg(
				  "the log lacks what foreign key \"%s\" did to the rows of %s at %s",
				  printable(cascade->key->name), table, position)
			: errmsg(
				  "the log lacks what the foreign key that was dropped at %s did to the rows of %s",
				  position, table),
		cascade->key
			? errdetail(
				  "The transaction changed a row of %s, and the server logged no rows for the key's action.",
				  table_name_label(entry->change.table->def->name))
			: errdetail("The log no longer shows how that key was defined."),
		errhint(
			"Set the option \"on_cascade\" to \"mark\" to get a row for each action, or to \"ignore\".  A subscription applies the actions itself."));
}

void
check_log_filters(const Selection *selection)
{
	if (source_log_filters(selection->source) == NULL)
		return;
	foreach_ptr(TableName, name, selection_current_tables(selection))
		source_check_logged(selection->source, name->database, ERROR);
}
