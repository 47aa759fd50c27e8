/*
 * consumer.c
 *		Keeping two consumers of a slot from losing changes between them.
 *
 * A statement takes its snapshot before it locks the slot.  If another consumer
 * commits in between, the statement gets the changes that come after that
 * consumer's, but does not see the rows that it wrote.  A MERGE would consume
 * the delete of a row that it cannot find.
 *
 * So the statement fails with a serialization error.  The exception is one that
 * reads nothing else, under READ COMMITTED: its old snapshot is never used.
 *
 * A function may hand the changes to the statement that called it, so the
 * snapshots of all enclosing statements are checked too.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_class.h"
#include "tcop/pquery.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "catalog/access.h"
#include "common/compat.h"
#include "feed/consumer.h"

/* A statement registers its snapshot for its QueryDesc and for its EState. */
#define REGISTRATIONS_PER_STATEMENT 2

/* Whether the plan reads a table other than the slot's foreign table. */
static bool
reads_other_table(const PlannedStmt *plan, Oid relid)
{
	for (int i = 0; i < list_length(plan->rtable); i++)
	{
		const RangeTblEntry *entry = list_nth(plan->rtable, i);
		bool is_only_inserted_into =
			plan->commandType == CMD_INSERT && !plan->hasModifyingCTE &&
			list_member_int(plan->resultRelations, i + 1);

		/* The "excluded" of ON CONFLICT counts as a composite type. */
		if (entry->rtekind == RTE_RELATION && entry->relid != relid &&
			!is_only_inserted_into && entry->relkind != RELKIND_VIEW &&
			entry->relkind != RELKIND_COMPOSITE_TYPE)
			return true;
	}
	return false;
}

/* A stable function reads with the statement's snapshot, and shows no table. */
static bool
calls_user_function(const PlannedStmt *plan)
{
	List *ours = catalog_function_oids();

	foreach_ptr(PlanInvalItem, item, plan->invalItems)
	{
		bool is_ours = item->cacheId != PROCOID;

		for (int i = 0; !is_ours && i < list_length(ours); i++)
			is_ours = item->hashValue ==
					  GetSysCacheHashValue1(
						  PROCOID, ObjectIdGetDatum(list_nth_oid(ours, i)));
		if (!is_ours)
			return true;
	}
	return false;
}

static bool
depends_on_snapshot(const EState *estate, Oid relid)
{
	return IsolationUsesXactSnapshot() || estate == NULL ||
		   estate->es_plannedstmt == NULL ||
		   reads_other_table(estate->es_plannedstmt, relid) ||
		   calls_user_function(estate->es_plannedstmt);
}

/*
 * Lists this backend's registered snapshots, starting from any one of them.
 * snapmgr.c keeps them in a pairing heap, and has no function that lists them.
 * Executor hooks would miss the statement during which this library is loaded.
 */
static List *
registered_snapshots(Snapshot member)
{
	pairingheap_node *node = &member->ph_node;
	List *nodes;
	List *snapshots = NIL;

	Assert(member->regd_count > 0);
	while (node->prev_or_parent != NULL)
		node = node->prev_or_parent;
	nodes = list_make1(node);
	for (int i = 0; i < list_length(nodes); i++)
	{
		node = list_nth(nodes, i);
		snapshots = lappend(snapshots,
							pairingheap_container(SnapshotData, ph_node, node));
		for (node = node->first_child; node != NULL; node = node->next_sibling)
			nodes = lappend(nodes, node);
	}
	return snapshots;
}

/*
 * The snapshots of the running statements that enclose the one whose snapshot
 * is "own".  Such a snapshot is both active and registered.  That of a DO block
 * or a CALL is only active, and that of an idle cursor only registered.
 */
static List *
enclosing_snapshots(Snapshot own)
{
	Snapshot member = RegisterSnapshot(own);
	List *registered = list_delete_ptr(registered_snapshots(member), member);
	List *enclosing = NIL;

	UnregisterSnapshot(member);

	/* A stable function shares the snapshot of its caller. */
	if (own->regd_count > REGISTRATIONS_PER_STATEMENT)
		enclosing = list_make1(own);

	/*
	 * A CALL that returns a row registers its snapshot only to hold that row.
	 */
	foreach_ptr(SnapshotData, snapshot, registered)
		if (snapshot->active_count > 0 &&
			(ActivePortal == NULL || snapshot != ActivePortal->holdSnapshot))
			enclosing = lappend(enclosing, snapshot);
	return enclosing;
}

static void
check_snapshot(const Slot *slot, Snapshot snapshot)
{
	if (stored_slot_consumed_after(&slot->stored, snapshot))
		ereport(
			ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg("could not serialize access to slot \"%s\"",
				   slot->stored.name),
			errdetail(
				"Another consumer has committed changes that this statement's snapshot does not see."),
			errhint("Try the transaction again.  It has consumed nothing."));
}

void
reject_slot_recheck(const char *name)
{
	ereport(
		ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
		errmsg("could not serialize access to slot \"%s\"", name),
		errdetail(
			"A row was updated concurrently, and checking it again would take a second read of the slot."),
		errhint("Try the transaction again.  It has consumed nothing."));
}

Slot *
consumer_open_slot(const char *name, Oid user, EState *estate, Oid relid)
{
	Snapshot snapshot = estate && estate->es_snapshot ? estate->es_snapshot
													  : GetActiveSnapshot();
	Slot *slot;

	if (estate != NULL && estate->es_epq_active != NULL)
		reject_slot_recheck(name);
	slot = slot_lock(name, user);
	if (depends_on_snapshot(estate, relid))
		check_snapshot(slot, snapshot);
	foreach_ptr(SnapshotData, enclosing, enclosing_snapshots(snapshot))
		check_snapshot(slot, enclosing);
	return slot;
}
