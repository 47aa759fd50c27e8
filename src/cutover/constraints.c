/*
 * constraints.c
 *		The cutover's indexes and foreign keys.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_constraint.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "cutover/action.h"
#include "target/indexes.h"
#include "value/names.h"

void
plan_indexes(Cutover *cutover, const CutTable *table)
{
	static const char *const kinds[] = {[KEY_PRIMARY] = "primary key",
										[KEY_UNIQUE] = "unique index",
										[KEY_PLAIN] = "index",
										[KEY_FULLTEXT] = "full-text index",
										[KEY_SPATIAL] = "spatial index"};

	for (int i = 0; i < table->def->nkeys; i++)
	{
		const KeyDef *key = &table->def->keys[i];
		IndexPlan index =
			index_plan(table->table, table->target, table->binding, key);

		if (index.obstacle != NULL)
			cutover_leave(cutover, table, key->name, kinds[key->kind],
						  index.obstacle);
		else
			cutover_add(cutover, table, key->name, kinds[key->kind], index.sql);
	}
}

static const CutTable *
find_table(const Cutover *cutover, TableName name)
{
	SyncTable *wanted = tables_find(cutover->tables, name);

	foreach_ptr(CutTable, table, cutover->cut_tables)
	{
		if (table->table == wanted)
			return table;
	}
	return NULL;
}

/* The numbers of the parent's columns; -1 for one that it does not have. */
static List *
parent_columns(const ForeignKeyDef *key, const TableDef *parent)
{

	List *columns = NIL;

	for (int i = 0; i < key->ncolumns; i++)
		columns = lappend_int(columns, referenced_column(key, i, parent));
	return columns;
}

/* PostgreSQL needs a unique index on them, where MySQL takes any index. */
static bool
are_unique(const CutTable *parent, List *columns)
{
	for (int i = 0; i < parent->def->nkeys; i++)
	{
		const KeyDef *key = &parent->def->keys[i];
		bool same =
			key->kind <= KEY_UNIQUE && key->nparts == list_length(columns);

		for (int j = 0; same && j < key->nparts; j++)
			same = key->parts[j].prefix == 0 &&
				   list_member_int(columns, key->parts[j].column);
		if (same &&
			!index_plan(parent->table, parent->target, parent->binding, key)
				 .obstacle)
			return true;
	}
	return false;
}

/* NULL if one of the columns is not stored as the source has it. */
static char *
column_list(const CutTable *table, List *columns)
{
	StringInfo list = makeStringInfo();

	foreach_int(column, columns)
	{
		const Attribute *local = table->binding->columns[column].local;

		if (local == NULL || table->binding->columns[column].transform != NULL)
			return NULL;
		append_item(list, local->quoted);
	}
	return list->data;
}

static bool
holds_only_live_rows_of_one_table(const CutTable *table)
{
	return table->table->kind.is_plain &&
		   get_rel_relkind(table->target.relid) != RELKIND_FOREIGN_TABLE;
}

static const char *
find_obstacle(const CutTable *child, const CutTable *parent,
			  const ForeignKeyDef *key)
{
	if (parent == NULL)
		return "Its parent table is not subscribed.";
	if (!holds_only_live_rows_of_one_table(child) ||
		!holds_only_live_rows_of_one_table(parent))
		return "One of the two targets merges shards, keeps deleted rows or is foreign.";
	if (parent->table->options.filter != NULL)
		return "Its parent table is filtered.";
	if (!are_unique(parent, parent_columns(key, parent->def)))
		return "The parent's columns have no unique index.";
	return NULL;
}

static void
plan_foreign_key(Cutover *cutover, const CutTable *child,
				 const ForeignKeyDef *key)
{
	static const char *const actions[] = {[ACTION_RESTRICT] = "RESTRICT",
										  [ACTION_CASCADE] = "CASCADE",
										  [ACTION_SET_NULL] = "SET NULL"};
	const CutTable *parent = find_table(cutover, key->parent);
	const char *obstacle = find_obstacle(child, parent, key);
	char *name =
		local_name(key->name, cutover->tables->subscription->lowercase_names);
	List *columns = NIL;

	for (int i = 0; i < key->ncolumns; i++)
		columns = lappend_int(columns, key->columns[i]);
	if (obstacle == NULL &&
		(column_list(child, columns) == NULL ||
		 column_list(parent, parent_columns(key, parent->def)) == NULL))
		obstacle = "One of its columns is excluded or transformed.";

	if (obstacle != NULL)
		cutover_leave(cutover, child, key->name, "foreign key", obstacle);
	else if (OidIsValid(
				 get_relation_constraint_oid(child->target.relid, name, true)))
		cutover_add(cutover, child, key->name, "foreign key", NULL);
	else
		cutover_add(
			cutover, child, key->name, "foreign key",
			psprintf(
				"ALTER TABLE %s ADD CONSTRAINT %s FOREIGN KEY (%s) REFERENCES %s (%s) ON UPDATE %s ON DELETE %s",
				child->target.name, quote_identifier(name),
				column_list(child, columns), parent->target.name,
				column_list(parent, parent_columns(key, parent->def)),
				actions[key->on_update], actions[key->on_delete]));
}

void
plan_foreign_keys(Cutover *cutover, const CutTable *table)
{
	for (int i = 0; i < table->def->nforeign_keys; i++)
		plan_foreign_key(cutover, table, &table->def->foreign_keys[i]);
}
