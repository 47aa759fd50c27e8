/*
 * readmit.c
 *		Taking a table out of a subscription, so that it can come back.
 *
 * A table that comes back is as one that was set aside: its target has stale
 * rows and perhaps a stale shape, and a second copy corrects both.
 */
#include "postgres.h"

#include "catalog/access.h"
#include "catalog/events.h"
#include "catalog/removed_targets.h"
#include "commands/readmit.h"
#include "common/options.h"
#include "reshape/attach.h"
#include "reshape/excluded.h"
#include "reshape/new_options.h"
#include "target/copy_state.h"
#include "target/owner.h"

void
dismiss_table(SyncTable *table, const Subscription *before)
{
	TableName name = table->state.name;
	TableOptions options = table_options_for(before->table_options, name);
	RemovedTarget target = {
		table->state.target_oid, table->state.shape,
		list_make4(
			text_option(
				"column_aliases",
				strings_to_array_text(table_state_aliases(before->name, name))),
			text_option(
				"table_options",
				table_options_to_json(table_options_put(NIL, name, &options))),
			text_option("lowercase_names",
						before->lowercase_names ? "true" : "false"),
			text_option("tinyint1_as_boolean",
						before->tinyint1_as_boolean ? "true" : "false"))};

	drop_excluded_without_copy(table);
	removed_target_store(before->name, name, &target);
	tables_remove(table);
}

static void
readmit_table(TableSet *tables, TableName name)
{
	const Subscription *now = tables->subscription;
	SyncTable *table = tables_new_table(tables, name);
	Subscription then = {0};
	RemovedTarget target;
	TableOptions old;

	if (!removed_target_take(now->name, name, &target) ||
		tables_find(tables, name) != NULL)
		return;
	subscription_set_options(&then, target.options);
	old = table_options_for(then.table_options, name);
	if (!table_options_same_target(&old, &table->options) ||
		then.lowercase_names != now->lowercase_names ||
		then.tinyint1_as_boolean != now->tinyint1_as_boolean)
		return;
	target_choose_name(table);
	table->state.target_oid = target.relid;
	if (!table->kind.is_shared &&
		table_state_siblings(now->name, &table->state) != NIL)
		return;

	if (options_have_secrets(&table->options) &&
		!table_options_same_content(&old, &table->options))
		events_delete_of_table(now->name, name);
	copy_advance(table, ROWS_SUPPLIED, NULL);
	copy_request(table, "it was added back");
	table_keep_strings(
		table, &table->state.column_aliases,
		array_text_to_strings(option_text(target.options, "column_aliases")));
	table_set_shape(table, target.shape);
	tables_add(table);
	if (!table_options_equal(&old, &table->options))
		target_take_options(table, &old, false);
}

void
readmit_tables(TableSet *tables)
{
	int settings = NewGUCNestLevel();

	use_worker_settings(GUC_ACTION_SAVE);
	foreach_ptr(TableName, name,
				removed_target_names(tables->subscription->name))
	{
		if (tables_cover(tables, *name))
			readmit_table(tables, *name);
	}
	AtEOXact_GUC(false, settings);
}
