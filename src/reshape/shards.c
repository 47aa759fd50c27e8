/*
 * shards.c
 *		The columns of a target that several shards share.
 *
 * DDL reaches shards one by one, and a new one may be made from any version.
 * So a shared column has a type that holds the values of all of them, and a
 * shard that still uses a column's old name has an alias for it.
 *
 * Each shard's DDL asks whether some other shard has the column.  To read them
 * all each time would take quadratic time, so those that had it at the last
 * reading are remembered, and tried first.  They are only hints: any answer
 * comes from the catalog, which other workers write too.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "common/compat.h"
#include "common/glue.h"
#include "reshape/shards.h"
#include "reshape/widen.h"
#include "target/helper_index.h"
#include "target/key_index.h"
#include "target/owner.h"

/* Up to here, a scan for each shard costs less than one more index. */
#define SHARDS_WITHOUT_INDEX 8

typedef struct SharedColumn
{
	Oid relid;
	NameData name;
} SharedColumn;

typedef struct ShardHints
{
	SharedColumn column;
	List *shards; /* TableNames */
} ShardHints;

/* What is asked of another shard's column. */
typedef struct Question
{
	const char *column;
	const LocalColumn *new; /* if not NULL: is it a precedent for this one? */
	PgType local;
} Question;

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

static bool
shard_answers(const SyncTable *table, const TableState *shard,
			  const Question *question)
{
	const LocalColumn *column = column_of_shard(table, shard, question->column);

	return question->new ? is_precedent(column, question->new, question->local)
						 : column != NULL;
}

static ShardHints *
hints_for(const SyncTable *table, const char *column)
{
	TableSet *tables = table->set;
	SharedColumn key = {.relid = table->state.target_oid};
	ShardHints *hints;
	bool found;

	if (tables->shard_hints == NULL)
		tables->shard_hints =
			hash_create("mysql_cdc shard hints", 16,
						&(HASHCTL){.keysize = sizeof(SharedColumn),
								   .entrysize = sizeof(ShardHints),
								   .hcxt = tables->context},
						HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	namestrcpy(&key.name, column);
	hints = hash_search(tables->shard_hints, &key, HASH_ENTER, &found);
	if (!found)
		hints->shards = NIL;
	return hints;
}

/* Discards hints until one holds.  Returns false if none is left. */
static bool
try_hints(const SyncTable *table, ShardHints *hints, const Question *question)
{
	while (hints->shards != NIL)
	{
		TableName *name = llast(hints->shards);

		foreach_ptr(TableState, shard,
					table_state_siblings_named(table->set->subscription->name,
											   &table->state, *name))
		{
			if (shard_answers(table, shard, question))
				return true;
		}
		hints->shards = list_delete_last(hints->shards);
		table_name_free(*name);
		pfree(name);
	}
	return false;
}

static void
collect_hints(const SyncTable *table, ShardHints *hints,
			  const Question *question)
{
	foreach_ptr(
		TableState, shard,
		table_state_siblings(table->set->subscription->name, &table->state))
	{
		MemoryContext old;
		TableName *name;

		if (!shard_answers(table, shard, question))
			continue;
		old = MemoryContextSwitchTo(table->set->context);
		name = palloc(sizeof(TableName));
		*name = table_name_copy(shard->name);
		hints->shards = lappend(hints->shards, name);
		MemoryContextSwitchTo(old);
	}
}

static bool
another_shard_answers(const SyncTable *table, const Question *question)
{
	ShardHints *hints = hints_for(table, question->column);

	if (!try_hints(table, hints, question))
		collect_hints(table, hints, question);
	if (hints->shards != NIL)
		return true;
	hash_search(table->set->shard_hints, &hints->column, HASH_REMOVE, NULL);
	return false;
}

bool
another_shard_stores(SyncTable *table, const char *column)
{
	return another_shard_answers(table, &(Question){.column = column});
}

PgType
shared_column_type(SyncTable *table, const Attribute *attribute,
				   const LocalColumn *old, const LocalColumn *new)
{
	PgType common;

	if (!new->type_is_given && (widens(new->type, attribute->type) ||
								is_precedent(old, new, attribute->type)))
		return attribute->type;

	/* The first shard takes an existing table as it is. */
	if (old == NULL && !table_state_has_siblings(table->set->subscription->name,
												 &table->state, 1))
		return attribute->type;
	if (new->type_is_given)
		return new->type;
	if (another_shard_answers(table,
							  &(Question){new->name, new, attribute->type}))
		return attribute->type;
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

	foreach_ptr(List, all,
				table_state_sibling_aliases(table->set->subscription->name,
											&table->state))
	{
		List *aliases = aliases_that_apply(all, def);

		if (list_length(aliases) > list_length(longest))
			longest = aliases;
	}
	if (longest == NIL)
		return;

	/* Store them now: target_lock() reads them from the catalog. */
	table_keep_strings(table, &table->state.column_aliases, longest);
	table_set_shape(table, def);
}

static bool
has_index_on(Oid relid, AttrNumber attribute)
{
	return key_index_choose(relid, bms_make_singleton(attribute)).nkeys > 0;
}

void
shards_ensure_index(const SyncTable *table, Target target)
{
	Attribute *origin =
		table->kind.is_shared
			? attribute_find(target.relid, table->kind.added[ADDED_ORIGIN])
			: NULL;

	if (origin != NULL &&
		get_rel_relkind(target.relid) != RELKIND_FOREIGN_TABLE &&
		!has_index_on(target.relid, origin->number) &&
		table_state_has_siblings(table->set->subscription->name, &table->state,
								 SHARDS_WITHOUT_INDEX))
		helper_index_create(target.owner, target, origin->quoted);
}
