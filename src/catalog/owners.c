/*
 * owners.c
 *		Who may write the catalog tables, and who owns what is in them.
 *
 * A worker acts as the role in subscriptions.owner, so whoever can write the
 * catalog can act as anyone.  Privileges cannot prevent that, since members of
 * pg_write_all_data have them on every table.  A trigger on each table does.
 *
 * A role that owns a subscription or slot must not be dropped.  DROP ROLE can
 * run in any database, and looks only at pg_shdepend, which cannot name a row
 * of ours.  So we record there that the column "owner" mentions the role, as a
 * privilege on that column would.  A trigger does it, to cover pg_restore too.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/dependency.h"
#include "catalog/pg_authid.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "catalog/access.h"
#include "catalog/owners.h"

/* Sets our lock on a role apart from PostgreSQL's own. */
#define OWNER_LOCK_SUBID 0x6364

#define OWNERS                                                                 \
	"(SELECT tableoid, owner::oid FROM mysql_cdc.subscriptions UNION "         \
	"SELECT tableoid, owner::oid FROM mysql_cdc.slots) o (relid, owner) "

PG_FUNCTION_INFO_V1(mysql_cdc_check_writer);
PG_FUNCTION_INFO_V1(mysql_cdc_track_owner);

static TriggerData *
trigger_data(FunctionCallInfo fcinfo)
{
	if (!CALLED_AS_TRIGGER(fcinfo))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("this function can only be called as a trigger"));
	return (TriggerData *) fcinfo->context;
}

Datum
mysql_cdc_check_writer(PG_FUNCTION_ARGS)
{
	Relation table = trigger_data(fcinfo)->tg_relation;

	if (!has_privs_of_role(GetUserId(), table->rd_rel->relowner))
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied for table %s",
				   RelationGetRelationName(table)),
			errdetail("Only the owner of the extension may write its tables."),
			errhint("Use the functions in schema mysql_cdc."));
	return PointerGetDatum(NULL);
}

/* updateAclDependencies() frees the arrays that it is given. */
static Oid *
role_array(Oid role)
{
	return memcpy(palloc(sizeof(Oid)), &role, sizeof(Oid));
}

static void
add_dependency(Oid relid, Oid role)
{
	/* Version 1.0 let an owner be dropped. */
	if (SearchSysCacheExists1(AUTHOID, ObjectIdGetDatum(role)))
		updateAclDependencies(RelationRelationId, relid,
							  get_attnum(relid, "owner"), InvalidOid, 0, NULL,
							  1, role_array(role));
}

/*
 * Keeps the dependency only if the role still owns a row of that table.  The
 * lock is for two transactions that remove the last two rows: each would see
 * the other's row, and keep it.
 */
static void
release_dependency(Oid relid, Oid role)
{
	LockDatabaseObject(AuthIdRelationId, role, OWNER_LOCK_SUBID, ExclusiveLock);
	updateAclDependencies(RelationRelationId, relid, get_attnum(relid, "owner"),
						  InvalidOid, 1, role_array(role), 0, NULL);
	if (catalog_row("SELECT FROM " OWNERS "WHERE relid = $1 AND owner = $2", 2,
					int64_text(relid), int64_text(role)) != NULL)
		add_dependency(relid, role);
}

static Oid
row_owner(Relation table, HeapTuple row)
{
	bool is_null;

	return DatumGetObjectId(
		heap_getattr(row, get_attnum(RelationGetRelid(table), "owner"),
					 RelationGetDescr(table), &is_null));
}

Datum
mysql_cdc_track_owner(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = trigger_data(fcinfo);
	Relation table = trigger->tg_relation;
	Oid relid = RelationGetRelid(table);

	if (TRIGGER_FIRED_BY_INSERT(trigger->tg_event))
		add_dependency(relid, row_owner(table, trigger->tg_trigtuple));
	else
		release_dependency(relid, row_owner(table, trigger->tg_trigtuple));
	if (TRIGGER_FIRED_BY_UPDATE(trigger->tg_event))
		add_dependency(relid, row_owner(table, trigger->tg_newtuple));
	return PointerGetDatum(NULL);
}

void
owners_restore_dependencies(void)
{
	List *rows = catalog_run(
		"SELECT relid, owner FROM " OWNERS
		"WHERE NOT EXISTS (SELECT FROM pg_shdepend "
		"WHERE (dbid, classid, objid, refobjid) = ($1, 'pg_class'::regclass, relid, owner) AND objsubid <> 0)",
		1, int64_text(MyDatabaseId));
	ListCell *cell;

	foreach(cell, rows)
	{
		char **row = lfirst(cell);

		add_dependency(atooid(row[0]), atooid(row[1]));
	}
}

List *
owned_subscriptions(Oid role)
{
	return first_column(catalog_run(
		"SELECT name FROM mysql_cdc.subscriptions WHERE owner = $1::oid ORDER BY name",
		1, int64_text(role)));
}

void
owners_reassign(Oid old_role, Oid new_role)
{
	catalog_run(
		"WITH s AS (UPDATE mysql_cdc.slots SET owner = $2::oid WHERE owner = $1::oid) "
		"UPDATE mysql_cdc.subscriptions SET owner = $2::oid WHERE owner = $1::oid",
		2, int64_text(old_role), int64_text(new_role));
}
