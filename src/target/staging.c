/*
 * staging.c
 *		Staging tables, which hold rows on their way into a target.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "storage/bufmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/access.h"
#include "target/key_index.h"
#include "target/live_rows.h"
#include "target/owner.h"
#include "target/publication.h"
#include "target/staging.h"

Oid
staging_create(const Layout *layout, Oid owner)
{
	static uint32 counter = 0;
	Oid schema = get_namespace_oid("mysql_cdc", false);
	ObjectAddress catalog = {RelationRelationId,
							 get_relname_relid("subscription_tables", schema),
							 0};
	ObjectAddress staging = {RelationRelationId, InvalidOid, 0};

	char *name;

	do
		name = psprintf("staging_%d_%u", MyProcPid, ++counter);
	while (OidIsValid(get_relname_relid(name, schema)));

	/* Only an unlogged table is left out of a publication FOR ALL TABLES. */
	execute_as(catalog_owner(), "CREATE %sTABLE mysql_cdc.%s (%s)",
			   publication_may_take_new_table() ? "UNLOGGED " : "", name,
			   layout_sql(layout, false)->data);
	staging.objectId = get_relname_relid(name, schema);
	revoke_default_privileges(staging.objectId);
	key_index_ensure(target_describe(staging.objectId), layout, NULL, true);
	publication_ensure_identity(target_describe(staging.objectId), true);
	execute_as(catalog_owner(), "ALTER TABLE mysql_cdc.%s OWNER TO %s", name,
			   quote_identifier(GetUserNameFromId(owner, false)));

	/* So that DROP EXTENSION takes it along. */
	recordDependencyOn(&staging, &catalog, DEPENDENCY_AUTO);
	CommandCounterIncrement();
	return staging.objectId;
}

static void
insert_live_rows(Oid staging, const LiveRows *rows, const char *condition)
{
	execute_as(rows->target.owner, "INSERT INTO %s (%s) SELECT %s FROM %s",
			   target_describe(staging).name,
			   binding_names(
				   binding_create(binding_local_layout(rows->binding), staging),
				   "", false),
			   binding_names(rows->binding, "t.", false),
			   live_rows_sql(rows, condition));
}

Oid
staging_from_target(SyncTable *table)
{
	Target target = target_lock(table);
	Binding *binding =
		binding_create(layout_build(table, table->state.shape), target.relid);
	Oid staging = staging_create(binding_local_layout(binding), target.owner);
	LiveRows rows = live_rows(table, target, binding);

	insert_live_rows(staging, &rows, "true");
	return staging;
}

/*
 * A change in the log has the whole row, so the journal is right about its key,
 * whatever it held before.  A cascade's record is only as right as the record
 * that it was made from, so cascades act on the staging table themselves.
 */
void
staging_catch_up(SyncTable *table, Oid staging)
{
	Target target = target_lock(table);
	Binding *binding =
		binding_create(layout_build(table, table->state.shape), target.relid);
	LiveRows rows = live_rows(table, target, binding);
	char *changed =
		psprintf("SELECT %s FROM %s t WHERE %s AND t._id > " INT64_FORMAT
				 " AND t._found_by = 'log'",
				 binding_names(binding, "t.", true), target.name,
				 table->kind.scope, table->state.copy.last_record);

	execute_as(target.owner, "ANALYZE %s", target.name);

	/* Without a key, any change has made the copy start over. */
	if (!binding->keyed)
		return;
	execute_as(
		target.owner, "DELETE FROM %s o WHERE (%s) IN (%s)",
		target_describe(staging).name,
		binding_names(binding_create(binding->layout, staging), "o.", true),
		changed);
	insert_live_rows(
		staging, &rows,
		psprintf("(%s) IN (%s)", binding_names(binding, "t.", true), changed));
}

Oid
index_creator(Target table)
{
	return get_rel_namespace(table.relid) ==
				   get_namespace_oid("mysql_cdc", false)
			   ? catalog_owner()
			   : table.owner;
}

bool
staging_may_be_lost(const SyncTable *table)
{
	Oid relid = table_state_staging(&table->state);
	Relation staging;
	bool is_empty;

	if (!OidIsValid(relid) ||
		get_rel_persistence(relid) != RELPERSISTENCE_UNLOGGED)
		return false;
	staging = relation_open(relid, AccessShareLock);
	is_empty = RelationGetNumberOfBlocks(staging) == 0;
	relation_close(staging, AccessShareLock);
	return is_empty;
}

void
staging_drop(Oid relid)
{
	ObjectAddress staging = {RelationRelationId, relid, 0};

	performDeletion(&staging, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
}
