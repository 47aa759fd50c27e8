/*
 * discover.c
 *		Taking up the source tables that a subscription's patterns match.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "apply/discover.h"
#include "reshape/attach.h"
#include "reshape/excluded.h"
#include "reshape/inherit.h"

static SyncTable *
attach(Applier *applier, const TableDef *def)
{
	options_follow_create(applier->tables, def->name, (TableName){0});
	return target_attach(applier->tables, def->name, def,
						 applier->tables->subscription->new_tables ==
								 NEW_TABLES_FOLLOW
							 ? ATTACH_AS_IS
							 : ATTACH_TO_COPY);
}

/*
 * Takes up a table that the server cannot even describe, with a target that has
 * no columns yet.  Its copy will fail, and make it unsupported.
 */
static const TableDef *
attach_unreadable(Applier *applier, TableName name)
{
	static const TableColumn nothing = {.name = "", .hidden = true};
	TableDef def = {.name = name, .ncolumns = 1, .columns = &nothing};

	return target_attach(applier->tables, name, &def, ATTACH_TO_COPY)
		->state.shape;
}

SyncTable *
discover_table(Applier *applier, const TableDef *def)
{
	SyncTable *table = tables_find(applier->tables, def->name);

	if (table != NULL || !tables_cover(applier->tables, def->name) ||
		tables_hold(applier->tables, def->name))
		return table;
	writers_close(applier->writers);
	table = attach(applier, def);
	applier_refresh_cascades(applier);
	return table;
}

bool
discover_from_rows(Applier *applier, TableName name)
{
	const Subscription *subscription = applier->tables->subscription;

	if (!tables_cover(applier->tables, name) ||
		tables_hold(applier->tables, name))
		return false;
	if (subscription->new_tables == NEW_TABLES_FOLLOW ||
		table_options_for(subscription->table_options, name).mode ==
			MODE_HISTORY)
		return true;
	if (subscription->new_tables == NEW_TABLES_NONE)
	{
		/*
		 * This raises if the account may not see the table, which no list
		 * shows.
		 */
		current_definition(applier->tables->source, name);
		tables_set_discovery(applier->tables, NEW_TABLES_COPY);
	}
	return false;
}

/* After a jump in the log, a table that is gone may only have a new name. */
static void
check_not_renamed(Applier *applier, const SyncTable *gone, List *names)
{
	if (!options_have_secrets(&gone->options) && gone->options.filter == NULL)
		return;
	foreach_ptr(TableName, name, names)
	{
		const TableDef *def;

		if (!tables_cover(applier->tables, *name) ||
			tables_find(applier->tables, *name) != NULL)
			continue;
		def = history_lookup(applier->history, *name, applier_position(applier),
							 NULL);
		if (def != NULL && options_may_be_lost(gone, def))
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg(
					"table %s may have been renamed to %s in a part of the log that was not read",
					table_name_label(gone->state.name),
					table_name_label(*name)),
				errdetail(
					"Its filter, and the options that keep columns out, would no longer apply."),
				errhint(
					"Give the new table an entry in table_options with mysql_cdc.alter_subscription(). Use {} if it needs no options."));
	}
}

/* After a jump in the log, the DROP TABLE may never have been read. */
static void
release_missing(Applier *applier, List *names)
{
	HTAB *existing = table_name_set(names);

	foreach_ptr(SyncTable, table, list_copy(applier->tables->all))
	{
		if (table->is_held ||
			hash_search(existing, &table->state.name, HASH_FIND, NULL) != NULL)
			continue;
		check_not_renamed(applier, table, names);
		ereport(
			WARNING, errcode(ERRCODE_UNDEFINED_TABLE),
			errmsg(
				"table %s is not on the source at the subscription's position",
				table_name_label(table->state.name)),
			errdetail("Its local table is left as it is."));
		drop_excluded_without_copy(table);
		tables_remove(table);
	}
}

/* Returns false if the definition is unknown here; a later place will tell. */
static bool
take_up(Applier *applier, TableName name, const Position *at)
{
	const TableDef *def = history_lookup(applier->history, name, at, NULL);

	if (def != NULL)
		attach(applier, def);
	else if (current_is_unreadable(applier->tables->source, name))
		def = attach_unreadable(applier, name);
	return def != NULL;
}

bool
discover_tables(Applier *applier, const Position *at, Discovery *discovery)
{
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc discovery", ALLOCSET_DEFAULT_SIZES);
	MemoryContext old;
	int attached = 0;

	writers_close(applier->writers);
	if (discovery->next == 0)
	{
		discovery->names = history_list_tables(applier->history, at);
		release_missing(applier, discovery->names);
	}
	old = MemoryContextSwitchTo(scratch);
	while (discovery->next < list_length(discovery->names) &&
		   attached < TABLES_PER_TRANSACTION)
	{
		TableName *name = list_nth(discovery->names, discovery->next++);

		if (!tables_cover(applier->tables, *name) ||
			tables_find(applier->tables, *name) != NULL ||
			tables_hold(applier->tables, *name))
			continue;
		if (take_up(applier, *name, at))
			attached++;
		else
			discovery->some_unknown = true;
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(old);
	MemoryContextDelete(scratch);
	applier_refresh_cascades(applier);
	if (discovery->next < list_length(discovery->names))
		return false;
	if (!discovery->some_unknown)
		tables_set_discovery(applier->tables, NEW_TABLES_NONE);
	return true;
}
