/*
 * deferred.c
 *		Enforcing a table's DEFERRABLE unique and exclusion constraints.
 *
 * The index of such a constraint accepts every row, and leaves the check to a
 * trigger.  That trigger does not fire under session_replication_role =
 * replica, and a security-restricted operation could not defer it if it did.
 * So we note the rows that we write, and call the trigger's function for them
 * once the source's transactions are whole.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/relation.h"
#include "access/tableam.h"
#include "catalog/pg_inherits.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "common/compat.h"
#include "target/owner.h"
#include "write/deferred.h"

typedef struct NotedRow
{
	Oid part;
	ItemPointerData tid;
} NotedRow;

struct DeferredChecks
{
	Oid relid;
	NotedRow *rows;
	Size count;
	Size room;
};

static List *
deferrable_indexes(Oid relid)
{
	Relation relation = relation_open(relid, RowExclusiveLock);
	List *indexes = NIL;

	foreach_oid(index_oid, RelationGetIndexList(relation))
	{
		Relation index = index_open(index_oid, RowExclusiveLock);

		if (!index->rd_index->indimmediate)
			indexes = lappend_oid(indexes, index_oid);
		index_close(index, NoLock);
	}
	relation_close(relation, NoLock);
	return indexes;
}

DeferredChecks *
deferred_create(Oid relid)
{
	foreach_oid(part, find_all_inheritors(relid, RowExclusiveLock, NULL))
	{
		DeferredChecks *checks;

		if (deferrable_indexes(part) == NIL)
			continue;
		checks = palloc(sizeof(DeferredChecks));
		*checks = (DeferredChecks){relid, palloc(sizeof(NotedRow)), 0, 1};
		return checks;
	}
	return NULL;
}

void
deferred_note(DeferredChecks *checks, Oid part, ItemPointer tid)
{
	if (checks->count == checks->room)
	{
		checks->room *= 2;
		checks->rows =
			repalloc_huge(checks->rows, checks->room * sizeof(NotedRow));
	}
	checks->rows[checks->count++] = (NotedRow){part, *tid};
}

void
deferred_note_returned(DeferredChecks *checks, TupleTableSlot *row)
{
	int natts = row->tts_tupleDescriptor->natts;

	slot_getallattrs(row);
	deferred_note(checks, DatumGetObjectId(row->tts_values[natts - 2]),
				  (ItemPointer) DatumGetPointer(row->tts_values[natts - 1]));
}

List *
deferred_postpone(List *postponed, const DeferredChecks *checks)
{
	DeferredChecks *kept = NULL;

	if (checks == NULL)
		return postponed;
	foreach_ptr(DeferredChecks, other, postponed)
	{
		if (other->relid == checks->relid)
			kept = other;
	}
	if (kept == NULL)
	{
		kept = deferred_create(checks->relid);
		postponed = lappend(postponed, kept);
	}
	for (Size i = 0; i < checks->count; i++)
		deferred_note(kept, checks->rows[i].part, &checks->rows[i].tid);
	return postponed;
}

/* The trigger passes over a row that has since been updated or deleted. */
void
recheck_constraint(Relation relation, Oid index, TupleTableSlot *row)
{
	LOCAL_FCINFO(call, 0);
	Trigger trigger = {.tgconstrindid = index};
	TriggerData data = {.type = T_TriggerData,
						.tg_event = TRIGGER_EVENT_INSERT | TRIGGER_EVENT_ROW,
						.tg_relation = relation,
						.tg_trigger = &trigger,
						.tg_trigslot = row};

	InitFunctionCallInfoData(*call, NULL, 0, InvalidOid, (Node *) &data, NULL);
	unique_key_recheck(call);
}

static void
check_part(const DeferredChecks *checks, Oid part)
{
	List *indexes = deferrable_indexes(part);
	Relation relation = relation_open(part, NoLock);
	TupleTableSlot *row = table_slot_create(relation, NULL);
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc deferred", ALLOCSET_DEFAULT_SIZES);
	MemoryContext old = MemoryContextSwitchTo(context);

	for (Size i = 0; i < checks->count; i++)
	{
		if (checks->rows[i].part != part)
			continue;
		CHECK_FOR_INTERRUPTS();
		row->tts_tid = checks->rows[i].tid;
		foreach_oid(index, indexes)
			recheck_constraint(relation, index, row);
		MemoryContextReset(context);
	}
	MemoryContextSwitchTo(old);
	MemoryContextDelete(context);
	ExecDropSingleTupleTableSlot(row);
	relation_close(relation, NoLock);
}

void
deferred_check(DeferredChecks *checks)
{
	OwnerScope scope;

	if (checks == NULL)
		return;
	become_owner(relation_owner(checks->relid), &scope);

	/* A row that is in none of these is on another server, which checks it. */
	foreach_oid(part,
				find_all_inheritors(checks->relid, RowExclusiveLock, NULL))
		check_part(checks, part);
	leave_owner(&scope);
}
