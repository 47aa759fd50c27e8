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
 * Appends one part of a key.  A value that can outgrow a btree entry is cut or
 * hashed; returns whether that made the part an expression.
 */
static bool
append_part(StringInfo sql, const Attribute *attribute,
			const TableColumn *column, const KeyDef *key, const KeyPart *part)
{
	const char *name = attribute->quoted;
	Oid type = attribute->type.oid;
	bool is_long = largest_size(column) > MAX_BTREE_KEY_BYTES;
	bool cut = key->kind != KEY_SPATIAL &&
			   (type == TEXTOID || type == VARCHAROID || type == BYTEAOID) &&
			   (part->prefix > 0 ? is_long || is_unique(key)
								 : column->type == COLUMN_TEXT);

	if (!cut)
		appendStringInfoString(sql, name);
	else if (part->prefix > 0)
		appendStringInfo(sql, "substr(%s, 1, %u)", name, part->prefix);
	else
		appendStringInfo(sql, "md5(%s)", name);
	if (part->descending)
		appendStringInfoString(sql, " DESC");
	return cut;
}

IndexPlan
index_plan(const SyncTable *table, Target target, const Binding *binding,
		   const KeyDef *key)
{
	const char *obstacle = find_obstacle(target, binding, key);
	const char *origin = table->kind.added[ADDED_ORIGIN];
	char *name = local_name(
		psprintf("%s_%s", to_utf8(get_rel_name(target.relid)), key->name),
		false);
	List *attributes = NIL;
	StringInfoData parts;

	if (obstacle != NULL)
		return (IndexPlan){NULL, obstacle};
	initStringInfo(&parts);
	for (int i = 0; i < key->nparts; i++)
	{
		int column = key->parts[i].column;
		const Attribute *attribute = binding->columns[column].local;
		bool cut;

		appendStringInfoString(&parts, i ? ", " : "");
		cut = append_part(&parts, attribute, &binding->def->columns[column],
						  key, &key->parts[i]);
		attributes = lappend_int(attributes, cut ? 0 : attribute->number);
	}
	if (origin != NULL && is_unique(key))
	{
		appendStringInfo(&parts, ", %s", quote_identifier(origin));
		attributes = lappend_int(attributes,
								 attribute_get(target.relid, origin)->number);
	}

	if (has_index(target.relid, name, attributes, is_unique(key)))
		return (IndexPlan){0};
	if (is_unique(key) &&
		get_rel_relkind(target.relid) == RELKIND_PARTITIONED_TABLE)
		return (IndexPlan){
			NULL,
			"The target is partitioned, which limits its unique indexes."};
	return (IndexPlan){
		psprintf("CREATE %sINDEX %s ON %s %s(%s)%s",
				 is_unique(key) ? "UNIQUE " : "",
				 get_relname_relid(name, get_rel_namespace(target.relid))
					 ? ""
					 : quote_identifier(name),
				 target.name, key->kind == KEY_SPATIAL ? "USING gist " : "",
				 parts.data,
				 is_unique(key) && table->kind.soft_deletes
					 ? " WHERE " DELETED_AT_COLUMN " IS NULL"
					 : ""),
		NULL};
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
