/*
 * validate.c
 *		Checking a subscription's definition before a worker meets it.
 *
 * A name that matches nothing is most likely mistyped, and would otherwise
 * leave a table out, or let an excluded column in, silently.
 */
#include "postgres.h"

#include "commands/defrem.h"

#include "commands/validate.h"
#include "common/glue.h"
#include "reshape/attach.h"
#include "target/leftover.h"
#include "target/owner.h"
#include "target/target.h"
#include "value/charset.h"

void
validate_source(Source *source)
{
	char *format = connection_value(source_connection(source),
									"SELECT @@global.binlog_format");

	if (strcmp(format, "ROW") != 0)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg(
				"server \"%s\" has binlog_format %s, and does not log every row",
				source_name(source), printable(format)),
			errhint(
				"Set binlog_format to ROW there, and let its clients reconnect."));
}

static bool
has_name(TableSet *tables, List *names, TableName wanted)
{
	bool any_case = source_info(tables->source)->lower_case_table_names != 0;
	ListCell *cell;

	foreach(cell, names)
	{
		TableName *name = lfirst(cell);

		if (table_name_equal(*name, wanted) ||
			(any_case && pg_strcasecmp(name->database, wanted.database) == 0 &&
			 pg_strcasecmp(name->table, wanted.table) == 0))
			return true;
	}
	return false;
}

static void
validate_names(TableSet *tables, List *given_options, List *current_tables,
			   const Position *start, bool exists)
{
	const Subscription *subscription = tables->subscription;
	List *names = patterns_exact_names(subscription->tables);
	HTAB *current = table_name_set(current_tables);

	foreach_ptr(Patterns, pattern, table_options_patterns(given_options))
		names = list_concat(names, patterns_exact_names(pattern));
	foreach_ptr(TableName, named, names)
	{
		TableName name = *named;

		if (hash_search(current, &name, HASH_FIND, NULL) != NULL ||
			has_name(tables, current_tables, name) ||
			tables_find(tables, name) != NULL ||
			(start != NULL &&
			 has_name(tables,
					  history_list_tables(history_create(tables->source,
														 subscription->options,
														 tables_cover, tables),
										  start),
					  name)))
			continue;
		reject_if_view(tables->source, name);
		if (!patterns_match(subscription->tables, name))
			ereport(
				exists ? WARNING : ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg(
					"table %s is named, but is not among the subscription's tables",
					table_name_label(name)));
		else
			ereport(
				ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("table %s does not exist on server \"%s\"",
					   table_name_label(name), subscription->server),
				errhint(
					"Check its letter case, and that the MySQL account has SELECT on it."));
	}
	if (current_tables == NIL)
		ereport(WARNING,
				errmsg("no table on server \"%s\" matches the subscription yet",
					   subscription->server));
}

/* The names in the options that are meant for the source's columns. */
static List *
columns_named(const TableOptions *options)
{
	List *columns =
		list_concat_copy(options->included_columns, options->excluded_columns);

	columns = list_concat(columns, options->key);
	foreach_ptr(DefElem, item,
				list_concat_copy(options->column_types, options->column_names))
		columns = lappend(columns, item->defname);
	foreach_ptr(DefElem, item, options->transforms)
	{
		if (!column_list_has(options->never_computed, item->defname))
			columns = lappend(columns, item->defname);
	}
	return columns;
}

/* An expression may be meant for the table as it was earlier in the log. */
static void
validate_transforms(const Layout *layout, bool may_be_older)
{
	for (int i = 0; i < layout->def->ncolumns; i++)
	{
		const Transform *transform = layout->columns[i].transform;

		if (transform != NULL && transform->problem != NULL)
			transform_check(transform,
							may_be_older && transform->problem->sqlerrcode ==
												ERRCODE_UNDEFINED_COLUMN
								? WARNING
								: ERROR);
	}
}

/* With a part of its columns, a key would be another key. */
static void
validate_key(const TableOptions *given, const TableDef *def)
{
	const char *missing = NULL;
	bool any_found = false;

	foreach_ptr(char, name, given->key)
	{
		if (table_find_column(def, name) >= 0)
			any_found = true;
		else
			missing = name;
	}
	if (any_found && missing != NULL)
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
			errmsg("table %s has no column \"%s\", which option \"key\" names",
				   table_name_label(def->name), printable(missing)));
}

/* Collects the columns that options name, and those of them that exist. */
static void
validate_columns(TableSet *tables, SyncTable *table, List *given_options,
				 bool has_start, List **named, List **found)
{
	List *columns = columns_named(&table->options);
	const SyncTable *subscribed = tables_find(tables, table->state.name);
	const TableDef *def;
	TableOptions given = table_options_for(given_options, table->state.name);
	Layout *layout;

	if (given.source_charset != NULL)
		(void) charset_lookup(tables->source, given.source_charset);
	if ((columns == NIL && table->options.transforms == NIL) ||
		(def = current_definition(tables->source, table->state.name)) == NULL)
		return;
	if (subscribed != NULL)
		table->state.target_oid = subscribed->state.target_oid;
	layout = layout_build(table, def);
	validate_key(&given, def);
	if (given.transforms != NIL)
		validate_transforms(layout, has_start);
	foreach_ptr(char, column, columns)
	{
		*named = list_append_unique(*named, makeString(column));
		if (table_find_column(layout->def, column) >= 0)
			*found = list_append_unique(*found, makeString(column));
	}
}

static bool
any_table(void *arg, TableName name)
{
	return true;
}

static void
validate_case(TableSet *tables, List *given_options, const Position *end)
{
	List *names;

	if (source_info(tables->source)->lower_case_table_names != 0)
		return;
	names = history_list_tables(
		history_create(tables->source, NIL, any_table, NULL), end);
	patterns_check_case(tables->subscription->tables, names);
	foreach_ptr(Patterns, pattern, table_options_patterns(given_options))
		patterns_check_case(pattern, names);
}

void
validate_tables(TableSet *tables, List *given_options, const Position *start,
				bool exists)
{
	Position end = source_log_end(tables->source, NULL);
	List *current_tables = history_list_tables(
		history_create(tables->source, NIL, tables_cover, tables), &end);
	int settings = NewGUCNestLevel();
	List *named = NIL;
	List *found = NIL;
	ListCell *cell;

	use_worker_settings(GUC_ACTION_SAVE);
	validate_case(tables, given_options, &end);
	validate_names(tables, given_options, current_tables, start, exists);
	foreach(cell, current_tables)
	{
		TableName name = *(TableName *) lfirst(cell);
		SyncTable *table = tables_new_table(tables, name);

		source_check_logged(tables->source, name.database, ERROR);
		validate_columns(tables, table, given_options, start != NULL, &named,
						 &found);
		if (tables_find(tables, name) != NULL)
			continue;
		target_choose_name(table);
		move_index_aside(table);
		target_check_exists(table);
		if (start == NULL)
			target_check_vacant_briefly(table);
	}
	foreach(cell, list_difference(named, found))
		ereport(
			exists || start != NULL ? WARNING : ERROR,
			errcode(ERRCODE_UNDEFINED_COLUMN),
			errmsg(
				"table_options names a column \"%s\" that the source does not have",
				printable(strVal(lfirst(cell)))));
	AtEOXact_GUC(false, settings);
}
