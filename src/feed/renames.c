/*
 * renames.c
 *		Finding the source column that a declared name stands for.
 *
 * The row's own time decides.  The name means the column that has it then; or
 * else the one that last had it, unless that was dropped; or else the one that
 * is next given it.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "common/compat.h"
#include "common/table_hash.h"
#include "feed/binding.h"
#include "feed/renames.h"

struct Renames
{
	SchemaHistory *history;
	const Position *since;
	const Slot *slot;

	/* ColumnAliases for the names that were searched for since the last DDL. */
	MemoryContext context;
	List *found;
};

Renames *
renames_create(SchemaHistory *history, const Position *since, const Slot *slot)
{
	Renames *renames = palloc0(sizeof(Renames));

	renames->history = history;
	renames->since = since;
	renames->slot = slot;
	renames->context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc renames", ALLOCSET_SMALL_SIZES);
	return renames;
}

void
renames_invalidate(Renames *renames)
{
	MemoryContextReset(renames->context);
	renames->found = NIL;
}

static const ColumnAlias *
find_alias(List *aliases, TableName table, const char *name)
{
	foreach_ptr(ColumnAlias, alias, aliases)
		if (table_name_equal(alias->table, table) &&
			name_equal(alias->former, name))
			return alias;
	return NULL;
}

static bool
any_has_column(List *definitions, TableName table, const char *name)
{
	foreach_ptr(TableDef, definition, definitions)
		if (table_name_equal(definition->name, table) &&
			find_visible_column(definition, name) >= 0)
			return true;
	return false;
}

/* What the column that last had the name is called now, or NULL. */
static const char *
later_name(const Renames *renames, TableName table, const char *name,
		   const Position *at)
{
	const Slot *slot = renames->slot;
	const ColumnAlias *alias = find_alias(
		history_column_aliases(renames->history, table, at, renames->since,
							   slot ? slot->stored.aliases : NIL),
		table, name);

	/* A slot that was moved back may lack an alias that the log still has. */
	if (alias == NULL && slot != NULL &&
		!any_has_column(slot->definitions, table, name) &&
		any_has_column(slot_past_definitions(slot), table, name))
		alias = find_alias(
			history_column_aliases(renames->history, table, at, NULL, NIL),
			table, name);
	return alias ? alias->current : NULL;
}

static const ColumnAlias *
search_log(Renames *renames, const TableDef *table, const char *name,
		   const Position *at)
{
	MemoryContext old = MemoryContextSwitchTo(renames->context);
	ColumnAlias *alias = palloc(sizeof(ColumnAlias));

	alias->table = table_name_copy(table->name);
	alias->former = pstrdup(name);
	alias->current = later_name(renames, alias->table, name, at);
	if (alias->current == NULL ||
		find_visible_column(table, alias->current) < 0)
		alias->current = history_earlier_column_name(renames->history,
													 alias->table, name, at);
	renames->found = lappend(renames->found, alias);
	MemoryContextSwitchTo(old);
	return alias;
}

int
renames_find_column(Renames *renames, const TableDef *table, const char *name,
					const Position *at)
{
	int column = find_visible_column(table, name);
	const ColumnAlias *alias;

	if (column >= 0)
		return column;
	alias = find_alias(renames->found, table->name, name);
	if (alias == NULL)
		alias = search_log(renames, table, name, at);
	return alias->current ? find_visible_column(table, alias->current) : -1;
}

bool
renames_name_is_reused(const Renames *renames, const TableChange *change,
					   const char *name, const Position *at)
{
	int column = find_visible_column(change->after, name);
	int holder = find_visible_column(change->before, name);
	const ColumnAlias *alias;

	if (column < 0)
		return false;
	if (holder >= 0)
		return holder != change->origins[column].old_column;
	alias = find_alias(history_aliases_before_ddl(
						   renames->history, change->name, at, renames->since,
						   renames->slot ? renames->slot->stored.aliases : NIL),
					   change->name, name);
	return alias != NULL &&
		   (alias->current == NULL ||
			find_visible_column(change->before, alias->current) !=
				change->origins[column].old_column);
}
