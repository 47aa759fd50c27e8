/*
 * consumer.c
 *		Keeping two consumers of a slot from losing changes between them.
 *
 * A statement takes its snapshot before it locks the slot.  If another consumer
 * commits in between, the statement gets the changes that come after that
 *one's, but does not see what that one made of its own.  A MERGE would consume
 *the delete of a row that it cannot find.
 *
 * So the statement fails with a serialization error.  The exception is one that
 * reads nothing else, under READ COMMITTED: its old snapshot is never used.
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
	if (IsolationUsesXactSnapshot() || estate == NULL ||
		estate->es_plannedstmt == NULL ||
		reads_other_table(estate->es_plannedstmt, relid) ||
		calls_user_function(estate->es_plannedstmt))
		return true;

	/* The statement may be inside a function that feeds the client's query. */
	foreach_ptr(PlannedStmt, plan, ActivePortal ? ActivePortal->stmts : NIL)
		if (reads_other_table(plan, relid))
			return true;
	return false;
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
	if (stored_slot_consumed_after(&slot->stored, snapshot) &&
		depends_on_snapshot(estate, relid))
		ereport(
			ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg("could not serialize access to slot \"%s\"", name),
			errdetail(
				"Another consumer has committed changes that this statement's snapshot does not see."),
			errhint("Try the transaction again.  It has consumed nothing."));
	return slot;
}
