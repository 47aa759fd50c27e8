/*
 * table_set.c
 *		A subscription's tables, in memory.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "base/text.h"
#include "catalog/secrets.h"
#include "catalog/server.h"
#include "common/glue.h"
#include "common/row_filter.h"
#include "target/prepared.h"
#include "target/table_set.h"

typedef struct NamedTable
{
	TableName name;
	SyncTable *table;
} NamedTable;

TableSet *
tables_create(Subscription *subscription, bool connect)
{
	TableSet *tables = palloc0(sizeof(TableSet));

	tables->context = CurrentMemoryContext;
	tables->subscription = subscription;
	tables->by_name = table_hash_create("mysql_cdc tables", sizeof(NamedTable));
	dlist_init(&tables->to_copy);
	if (connect)
	{
		tables->source =
			source_for_server(subscription->server, subscription->owner);
		if (table_options_have_secrets(subscription->table_options))
			source_hide_literals(tables->source);
		subscription_match_case(subscription, tables->source);
	}
	return tables;
}

SyncTable *
tables_find(const TableSet *tables, TableName name)
{
	NamedTable *entry = hash_search(tables->by_name, &name, HASH_FIND, NULL);

	return entry ? entry->table : NULL;
}

bool
tables_cover(void *tables, TableName name)
{
	return patterns_match(((TableSet *) tables)->subscription->tables, name);
}

void
table_load_options(SyncTable *table)
{
	TableName name = table->state.name;
	const Subscription *subscription = table->set->subscription;
	MemoryContext old = MemoryContextSwitchTo(table->context);

	table->options = table_options_for(subscription->table_options, name);
	table->kind = target_kind(subscription, &table->options, name);
	table->convert.latin1_holds =
		same_string(table->options.source_charset, "latin1")
			? NULL
			: table->options.source_charset;
	MemoryContextSwitchTo(old);
}

static void
set_name(SyncTable *table, TableName name)
{
	table->state.name =
		(TableName){MemoryContextStrdup(table->context, name.database),
					MemoryContextStrdup(table->context, name.table)};
	table_load_options(table);
}

SyncTable *
tables_new_table(TableSet *tables, TableName name)
{
	MemoryContext context = AllocSetContextCreate(
		tables->context, "mysql_cdc table", ALLOCSET_SMALL_SIZES);
	SyncTable *table = MemoryContextAllocZero(context, sizeof(SyncTable));

	table->set = tables;
	table->context = context;
	table->state.copy.rows_estimated = -1;
	table->convert.source = tables->source;
	table->convert.invalid_is_error = tables->subscription->invalid_is_error;
	table->convert.time_zone = subscription_time_zone(tables->subscription);
	set_name(table, name);
	return table;
}

void
tables_note_change(TableSet *tables, TableName name)
{
	MemoryContext old = MemoryContextSwitchTo(tables->context);
	TableName *copy = palloc(sizeof(TableName));

	*copy = table_name_copy(name);
	tables->changed = lappend(tables->changed, copy);
	MemoryContextSwitchTo(old);
}

List *
tables_take_changes(TableSet *tables)
{
	List *names = tables->changed;

	tables->changed = NIL;
	return names;
}

void
table_queue_copy(SyncTable *table)
{
	bool belongs = table->is_member && table->state.copy.state < COPY_DONE;
	dlist_head *queue = &table->set->to_copy;
	bool is_listed = table->copy_node.next != NULL;

	if (belongs && !is_listed)
		dlist_push_tail(queue, &table->copy_node);
	if (belongs && table->state.copy.state > COPY_PENDING)
		dlist_move_head(queue, &table->copy_node);
	if (!belongs && is_listed)
	{
		dlist_delete(&table->copy_node);
		table->copy_node = (dlist_node){0};
	}
}

static void
index_by_name(SyncTable *table)
{
	bool taken;
	NamedTable *entry = hash_search(table->set->by_name, &table->state.name,
									HASH_ENTER, &taken);

	Assert(!taken);
	entry->table = table;
	tables_note_change(table->set, table->state.name);
}

void
tables_add(SyncTable *table)
{
	TableSet *tables = table->set;
	MemoryContext old = MemoryContextSwitchTo(tables->context);

	index_by_name(table);
	tables->all = lappend(tables->all, table);
	table->is_member = true;
	table_queue_copy(table);
	tables->copy_wanted |= table->state.copy.state < COPY_DONE;
	MemoryContextSwitchTo(old);
}

static void
keep_shape(SyncTable *table, const TableDef *shape)
{
	MemoryContext previous = table->shape_context;

	table->shape_context = AllocSetContextCreate(
		table->context, "mysql_cdc shape", ALLOCSET_SMALL_SIZES);
	table->state.shape = table_copy(context_arena(table->shape_context), shape);

	/* It may be of the table before a rename. */
	unconstify(TableDef *, table->state.shape)->name = table->state.name;
	if (previous != NULL)
		MemoryContextDelete(previous);
}

void
table_keep_strings(SyncTable *table, List **kept, List *strings)
{
	MemoryContext old = MemoryContextSwitchTo(table->context);

	list_free_deep(*kept);
	*kept = NIL;
	foreach_ptr(char, string, strings)
		*kept = lappend(*kept, pstrdup(string));
	MemoryContextSwitchTo(old);
}

static const char *
keep_string(SyncTable *table, const char *string)
{
	return string ? MemoryContextStrdup(table->context, string) : NULL;
}

SyncTable *
tables_read(TableSet *tables, TableName name)
{
	TableState *stored = table_state_load(tables->subscription->name, name);
	SyncTable *table;
	TableState *state;

	if (stored == NULL)
		return NULL;
	table = tables_new_table(tables, name);
	state = &table->state;
	stored->name = state->name;
	*state = *stored;
	state->target_schema = keep_string(table, stored->target_schema);
	state->target_table = keep_string(table, stored->target_table);
	state->copy.staging_table = keep_string(table, stored->copy.staging_table);
	state->copy.error = keep_string(table, stored->copy.error);
	state->copy.reason = keep_string(table, stored->copy.reason);
	state->column_aliases = state->copy.resume_key = NIL;
	table_keep_strings(table, &state->copy.resume_key, stored->copy.resume_key);
	keep_shape(table, stored->shape);
	return table;
}

TableSet *
tables_load(TableSet *tables)
{
	List *names = table_state_names(tables->subscription->name);
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc table state", ALLOCSET_DEFAULT_SIZES);
	MemoryContext old = MemoryContextSwitchTo(scratch);

	foreach_ptr(TableName, table_name, names)
	{
		SyncTable *table = tables_read(tables, *table_name);

		if (table != NULL)
			tables_add(table);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(old);
	MemoryContextDelete(scratch);
	return tables;
}

static void
forget_name(SyncTable *table)
{
	Assert(table->writer == NULL);
	table_state_delete(table->set->subscription->name, &table->state);
	hash_search(table->set->by_name, &table->state.name, HASH_REMOVE, NULL);
	tables_note_change(table->set, table->state.name);
}

void
tables_rename(SyncTable *table, TableName name)
{
	forget_name(table);
	set_name(table, name);
	index_by_name(table);
}

void
tables_put_options(TableSet *tables, TableName name, const TableOptions *own)
{
	Subscription *subscription = tables->subscription;
	MemoryContext old = MemoryContextSwitchTo(tables->context);
	SyncTable *table = tables_find(tables, name);

	subscription->table_options =
		table_options_put(subscription->table_options, name, own);
	MemoryContextSwitchTo(old);
	subscription_match_case(subscription, tables->source);
	subscription_store_table_options(subscription);
	Assert(table == NULL || table->writer == NULL);
	if (table != NULL)
		table_load_options(table);
}

void
tables_refresh_options(TableSet *tables)
{
	if (subscription_refresh_table_options(tables->subscription))
		subscription_match_case(tables->subscription, tables->source);
}

const char *
table_filter(const SyncTable *table)
{
	const char *filter = row_filter_rename(table->options.filter, NIL);
	List *aliases = table->state.column_aliases;

	/* Each alias may rename the result of an earlier one. */
	for (int i = 0; i + 1 < list_length(aliases); i += 2)
		filter = row_filter_rename(
			filter, list_make2(list_nth(aliases, i), list_nth(aliases, i + 1)));
	return filter;
}

void
tables_remove(SyncTable *table)
{
	TableSet *tables = table->set;

	prepared_release(table);
	forget_name(table);
	table->is_member = false;
	table_queue_copy(table);
	tables->all = list_delete_ptr(tables->all, table);
	tables->dirty = list_delete_ptr(tables->dirty, table);
	if (tables->activity.table == table)
		tables->activity = (Activity){0};
	MemoryContextDelete(table->context);
}

void
tables_set_discovery(TableSet *tables, NewTables action)
{
	tables->subscription->new_tables = action;
	tables->discovery_dirty = true;
}

void
table_set_shape(SyncTable *table, const TableDef *shape)
{
	keep_shape(table, without_secret_defaults(shape, &table->options));
	table_state_store(table->set->subscription->name, &table->state);
}

Stamp
tables_stamp(const TableSet *tables)
{
	const Transaction *transaction = tables->transaction;

	if (transaction != NULL)
		return (Stamp){transaction->commit_time, &transaction->start,
					   tables->seq, "log"};
	return (Stamp){GetCurrentTimestamp(),
				   tables->stream
					   ? stream_position(tables->stream)
					   : &offset_load(tables->subscription->reader)->position,
				   0, "copy"};
}

void
tables_hold_journals(TableSet *tables, const Position *until)
{
	tables->held_until = *until;
	foreach_ptr(SyncTable, table, tables->all)
		table->is_held = table->kind.is_journal;
}

bool
tables_hold(const TableSet *tables, TableName name)
{
	const SyncTable *table;

	if (tables->held_until.file[0] == '\0')
		return false;
	if ((table = tables_find(tables, name)) != NULL)
		return table->is_held;
	return table_options_for(tables->subscription->table_options, name).mode ==
		   MODE_HISTORY;
}

bool
tables_release_journals(TableSet *tables, const Position *at)
{
	if (tables->held_until.file[0] == '\0' ||
		position_compare(at, &tables->held_until) < 0)
		return false;
	tables->held_until.file[0] = '\0';
	foreach_ptr(SyncTable, table, tables->all)
		table->is_held = false;
	subscription_set_recorded(tables->subscription->name, NULL);

	/* Copies and discovery have passed over them. */
	tables->copy_wanted = true;
	tables_set_discovery(tables, NEW_TABLES_COPY);
	return true;
}

void
table_count_replaced(SyncTable *table, uint64 count)
{
	if (count == 0)
		return;
	table->state.replaced_values += (int64) count;
	table_mark_dirty(table);
}

void
table_mark_dirty(SyncTable *table)
{
	MemoryContext old = MemoryContextSwitchTo(table->set->context);

	if (!table->dirty)
		table->set->dirty = lappend(table->set->dirty, table);
	table->dirty = true;
	MemoryContextSwitchTo(old);
}

void
tables_store_progress(TableSet *tables)
{
	foreach_ptr(SyncTable, table, tables->dirty)
	{
		table_state_store_progress(tables->subscription->name, &table->state);
		table->dirty = false;
	}
	list_free(tables->dirty);
	tables->dirty = NIL;
	if (tables->discovery_dirty)
		subscription_set_new_tables(tables->subscription->name,
									tables->subscription->new_tables);
	tables->discovery_dirty = false;
}
