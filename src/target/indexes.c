/*
 * indexes.c
 *		The local counterparts of a source table's indexes.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/relation.h"
#include "catalog/index.h"
#include "catalog/pg_am.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "common/glue.h"
#include "target/indexes.h"
#include "target/owner.h"
#include "value/names.h"

static bool
is_unique(const KeyDef *key)
{
	return key->kind == KEY_PRIMARY || key->kind == KEY_UNIQUE;
}

static bool
is_long(const TableColumn *column)
{
	return largest_size(column) > MAX_BTREE_KEY_BYTES;
}

/* Whether the index does the work of one on those attributes. */
static bool
serves_as(Relation index, List *attributes, bool unique)
{
	Form_pg_index form = index->rd_index;
	ListCell *cell;

	if (index->rd_rel->relam != BTREE_AM_OID || !form->indisvalid ||
		RelationGetIndexPredicate(index) != NIL ||
		form->indnkeyatts < list_length(attributes) ||
		(unique &&
		 (!form->indisunique || form->indnkeyatts > list_length(attributes))))
		return false;
	foreach(cell, attributes)
	{
		if (lfirst_int(cell) == 0 ||
			form->indkey.values[foreach_current_index(cell)] !=
				lfirst_int(cell))
			return false;
	}
	return true;
}

static bool
has_index(Oid relid, const char *name, List *attributes, bool unique)
{
	Relation relation = relation_open(relid, AccessShareLock);
	bool found = false;

	foreach_oid(index_oid, RelationGetIndexList(relation))
	{
		Relation index = index_open(index_oid, AccessShareLock);

		found |= serves_as(index, attributes, unique) ||
				 (strcmp(RelationGetRelationName(index), name) == 0 &&
				  (index->rd_index->indisunique || !unique));
		index_close(index, NoLock);
	}
	relation_close(relation, NoLock);
	return found;
}

bool
indexes_constrain_values(SyncTable *table)
{
	Relation relation = relation_open(target_lock(table).relid, NoLock);
	int constraints = 0;

	foreach_oid(index_oid, RelationGetIndexList(relation))
	{
		Relation index = index_open(index_oid, AccessShareLock);

		constraints +=
			index->rd_index->indisunique || index->rd_index->indisexclusion;
		index_close(index, NoLock);
	}
	relation_close(relation, NoLock);
	return constraints > (table_row_key(table->state.shape) != NULL);
}

static const char *
find_obstacle(Target target, const Binding *binding, const KeyDef *key)
{
	char kind = get_rel_relkind(target.relid);

	if (key->kind == KEY_FULLTEXT)
		return "Use a GIN index on to_tsvector(), and rewrite MATCH ... AGAINST.";
	if (kind == RELKIND_FOREIGN_TABLE)
		return "The target is a foreign table.";
	for (int i = 0; i < key->nparts; i++)
	{
		int column = key->parts[i].column;

		if (column < 0 || binding->def->columns[column].hidden)
			return "It is on an expression.";
		if (binding->columns[column].local == NULL)
			return "One of its columns is excluded.";
		if (binding->columns[column].transform != NULL &&
			key->kind != KEY_PLAIN && key != table_row_key(binding->def))
			return "One of its columns is transformed.";
		if (key->kind == KEY_SPATIAL &&
			binding->columns[column].local->type.oid == BYTEAOID)
			return "PostGIS is not installed.";
	}
	return NULL;
}

/*
 * One part of a key, as SQL.  A unique prefix is cut as on the source, and a
 * value that can outgrow a btree entry is cut or hashed.
 */
static const char *
part_sql(const Attribute *attribute, const TableColumn *column,
		 const KeyDef *key, const KeyPart *part)
{
	Oid type = attribute->type.oid;

	if (key->kind == KEY_SPATIAL ||
		(type != TEXTOID && type != VARCHAROID && type != BYTEAOID))
		return attribute->quoted;
	if (part->prefix > 0 && (is_long(column) || is_unique(key)))
		return psprintf("substr(%s, 1, %u)", attribute->quoted, part->prefix);
	if (part->prefix == 0 && column->type == COLUMN_TEXT && type != BYTEAOID &&
		is_unique(key))
	{
		/* Unlike md5(), these 128 bits follow a collation that ignores case. */
		return psprintf(
			"(int8send(hashtextextended(%s, 0)) || int8send(hashtextextended(%s, 1)))",
			attribute->quoted, attribute->quoted);
	}
	if (part->prefix == 0 && column->type == COLUMN_TEXT)
		return psprintf("md5(%s)", attribute->quoted);
	return attribute->quoted;
}

static char *
index_name(Target target, const KeyDef *key, const char *suffix)
{
	return local_name(psprintf("%s_%s%s", to_utf8(get_rel_name(target.relid)),
							   key->name, suffix),
					  false);
}

/* If the name is taken, PostgreSQL chooses another. */
static char *
create_sql(Target target, const char *name, bool unique, const char *columns)
{
	return psprintf("CREATE %sINDEX %s ON %s %s", unique ? "UNIQUE " : "",
					get_relname_relid(name, get_rel_namespace(target.relid))
						? ""
						: quote_identifier(name),
					target.name, columns);
}

/*
 * MySQL finds "path = ..." through an index on a prefix of it, but PostgreSQL
 * does not use one on substr() for that.  Returns the method and columns of an
 * index that it does use.  A hash index takes values of any length.
 */
static char *
lookup_columns(const Binding *binding, const KeyDef *key)
{
	StringInfo columns = makeStringInfo();

	for (int i = 0; i < key->nparts; i++)
	{
		int column = key->parts[i].column;
		const char *name = binding->columns[column].local->quoted;

		if (is_long(&binding->def->columns[column]))
			return psprintf("USING hash (%s)", name);
		append_item(columns, name);
	}
	return psprintf("(%s)", columns->data);
}

IndexPlan
index_plan(const SyncTable *table, Target target, const Binding *binding,
		   const KeyDef *key)
{
	IndexPlan plan = {.obstacle = find_obstacle(target, binding, key)};
	const char *origin = table->kind.added[ADDED_ORIGIN];
	char *name = index_name(target, key, "");
	StringInfo columns = makeStringInfo();
	List *attributes = NIL;
	List *parts = NIL;
	bool is_cut;

	if (plan.obstacle != NULL)
		return plan;
	for (int i = 0; i < key->nparts; i++)
	{
		int column = key->parts[i].column;
		const Attribute *attribute = binding->columns[column].local;
		const char *part = part_sql(attribute, &binding->def->columns[column],
									key, &key->parts[i]);

		parts = lappend(parts, (char *) part);
		append_item(columns, key->parts[i].descending
								 ? psprintf("%s DESC", part)
								 : part);
		attributes = lappend_int(
			attributes, part == attribute->quoted ? attribute->number : 0);
	}
	if (origin != NULL && is_unique(key))
	{
		const Attribute *attribute = attribute_get(target.relid, origin);

		parts = lappend(parts, (char *) attribute->quoted);
		append_item(columns, attribute->quoted);
		attributes = lappend_int(attributes, attribute->number);
	}

	if (has_index(target.relid, name, attributes, is_unique(key)))
		return plan;
	if (is_unique(key) &&
		get_rel_relkind(target.relid) == RELKIND_PARTITIONED_TABLE)
		return (IndexPlan){
			.obstacle =
				"The target is partitioned, which limits its unique indexes."};

	is_cut = list_member_int(attributes, 0);
	if (is_cut && key->nparts == 1 && !is_unique(key))
		return (IndexPlan){.sql = create_sql(target, name, false,
											 lookup_columns(binding, key))};
	plan.unique_parts = is_unique(key) ? parts : NIL;
	plan.sql = create_sql(
		target, name, is_unique(key),
		psprintf("%s(%s)%s", key->kind == KEY_SPATIAL ? "USING gist " : "",
				 columns->data,
				 is_unique(key) && table->kind.soft_deletes
					 ? " WHERE " DELETED_AT_COLUMN " IS NULL"
					 : ""));
	if (is_cut)
		plan.sql =
			psprintf("%s; %s", plan.sql,
					 create_sql(target, index_name(target, key, "_lookup"),
								false, lookup_columns(binding, key)));
	return plan;
}

const char *
indexes_next_lacking(SyncTable *table, int *next_key)
{
	const TableDef *def = table->state.shape;
	const char *sql = NULL;
	Target target;
	Binding *binding;

	if (!table->set->subscription->build_indexes || table->kind.is_journal)
		return NULL;
	target = target_lock(table);
	binding = binding_create(layout_build(table, def), target.relid);
	while (sql == NULL && *next_key < def->nkeys)
	{
		const KeyDef *key = &def->keys[(*next_key)++];

		if (!is_unique(key))
			sql = index_plan(table, target, binding, key).sql;
	}
	return sql;
}

void
indexes_build_plain(SyncTable *table)
{
	const char *sql;
	int next_key = 0;

	if (table->state.copy.state != COPY_DONE)
		return;
	while ((sql = indexes_next_lacking(table, &next_key)) != NULL)
		execute_as(relation_owner(table->state.target_oid), "%s", sql);
}
