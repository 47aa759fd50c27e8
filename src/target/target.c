/*
 * target.c
 *		The local table of a source table: finding, making and emptying it.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/catalog.h"
#include "catalog/heap.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/timestamp.h"

#include "target/key_index.h"
#include "target/leftover.h"
#include "target/owner.h"
#include "reshape/reshape.h"
#include "target/target.h"
#include "catalog/kept_targets.h"
#include "common/compat.h"
#include "common/glue.h"
#include "value/names.h"

/* Room on each page lets most updates stay there and spare the indexes. */
#define TARGET_FILLFACTOR 90

static char *
chosen_name(const SyncTable *table)
{
	return quote_qualified_identifier(table->state.target_schema,
									  table->state.target_table);
}

static Oid
find_by_name(const SyncTable *table)
{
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

/* Its triggers run with the rights of whoever writes through the target. */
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

static void
check_writable(Sync *sync, Target target)
{
	char kind = get_rel_relkind(target.relid);
	Oid user = sync->subscription->owner;
	ListCell *cell;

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
	foreach(cell, find_all_inheritors(target.relid, RowExclusiveLock, NULL))
		check_part(target, lfirst_oid(cell));
}

/* Another shard's worker may have renamed a column since we last looked. */
static void
refresh_aliases(Sync *sync, SyncTable *table)
{
	sync_keep_strings(
		table, &table->state.column_aliases,
		table_state_aliases(sync->subscription->name, table->state.name));
}

Target
target_lock(Sync *sync, SyncTable *table)
{
	Oid relid = table->state.target_oid;
	Target target;

	if (OidIsValid(relid))
		LockRelationOid(relid, RowExclusiveLock);
	if (get_rel_name(relid) == NULL)
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
			errmsg("target table %s has been dropped", chosen_name(table)),
			errhint(
				"Use mysql_cdc.resync_table() to make and copy it again, or take it out with mysql_cdc.alter_subscription()."));
	target = target_describe(relid);
	check_writable(sync, target);
	if (table->options.origin_column != NULL)
		refresh_aliases(sync, table);
	return target;
}

void
target_choose_name(Sync *sync, SyncTable *table)
{
	const Subscription *subscription = sync->subscription;
	const char *schema = table->options.target_schema
							 ? table->options.target_schema
							 : subscription->target_schema;
	const char *name = table->options.target_table;

	if (schema == NULL)
		schema = local_name(table->state.name.database,
							subscription->lowercase_names);
	if (name == NULL)
		name =
			local_name(table->state.name.table, subscription->lowercase_names);
	if (IsReservedName(schema) || strcmp(schema, "mysql_cdc") == 0 ||
		strcmp(schema, "information_schema") == 0)
		ereport(ERROR, errcode(ERRCODE_RESERVED_NAME),
				errmsg("schema \"%s\" cannot hold the target of %s", schema,
					   table_name_label(table->state.name)),
				errhint("Choose another target_schema."));
	table->state.target_schema = MemoryContextStrdup(table->context, schema);
	table->state.target_table = MemoryContextStrdup(table->context, name);
}

char *
target_origin(Sync *sync, const SyncTable *table)
{
	return psprintf("%s.%s.%s", sync->subscription->server,
					from_utf8(table->state.name.database),
					from_utf8(table->state.name.table));
}

char *
target_scope(Sync *sync, const SyncTable *table)
{
	const char *live = table->options.mode == MODE_SOFT_DELETE
						   ? "t." DELETED_AT_COLUMN " IS NULL"
						   : "true";

	if (table->options.origin_column == NULL)
		return pstrdup(live);
	return psprintf("%s AND t.%s = %s", live,
					quote_identifier(table->options.origin_column),
					quote_literal_cstr(target_origin(sync, table)));
}

static bool
holds_rows(Sync *sync, const SyncTable *table, Target target)
{
	return execute_as(target.owner, "SELECT FROM %s t WHERE %s LIMIT 1",
					  target.name, target_scope(sync, table)) > 0;
}

void
target_check_vacant(Sync *sync, SyncTable *table)
{
	Oid relid = find_by_name(table);
	Target target;

	if (!OidIsValid(relid))
		return;
	target = target_describe(relid);
	check_writable(sync, target);
	if (table->options.mode != MODE_HISTORY &&
		!sync->subscription->replace_existing_rows &&
		holds_rows(sync, table, target))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("target table %s already holds rows", target.name),
				errhint("Empty it, or set the option replace_existing_rows."));
}

static void
check_unshared(Sync *sync, SyncTable *table)
{
	List *siblings =
		table_state_siblings(sync->subscription->name, &table->state);

	if (siblings != NIL && table->options.origin_column == NULL)
		ereport(
			ERROR, errcode(ERRCODE_DUPLICATE_TABLE),
			errmsg("table %s is already the target of %s", chosen_name(table),
				   table_name_label(((TableState *) linitial(siblings))->name)),
			errhint(
				"Give %s another target, or merge the two with origin_column, in table_options.",
				table_name_label(table->state.name)));
}

static void
ensure_schema(Sync *sync, const char *schema)
{
	if (!OidIsValid(get_namespace_oid(schema, true)))
		execute_as(sync->subscription->owner, "CREATE SCHEMA %s",
				   quote_identifier(schema));
}

static void
create_table(Sync *sync, SyncTable *table, const Layout *layout)
{
	const char *separator = "";
	StringInfoData columns;

	initStringInfo(&columns);
	for (int i = 0; i < layout->def->ncolumns; i++)
	{
		const LocalColumn *column = &layout->columns[i];

		if (column->name == NULL)
			continue;
		appendStringInfo(&columns, "%s%s %s%s", separator,
						 quote_identifier(column->name), type_sql(column->type),
						 column->not_null ? " NOT NULL" : "");
		separator = ", ";
	}
	if (table->options.origin_column != NULL)
		appendStringInfo(&columns, ", %s text NOT NULL",
						 quote_identifier(table->options.origin_column));
	if (table->options.mode == MODE_SOFT_DELETE)
		appendStringInfoString(&columns, ", " DELETED_AT_COLUMN " timestamptz");
	if (table->options.mode == MODE_HISTORY)
		appendStringInfoString(&columns, ", " HISTORY_COLUMN_DEFINITIONS);

	ensure_schema(sync, table->state.target_schema);
	execute_as(sync->subscription->owner,
			   "CREATE TABLE %s (%s) WITH (fillfactor = %d)",
			   chosen_name(table), columns.data,
			   table->options.mode == MODE_HISTORY ? 100 : TARGET_FILLFACTOR);
}

static void
find_or_create(Sync *sync, SyncTable *table, const TableDef *def)
{
	Layout *layout = layout_build(sync, table, def);
	bool create = !OidIsValid(find_by_name(table));
	Target target;

	if (create)
		create_table(sync, table, layout);
	table->state.target_oid = find_by_name(table);
	target = target_lock(sync, table);

	/* Shards need not all be at the same version. */
	if (!create && table->options.origin_column != NULL)
		reshape_add_missing(sync, table, def);
	if (table->options.mode != MODE_HISTORY)
		key_index_ensure(target, layout_build(sync, table, def),
						 table->options.origin_column, create);
}

/* The shape of the target that was kept under the table's name, or NULL. */
static const TableDef *
claim_kept_target(Sync *sync, SyncTable *table, Target *target)
{
	const TableDef *shape =
		kept_target_take(sync->subscription->name, &table->state);

	if (shape == NULL || !OidIsValid(find_by_name(table)))
		return NULL;
	*target = target_describe(find_by_name(table));
	check_writable(sync, *target);
	return shape;
}

/* A table with a past goes on under the new definition; others make way. */
static void
succeed_kept_target(Sync *sync, SyncTable *table, const TableDef *def,
					Attachment how)
{
	TableMode mode = table->options.mode;
	Target target;
	const TableDef *shape = claim_kept_target(sync, table, &target);

	if (shape == NULL ||
		table_state_siblings(sync->subscription->name, &table->state) != NIL)
		return;
	if (how != ATTACH_AS_IS && table->options.origin_column == NULL &&
		(mode == MODE_MIRROR || (mode == MODE_SOFT_DELETE &&
								 sync->subscription->ddl_policy == DDL_KEEP)))
	{
		move_table_aside(target);
		return;
	}
	table->state.target_oid = target.relid;
	table->state.phase = how == ATTACH_AS_IS ? PHASE_STREAMING : PHASE_COPYING;
	sync_set_shape(sync, table, shape);
	reshape_if_behind(sync, table, def);
}

SyncTable *
target_attach(Sync *sync, TableName name, const TableDef *def, Attachment how)
{
	SyncTable *table = sync_make_table(sync, name);

	target_choose_name(sync, table);
	check_unshared(sync, table);
	succeed_kept_target(sync, table, def, how);
	if (how != ATTACH_AS_IS)
		target_check_vacant(sync, table);
	find_or_create(sync, table, def);

	table->state.phase =
		how == ATTACH_TO_COPY ? PHASE_COPYING : PHASE_STREAMING;
	if (how != ATTACH_AS_IS && table->options.mode != MODE_HISTORY &&
		holds_rows(sync, table, target_lock(sync, table)))
	{
		if (how == ATTACH_TO_COPY)
			table->state.phase = PHASE_RECOPYING;
		else
			target_empty(sync, table);
	}
	sync_set_shape(sync, table, def);
	sync_add_table(sync, table);
	return table;
}

void
target_reattach(Sync *sync, SyncTable *table)
{
	/* One made anew would be empty, so it takes a copy to be made at all. */
	if (!OidIsValid(find_by_name(table)) && takes_changes(table) &&
		table->state.phase != PHASE_RECOPYING)
		return;
	find_or_create(sync, table, table->state.shape);
	table_state_store(sync->subscription->name, &table->state);
}

void
target_drop(Sync *sync, SyncTable *table)
{
	bool gone = get_rel_name(table->state.target_oid) == NULL;
	bool keeps_rows = sync->subscription->ddl_policy == DDL_KEEP ||
					  table->options.mode == MODE_HISTORY;

	if (!gone && (keeps_rows || table->options.origin_column != NULL ||
				  table->options.mode == MODE_SOFT_DELETE))
	{
		if (!keeps_rows)
			target_empty(sync, table);
		kept_target_store(sync->subscription->name, &table->state,
						  table->state.shape);
	}
	else if (!gone)
	{
		Target target = target_lock(sync, table);

		execute_as(target.owner, "DROP %s %s",
				   get_rel_relkind(target.relid) == RELKIND_FOREIGN_TABLE
					   ? "FOREIGN TABLE"
					   : "TABLE",
				   target.name);
	}
	sync_remove_table(sync, table);
}

void
target_rename(Sync *sync, SyncTable *from, SyncTable *to)
{
	Target target = target_lock(sync, from);
	Oid user = sync->subscription->owner;
	Target kept;

	if (claim_kept_target(sync, to, &kept) != NULL &&
		kept.relid != target.relid)
		move_table_aside(kept);
	to->state.target_oid = target.relid;
	if (strcmp(get_namespace_name(get_rel_namespace(target.relid)),
			   to->state.target_schema) == 0)
	{
		if (strcmp(get_rel_name(target.relid), to->state.target_table) != 0)
			execute_as(user, "ALTER TABLE %s RENAME TO %s", target.name,
					   quote_identifier(to->state.target_table));
		return;
	}

	/* By a spare name, as either schema may have a table of the other name. */
	ensure_schema(sync, to->state.target_schema);
	execute_as(user, "ALTER TABLE %s RENAME TO mysql_cdc_%u", target.name,
			   target.relid);
	execute_as(user, "ALTER TABLE %s SET SCHEMA %s",
			   target_describe(target.relid).name,
			   quote_identifier(to->state.target_schema));
	execute_as(user, "ALTER TABLE %s RENAME TO %s",
			   target_describe(target.relid).name,
			   quote_identifier(to->state.target_table));
}

void
target_delete_where(Sync *sync, SyncTable *table, const char *condition)
{
	Target target = target_lock(sync, table);
	TimestampTz time = sync->transaction ? sync->transaction->commit_time
										 : GetCurrentTimestamp();

	if (table->options.mode == MODE_SOFT_DELETE)
		execute_as(target.owner,
				   "UPDATE %s t SET " DELETED_AT_COLUMN
				   " = '%s' WHERE %s AND %s",
				   target.name, timestamptz_to_str(time),
				   target_scope(sync, table), condition);
	else
		execute_as(target.owner, "DELETE FROM %s t WHERE %s AND %s",
				   target.name, target_scope(sync, table), condition);
}

void
target_empty(Sync *sync, SyncTable *table)
{
	Target target = target_lock(sync, table);

	if (!holds_rows(sync, table, target))
		return;

	/* TRUNCATE refuses a table that a local foreign key points at. */
	if (table->options.origin_column == NULL &&
		table->options.mode == MODE_MIRROR &&
		heap_truncate_find_FKs(list_make1_oid(target.relid)) == NIL)
		execute_as(target.owner, "TRUNCATE %s", target.name);
	else
		target_delete_where(sync, table, "true");
}
