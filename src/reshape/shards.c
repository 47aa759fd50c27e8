/*
 * shards.c
 *		The columns of a target that several shards share.
 *
 * DDL reaches shards one by one, and a new one may be made from any version.
 * So a shared column has a type that holds the values of all of them, and a
 * shard that still uses a column's old name has an alias for it.
 */
#include "postgres.h"

#include "common/compat.h"
#include "common/glue.h"
#include "reshape/shards.h"
#include "reshape/widen.h"

static List *
other_shards(const SyncTable *table)
{
	return table_state_siblings(table->set->subscription->name, &table->state);
}

/* NULL if that shard has no such column. */
static const LocalColumn *
column_of_shard(const SyncTable *table, const TableState *state,
				const char *column)
{
	SyncTable shard = *table;

	shard.state = *state;
	shard.options =
		table_options_for(table->set->subscription->table_options, state->name);
	return layout_find(layout_build(&shard, state->shape), column);
}

bool
another_shard_stores(SyncTable *table, const char *column)
{
	foreach_ptr(TableState, shard, other_shards(table))
	{
		if (column_of_shard(table, shard, column) != NULL)
			return true;
	}
	return false;
}

/*
 * Whether the local type already takes values like the new column's from
 * another one.  Then it has been widened for them, or is the user's choice.
 */
static bool
is_precedent(const LocalColumn *other, const LocalColumn *new, PgType local)
{
	return other != NULL && (same_type(other->type, new->type) ||
							 (same_family(other->type, new->type) &&
							  !same_family(other->type, local)));
}

PgType
shared_column_type(SyncTable *table, const Attribute *attribute,
				   const LocalColumn *old, const LocalColumn *new)
{
	List *shards;
	PgType common;

	if (!new->type_is_given && (widens(new->type, attribute->type) ||
								is_precedent(old, new, attribute->type)))
		return attribute->type;

	/* The first shard takes an existing table as it is. */
	shards = other_shards(table);
	if (shards == NIL && old == NULL)
		return attribute->type;
	if (new->type_is_given)
		return new->type;
	foreach_ptr(TableState, shard, shards)
	{
		if (is_precedent(column_of_shard(table, shard, new->name), new,
						 attribute->type))
			return attribute->type;
	}
	if (!common_type(attribute->type, new->type, &common))
		ereport(
			ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
			errmsg(
				"column \"%s\" of %s needs type %s, but other shards share it as %s",
				new->name, table_name_label(table->state.name),
				type_sql(new->type), type_sql(attribute->type)),
			errhint(
				"Give the column a type that holds both, such as text, with column_types in the shards' table_options."));
	return common;
}

static bool
has_column(const TableDef *def, const char *local_name)
{
	return table_find_column(def, to_utf8(local_name)) >= 0;
}

/* A list of old and new names, from the first rename that def has not had. */
static List *
aliases_that_apply(List *aliases, const TableDef *def)
{
	while (aliases != NIL && (!has_column(def, linitial(aliases)) ||
							  has_column(def, lsecond(aliases))))
		aliases = list_delete_first_n(aliases, 2);
	return aliases;
}

void
shard_inherit_aliases(SyncTable *table, const TableDef *def)
{
	List *longest = NIL;

	foreach_ptr(TableState, shard, other_shards(table))
	{
		List *aliases = aliases_that_apply(shard->column_aliases, def);

		if (list_length(aliases) > list_length(longest))
			longest = aliases;
	}
	if (longest == NIL)
		return;

	/* Store them now: target_lock() reads them from the catalog. */
	table_keep_strings(table, &table->state.column_aliases, longest);
	table_set_shape(table, def);
}
