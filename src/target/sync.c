/*
 * sync.c
 *		A subscription and its tables, in memory.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "target/sync.h"
#include "catalog/server.h"
#include "common/glue.h"

typedef struct NamedTable
{
	TableName name;
	SyncTable *table;
} NamedTable;

Sync *
sync_create(Subscription *subscription)
{
	Sync *sync = palloc0(sizeof(Sync));

	sync->context = CurrentMemoryContext;
	sync->subscription = subscription;
	sync->source = source_for_server(subscription->server, subscription->owner);
	sync->by_name = table_hash_create("mysql_cdc tables", sizeof(NamedTable));
	sync->ancestors =
		table_hash_create("mysql_cdc ancestors", sizeof(TableName));
	sync->edit_context = GenerationContextCreate(
		sync->context, "mysql_cdc edits", EDIT_BLOCK_BYTES, (Size) 64 * 1024,
		(Size) 1024 * 1024);
	sync->writers_epoch = 1;
	subscription_match_case(subscription, sync->source);
	return sync;
}

bool
sync_covers(const Sync *sync, TableName name)
{
	return patterns_match(sync->subscription->tables, name);
}

bool
sync_wants(void *sync, TableName name)
{
	Sync *self = sync;

	return sync_covers(self, name) ||
		   hash_search(self->ancestors, &name, HASH_FIND, NULL) != NULL;
}

void
sync_add_ancestor(Sync *sync, TableName name)
{
	if (sync_wants(sync, name))
		return;
	name.database = MemoryContextStrdup(sync->context, name.database);
	name.table = MemoryContextStrdup(sync->context, name.table);
	hash_search(sync->ancestors, &name, HASH_ENTER, NULL);
	sync->ancestors_grew = true;
}

const Position *
sync_position(const Sync *sync)
{
	return sync->transaction ? &sync->transaction->start
							 : stream_position(sync->stream);
}

SyncTable *
sync_make_table(Sync *sync, TableName name)
{
	MemoryContext context = AllocSetContextCreate(
		sync->context, "mysql_cdc table", ALLOCSET_SMALL_SIZES);
	MemoryContext old = MemoryContextSwitchTo(context);
	SyncTable *table = palloc0(sizeof(SyncTable));

	table->context = context;
	table->state.name =
		(TableName){pstrdup(name.database), pstrdup(name.table)};
	table->state.rows_estimated = -1;
	table->options = table_options_for(sync->subscription->table_options, name);
	table->convert.source = sync->source;
	table->convert.invalid_is_error = sync->subscription->invalid_is_error;
	MemoryContextSwitchTo(old);
	return table;
}

void
sync_add_table(Sync *sync, SyncTable *table)
{
	MemoryContext old = MemoryContextSwitchTo(sync->context);
	NamedTable *entry =
		hash_search(sync->by_name, &table->state.name, HASH_ENTER, NULL);

	entry->table = table;
	sync->tables = lappend(sync->tables, table);
	sync->copy_wanted |= is_being_copied(table);
	MemoryContextSwitchTo(old);
}

static void
keep_shape(SyncTable *table, const TableDef *shape)
{
	MemoryContext previous = table->shape_context;

	table->shape_context = AllocSetContextCreate(
		table->context, "mysql_cdc shape", ALLOCSET_SMALL_SIZES);
	table->state.shape = table_copy(context_arena(table->shape_context), shape);
	if (previous != NULL)
		MemoryContextDelete(previous);
}

void
sync_keep_strings(SyncTable *table, List **kept, List *strings)
{
	MemoryContext old = MemoryContextSwitchTo(table->context);
	ListCell *cell;

	list_free_deep(*kept);
	*kept = NIL;
	foreach(cell, strings)
		*kept = lappend(*kept, pstrdup(lfirst(cell)));
	MemoryContextSwitchTo(old);
}

SyncTable *
sync_read_table(Sync *sync, TableName name)
{
	TableState *stored = table_state_load(sync->subscription->name, name);
	SyncTable *table;
	MemoryContext old;

	if (stored == NULL)
		return NULL;
	table = sync_make_table(sync, name);
	old = MemoryContextSwitchTo(table->context);
	stored->name = table->state.name;
	table->state = *stored;
	table->state.target_schema = pstrdup(stored->target_schema);
	table->state.target_table = pstrdup(stored->target_table);
	table->state.staging_table =
		stored->staging_table ? pstrdup(stored->staging_table) : NULL;
	table->state.column_aliases = NIL;
	table->state.copy_key = NIL;
	sync_keep_strings(table, &table->state.copy_key, stored->copy_key);
	keep_shape(table, stored->shape);
	MemoryContextSwitchTo(old);

	table->streamed_into = stored->copy_started;
	return table;
}

void
sync_load_tables(Sync *sync)
{
	List *names = table_state_names(sync->subscription->name);
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc table state", ALLOCSET_DEFAULT_SIZES);
	MemoryContext old = MemoryContextSwitchTo(scratch);
	ListCell *cell;

	foreach(cell, names)
	{
		SyncTable *table = sync_read_table(sync, *(TableName *) lfirst(cell));

		if (table != NULL)
			sync_add_table(sync, table);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(old);
	MemoryContextDelete(scratch);
}

SyncTable *
sync_find_table(Sync *sync, TableName name)
{
	NamedTable *entry = hash_search(sync->by_name, &name, HASH_FIND, NULL);

	return entry ? entry->table : NULL;
}

void
sync_void_read(Sync *sync, SyncTable *table)
{
	if (sync->being_read == table)
		sync->being_read = NULL;
	table->window = NULL;
}

void
sync_remove_table(Sync *sync, SyncTable *table)
{
	Assert(table->writer == NULL);
	sync_void_read(sync, table);
	table_state_delete(sync->subscription->name, &table->state);
	hash_search(sync->by_name, &table->state.name, HASH_REMOVE, NULL);
	sync->tables = list_delete_ptr(sync->tables, table);
	sync->unsaved = list_delete_ptr(sync->unsaved, table);
	if (sync->activity.table == table)
		sync->activity = (Activity){0};
	MemoryContextDelete(table->context);
}

void
sync_set_shape(Sync *sync, SyncTable *table, const TableDef *shape)
{
	keep_shape(table, shape);
	table_state_store(sync->subscription->name, &table->state);
}

void
sync_request_copy(Sync *sync, SyncTable *table, const char *reason)
{
	if (table->state.phase == PHASE_SET_ASIDE)
		return;
	if (table->state.copy_started || table->state.phase == PHASE_STREAMING)
		ereport(LOG,
				errmsg("subscription \"%s\" will copy table %s again",
					   sync->subscription->name,
					   table_name_label(table->state.name)),
				errdetail_internal("Reason: %s.", printable(reason)));
	list_free_deep(table->state.copy_key);
	table_state_request_copy(&table->state);
	sync_void_read(sync, table);
	sync->copy_wanted = true;
	sync_touch(sync, table);
}

void
sync_request_quiet_copy(Sync *sync, SyncTable *table, const char *reason)
{
	sync_request_copy(sync, table, reason);
	table->copy_at_once = true;
}

void
sync_end_copy(Sync *sync, SyncTable *table)
{
	sync_void_read(sync, table);
	list_free_deep(table->state.copy_key);
	table->state.copy_key = NIL;
	table->state.copy_started = false;
	table->state.phase = PHASE_STREAMING;
	table->copy_starts = 0;
	table->copy_at_once = false;
	sync_touch(sync, table);
}

void
sync_count_replaced(Sync *sync, SyncTable *table, uint64 count)
{
	if (count == 0)
		return;
	table->state.replaced_values += (int64) count;
	sync_touch(sync, table);
}

void
sync_touch(Sync *sync, SyncTable *table)
{
	MemoryContext old;

	if (table->unsaved)
		return;
	old = MemoryContextSwitchTo(sync->context);
	sync->unsaved = lappend(sync->unsaved, table);
	table->unsaved = true;
	MemoryContextSwitchTo(old);
}

void
sync_store_progress(Sync *sync)
{
	ListCell *cell;

	foreach(cell, sync->unsaved)
	{
		SyncTable *table = lfirst(cell);

		table_state_store_progress(sync->subscription->name, &table->state);
		table->unsaved = false;
	}
	list_free(sync->unsaved);
	sync->unsaved = NIL;
}
