/*
 * store_heap.c
 *		Rows of a plain table, through the executor.
 *
 * This is what core's apply worker does, less the work that it repeats for
 * each row: the index scan stays open, the tuple is locked only if another
 * session turns out to have updated it, and inserts are gathered for
 * table_multi_insert().
 *
 * In a run, a row can take a unique value before another has given it up.  The
 * indexes then accept it as those of a DEFERRABLE constraint would, and the row
 * is checked again when the run ends.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/heapam.h"
#include "access/relscan.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "catalog/pg_am.h"
#include "executor/executor.h"
#include "executor/nodeModifyTable.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "common/compat.h"
#include "common/memory.h"
#include "write/equal_rows.h"
#include "write/store.h"

#define BUFFERED_ROWS 256
#define BUFFERED_BYTES ((Size) 64 * 1024)

/*
 * Deleting equal rows one by one would pass over all the deleted ones each
 * time.  After so many misses the next index entries are remembered.
 */
#define MISSES_BEFORE_REMEMBERING 32

/* A row whose index entry may be a duplicate. */
typedef struct Suspect
{
	Oid index;
	ItemPointerData tid;
} Suspect;

typedef struct HeapStore
{
	Store base;
	MemoryContext context;
	EState *estate;
	ResultRelInfo *result;
	bool postpones_checks;
	List *suspects;

	Relation index;
	IndexInfo *index_info;
	ScanKeyData keys[INDEX_MAX_KEYS];
	IndexScanDesc scan;
	SnapshotData snapshot;
	TupleTableSlot *found;
	EqualRows *equal_rows; /* NULL until some have been met */

	MemoryContext buffer_context;
	TupleDesc buffer_descriptor;
	TupleTableSlot *buffer[BUFFERED_ROWS];
	int buffered;
} HeapStore;

/* Whether the row just fetched is the wanted one, once nobody is writing it. */
static bool
is_match(HeapStore *store, TupleTableSlot *probe, bool bytewise, bool *retry)
{
	TransactionId writer = TransactionIdIsValid(store->snapshot.xmin)
							   ? store->snapshot.xmin
							   : store->snapshot.xmax;

	if (!store_same_identity(&store->base, probe, store->found, bytewise))
		return false;
	*retry = TransactionIdIsValid(writer);
	if (*retry)
		XactLockTableWait(writer, NULL, NULL, XLTW_None);
	return true;
}

static void
remember_equal_rows(HeapStore *store, int count)
{
	ItemPointer tid;
	RowStack *stack;

	if (store->equal_rows == NULL)
		store->equal_rows = equal_rows_create();
	stack = equal_rows_enter(store->equal_rows, store->keys[0].sk_argument);
	while (count-- > 0 &&
		   (tid = index_getnext_tid(store->scan, ForwardScanDirection)) != NULL)
		row_stack_push(stack, (RowAddress){.tid = *tid});
}

static bool
find_among_equal_rows(HeapStore *store, TupleTableSlot *probe, bool *retry)
{
	RowStack *stack =
		equal_rows_find(store->equal_rows, store->keys[0].sk_argument);
	RowAddress address;

	while (row_stack_pop(stack, &address))
	{
		bool again = false;

		if (table_index_fetch_tuple(store->scan->xs_heapfetch, &address.tid,
									&store->snapshot, store->found, &again,
									NULL) &&
			is_match(store, probe, true, retry))
			return true;
	}
	return false;
}

/*
 * A scan with a dirty snapshot can miss a row that another session updates
 * meanwhile: the old version is dead when it is fetched, and the new one's
 * index entry came too late.  An MVCC snapshot always sees one of the two.
 */
static bool
look_again(HeapStore *store, TupleTableSlot *probe, bool bytewise)
{
	IndexScanDesc scan;
	bool found = false;

	/* We do not start a command for each row, so see those of this one too. */
	PushCopiedSnapshot(GetLatestSnapshot());
	GetActiveSnapshot()->curcid = InvalidCommandId;
	scan = begin_index_scan(store->base.spec.relation, store->index,
							GetActiveSnapshot(), store->base.key_index.nkeys);
	index_rescan(scan, store->keys, store->base.key_index.nkeys, NULL, 0);
	while (!found &&
		   index_getnext_slot(scan, ForwardScanDirection, store->found))
		found =
			store_same_identity(&store->base, probe, store->found, bytewise);
	index_endscan(scan);
	PopActiveSnapshot();
	return found;
}

static bool
find_in_index(HeapStore *store, TupleTableSlot *probe, bool bytewise,
			  bool *retry)
{
	int misses = 0;

	index_rescan(store->scan, store->keys, store->base.key_index.nkeys, NULL,
				 0);
	for (; index_getnext_tid(store->scan, ForwardScanDirection); misses++)
	{
		CHECK_FOR_INTERRUPTS();
		do
		{
			if (index_fetch_heap(store->scan, store->found) &&
				is_match(store, probe, bytewise, retry))
			{
				if (store->base.key_index.is_hash &&
					misses >= MISSES_BEFORE_REMEMBERING)
					remember_equal_rows(store, misses);
				return true;
			}
		} while (store->scan->xs_heap_continue);
	}
	return misses > 0 && look_again(store, probe, bytewise);
}

static Datum
row_hash(HeapStore *store, TupleTableSlot *row)
{
	Datum values[INDEX_MAX_KEYS];
	bool isnull[INDEX_MAX_KEYS];

	GetPerTupleExprContext(store->estate)->ecxt_scantuple = row;
	FormIndexDatum(store->index_info, row, store->estate, values, isnull);
	return values[0];
}

static void
set_scan_keys(HeapStore *store, TupleTableSlot *probe)
{
	for (int i = 0; i < store->base.key_index.nkeys; i++)
	{
		ScanKey key = &store->keys[i];
		bool isnull = false;

		if (store->base.key_index.is_hash)
			key->sk_argument = row_hash(store, probe);
		else
			key->sk_argument = slot_getattr(
				probe, store->index_info->ii_IndexAttrNumbers[i], &isnull);
		key->sk_flags = isnull ? SK_ISNULL | SK_SEARCHNULL : 0;
	}
}

static TupleTableSlot *
heap_find(Store *base, TupleTableSlot *probe)
{
	HeapStore *store = (HeapStore *) base;
	MemoryContext old = MemoryContextSwitchTo(store->context);
	bool found;
	bool retry;

	ResetPerTupleExprContext(store->estate);
	set_scan_keys(store, probe);

	/* Prefer an identical row to one that is only equal, as 1.0 is to 1.00. */
	do
	{
		retry = false;
		found =
			(store->equal_rows &&
			 find_among_equal_rows(store, probe, &retry)) ||
			(!base->spec.keyed && find_in_index(store, probe, true, &retry)) ||
			find_in_index(store, probe, false, &retry);
	} while (retry);
	MemoryContextSwitchTo(old);
	return found ? store->found : NULL;
}

/* Each command takes memory until the commit, so start one only if we must. */
static void
prepare_to_overwrite(HeapStore *store)
{
	HeapTupleHeader header =
		ExecFetchSlotHeapTuple(store->found, false, NULL)->t_data;

	if (TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(header)) &&
		HeapTupleHeaderGetCmin(header) >= GetCurrentCommandId(false))
		CommandCounterIncrement();
}

/*
 * Says whether the found row has been overwritten.  If another session has
 * updated it first, finds and locks its latest version for a second attempt.
 */
static bool
was_overwritten(HeapStore *store, TM_Result result)
{
	Relation relation = store->base.spec.relation;
	ItemPointerData tid = store->found->tts_tid;
	TupleTableSlot *stale;
	TM_FailureData failure;

	if (result == TM_Ok)
		return true;
	stale = ExecCopySlot(
		MakeSingleTupleTableSlot(store->buffer_descriptor, &TTSOpsHeapTuple),
		store->found);
	if (table_tuple_lock(relation, &tid, GetActiveSnapshot(), store->found,
						 GetCurrentCommandId(true), LockTupleNoKeyExclusive,
						 LockWaitBlock, TUPLE_LOCK_FLAG_FIND_LAST_VERSION,
						 &failure) != TM_Ok ||
		!store_same_identity(&store->base, stale, store->found, false))
		store_raise_lost_row(&store->base);
	ExecDropSingleTupleTableSlot(stale);
	return false;
}

static void
generate_and_check(HeapStore *store, TupleTableSlot *row)
{
	Relation relation = store->base.spec.relation;
	const TupleConstr *constraints = RelationGetDescr(relation)->constr;

	if (constraints != NULL && constraints->has_generated_stored)
		ExecComputeStoredGenerated(store->result, store->estate, row,
								   CMD_INSERT);
	if (constraints != NULL)
		ExecConstraints(store->result, row, store->estate);
	if (relation->rd_rel->relispartition)
		ExecPartitionCheck(store->result, row, store->estate, true);
}

static void
note_suspect(HeapStore *store, Oid index, TupleTableSlot *row)
{
	MemoryContext old = MemoryContextSwitchTo(store->context);
	Suspect *suspect = palloc(sizeof(Suspect));

	*suspect = (Suspect){index, row->tts_tid};
	store->suspects = lappend(store->suspects, suspect);
	MemoryContextSwitchTo(old);
}

static bool
is_immediate(const HeapStore *store, Oid index)
{
	for (int i = 0; i < store->result->ri_NumIndices; i++)
	{
		Relation open = store->result->ri_IndexRelationDescs[i];

		if (RelationGetRelid(open) == index)
			return open->rd_index->indimmediate;
	}
	return false;
}

static void
add_to_indexes(HeapStore *store, TupleTableSlot *row, bool is_update,
			   IndexesToUpdate which)
{
	List *to_recheck;

	if (!which || store->result->ri_NumIndices == 0)
		return;
	to_recheck = insert_index_tuples(store->result, row, store->estate,
									 is_update, store->postpones_checks, which);
	foreach_oid(index, to_recheck)
	{
		if (is_immediate(store, index))
			note_suspect(store, index, row);
		else
			deferred_note(store->base.deferred,
						  RelationGetRelid(store->base.spec.relation),
						  &row->tts_tid);
	}
	list_free(to_recheck);

	/*
	 * Its entry lies behind those of all the equal rows that we have deleted.
	 */
	if (store->equal_rows != NULL)
		row_stack_push(equal_rows_find(store->equal_rows, row_hash(store, row)),
					   (RowAddress){.tid = row->tts_tid});
}

static void
take_extra_columns(HeapStore *store, TupleTableSlot *row)
{
	for (int i = 0; i < row->tts_nvalid; i++)
	{
		if (!bms_is_member(i + 1, store->base.spec.written))
			row->tts_values[i] =
				slot_getattr(store->found, i + 1, &row->tts_isnull[i]);
	}
}

static bool
is_outsize(Relation relation, TupleTableSlot *row)
{
	if (!OidIsValid(relation->rd_rel->reltoastrelid))
		return false;
	slot_getallattrs(row);
	return heap_compute_data_size(row->tts_tupleDescriptor, row->tts_values,
								  row->tts_isnull) >= OUTSIZE_BYTES;
}

/*
 * table_tuple_update() both materializes a virtual slot and forms a tuple of
 * it.  For an outsize row, those two copies are made one after the other.
 */
static TM_Result
try_update(HeapStore *store, TupleTableSlot *row, IndexesToUpdate *which)
{
	Relation relation = store->base.spec.relation;
	TupleTableSlot *tuple = row;
	TM_FailureData failure;
	LockTupleMode mode;
	TM_Result result;

	if (unlikely(is_outsize(relation, row)))
		tuple = ExecCopySlot(table_slot_create(relation, NULL), row);
	result = table_tuple_update(relation, &store->found->tts_tid, tuple,
								GetCurrentCommandId(true), SnapshotAny,
								InvalidSnapshot, true, &failure, &mode, which);
	if (tuple != row)
	{
		row->tts_tid = tuple->tts_tid;
		row->tts_tableOid = tuple->tts_tableOid;
		ExecDropSingleTupleTableSlot(tuple);
		ExecMaterializeSlot(row);
	}
	return result;
}

static void
heap_update_found(Store *base, TupleTableSlot *row, bool whole)
{
	HeapStore *store = (HeapStore *) base;
	IndexesToUpdate which;

	CheckCmdReplicaIdentity(base->spec.relation, CMD_UPDATE);
	prepare_to_overwrite(store);

	for (;;)
	{
		generate_and_check(store, row);
		if (was_overwritten(store, try_update(store, row, &which)))
			break;

		/* The attempt has copied the row's values out of the old version. */
		if (!whole)
			take_extra_columns(store, row);
	}
	add_to_indexes(store, row, true, which);
}

static void
heap_remove_found(Store *base)
{
	HeapStore *store = (HeapStore *) base;
	TM_FailureData failure;
	TM_Result result;

	CheckCmdReplicaIdentity(base->spec.relation, CMD_DELETE);
	prepare_to_overwrite(store);
	do
		result = table_tuple_delete(base->spec.relation, &store->found->tts_tid,
									GetCurrentCommandId(true), SnapshotAny,
									InvalidSnapshot, true, &failure, false);
	while (!was_overwritten(store, result));
}

static void
insert_buffered(HeapStore *store)
{
	MemoryContext old;

	if (store->buffered == 0)
		return;
	old = MemoryContextSwitchTo(store->buffer_context);
	table_multi_insert(store->base.spec.relation, store->buffer,
					   store->buffered, GetCurrentCommandId(true), 0, NULL);
	for (int i = 0; i < store->buffered; i++)
	{
		add_to_indexes(store, store->buffer[i], false, ALL_INDEXES);
		ResetPerTupleExprContext(store->estate);
	}
	MemoryContextSwitchTo(old);
	MemoryContextReset(store->buffer_context);
	store->buffered = 0;
}

static void
heap_begin_run(Store *base, RunKeys *keys)
{
	((HeapStore *) base)->postpones_checks = base->constrained != NULL;
}

static void
heap_flush(Store *base)
{
	HeapStore *store = (HeapStore *) base;

	insert_buffered(store);
	foreach_ptr(Suspect, suspect, store->suspects)
	{
		CHECK_FOR_INTERRUPTS();
		store->found->tts_tid = suspect->tid;
		recheck_constraint(base->spec.relation, suspect->index, store->found);
	}
	list_free_deep(store->suspects);
	store->suspects = NIL;
	store->postpones_checks = false;
}

static void
heap_buffer_insert(Store *base, TupleTableSlot *row, bool whole)
{
	HeapStore *store = (HeapStore *) base;
	MemoryContext old;

	if (!whole)
		defaults_fill(base->defaults, row);
	generate_and_check(store, row);
	old = MemoryContextSwitchTo(store->buffer_context);
	store->buffer[store->buffered++] = ExecCopySlot(
		MakeSingleTupleTableSlot(store->buffer_descriptor, &TTSOpsHeapTuple),
		row);
	MemoryContextSwitchTo(old);
	ResetPerTupleExprContext(store->estate);
	if (store->buffered == BUFFERED_ROWS ||
		MemoryContextMemAllocated(store->buffer_context, false) >
			BUFFERED_BYTES)
		insert_buffered(store);
}

static void
heap_close_store(Store *base)
{
	HeapStore *store = (HeapStore *) base;

	if (store->scan != NULL)
	{
		index_endscan(store->scan);
		index_close(store->index, NoLock);
	}
	ExecCloseIndices(store->result);
	ExecResetTupleTable(store->estate->es_tupleTable, false);
	FreeExecutorState(store->estate);
}

static const StoreMethods heap_methods = {.find = heap_find,
										  .insert = heap_buffer_insert,
										  .update = heap_update_found,
										  .remove = heap_remove_found,
										  .begin_run = heap_begin_run,
										  .flush = heap_flush,
										  .close = heap_close_store};

static void
begin_scan(HeapStore *store)
{
	Relation relation = store->base.spec.relation;
	Relation index = index_open(store->base.key_index.oid, RowExclusiveLock);

	for (int i = 0; i < store->base.key_index.nkeys; i++)
	{
		Oid type = index->rd_opcintype[i];
		Oid equals = get_opfamily_member(index->rd_opfamily[i], type, type,
										 BTEqualStrategyNumber);

		ScanKeyInit(&store->keys[i], (AttrNumber) (i + 1),
					BTEqualStrategyNumber, get_opcode(equals), 0);
		store->keys[i].sk_collation = index->rd_indcollation[i];
	}
	InitDirtySnapshot(store->snapshot);
	store->index = index;
	store->index_info = BuildIndexInfo(index);
	store->found = table_slot_create(relation, &store->estate->es_tupleTable);
	store->scan = begin_index_scan(relation, index, &store->snapshot,
								   store->base.key_index.nkeys);
}

bool
is_plain_heap(Relation relation)
{
	Form_pg_class form = relation->rd_rel;

	return form->relkind == RELKIND_RELATION &&
		   form->relam == HEAP_TABLE_AM_OID && !form->relhassubclass;
}

Store *
heap_store_open(const Store *traits)
{
	Relation relation = traits->spec.relation;
	HeapStore *store;

	if (!is_plain_heap(relation) ||
		(traits->spec.identity != NULL && traits->key_index.nkeys == 0))
		return NULL;
	store = palloc0(sizeof(HeapStore));
	store->base = *traits;
	store->base.methods = &heap_methods;
	store->context = CurrentMemoryContext;
	store->estate = CreateExecutorState();
	store->estate->es_snapshot = SnapshotAny;
	store->result = makeNode(ResultRelInfo);
	InitResultRelInfo(store->result, relation, 0, NULL, 0);
	ExecOpenIndices(store->result, false);
	store->buffer_context = AllocSetContextCreate(
		store->context, "mysql_cdc inserts", ALLOCSET_DEFAULT_SIZES);
	store->buffer_descriptor = CreateTupleDescCopy(RelationGetDescr(relation));
	if (traits->spec.identity != NULL)
		begin_scan(store);
	return &store->base;
}
