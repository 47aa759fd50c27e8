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
#include "common/attempt.h"
#include "common/glue.h"
#include "reshape/attach.h"
#include "target/leftover.h"
#include "target/owner.h"
#include "target/target.h"
#include "value/charset.h"

typedef struct Validation
{
	TableSet *tables;
	List *given_options;
	const Position *start;
	bool exists;
	const Objector *objector;

	Position end;
	List *current_tables;
	List *named; /* the columns that options name */
	List *found; /* those of them that exist */

	/* What the step at hand is about */
	void (*step)(struct Validation *v);
	TableName name;
	SyncTable *table;
	const char *column;
} Validation;

static bool
run_and_undo(void *arg)
{
	Validation *v = arg;

	v->step(v);
	return false;
}

static void
run_step(Validation *v, void (*step)(Validation *v), const char *kind,
		 const char *object)
{
	ErrorData *error;

	v->step = step;
	if (v->objector == NULL)
		step(v);
	else if ((error = attempt_work(run_and_undo, v)) != NULL)
		v->objector->object(v->objector->arg, kind, object, error);
}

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

/* For a name in a pattern that is not exactly that of a current table. */
static void
validate_name(Validation *v)
{
	TableSet *tables = v->tables;
	const Subscription *subscription = tables->subscription;

	if (has_name(tables, v->current_tables, v->name) ||
		tables_find(tables, v->name) != NULL ||
		(v->start != NULL &&
		 has_name(tables,
				  history_list_tables(history_create(tables->source,
													 subscription->options,
													 tables_cover, tables),
									  v->start),
				  v->name)))
		return;
	reject_if_view(tables->source, v->name);
	if (!patterns_match(subscription->tables, v->name))
		ereport(
			v->exists ? WARNING : ERROR,
			errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg(
				"table %s is named, but is not among the subscription's tables",
				table_name_label(v->name)));
	else
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
			errmsg("table %s does not exist on server \"%s\"",
				   table_name_label(v->name), subscription->server),
			errhint(
				"Check its letter case, and that the MySQL account has SELECT on it."));
}

static void
validate_names(Validation *v)
{
	const Subscription *subscription = v->tables->subscription;
	List *names = patterns_exact_names(subscription->tables);
	HTAB *current = table_name_set(v->current_tables);

	foreach_ptr(Patterns, pattern, table_options_patterns(v->given_options))
		names = list_concat(names, patterns_exact_names(pattern));
	foreach_ptr(TableName, name, names)
	{
		v->name = *name;
		if (hash_search(current, name, HASH_FIND, NULL) == NULL)
			run_step(v, validate_name, "options", table_name_label(*name));
	}
	if (v->current_tables == NIL)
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
validate_columns(Validation *v)
{
	TableSet *tables = v->tables;
	SyncTable *table = v->table;
	List *columns = columns_named(&table->options);
	const SyncTable *subscribed = tables_find(tables, table->state.name);
	const TableDef *def;
	TableOptions given = table_options_for(v->given_options, table->state.name);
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
		validate_transforms(layout, v->start != NULL);
	foreach_ptr(char, column, columns)
	{
		v->named = list_append_unique(v->named, makeString(column));
		if (table_find_column(layout->def, column) >= 0)
			v->found = list_append_unique(v->found, makeString(column));
	}
}

static bool
any_table(void *arg, TableName name)
{
	return true;
}

static void
validate_case(Validation *v)
{
	TableSet *tables = v->tables;
	List *names;

	if (source_info(tables->source)->lower_case_table_names != 0)
		return;
	names = history_list_tables(
		history_create(tables->source, NIL, any_table, NULL), &v->end);
	patterns_check_case(tables->subscription->tables, names);
	foreach_ptr(Patterns, pattern, table_options_patterns(v->given_options))
		patterns_check_case(pattern, names);
}

static void
validate_logged(Validation *v)
{
	source_check_logged(v->tables->source, v->table->state.name.database,
						ERROR);
}

static void
validate_target(Validation *v)
{
	target_choose_name(v->table);
	move_index_aside(v->table);
	target_check_exists(v->table);
	if (v->start == NULL)
		target_check_vacant_briefly(v->table);
}

static void
report_missing_column(Validation *v)
{
	ereport(
		v->exists || v->start != NULL ? WARNING : ERROR,
		errcode(ERRCODE_UNDEFINED_COLUMN),
		errmsg(
			"table_options names a column \"%s\" that the source does not have",
			v->column));
}

static void
validate(Validation *v)
{
	TableSet *tables = v->tables;
	int settings = NewGUCNestLevel();

	v->end = source_log_end(tables->source, NULL);
	v->current_tables = history_list_tables(
		history_create(tables->source, NIL, tables_cover, tables), &v->end);
	use_worker_settings(GUC_ACTION_SAVE);
	run_step(v, validate_case, "options", tables->subscription->server);
	validate_names(v);
	foreach_ptr(TableName, name, v->current_tables)
	{
		char *label = table_name_label(*name);

		v->table = tables_new_table(tables, *name);
		run_step(v, validate_logged, "source", label);
		run_step(v, validate_columns, "options", label);
		if (tables_find(tables, *name) == NULL)
			run_step(v, validate_target, "target", label);
	}
	foreach_ptr(String, column, list_difference(v->named, v->found))
	{
		v->column = printable(strVal(column));
		run_step(v, report_missing_column, "options", v->column);
	}
	AtEOXact_GUC(false, settings);
}

void
validate_tables(TableSet *tables, List *given_options, const Position *start,
				bool exists)
{
	validate(&(Validation){.tables = tables,
						   .given_options = given_options,
						   .start = start,
						   .exists = exists});
}

static void
validate_format(Validation *v)
{
	validate_source(v->tables->source);
}

List *
validate_everything(TableSet *tables, const Objector *objector)
{
	Validation v = {.tables = tables,
					.given_options = tables->subscription->table_options,
					.objector = objector};

	validate(&v);
	run_step(&v, validate_format, "source", tables->subscription->server);
	return v.current_tables;
}
