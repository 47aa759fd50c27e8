/*
 * merge.c
 *		Staging tables, and moving their rows into a target.
 *
 * A table that is copied again is collected in a staging table, and readers
 * see the target's old rows until the merge commits.  The merge writes only
 * the rows that differ, so extra local columns keep their values.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "target/key_index.h"
#include "write/merge.h"
#include "target/owner.h"
#include "catalog/access.h"

/* The pieces of SQL for a target "t" and a table of new rows "s". */
typedef struct MergeSql
{
	StringInfoData names;
	StringInfoData old_values;
	StringInfoData new_values;
	StringInfoData same_key;
	int count;
} MergeSql;

Oid
staging_create(const Layout *layout, Oid owner)
{
	static uint32 counter = 0;
	Oid schema = get_namespace_oid("mysql_cdc", false);
	ObjectAddress catalog = {RelationRelationId,
							 get_relname_relid("subscription_tables", schema),
							 0};
	ObjectAddress staging = {RelationRelationId, InvalidOid, 0};
	StringInfoData columns;
	char *name;

	do
		name = psprintf("staging_%d_%u", MyProcPid, ++counter);
	while (OidIsValid(get_relname_relid(name, schema)));

	initStringInfo(&columns);
	for (int i = 0; i < layout->def->ncolumns; i++)
	{
		if (layout->columns[i].name != NULL)
			appendStringInfo(&columns, "%s%s %s", columns.len ? ", " : "",
							 quote_identifier(layout->columns[i].name),
							 type_sql(layout->columns[i].type));
	}
	execute_as(catalog_owner(), "CREATE TABLE mysql_cdc.%s (%s)", name,
			   columns.data);
	staging.objectId = get_relname_relid(name, schema);
	key_index_ensure(target_describe(staging.objectId), layout, NULL, true);
	execute_as(catalog_owner(), "ALTER TABLE mysql_cdc.%s OWNER TO %s", name,
			   quote_identifier(GetUserNameFromId(owner, false)));

	/* So that DROP EXTENSION takes it along. */
	recordDependencyOn(&staging, &catalog, DEPENDENCY_AUTO);
	CommandCounterIncrement();
	return staging.objectId;
}

Oid
staging_from_target(Sync *sync, SyncTable *table)
{
	Target target = target_lock(sync, table);
	Layout *layout = layout_build(sync, table, table->state.shape);
	StringInfoData values;
	Oid staging;

	initStringInfo(&values);
	for (int i = 0; i < layout->def->ncolumns; i++)
	{
		Attribute *attribute =
			layout->columns[i].name
				? attribute_get(target.relid, layout->columns[i].name)
				: NULL;

		if (attribute == NULL)
			continue;
		layout->columns[i].type = attribute->type;
		appendStringInfo(&values, "%s%s", values.len ? ", " : "",
						 quote_identifier(attribute->name));
	}
	staging = staging_create(layout, target.owner);
	execute_as(target.owner, "INSERT INTO %s SELECT %s FROM %s t WHERE %s",
			   target_describe(staging).name, values.data, target.name,
			   target_scope(sync, table));
	return staging;
}

void
staging_drop(Oid relid)
{
	ObjectAddress staging = {RelationRelationId, relid, 0};

	performDeletion(&staging, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
}

static void
add_to_merge(MergeSql *sql, const Attribute *attribute, const char *value,
			 bool in_key)
{
	const char *separator = sql->count++ ? ", " : "";
	const char *name = quote_identifier(attribute->name);

	appendStringInfo(&sql->names, "%s%s", separator, name);
	appendStringInfo(&sql->old_values, "%st.%s", separator, name);
	appendStringInfo(&sql->new_values, "%s%s", separator, value);
	if (in_key)
		appendStringInfo(
			&sql->same_key, " AND %s",
			equality_sql(psprintf("t.%s", name), value, attribute->type.oid));
}

static MergeSql
describe_merge(Sync *sync, SyncTable *table, const Layout *layout, Oid target,
			   Oid rows)
{
	MergeSql sql = {0};

	initStringInfo(&sql.names);
	initStringInfo(&sql.old_values);
	initStringInfo(&sql.new_values);
	initStringInfo(&sql.same_key);
	appendStringInfoString(&sql.same_key, layout->key ? "true" : "false");
	for (int i = 0; i < layout->def->ncolumns; i++)
	{
		const LocalColumn *column = &layout->columns[i];
		Attribute *attribute =
			column->name ? attribute_get(target, column->name) : NULL;

		/* Without a length, a cast cannot cut a value that does not fit. */
		if (attribute != NULL && !attribute->generated)
			add_to_merge(&sql, attribute,
						 psprintf("s.%s::%s",
								  quote_identifier(
									  attribute_get(rows, column->name)->name),
								  type_sql((PgType){attribute->type.oid, -1})),
						 column->in_key);
	}
	if (table->options.origin_column != NULL)
	{
		Attribute *origin = attribute_get(target, table->options.origin_column);

		add_to_merge(&sql, origin,
					 psprintf("%s::%s",
							  quote_literal_cstr(target_origin(sync, table)),
							  type_sql(origin->type)),
					 true);
	}
	if (table->options.mode == MODE_SOFT_DELETE)
	{
		Attribute *deleted_at = attribute_get(target, DELETED_AT_COLUMN);

		add_to_merge(&sql, deleted_at,
					 psprintf("NULL::%s", type_sql(deleted_at->type)), false);
	}
	return sql;
}

static int
count_columns(Oid relid)
{
	Relation relation = relation_open(relid, AccessShareLock);
	int count = 0;

	for (int i = 0; i < RelationGetDescr(relation)->natts; i++)
		count += !TupleDescAttr(RelationGetDescr(relation), i)->attisdropped;
	relation_close(relation, NoLock);
	return count;
}

void
merge_rows(Sync *sync, SyncTable *table, const Layout *layout, Oid rows)
{
	Target target = target_lock(sync, table);
	const char *from = target_describe(rows).name;
	MergeSql sql = describe_merge(sync, table, layout, target.relid, rows);
	char *identical = psprintf("record_image_eq(ROW(%s), ROW(%s))",
							   sql.old_values.data, sql.new_values.data);

	/*
	 * An update can pass through a duplicate in a local unique index, so it is
	 * used only where deleting the row would lose something.
	 */
	bool update = table->options.mode == MODE_SOFT_DELETE ||
				  count_columns(target.relid) > sql.count;

	if (relation_owner(rows) != target.owner)
		execute_as(relation_owner(rows), "GRANT SELECT ON %s TO %s", from,
				   quote_identifier(GetUserNameFromId(target.owner, false)));
	execute_as(relation_owner(rows), "ANALYZE %s", from);
	target_delete_where(
		sync, table,
		psprintf("NOT EXISTS (SELECT FROM %s s WHERE %s AND %s)", from,
				 sql.same_key.data, update ? "true" : identical));
	if (update)
		execute_as(
			target.owner,
			"UPDATE %s t SET (%s) = ROW(%s) FROM %s s WHERE %s AND NOT %s",
			target.name, sql.names.data, sql.new_values.data, from,
			sql.same_key.data, identical);
	execute_as(
		target.owner,
		"INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %s FROM %s s WHERE NOT EXISTS (SELECT FROM %s t WHERE %s)",
		target.name, sql.names.data, sql.new_values.data, from, target.name,
		sql.same_key.data);
}
