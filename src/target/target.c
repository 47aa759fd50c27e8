/*
 * target.c
 *		The local table of a source table: finding, locking and emptying it.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/heap.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/timestamp.h"

#include "catalog/replaced_targets.h"
#include "common/compat.h"
#include "common/glue.h"
#include "common/planner.h"
#include "target/engine.h"
#include "target/index_builder.h"
#include "target/live_rows.h"
#include "target/locks.h"
#include "target/owner.h"
#include "target/publication.h"
#include "target/target.h"

char *
target_chosen_name(const SyncTable *table)
{
	return quote_qualified_identifier(table->state.target_schema,
									  table->state.target_table);
}

Oid
target_find_by_name(const SyncTable *table)
{
	/* A new shard joins the others, even if their table has been renamed. */
	Oid shared = table->kind.is_shared
					 ? table_state_shared_target(&table->state)
					 : InvalidOid;

	if (OidIsValid(shared))
		return shared;
	return get_relname_relid(
		table->state.target_table,
		get_namespace_oid(table->state.target_schema, true));
}

Target
target_describe(Oid relid)
{
	return (Target){
		relid, relation_owner(relid),
		quote_qualified_identifier(get_namespace_name(get_rel_namespace(relid)),
								   get_rel_name(relid))};
}

/* Checks a partition or child, whose triggers run as the target's owner. */
static void
check_part(Target target, Oid part)
{
	if (!can_become_role(relation_owner(part), target.owner))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("\"%s\", a part of target table %s, has another owner",
					   get_rel_name(part), target.name),
				errhint("Give both the same owner."));
	if (get_rel_persistence(part) != RELPERSISTENCE_PERMANENT)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("target table \"%s\" is unlogged", get_rel_name(part)),
				errdetail("A crash would empty it, while the offset stayed."),
				errhint("Use ALTER TABLE ... SET LOGGED."));
}

void
target_check_writable(const SyncTable *table, Target target)
{
	char kind = get_rel_relkind(target.relid);
	Oid user = table->set->subscription->owner;

	if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE &&
		kind != RELKIND_FOREIGN_TABLE)
		ereport(
			ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg("target %s is not a table", target.name),
			errhint("Rename it, or choose another target in table_options."));
	if (!can_become_role(user, target.owner))
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg(
				"role \"%s\" cannot act as \"%s\", the owner of target table %s",
				GetUserNameFromId(user, false),
				GetUserNameFromId(target.owner, false), target.name),
			errhint("Grant the table's owner to the subscription's owner."));
	if (check_enable_rls(target.relid, target.owner, true) == RLS_ENABLED)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("target table %s forces row-level security on its owner",
					   target.name),
				errhint("Use ALTER TABLE ... NO FORCE ROW LEVEL SECURITY."));
	foreach_oid(part, find_all_inheritors(target.relid, RowExclusiveLock, NULL))
		check_part(target, part);
}

Target
target_lock(SyncTable *table)
{
	Oid relid = table->state.target_oid;
	Target target;

	index_builder_await(relid);
	if (OidIsValid(relid))
		LockRelationOid(relid, RowExclusiveLock);
	if (get_rel_name(relid) == NULL)
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
			errmsg("target table %s has been dropped",
				   target_chosen_name(table)),
			errhint(
				"Use mysql_cdc.resync_table() to make and copy it again, or take it out with mysql_cdc.alter_subscription()."));
	target = target_describe(relid);
	target_check_writable(table, target);
	if (MyBgworkerEntry != NULL)
		engine_join_transaction(relid);

	/* Only the worker may take the exclusive lock that this can need. */
	if (table->set->stream != NULL)
		publication_ensure_identity(target, false);

	/* Another shard's worker may have renamed a column since we last looked. */
	if (table->kind.is_shared)
		table_keep_strings(table, &table->state.column_aliases,
						   table_state_aliases(table->set->subscription->name,
											   table->state.name));
	return target;
}

bool
target_holds_rows(const SyncTable *table, Target target)
{
	LiveRows records = {.kind = &table->kind, .target = target};
	int settings = NewGUCNestLevel();
	bool holds;

	/* The planner expects to meet a row soon, but a new shard has none. */
	if (table->kind.is_shared)
		prefer_index_scans();
	if (table->kind.is_journal)
		holds = records_since_void(&records);
	else
		holds = execute_as(target.owner, "SELECT FROM %s t WHERE %s LIMIT 1",
						   target.name, table->kind.scope) > 0;
	AtEOXact_GUC(false, settings);
	return holds;
}

void
target_delete_where(SyncTable *table, const char *condition)
{
	Target target = target_lock(table);
	TimestampTz time = table->set->transaction
						   ? table->set->transaction->commit_time
						   : GetCurrentTimestamp();

	Assert(!table->kind.is_journal);
	if (table->kind.soft_deletes)
		table->state.copy.rows_merged += execute_as(
			target.owner,
			"UPDATE %s t SET " DELETED_AT_COLUMN " = '%s' WHERE %s AND %s",
			target.name, timestamptz_to_str(time), table->kind.scope,
			condition);
	else
		table->state.copy.rows_merged +=
			execute_as(target.owner, "DELETE FROM %s t WHERE %s AND %s",
					   target.name, table->kind.scope, condition);
}

void
target_empty(SyncTable *table)
{
	Target target = target_lock(table);

	if (table->kind.is_journal)
	{
		LiveRows rows = live_rows(table, target, NULL);

		record_void(&rows, "truncate");
		return;
	}
	if (!target_holds_rows(table, target))
		return;

	/* TRUNCATE refuses a table that a local foreign key points at. */
	if (table->kind.is_plain &&
		heap_truncate_find_FKs(list_make1_oid(target.relid)) == NIL)
	{
		lock_with_views(target.relid);
		execute_as(target.owner, "TRUNCATE %s", target.name);
		replaced_target_note(target.relid);
	}
	else
		target_delete_where(table, "true");
}
