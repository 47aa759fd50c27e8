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
 * A name never loses an exclusion or a mask by DDL.  Where two tables meet
 * under one name, as in a swap, those of both apply.
 */
#include "postgres.h"

#include "commands/defrem.h"

#include "base/text.h"
#include "common/glue.h"
#include "common/row_filter.h"
#include "reshape/inherit.h"
#include "reshape/new_options.h"

/* MySQL's limit, at which the tools cut the names that they make. */
#define LONGEST_TABLE_NAME 64

/* Which options a table passes on. */
typedef enum Inherited
{
	INHERIT_CONTENT, /* the filter, and all options on columns */
	INHERIT_MODE,	 /* and the mode */
	INHERIT_TARGET	 /* and its local table */
} Inherited;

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
	SyncTable *table = tables_find(tables, name);

	if (table_options_equal(&old, own))
		return;
	if (table != NULL)
		old = table->options;
	tables_put_options(tables, name, own);
	if (table != NULL)
		target_take_options(table, &old, true);
}

/* Adds to an own map what is given, unless the name has that already. */
static List *
inherit_map(List *own, List *given, List *has)
{
	foreach_ptr(DefElem, item, given)
	{
		if (!same_string(defGetString(item),
						 column_map_get(has, item->defname)))
			own = column_map_put(own, item->defname, defGetString(item));
	}
	return own;
}

/* The own options that "heir" needs, so that it is treated as "giver" was. */
static TableOptions
inherit(List *entries, TableName giver, TableName heir, Inherited what)
{
	TableOptions given = table_options_for(entries, giver);
	TableOptions given_own = table_options_from(entries, giver, ENTRIES_OWN);
	TableOptions has = table_options_for(entries, heir);
	TableOptions own = own_options(entries, heir);
	List *allowed;

	foreach_ptr(char, column, given.excluded_columns)
	{
		if (!column_list_has(has.excluded_columns, column))
			own.excluded_columns = lappend(own.excluded_columns, column);
	}
	foreach_ptr(char, column, given.never_computed)
	{
		if (!column_list_has(has.never_computed, column))
			own.never_computed = lappend(own.never_computed, column);
	}
	allowed = allow_list_inherited(entries, giver, entries, heir,
								   given.inherited &&
									   helper_stem(giver.table) != NULL);
	if (!table_options_same_content(
			&(TableOptions){.included_columns = allowed},
			&(TableOptions){.included_columns = has.included_columns}))
		own.included_columns = allowed;
	foreach_ptr(char, column, given.key)
	{
		if (!column_list_has(has.key, column))
			own.key =
				column_list_add(own.key ? own.key : list_copy(has.key), column);
	}
	if (given.source_charset != NULL &&
		!same_string(given.source_charset, has.source_charset))
		own.source_charset = given.source_charset;
	own.column_types =
		inherit_map(own.column_types, given.column_types, has.column_types);
	own.column_names =
		inherit_map(own.column_names, given.column_names, has.column_names);
	own.transforms =
		inherit_map(own.transforms, given.transforms, has.transforms);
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
		own.origin_form = given.origin_form;
	}
	return own;
}

/* A helper table is soon dropped, and so should its local table be. */
static Inherited
inherited_by_new_table(TableName name)
{
	return helper_stem(name.table) ? INHERIT_CONTENT : INHERIT_MODE;
}

/*
 * A new shard may be made with the names that other shards have given to their
 * secret columns since the pattern's options were written.
 */
static void
inherit_from_shards(TableSet *tables, TableName name)
{
	List *entries = tables->subscription->table_options;
	TableOptions has = table_options_for(entries, name);
	TableOptions own = own_options(entries, name);

	if (has.origin_column == NULL || !options_have_secrets(&has))
		return;
	foreach_ptr(Patterns, pattern, table_options_patterns(entries))
	{
		List *names = patterns_exact_names(pattern);
		const SyncTable *shard =
			names ? tables_find(tables, *(TableName *) linitial(names)) : NULL;

		if (shard == NULL || !shard->options.inherited ||
			!table_options_same_target(&shard->options, &has))
			continue;
		foreach_ptr(char, column, shard->options.excluded_columns)
		{
			if (!table_options_exclude(&has, column))
				own.excluded_columns =
					column_list_add(own.excluded_columns, column);
		}
		foreach_ptr(DefElem, mask, shard->options.transforms)
		{
			if (table_options_transform(&has, mask->defname) != NULL ||
				table_options_compute(&shard->options, mask->defname))
				continue;
			own.transforms = column_map_put(own.transforms, mask->defname,
											defGetString(mask));
			own.never_computed =
				column_list_add(own.never_computed, mask->defname);
		}
	}
	store_if_changed(tables, name, &own);
}

void
options_follow_create(TableSet *tables, TableName name, TableName model)
{
	List *entries = tables->subscription->table_options;
	TableOptions own;
	TableOptions old;

	if (entries == NIL || tables_find(tables, name) != NULL)
		return;
	if (model.table == NULL && !table_options_have_own(entries, name))
		model = original_of(tables, name);
	if (model.table == NULL)
	{
		inherit_from_shards(tables, name);
		return;
	}
	old = table_options_for(entries, name);
	own = inherit(entries, model, name, inherited_by_new_table(name));
	store_if_changed(tables, name, &own);
	awaiting_target_take_options(tables, name, &old, true);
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

/* The first copy may not have come to a table that had the name. */
static bool
had_table(TableSet *tables, List *changes, TableName name)
{
	foreach_ptr(TableChange, change, changes)
	{
		if (table_name_equal(change->name, name) && tables_cover(tables, name))
			return true;
	}
	return tables_find(tables, name) != NULL;
}

/* Secrets stay with the name, in case a like table is made under it. */
void
options_vacate_name(TableSet *tables, TableName name)
{
	TableOptions own = table_options_from(tables->subscription->table_options,
										  name, ENTRIES_OWN);
	TableOptions kept = {.included_columns = own.included_columns,
						 .excluded_columns = own.excluded_columns,
						 .transforms = own.transforms,
						 .never_computed = own.never_computed,
						 .key = own.key,
						 .inherited = true};

	if (own.inherited)
		tables_put_options(
			tables, name,
			options_have_secrets(&kept) && !helper_stem(name.table) ? &kept
																	: NULL);
}

void
options_follow_renames(TableSet *tables, List *changes)
{
	List *entries = tables->subscription->table_options;
	TableOptions *own = palloc(list_length(changes) * sizeof(TableOptions));

	/* The renames happen at once, so work all out before storing any. */
	foreach_ptr(TableChange, change, changes)
		own[foreach_current_index(change)] = inherit(
			entries, change->name, change->new_name,
			had_table(tables, changes, change->new_name) ? INHERIT_CONTENT
			: is_taken_again(changes, change->name)
				? inherited_by_new_table(change->new_name)
				: INHERIT_TARGET);
	foreach_ptr(TableChange, change, changes)
	{
		TableOptions old = table_options_for(
			tables->subscription->table_options, change->new_name);

		store_if_changed(tables, change->new_name,
						 &own[foreach_current_index(change)]);
		awaiting_target_take_options(tables, change->new_name, &old, false);
	}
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

/* The local name of a source column under those options. */
static char *
name_under(TableSet *tables, const TableOptions *options, const char *column)
{
	SyncTable table = {.set = tables, .options = *options};

	return pstrdup(layout_column_name(&table, column));
}

/* What the column had been called before the ALTER; NULL if it is new. */
static const char *
old_name(const TableChange *change, int i)
{
	int origin = change->origins[i].old_column;

	return origin >= 0 ? change->before->columns[origin].name : NULL;
}

/* What a column is called after the ALTER; NULL if the table lacks it. */
static const char *
new_name(const TableChange *change, const char *name)
{
	for (int i = 0; i < change->after->ncolumns; i++)
	{
		if (old_name(change, i) && name_equal(old_name(change, i), name))
			return change->after->columns[i].name;
	}
	return NULL;
}

static const char *
rename_inputs(const char *expression, const TableChange *change)
{
	List *pairs = NIL;

	foreach_ptr(char, input, row_filter_columns(expression))
	{
		const char *name = new_name(change, to_utf8(input));

		if (name != NULL && !name_equal(name, to_utf8(input)))
			pairs = lappend(lappend(pairs, input), from_utf8(name));
	}
	return pairs ? row_filter_rename(expression, pairs) : expression;
}

/* Keeps a mask from making a computed column where its column is missing. */
static void
keep_as_mask(TableOptions *own, const TableOptions *has, const char *old,
			 const char *name)
{
	TableOptions mask = {.transforms = has->transforms};

	if (table_options_compute(&mask, old))
		own->never_computed = column_list_add(own->never_computed, name);
}

/*
 * A mask goes to its column's new name, and stays on the old one too.  Every
 * expression that is in use goes on reading the same columns.
 */
static void
follow_transforms(TableOptions *own, const TableOptions *has,
				  const TableChange *change)
{
	List *moved = NIL;

	foreach_ptr(DefElem, transform, has->transforms)
	{
		const char *old = transform->defname;
		const char *new = new_name(change, old);
		const char *text = rename_inputs(defGetString(transform), change);

		if (table_find_column(change->before, old) < 0
				? table_options_compute(has, old)
				: new != NULL && name_equal(old, new))
		{
			if (text != defGetString(transform))
				own->transforms = column_map_put(own->transforms, old, text);
		}
		else if (table_find_column(change->before, old) >= 0)
		{
			keep_as_mask(own, has, old, old);
			if (new == NULL)
				continue;
			keep_as_mask(own, has, old, new);
			moved = column_map_put(moved, new, text);
		}
	}
	own->transforms = inherit_map(own->transforms, moved, NIL);
}

static void
follow_column_rename(TableOptions *own, const TableOptions *has,
					 const char *old, const char *new)
{
	const char *type = table_options_type(has, old);
	const char *local = column_map_get(has->column_names, old);

	if (table_options_exclude(has, old))
	{
		if (column_list_has(has->excluded_columns, old)
				? !column_list_has(has->excluded_columns, new)
				: !table_options_exclude(has, new))
			own->excluded_columns = column_list_add(own->excluded_columns, new);
	}
	else if (has->included_columns != NIL)
		own->included_columns = column_list_add(
			own->included_columns ? own->included_columns
								  : list_copy(has->included_columns),
			new);
	if (column_list_has(has->key, old) && !column_list_has(has->key, new))
	{
		int place = 0;

		/* Beside the old name, so that the key keeps its order. */
		own->key = own->key ? own->key : list_copy(has->key);
		while (!name_equal(list_nth(own->key, place), old))
			place++;
		own->key = list_insert_nth(own->key, place, pstrdup(new));
	}
	if (type != NULL)
		own->column_types = column_map_put(own->column_types, new, type);
	if (local != NULL)
		own->column_names = column_map_put(own->column_names, new, local);
}

/*
 * A column keeps its local name when it is renamed, and its old name keeps its
 * entry for the sake of the target's old shape.  If both names are in use at
 * once, the entry of the one that is not that column must go.
 */
static void
free_local_names(TableSet *tables, TableOptions *own, const TableOptions *has,
				 const TableChange *change)
{
	static const TableOptions none = {0};

	foreach_ptr(DefElem, kept, has->column_names)
	{
		const char *holder = new_name(change, kept->defname);

		foreach_ptr(DefElem, other, holder ? has->column_names : NIL)
		{
			const char *name = other->defname;
			const char *now = column_map_get(own->column_names, name);
			bool clashes = table_find_column(change->after, name) >= 0 ||
						   (table_find_column(change->before, name) >= 0 &&
							table_find_column(change->before, holder) >= 0);

			if (clashes && !name_equal(name, holder) &&
				strcmp(now ? now : defGetString(other), defGetString(kept)) ==
					0)
				own->column_names = column_map_put(
					own->column_names, name, name_under(tables, &none, name));
		}
	}
}

static bool
follow_alter(TableSet *tables, const TableChange *change)
{
	List *entries = tables->subscription->table_options;
	TableOptions has = table_options_for(entries, change->name);
	TableOptions own = own_options(entries, change->name);
	TableOptions after = has;
	List *renamed = NIL;
	bool filter_changes = false;
	const char *filter;

	if (change->origins == NULL)
		return false;
	for (int i = 0; i < change->after->ncolumns; i++)
	{
		const char *old = old_name(change, i);
		const char *new = change->after->columns[i].name;

		if (old != NULL && !name_equal(old, new))
			follow_column_rename(&own, &has, old, new);
	}
	follow_transforms(&own, &has, change);
	free_local_names(tables, &own, &has, change);

	/* The filter goes by local names. */
	after.column_names = inherit_map(has.column_names, own.column_names, NIL);
	for (int i = 0; has.filter != NULL && i < change->after->ncolumns; i++)
	{
		const char *old = old_name(change, i);
		char *local =
			name_under(tables, &after, change->after->columns[i].name);

		if (old == NULL)
			filter_changes |= filter_reads(has.filter, local);
		else if (!table_options_exclude(&has, old) &&
				 strcmp(name_under(tables, &has, old), local) != 0)
			renamed =
				lappend(lappend(renamed, name_under(tables, &has, old)), local);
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

		if ((table_options_hide(&gone->options, name) &&
			 !table_options_hide(&has, name) &&
			 (!gone->options.included_columns ||
			  table_find_column(gone->state.shape, name) >= 0)) ||
			(has.filter == NULL &&
			 filter_reads(gone->options.filter,
						  layout_column_name(gone, name))))
			return !table_options_have_own(subscription->table_options,
										   def->name);
	}
	return false;
}
