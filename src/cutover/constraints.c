/*
 * constraints.c
 *		The cutover's indexes and foreign keys.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_type.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "cutover/claims.h"
#include "target/indexes.h"
#include "value/names.h"

void
plan_indexes(Cutover *cutover, const CutTable *table)
{
	static const char *const kinds[] = {[KEY_PRIMARY] = "primary key",
										[KEY_UNIQUE] = "unique index",
										[KEY_PLAIN] = "index",
										[KEY_SPATIAL] = "spatial index"};

	for (int i = 0; i < table->def->nkeys; i++)
	{
		const KeyDef *key = &table->def->keys[i];
		IndexPlan index;

		/* plan_expressions() takes these. */
		if (key->kind == KEY_FULLTEXT || key_is_functional(table->def, key))
			continue;
		index = index_plan(table->table, table->target, table->binding, key);
		if (index.obstacle != NULL)
			cutover_leave(cutover, table, key->name, kinds[key->kind],
						  index.obstacle);
		else
		{
			CutoverAction *action = cutover_add(cutover, table, key->name,
												kinds[key->kind], index.sql);

			action->phase = PHASE_INDEXES;
			if (index.unique_parts != NIL)
				action->offenders =
					rows_with_duplicates(table, index.unique_parts,
										 table->table->kind.soft_deletes
											 ? DELETED_AT_COLUMN " IS NULL"
											 : "true");
		}
	}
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
		IndexPlan index;

		for (int j = 0; same && j < key->nparts; j++)
			same = key->parts[j].prefix == 0 &&
				   list_member_int(columns, key->parts[j].column);
		if (!same)
			continue;
		if (!OidIsValid(parent->target.relid))
			return true;
		index = index_plan(parent->table, parent->target, parent->binding, key);
		if (!index.obstacle && (parent->was_created || index.sql == NULL))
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

static bool
is_integer_type(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID;
}

/* Describes the key that we would add.  False if its types do not compare. */
static bool
describe_key(const CutTable *child, const CutTable *parent,
			 const ForeignKeyDef *key, LocalKey *local)
{
	bool comparable = true;

	*local = (LocalKey){.child = child->target.relid,
						.parent = parent->target.relid,
						.ncolumns = Min(key->ncolumns, INDEX_MAX_KEYS)};
	for (int i = 0; i < local->ncolumns; i++)
	{
		const Attribute *from = child->binding->columns[key->columns[i]].local;
		const Attribute *to =
			parent->binding->columns[referenced_column(key, i, parent->def)]
				.local;

		local->child_columns[i] = from->number;
		local->parent_columns[i] = to->number;
		local->parent_equals_child[i] =
			lookup_type_cache(to->type.oid, TYPECACHE_EQ_OPR)->eq_opr;
		if (is_integer_type(from->type.oid) && is_integer_type(to->type.oid))
			local->parent_equals_child[i] =
				lookup_type_cache(INT8OID, TYPECACHE_EQ_OPR)->eq_opr;
		else
			comparable &= OidIsValid(local->parent_equals_child[i]) &&
						  can_coerce_type(1, &from->type.oid, &to->type.oid,
										  COERCION_IMPLICIT);
	}
	return comparable;
}

/* Whether the child has a key on those columns, under whatever name. */
static bool
has_key(const LocalKey *wanted)
{
	foreach_ptr(LocalKey, key, local_keys_of(wanted->child))
	{
		bool same = key->child == wanted->child &&
					key->parent == wanted->parent &&
					key->ncolumns == wanted->ncolumns;

		for (int i = 0; same && i < key->ncolumns; i++)
			same = key->child_columns[i] == wanted->child_columns[i] &&
				   key->parent_columns[i] == wanted->parent_columns[i];
		if (same)
			return true;
	}
	return false;
}

static void
plan_foreign_key(Cutover *cutover, const CutTable *child,
				 const ForeignKeyDef *key)
{
	static const char *const actions[] = {[ACTION_RESTRICT] = "RESTRICT",
										  [ACTION_CASCADE] = "CASCADE",
										  [ACTION_SET_NULL] = "SET NULL"};
	const CutTable *parent = cutover_find_table(cutover, key->parent);
	const char *obstacle = find_obstacle(child, parent, key);
	char *name =
		local_name(key->name, cutover->tables->subscription->lowercase_names);
	List *columns = NIL;
	LocalKey local;
	CutoverAction *action;

	for (int i = 0; i < key->ncolumns; i++)
		columns = lappend_int(columns, key->columns[i]);
	if (obstacle == NULL &&
		(column_list(child, columns) == NULL ||
		 column_list(parent, parent_columns(key, parent->def)) == NULL))
		obstacle = "One of its columns is excluded or transformed.";
	if (obstacle == NULL && !describe_key(child, parent, key, &local))
		obstacle =
			"Its columns and the parent's have types that do not compare.";

	/* In a forecast, a target that is still to come will get the key. */
	if (obstacle == NULL &&
		(!OidIsValid(local.child) || has_key(&local) ||
		 OidIsValid(get_relation_constraint_oid(local.child, name, true))))
	{
		cutover_add(cutover, child, key->name, "foreign key", NULL);
		return;
	}
	if (obstacle == NULL && !child->was_created)
		obstacle = "The table has no foreign key on its columns.";
	if (obstacle != NULL)
	{
		cutover_leave(cutover, child, key->name, "foreign key", obstacle);
		return;
	}
	action = cutover_add(
		cutover, child, key->name, "foreign key",
		psprintf(
			"ALTER TABLE %s ADD CONSTRAINT %s FOREIGN KEY (%s) REFERENCES %s (%s) ON UPDATE %s ON DELETE %s",
			child->target.name, quote_identifier(name),
			column_list(child, columns), parent->target.name,
			column_list(parent, parent_columns(key, parent->def)),
			actions[key->on_update], actions[key->on_delete]));
	action->phase = PHASE_FOREIGN_KEYS;
	action->offenders = rows_without_parent(&local);
}

void
plan_foreign_keys(Cutover *cutover, const CutTable *table)
{
	for (int i = 0; i < table->def->nforeign_keys; i++)
		plan_foreign_key(cutover, table, &table->def->foreign_keys[i]);
}
