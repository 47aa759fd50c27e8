/*
 * inherit.c
 *		Keeping table options with their table, whatever DDL does to it.
 *
 * table_options goes by names, but what it says is meant for a table: its
 * private columns must stay out under any name.  So when DDL gives a table's
 * rows or columns a new name, the worker writes an entry for that name, in the
 * same transaction as the offset.  Users can see and change those entries as
 * their own.  An entry that the worker has made is marked as "inherited".
 *
 * A name never loses an exclusion by DDL.  Where two tables meet under one
 * name, as in a swap, the exclusions of both apply.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "nodes/makefuncs.h"

#include "base/text.h"
#include "common/row_filter.h"
#include "reshape/inherit.h"
#include "value/names.h"

/* MySQL's limit, at which the tools cut the names that they make. */
#define LONGEST_TABLE_NAME 64

/* Which options a table passes on. */
typedef enum Inherited
{
	INHERIT_CONTENT, /* exclude_columns, column_types and filter */
	INHERIT_MODE,	 /* and the mode */
	INHERIT_TARGET	 /* and its local table */
} Inherited;

/*
 * For a helper table of gh-ost, pt-online-schema-change or Spirit, the part of
 * its name between the first "_" and the suffix.  Otherwise NULL.
 */
static char *
helper_stem(const char *name)
{
	static const char *const suffixes[] = {"_new", "_gho", "_old", "_del"};
	size_t length = strlen(name);

	for (size_t i = 0; name[0] == '_' && length > 5 && i < lengthof(suffixes);
		 i++)
	{
		if (strcmp(name + length - 4, suffixes[i]) == 0)
			return pnstrdup(name + 1, length - 5);
	}
	return NULL;
}

/* The table whose rows a helper table holds, if that one has options. */
static TableName
original_of(const TableSet *tables, TableName helper)
{
	List *entries = tables->subscription->table_options;
	TableName name = {helper.database, helper_stem(helper.table)};

	if (helper.table[0] == '_' && strlen(helper.table) >= LONGEST_TABLE_NAME)
	{
		foreach_ptr(SyncTable, table, tables->all)
		{
			if (strcmp(table->state.name.database, helper.database) == 0 &&
				strncmp(table->state.name.table, helper.table + 1,
						LONGEST_TABLE_NAME - 5) == 0)
				return table->state.name;
		}
	}

	/* pt-online-schema-change adds underscores until the name is free. */
	while (name.table != NULL && name.table[0] == '_' &&
		   tables_find(tables, name) == NULL &&
		   !table_options_have_own(entries, name))
		name.table++;
	return name;
}

/* A name's own options, to be changed and stored. */
static TableOptions
own_options(List *entries, TableName name)
{
	TableOptions own = table_options_from(entries, name, ENTRIES_OWN);

	own.inherited |= !table_options_have_own(entries, name);
	return own;
}

static void
store_if_changed(TableSet *tables, TableName name, const TableOptions *own)
{
	TableOptions old = own_options(tables->subscription->table_options, name);

	if (!table_options_same_content(&old, own) ||
		!table_options_same_target(&old, own))
		tables_put_options(tables, name, own);
}

static void
give_type(TableOptions *own, const char *column, const char *type)
{
	own->column_types = lappend(
		own->column_types,
		makeDefElem(pstrdup(column), (Node *) makeString(pstrdup(type)), -1));
}

/* The own options that "heir" needs, so that it is treated as "giver" was. */
static TableOptions
inherit(List *entries, TableName giver, TableName heir, Inherited what)
{
	TableOptions given = table_options_for(entries, giver);
	TableOptions given_own = table_options_from(entries, giver, ENTRIES_OWN);
	TableOptions has = table_options_for(entries, heir);
	TableOptions own = own_options(entries, heir);

	foreach_ptr(char, column, given.excluded_columns)
	{
		if (!table_options_exclude(&has, column))
			own.excluded_columns = lappend(own.excluded_columns, column);
	}
	foreach_ptr(DefElem, option, given.column_types)
	{
		const char *type = table_options_type(&given, option->defname);

		if (!same_string(type, table_options_type(&has, option->defname)))
			give_type(&own, option->defname, type);
	}
	if (given.filter != NULL && !same_string(given.filter, has.filter))
	{
		const char *general =
			table_options_from(entries, heir, ENTRIES_WILDCARD).filter;

		/* A pattern that matches only the new name must not be overruled. */
		own.filter =
			general == NULL ||
					same_string(general, table_options_from(entries, giver,
															ENTRIES_WILDCARD)
											 .filter)
				? given.filter
				: psprintf("(%s\n) AND (%s\n)", given.filter, general);
	}

	/* A name that has a target by a pattern keeps it, and its mode. */
	if (has.target_table != NULL && own.target_table == NULL)
		return own;
	if (given.mode != MODE_MIRROR && given.mode != has.mode &&
		(what == INHERIT_TARGET ||
		 (what == INHERIT_MODE && has.mode == MODE_MIRROR)))
		own.mode = given.mode;
	if (what == INHERIT_TARGET && given_own.target_table != NULL &&
		own.target_table == NULL)
	{
		own.target_schema = given.target_schema;
		own.target_table = given.target_table;
		own.origin_column = given.origin_column;
	}
	return own;
}

/* A helper table is soon dropped, and so should its local table be. */
static Inherited
inherited_by_new_table(TableName name)
{
	return helper_stem(name.table) ? INHERIT_CONTENT : INHERIT_MODE;
}

void
options_follow_create(TableSet *tables, TableName name, TableName model)
{
	List *entries = tables->subscription->table_options;
	TableOptions own;

	if (entries == NIL || tables_find(tables, name) != NULL)
		return;
	if (model.table == NULL && !table_options_have_own(entries, name))
		model = original_of(tables, name);
	if (model.table == NULL)
		return;
	own = inherit(entries, model, name, inherited_by_new_table(name));
	store_if_changed(tables, name, &own);
}

static bool
is_taken_again(List *changes, TableName name)
{
	foreach_ptr(TableChange, change, changes)
	{
		if (table_name_equal(change->new_name, name))
			return true;
	}
	return false;
}

/* Exclusions stay with the name, in case a like table is made under it. */
void
options_vacate_name(TableSet *tables, TableName name)
{
	TableOptions own = table_options_from(tables->subscription->table_options,
										  name, ENTRIES_OWN);

	if (own.inherited)
		tables_put_options(
			tables, name,
			own.excluded_columns && !helper_stem(name.table)
				? &(TableOptions){.excluded_columns = own.excluded_columns,
								  .inherited = true}
				: NULL);
}

void
options_follow_renames(TableSet *tables, List *changes)
{
	List *entries = tables->subscription->table_options;
	TableOptions *own = palloc(list_length(changes) * sizeof(TableOptions));

	/* The renames happen at once, so work all out before storing any. */
	foreach_ptr(TableChange, change, changes)
		own[foreach_current_index(change)] =
			inherit(entries, change->name, change->new_name,
					tables_find(tables, change->new_name) ? INHERIT_CONTENT
					: is_taken_again(changes, change->name)
						? inherited_by_new_table(change->new_name)
						: INHERIT_TARGET);
	foreach_ptr(TableChange, change, changes)
		store_if_changed(tables, change->new_name,
						 &own[foreach_current_index(change)]);
}

void
options_follow_drop(TableSet *tables, TableName name)
{
	if (helper_stem(name.table) != NULL)
		options_vacate_name(tables, name);
}

static bool
filter_reads(const char *filter, const char *local_name)
{
	foreach_ptr(char, column, row_filter_columns(filter))
	{
		if (pg_strcasecmp(column, local_name) == 0)
			return true;
	}
	return false;
}

static bool
follow_alter(TableSet *tables, const TableChange *change)
{
	const Subscription *subscription = tables->subscription;
	TableOptions has =
		table_options_for(subscription->table_options, change->name);
	TableOptions own = own_options(subscription->table_options, change->name);
	List *renamed = NIL;
	bool filter_changes = false;
	const char *filter;

	for (int i = 0; change->origins != NULL && i < change->after->ncolumns; i++)
	{
		int origin = change->origins[i].old_column;
		const char *new = change->after->columns[i].name;
		const char *old =
			origin >= 0 ? change->before->columns[origin].name : NULL;
		char *local = local_column_name(new, subscription->lowercase_names);

		if (old == NULL)
			filter_changes |= filter_reads(has.filter, local);
		if (old == NULL || strcmp(old, new) == 0)
			continue;
		renamed = lappend(
			lappend(renamed,
					local_column_name(old, subscription->lowercase_names)),
			local);
		if (table_options_exclude(&has, old) &&
			!table_options_exclude(&has, new))
			own.excluded_columns = lappend(own.excluded_columns, pstrdup(new));
		if (table_options_type(&has, old) != NULL)
			give_type(&own, new, table_options_type(&has, old));
	}
	filter = row_filter_rename(has.filter, renamed);
	if (!same_string(filter, row_filter_rename(has.filter, NIL)))
		own.filter = filter;
	store_if_changed(tables, change->name, &own);
	return filter_changes;
}

bool
options_follow_change(TableSet *tables, const TableChange *change)
{
	if (change->kind == TABLE_CREATED)
		options_follow_create(tables, change->name, change->model);
	else if (change->model.table != NULL)
	{
		TableOptions own =
			inherit(tables->subscription->table_options, change->model,
					change->name, INHERIT_CONTENT);

		store_if_changed(tables, change->name, &own);
	}
	return change->kind == TABLE_ALTERED && follow_alter(tables, change);
}

bool
options_may_be_lost(const SyncTable *gone, const TableDef *def)
{
	const Subscription *subscription = gone->set->subscription;
	TableOptions has =
		table_options_for(subscription->table_options, def->name);

	for (int i = 0; i < def->ncolumns; i++)
	{
		const char *name = def->columns[i].name;

		if ((table_options_exclude(&gone->options, name) &&
			 !table_options_exclude(&has, name)) ||
			(has.filter == NULL &&
			 filter_reads(
				 gone->options.filter,
				 local_column_name(name, subscription->lowercase_names))))
			return !table_options_have_own(subscription->table_options,
										   def->name);
	}
	return false;
}
