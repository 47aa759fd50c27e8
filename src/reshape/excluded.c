/*
 * excluded.c
 *		Removing what was stored of a column before it was excluded.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/kept_targets.h"
#include "common/glue.h"
#include "reshape/excluded.h"
#include "reshape/shards.h"
#include "target/leftover.h"
#include "target/owner.h"

/*
 * The local columns that hold a source column's values, or did before an ALTER.
 */
static List *
columns_holding(const SyncTable *table, Target target, const char *source_name)
{
	const char *name = layout_column_name(table, source_name);
	Attribute *attribute = attribute_find(target.relid, name);
	List *names = leftover_columns(target.relid, name);

	return attribute ? lappend(names, unconstify(char *, attribute->name))
					 : names;
}

static void
drop_column(Target target, const char *column)
{
	execute_as(target.owner, "ALTER TABLE %s DROP %s", target.name,
			   quote_identifier(column));
}

void
drop_excluded_columns(SyncTable *table)
{
	Target target = target_lock(table);
	Layout *stored = layout_build(table, table->state.shape);

	foreach_ptr(char, excluded, table->options.excluded_columns)
	{
		foreach_ptr(char, column, columns_holding(table, target, excluded))
		{
			if (layout_find(stored, column) != NULL)
				continue;
			if (!another_shard_stores(table, column))
				drop_column(target, column);
			else
				execute_as(target.owner,
						   "UPDATE %s SET %s = NULL WHERE %s = %s", target.name,
						   quote_identifier(column),
						   quote_identifier(table->kind.added[ADDED_ORIGIN]),
						   quote_literal_cstr(table->kind.origin));
		}
	}
}

static void
drop_new_exclusions(const SyncTable *table, Target target,
					const TableDef *shape, const TableOptions *old)
{
	foreach_ptr(char, excluded, table->options.excluded_columns)
	{
		if (table_options_exclude(old, excluded))
			continue;
		foreach_ptr(char, column, columns_holding(table, target, excluded))
		{
			const char *name = to_utf8(column);

			/*
			 * The source may have had a column that is named like a leftover.
			 */
			if (table_find_column(shape, name) >= 0 &&
				!table_options_exclude(&table->options, name))
				continue;
			target_check_writable(table, target);
			drop_column(target, column);
		}
	}
}

void
drop_excluded_from_kept(TableSet *tables, List *before)
{
	foreach_ptr(TableState, kept, kept_targets_list(tables->subscription->name))
	{
		TableName name = kept->shape->name;
		TableOptions old = table_options_for(before, name);
		Oid relid = get_relname_relid(
			kept->target_table, get_namespace_oid(kept->target_schema, true));

		/* A target that other shards still use follows their options. */
		if (OidIsValid(relid) && !table_state_is_target(relid))
			drop_new_exclusions(tables_new_table(tables, name),
								target_describe(relid), kept->shape, &old);
	}
}
