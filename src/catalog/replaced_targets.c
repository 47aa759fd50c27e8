/*
 * replaced_targets.c
 *		Keeps older snapshots from reading a target as empty.
 *
 * TRUNCATE and a table rewrite are not MVCC-safe: a snapshot from before them
 * sees no rows.  Nor does it see the right ones once the name of a table or a
 * column has passed to another.  People plan such commands around their reports
 * and backups, but a worker runs them whenever the source does.  A pg_dump that
 * has its snapshot and not yet its locks would save an empty table beside an
 * offset that assumes the rows.
 *
 * Waiting for old snapshots would not help, as new ones are taken until we
 * commit.  Instead each such transaction writes the target's row in the table
 * replaced_targets.  A query whose snapshot cannot see that row fails, and can
 * be retried.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "catalog/access.h"
#include "catalog/replaced_targets.h"
#include "common/compat.h"

PG_FUNCTION_INFO_V1(mysql_cdc_may_have_rows);

static ExecutorCheckPerms_hook_type next_hook = NULL;

/*
 * Forgets the tables that have been dropped.  That reads every row, so it is
 * done again only after as many calls as there were rows.
 */
static void
prune_now_and_then(void)
{
	static int64 calls_to_skip = 0;

	if (calls_to_skip-- > 0)
		return;
	calls_to_skip = text_int64(catalog_row(
		"WITH pruned AS (DELETE FROM mysql_cdc.replaced_targets WHERE relid = ANY (ARRAY("
		"SELECT relid FROM mysql_cdc.replaced_targets "
		"WHERE NOT EXISTS (SELECT FROM pg_class WHERE oid = relid) FOR UPDATE SKIP LOCKED)) RETURNING 1) "
		"SELECT count(*) - (SELECT count(*) FROM pruned) FROM mysql_cdc.replaced_targets",
		0)[0]);
}

void
replaced_target_note(Oid relid)
{
	List *parts = find_all_inheritors(relid, AccessShareLock, NULL);
	ListCell *cell;

	prune_now_and_then();
	foreach(cell, parts)
		catalog_run(
			"INSERT INTO mysql_cdc.replaced_targets (relid) VALUES ($1) "
			"ON CONFLICT (relid) DO UPDATE SET relid = $1",
			1, int64_text(lfirst_oid(cell)));
}

TargetStorage
target_storage(Oid relid)
{
	TargetStorage storage = {relid, NIL, NULL};
	List *parts = find_all_inheritors(relid, AccessShareLock, NULL);
	ListCell *cell;

	foreach(cell, parts)
	{
		Relation part = relation_open(lfirst_oid(cell), AccessShareLock);

		storage.files = lappend_oid(storage.files, part->rd_rel->relfilenode);
		if (RelationGetRelid(part) == relid)
			storage.columns = CreateTupleDescCopy(RelationGetDescr(part));
		relation_close(part, NoLock);
	}
	return storage;
}

/* Readers look at pg_class first, which RENAME COLUMN does not update. */
static void
touch_pg_class(Oid relid)
{
	Relation classes = relation_open(RelationRelationId, RowExclusiveLock);
	List *parts = find_all_inheritors(relid, NoLock, NULL);
	ListCell *cell;

	foreach(cell, parts)
	{
		HeapTuple tuple =
			SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(lfirst_oid(cell)));

		CatalogTupleUpdate(classes, &tuple->t_self, tuple);
	}
	relation_close(classes, RowExclusiveLock);
	CommandCounterIncrement();
}

void
replaced_target_note_if_changed(const TargetStorage *before)
{
	bool changed = !equal(before->files, target_storage(before->relid).files);

	for (int i = 0; i < before->columns->natts; i++)
	{
		Form_pg_attribute old = TupleDescAttr(before->columns, i);
		AttrNumber now = get_attnum(before->relid, NameStr(old->attname));

		changed |= now != InvalidAttrNumber && now != old->attnum;
	}
	if (!changed)
		return;
	touch_pg_class(before->relid);
	replaced_target_note(before->relid);
}

static bool
is_too_new(HeapTuple tuple, Snapshot snapshot)
{
	TransactionId xmin = HeapTupleHeaderGetXmin(tuple->t_data);

	return XidInMVCCSnapshot(xmin, snapshot) &&
		   !TransactionIdIsCurrentTransactionId(xmin);
}

/* The caller has locked the table, so nothing can replace it after this. */
static bool
was_replaced_since(Oid relid, Snapshot snapshot)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	bool replaced;
	Oid schema;
	Oid catalog_oid;
	Relation catalog;
	ScanKeyData key;
	SysScanDesc scan;

	/* Every query comes here, and nearly all of them can stop at pg_class. */
	if (!HeapTupleIsValid(tuple))
		return false;
	replaced = is_too_new(tuple, snapshot);
	ReleaseSysCache(tuple);
	if (!replaced)
		return false;

	/* Without the extension, the schema could be anyone's. */
	schema = get_namespace_oid("mysql_cdc", true);
	catalog_oid = get_relname_relid("replaced_targets", schema);
	if (!OidIsValid(catalog_oid) ||
		!OidIsValid(getExtensionOfObject(RelationRelationId, catalog_oid)))
		return false;
	catalog = relation_open(catalog_oid, AccessShareLock);
	ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relid));
	scan = systable_beginscan(
		catalog, get_relname_relid("replaced_targets_pkey", schema), true,
		SnapshotSelf, 1, &key);
	tuple = systable_getnext(scan);
	replaced = HeapTupleIsValid(tuple) && is_too_new(tuple, snapshot);
	systable_endscan(scan);
	relation_close(catalog, AccessShareLock);
	return replaced;
}

/* Both queries and COPY call this hook, once they hold their locks. */
static bool
check_range_table(CHECK_PERMS_PARAMETERS)
{
	if (next_hook != NULL && !next_hook(CHECK_PERMS_ARGUMENTS))
		return false;
	if (!ActiveSnapshotSet() || !IsMVCCSnapshot(GetActiveSnapshot()))
		return true;
	foreach_ptr(RangeTblEntry, entry, range_table)
	{
		if (entry->rtekind == RTE_RELATION &&
			entry->relid >= FirstNormalObjectId &&
			was_replaced_since(entry->relid, GetActiveSnapshot()))
			ereport(
				ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg(
					"table \"%s\" was replaced by a subscription after this transaction took its snapshot",
					get_rel_name(entry->relid)),
				errdetail(
					"The snapshot cannot see the rows that the table had."),
				errhint(
					"Retry the transaction. To hold off such a change, use LOCK TABLE ... IN ACCESS SHARE MODE before the first query."));
	}
	return true;
}

void
replaced_targets_install(void)
{
	next_hook = ExecutorCheckPerms_hook;
	ExecutorCheckPerms_hook = check_range_table;
}

static bool
has_visible_row(Oid relid)
{
	Relation table = relation_open(relid, NoLock);
	TupleTableSlot *slot = table_slot_create(table, NULL);
	TableScanDesc scan = table_beginscan(table, GetActiveSnapshot(), 0, NULL);
	bool found = table_scan_getnextslot(scan, ForwardScanDirection, slot);

	table_endscan(scan);
	ExecDropSingleTupleTableSlot(slot);
	relation_close(table, NoLock);
	return found;
}

/*
 * Whether the table or a local partition of it has a row.  Where the snapshot
 * cannot tell, or the caller may not know, the answer is yes.
 */
Datum
mysql_cdc_may_have_rows(PG_FUNCTION_ARGS)
{
	Oid relid = PG_GETARG_OID(0);
	bool is_missing = false;
	List *parts;
	ListCell *cell;

	if (pg_class_aclcheck_ext(relid, GetUserId(), ACL_SELECT, &is_missing) !=
		ACLCHECK_OK)
		PG_RETURN_BOOL(true);
	LockRelationOid(relid, AccessShareLock);
	parts = find_all_inheritors(relid, AccessShareLock, NULL);
	foreach(cell, parts)
	{
		Oid part = lfirst_oid(cell);

		if (was_replaced_since(part, GetActiveSnapshot()) ||
			(get_rel_relkind(part) == RELKIND_RELATION &&
			 has_visible_row(part)))
			PG_RETURN_BOOL(true);
	}
	PG_RETURN_BOOL(false);
}
