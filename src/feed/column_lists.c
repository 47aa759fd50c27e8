/*
 * column_lists.c
 *		The columns that a reader leaves out, whatever they are renamed to.
 *
 * The lists are kept as a subscription's table options are, and mean the same.
 * When DDL gives a table or a column a new name, that name gets an entry.  No
 * name ever loses an exclusion, so the lists also hold for earlier positions.
 * A slot stores those entries with its offset, as the option inherited_columns.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/json.h"

#include "common/compat.h"
#include "common/glue.h"
#include "common/table_hash.h"
#include "feed/column_lists.h"

const OptionSpec column_list_specs[] = {
	{.name = "include_columns", .type = OPTION_JSON},
	{.name = "exclude_columns", .type = OPTION_JSON},
	{0}};

const OptionSpec inherited_list_specs[] = {
	{.name = "inherited_columns", .type = OPTION_JSON}, {0}};

struct ColumnLists
{
	MemoryContext context;
	bool ignores_case;
	List *entries;
	bool changed;
	HTAB *departed;
	const char *slot; /* or NULL */
};

/* The last table that lost a name, by a rename or a drop. */
typedef struct Departed
{
	TableName name;
	const TableDef *table;
} Departed;

static List *
add_list(List *entries, const char *pattern, const char *option,
		 const char *names)
{
	StringInfo json = makeStringInfo();

	appendStringInfoChar(json, '{');
	escape_json(json, pattern);
	appendStringInfo(json, ": {\"%s\": %s}}", option, names);
	return table_options_merge(entries, json->data);
}

/* The option is an array for all tables, or an object from patterns to them. */
static List *
add_option(List *entries, List *options, const char *option)
{
	const char *text = option_text(options, option);
	Datum object;

	if (text == NULL)
		return entries;
	if (text[strspn(text, " \t\r\n")] != '{')
		return add_list(entries, "*.*", option, text);
	object = DirectFunctionCall1(jsonb_in, CStringGetDatum(text));
	foreach_ptr(DefElem, item, options_from_jsonb(DatumGetJsonbP(object)))
	{
		const char *names = item->arg ? defGetString(item) : "";

		entries = add_list(entries, item->defname, option,
						   names[0] == '[' ? names : "0");
	}
	return entries;
}

ColumnLists *
column_lists_create(Source *source, List *options, const char *slot)
{
	List *entries = add_option(add_option(NIL, options, "include_columns"),
							   options, "exclude_columns");
	ColumnLists *lists;

	if (entries == NIL)
		return NULL;
	source_hide_literals(source);
	lists = palloc(sizeof(ColumnLists));
	*lists = (ColumnLists){
		.context = CurrentMemoryContext,
		.ignores_case = source_info(source)->lower_case_table_names != 0,
		.departed = table_hash_create("mysql_cdc departed", sizeof(Departed)),
		.slot = slot,
		.entries = table_options_merge(
			entries, option_text(options, "inherited_columns"))};
	if (lists->ignores_case)
		table_options_ignore_case(lists->entries);
	return lists;
}

List *
column_lists_entries(const ColumnLists *lists)
{
	return lists ? lists->entries : NIL;
}

/* The table whose lists apply: a helper table has its original's rows. */
static TableName
listed_name(List *entries, TableName name)
{
	TableName original = {name.database, helper_stem(name.table)};

	if (original.table == NULL || table_options_have_own(entries, name))
		return name;

	/* pt-online-schema-change adds underscores until the name is free. */
	while (original.table[0] == '_' &&
		   !table_options_have_own(entries, original))
		original.table++;
	return original;
}

static TableOptions
options_of(List *entries, TableName name)
{
	TableOptions options = table_options_for(entries, name);
	TableOptions original =
		table_options_for(entries, listed_name(entries, name));

	options.excluded_columns =
		list_concat(options.excluded_columns, original.excluded_columns);
	if (original.included_columns != NIL)
		options.included_columns = original.included_columns;
	return options;
}

TableOptions
column_lists_options(const ColumnLists *lists, TableName name)
{
	return lists ? options_of(lists->entries, name) : (TableOptions){0};
}

const TableDef *
column_lists_apply(const ColumnLists *lists, const TableDef *def)
{
	TableOptions options;
	TableDef *copy;

	if (lists == NULL || def == NULL)
		return def;
	options = options_of(lists->entries, def->name);
	copy = table_copy(context_arena(CurrentMemoryContext), def);
	for (int i = 0; i < def->ncolumns; i++)
		unconstify(TableColumn *, copy->columns)[i].hidden |=
			table_options_exclude(&options, def->columns[i].name);
	return copy;
}

/* Makes a table's entry say all that "options" do. */
static void
store(ColumnLists *lists, TableName name, const TableOptions *options)
{
	TableOptions has = table_options_for(lists->entries, name);
	TableOptions general =
		table_options_from(lists->entries, name, ENTRIES_WILDCARD);
	TableOptions own = {.included_columns = options->included_columns};
	MemoryContext old;

	if (table_options_same_content(&has, options))
		return;
	foreach_ptr(char, column, options->excluded_columns)
	{
		if (!column_list_has(general.excluded_columns, column))
			own.excluded_columns =
				column_list_add(own.excluded_columns, column);
	}
	old = MemoryContextSwitchTo(lists->context);
	lists->entries = table_options_put(lists->entries, name, &own);
	if (lists->ignores_case)
		table_options_ignore_case(lists->entries);
	lists->changed = true;
	MemoryContextSwitchTo(old);
}

static void
follow_column(TableOptions *after, const TableOptions *before, const char *old,
			  const char *new)
{
	if (name_equal(old, new))
		return;
	if (table_options_exclude(before, old))
		after->excluded_columns = column_list_add(after->excluded_columns, new);
	else if (after->included_columns != NIL)
		after->included_columns = column_list_add(after->included_columns, new);
}

static void
follow_alter(ColumnLists *lists, const TableChange *change)
{
	TableOptions before = options_of(lists->entries, change->name);
	TableOptions after = options_of(lists->entries, change->name);

	for (int i = 0; i < change->after->ncolumns; i++)
	{
		int origin = change->origins[i].old_column;

		if (origin >= 0)
			follow_column(&after, &before, change->before->columns[origin].name,
						  change->after->columns[i].name);
	}
	store(lists, change->name, &after);
}

static void
leave_out_new_column(TableOptions *options, TableName name, const char *column)
{
	ereport(WARNING, errcode(ERRCODE_WARNING),
			errmsg("new column \"%s\" of %s is left out", printable(column),
				   table_name_label(name)),
			errdetail("A column that is left out may have been renamed to it."),
			errhint("To read it, create a slot with other lists of columns."));
	options->excluded_columns =
		column_list_add(options->excluded_columns, column);
}

static const ColumnAlias *
find_alias(List *aliases, const char *former)
{
	foreach_ptr(ColumnAlias, alias, aliases)
		if (name_equal(alias->former, former))
			return alias;
	return NULL;
}

/*
 * An alias is lost when another column takes its name.  This one never is,
 * since MySQL allows no name that ends in a space.
 */
static char *
lasting_alias(const char *column)
{
	return psprintf("%s ", column);
}

/*
 * Follows the listed columns by the text of the DDL, for a table that had no
 * tracked definition.  Returns the ColumnAliases that the DDL has left.
 */
static List *
follow_names(ColumnLists *lists, SchemaHistory *history, TableName name,
			 const Position *at)
{
	TableOptions before = options_of(lists->entries, name);
	TableOptions after = options_of(lists->entries, name);
	List *listed =
		list_concat_copy(before.excluded_columns, before.included_columns);
	List *aliases = NIL;
	List *reached = NIL;

	if (listed == NIL)
		return NIL;
	foreach_ptr(char, column, listed)
	{
		ColumnAlias *alias = palloc(sizeof(ColumnAlias));

		*alias = (ColumnAlias){name, lasting_alias(column), column};
		aliases = lappend(aliases, alias);
	}
	aliases = history_column_aliases(history, name, at, at, aliases);
	foreach_ptr(char, column, listed)
	{
		const ColumnAlias *alias = find_alias(aliases, lasting_alias(column));
		const char *current;

		/* The history drops it if the table had another selected name. */
		if (alias == NULL)
			alias = find_alias(aliases, column);
		current = alias ? alias->current : column;
		if (current == NULL)
			continue;
		follow_column(&after, &before, column, current);
		reached = column_list_add(reached, current);
	}

	/* An included name may have gone to a column that is not listed. */
	foreach_ptr(char, column, before.included_columns)
		if (!column_list_has(reached, column) &&
			find_alias(aliases, column) == NULL &&
			!table_options_exclude(&after, column))
			leave_out_new_column(&after, name, column);
	store(lists, name, &after);
	return aliases;
}

/* The rows of "giver" come under the name "heir". */
static void
inherit(ColumnLists *lists, List *entries, TableName giver, TableName heir)
{
	TableOptions given = options_of(entries, giver);
	TableOptions options = table_options_for(lists->entries, heir);

	options.excluded_columns =
		list_concat(options.excluded_columns, given.excluded_columns);
	options.included_columns = allow_list_inherited(
		entries, listed_name(entries, giver), lists->entries, heir,
		helper_stem(giver.table) != NULL);
	store(lists, heir, &options);
}

static bool
lacks_excluded_column(const TableOptions *options, const TableDef *old,
					  const TableDef *new, List *aliases)
{
	foreach_ptr(char, column, options->excluded_columns)
	{
		bool explained = table_find_column(old, column) < 0 ||
						 table_find_column(new, column) >= 0;

		foreach_ptr(ColumnAlias, alias, aliases)
			explained |= name_equal(alias->former, column);
		if (!explained)
			return true;
	}
	return false;
}

/* Keeps the definitions of the tables that lose their names. */
static void
note_departures(ColumnLists *lists, List *changes)
{
	foreach_ptr(TableChange, change, changes)
	{
		const TableDef *copy;

		if (change->before == NULL ||
			(change->kind != TABLE_RENAMED && change->kind != TABLE_DROPPED))
			continue;
		copy = table_copy(context_arena(lists->context), change->before);
		*(Departed *) hash_search(lists->departed, &copy->name, HASH_ENTER,
								  NULL) = (Departed){copy->name, copy};
	}
}

/* The table that last had the name, if it is known. */
static const TableDef *
former_holder(const ColumnLists *lists, TableName name)
{
	Departed *departed = hash_search(lists->departed, &name, HASH_FIND, NULL);
	const TableDef *last = NULL;

	if (departed != NULL || lists->slot == NULL)
		return departed ? departed->table : NULL;
	foreach_ptr(TableDef, table,
				schema_history_all((ReaderId){"slot", lists->slot}))
		if (table_name_equal(table->name, name))
			last = table;
	return last;
}

/*
 * A table that replaces another may have been altered while we did not follow
 * it.  If the log does not tell what became of an excluded column, then any new
 * column may be that one.
 */
static void
follow_swap(ColumnLists *lists, SchemaHistory *history, TableName name,
			const Position *at)
{
	TableOptions options = table_options_for(lists->entries, name);
	const TableDef *old;
	const TableDef *new;
	List *aliases;

	if (!options_have_secrets(&options))
		return;
	aliases = follow_names(lists, history, name, at);
	old = former_holder(lists, name);
	new = old ? history_lookup(history, name, at, NULL) : NULL;
	if (new == NULL || !lacks_excluded_column(&options, old, new, aliases))
		return;
	options = table_options_for(lists->entries, name);
	for (int i = 0; i < new->ncolumns; i++)
	{
		const char *column = new->columns[i].name;

		if (!new->columns[i].hidden && table_find_column(old, column) < 0 &&
			!table_options_exclude(&options, column))
			leave_out_new_column(&options, name, column);
	}
	store(lists, name, &options);
}

void
column_lists_follow(ColumnLists *lists, const Patterns *tables,
					SchemaHistory *history, const StatementOutcome *statement,
					const Position *at)
{
	List *before_renames = NIL;

	if (lists == NULL)
		return;
	note_departures(lists, statement->changes);
	foreach_ptr(TableChange, change, statement->changes)
	{
		if (change->kind == TABLE_RENAMED)
		{
			/* The renames of a statement happen at once. */
			if (before_renames == NIL)
				before_renames = list_copy(lists->entries);
			inherit(lists, before_renames, change->name, change->new_name);
			if (!patterns_match(tables, change->name))
				follow_swap(lists, history, change->new_name, at);
			continue;
		}
		if (change->model.table != NULL)
			inherit(lists, lists->entries, change->model, change->name);
		if (change->kind == TABLE_ALTERED && change->origins != NULL)
			follow_alter(lists, change);
		else if (change->kind == TABLE_ALTERED)
			follow_names(lists, history, change->name, at);
	}
}

List *
column_lists_to_store(ColumnLists *lists, List *options)
{
	List *result = NIL;

	if (lists == NULL || !lists->changed)
		return NIL;
	foreach_ptr(DefElem, option, options)
	{
		if (!option_is_among(option, inherited_list_specs))
			result = lappend(result, option);
	}
	lists->changed = false;
	return list_concat(
		result,
		options_check(
			list_make1(makeDefElem(
				"inherited_columns",
				(Node *) makeString(table_options_to_json(lists->entries)),
				-1)),
			(const OptionSpec *const[]){inherited_list_specs, NULL}));
}

List *
column_lists_tables(const ColumnLists *lists)
{
	List *names = NIL;

	foreach_ptr(Patterns, pattern,
				table_options_patterns(column_lists_entries(lists)))
		names = list_concat(names, patterns_exact_names(pattern));
	return names;
}

void
column_lists_validate(const ColumnLists *lists, List *definitions, int level)
{
	List *entries = column_lists_entries(lists);

	foreach_ptr(Patterns, pattern, table_options_patterns(entries))
	{
		List *entry =
			list_make1(list_nth(entries, foreach_current_index(pattern)));
		List *missing = NIL;
		bool matches = false;

		foreach_ptr(TableDef, def, definitions)
		{
			TableOptions options = table_options_for(entry, def->name);
			List *still = NIL;

			if (!patterns_match(pattern, def->name))
				continue;
			if (!matches)
				missing = list_concat(options.included_columns,
									  options.excluded_columns);
			matches = true;
			foreach_ptr(char, column, missing)
			{
				if (table_find_column(def, column) < 0)
					still = lappend(still, column);
			}
			missing = still;
		}
		if (!matches)
			ereport(
				patterns_have_wildcards(pattern) ? WARNING : level,
				errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg(
					"a list of columns is for \"%s\", which matches none of the tables that are read",
					patterns_text(pattern)),
				errhint("Check the spelling and the letter case."));
		foreach_ptr(char, column, missing)
			ereport(
				level, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("column \"%s\" is listed, but no table \"%s\" has it",
					   printable(column), patterns_text(pattern)),
				errhint("Check its spelling."));
	}
}
