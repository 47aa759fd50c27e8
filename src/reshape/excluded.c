/*
 * excluded.c
 *		Removing what was stored of a column before it was excluded.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "catalog/heap.h"
#include "catalog/pg_inherits.h"
#include "commands/defrem.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "base/text.h"
#include "common/attempt.h"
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

typedef struct ColumnDrop
{
	Target target;
	const char *column;
} ColumnDrop;

static bool
run_drop(void *arg)
{
	ColumnDrop *drop = arg;

	execute_as(drop->target.owner, "ALTER TABLE %s DROP %s", drop->target.name,
			   quote_identifier(drop->column));
	return true;
}

static void
drop_column(Target target, const char *column)
{
	ErrorData *error = attempt_work(run_drop, &(ColumnDrop){target, column});

	if (error == NULL)
		return;

	/* PostgreSQL suggests CASCADE, but this statement is not the user's. */
	if (error->sqlerrcode == ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST)
		error->hint = pstrdup(
			"The table's options leave that column out.  Drop those objects, or rewrite them without it.");
	ReThrowError(error);
}

/* Takes this table's values out of a column that it no longer has. */
static void
remove_column(SyncTable *table, Target target, const char *column)
{
	if (!another_shard_stores(table, column))
		drop_column(target, column);
	else
		target_clear_column(table, target, column);
}

void
target_clear_column(const SyncTable *table, Target target, const char *column)
{
	const TargetKind *kind = &table->kind;
	const char *quoted = quote_identifier(column);

	execute_as(target.owner, "UPDATE %s SET %s = NULL WHERE %s", target.name,
			   quoted, kind_origin_sql(kind));
	target_renew_statistics(target);
}

/* ANALYZE alone keeps the old ones of whatever has no rows. */
void
target_renew_statistics(Target target)
{
	foreach_oid(
		part, find_all_inheritors(target.relid, ShareUpdateExclusiveLock, NULL))
	{
		Relation relation = relation_open(part, ShareUpdateExclusiveLock);

		RemoveStatistics(part, 0);
		foreach_oid(index, RelationGetIndexList(relation))
			RemoveStatistics(index, 0);
		foreach_oid(extended, RelationGetStatExtList(relation))
		{
			RemoveStatisticsDataById(extended, false);
			RemoveStatisticsDataById(extended, true);
		}
		relation_close(relation, NoLock);
	}
	CommandCounterIncrement();
	execute_as(target.owner, "ANALYZE %s", target.name);
}

void
drop_source_column(SyncTable *table, Target target, const Layout *stored,
				   const char *source_name)
{
	foreach_ptr(char, column, columns_holding(table, target, source_name))
	{
		if (layout_find(stored, column) == NULL)
			remove_column(table, target, column);
	}
}

/* The names that the options list or mask, and those of the shape's columns. */
static List *
names_to_consider(const TableOptions *options, const TableDef *shape)
{
	List *names = list_copy(options->excluded_columns);

	foreach_ptr(DefElem, transform, options->transforms)
		names = lappend(names, transform->defname);
	for (int i = 0; options->included_columns && i < shape->ncolumns; i++)
	{
		if (shape->columns[i].name[0] != '\0')
			names = lappend(names, unconstify(char *, shape->columns[i].name));
	}
	return names;
}

void
drop_excluded_columns(SyncTable *table)
{
	Target target = target_lock(table);
	Layout *stored = layout_build(table, table->state.shape);
	const TableOptions *options = &table->options;

	foreach_ptr(char, name, names_to_consider(options, stored->source))
	{
		if (column_list_has(options->excluded_columns, name) ||
			(table_find_column(stored->source, name) >= 0 &&
			 table_options_exclude(options, name)))
			drop_source_column(table, target, stored, name);
	}
}

void
drop_excluded_without_copy(SyncTable *table)
{
	if (table->state.copy.state != COPY_DONE &&
		options_have_secrets(&table->options) &&
		get_rel_name(table->state.target_oid) != NULL)
		drop_excluded_columns(table);
}

/* Whether a kept column may hold values that the new options keep out. */
static bool
is_newly_hidden(const TableOptions *new, const TableOptions *old,
				const TableDef *shape, const char *name)
{
	const char *transform = table_options_transform(new, name);

	if (transform != NULL &&
		!same_string(transform, table_options_transform(old, name)))
		return true;

	/* An allow list does not concern computed columns. */
	if (table_find_column(shape, name) < 0 && table_options_compute(new, name))
		return false;
	return table_options_exclude(new, name) &&
		   !table_options_exclude(old, name);
}

void
drop_hidden_from_kept(const SyncTable *table, Target target,
					  const TableDef *shape, const TableOptions *old,
					  List *past_names)
{
	foreach_ptr(
		char, name,
		list_concat(names_to_consider(&table->options, shape), past_names))
	{
		if (!is_newly_hidden(&table->options, old, shape, name))
			continue;
		foreach_ptr(char, column, columns_holding(table, target, name))
		{
			const char *namesake = to_utf8(column);

			/* The source may have had a column named like a leftover. */
			if (!name_equal(namesake, name) &&
				table_find_column(shape, namesake) >= 0 &&
				column_map_get(table->options.column_names, namesake) == NULL &&
				!table_options_hide(&table->options, namesake))
				continue;
			target_check_writable(table, target);
			drop_column(target, column);
		}
	}
}
