/*
 * discover.c
 *		Taking up the source tables that a subscription's patterns match.
 */
#include "postgres.h"

#include "cascade/cascade.h"
#include "apply/discover.h"
#include "target/target.h"
#include "write/writer.h"

#define TABLES_PER_TRANSACTION 100

static SyncTable *
attach(Sync *sync, const TableDef *def)
{
	return target_attach(sync, def->name, def,
						 sync->subscription->new_tables == NEW_TABLES_FOLLOW
							 ? ATTACH_AS_IS
							 : ATTACH_TO_COPY);
}

SyncTable *
discover_table(Sync *sync, const TableDef *def)
{
	SyncTable *table = sync_find_table(sync, def->name);

	if (table != NULL || !sync_covers(sync, def->name))
		return table;
	writers_close(sync);
	table = attach(sync, def);
	cascades_refresh(sync);
	return table;
}

static void
set_new_tables(Sync *sync, NewTables new_tables)
{
	sync->subscription->new_tables = new_tables;
	subscription_set_new_tables(sync->subscription->name, new_tables);
}

void
discover_later(Sync *sync)
{
	set_new_tables(sync, NEW_TABLES_COPY);
}

bool
discover_from_rows(Sync *sync, TableName name)
{
	const Subscription *subscription = sync->subscription;

	if (!sync_covers(sync, name))
		return false;
	if (subscription->new_tables == NEW_TABLES_FOLLOW ||
		table_options_for(subscription->table_options, name).mode ==
			MODE_HISTORY)
		return true;
	if (subscription->new_tables == NEW_TABLES_NONE)
	{
		/* It raises for a table that the account may not see, nor list. */
		current_definition(sync->source, name);
		discover_later(sync);
	}
	return false;
}

/* After a jump in the log, the DROP TABLE may never have been read. */
static void
release_missing(Sync *sync, List *names)
{
	HTAB *existing = table_hash_create("mysql_cdc names", sizeof(TableName));
	ListCell *cell;

	foreach(cell, names)
		hash_search(existing, lfirst(cell), HASH_ENTER, NULL);
	foreach(cell, list_copy(sync->tables))
	{
		SyncTable *table = lfirst(cell);

		if (hash_search(existing, &table->state.name, HASH_FIND, NULL) != NULL)
			continue;
		ereport(
			WARNING, errcode(ERRCODE_UNDEFINED_TABLE),
			errmsg(
				"table %s is not on the source at the subscription's position",
				table_name_label(table->state.name)),
			errdetail("Its local table is left as it is."));
		sync_remove_table(sync, table);
	}
}

bool
discover_tables(Sync *sync, const Position *at)
{
	List *names = history_list_tables(sync->history, at);
	bool all_known = true;
	int attached = 0;
	ListCell *cell;

	writers_close(sync);
	release_missing(sync, names);
	foreach(cell, names)
	{
		TableName name = *(TableName *) lfirst(cell);
		const TableDef *def;

		if (!sync_covers(sync, name) || sync_find_table(sync, name) != NULL)
			continue;
		if (attached == TABLES_PER_TRANSACTION)
			return false;

		/* Else its first row, or the end of the log, will tell. */
		def = history_lookup(sync->history, name, at, NULL);
		if (def != NULL)
			attach(sync, def);
		attached += def != NULL;
		all_known &= def != NULL;
	}
	if (all_known)
		set_new_tables(sync, NEW_TABLES_NONE);
	cascades_refresh(sync);
	return true;
}
