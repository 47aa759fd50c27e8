/*
 * store_heap.c
 *		Rows of a plain table, through the executor.
 *
 * This is what core's apply worker does, less the work that it repeats for
 * each row: the index scan stays open, the tuple is not locked before it is
 * written, and inserts are gathered for table_multi_insert().
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/heapam.h"
#include "access/relscan.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "executor/executor.h"
#include "executor/nodeModifyTable.h"
#include "miscadmin.h"
#include "rewrite/rewriteHandler.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "common/compat.h"
#include "target/key_index.h"
#include "write/store.h"

#define BUFFERED_ROWS 256
#define BUFFERED_BYTES ((Size) 64 * 1024)

/*
 * Deleting equal rows one by one would pass over all the deleted ones each
 * time.  After so many misses the rest of the index entries are remembered.
 */
#define MISSES_BEFORE_REMEMBERING 32
#define MAX_REMEMBERED_TIDS (2 * 1024 * 1024)

typedef struct Candidates
{
	Datum hash;
	int count;
	ItemPointerData *tids;
} Candidates;

typedef struct HeapStore
{
	Store base;
	MemoryContext context;
	EState *estate;
	ResultRelInfo *result;
	ExprState **defaults; /* by attribute */

	KeyIndex key_index;
	Relation index;
	IndexInfo *index_info;
	ScanKeyData keys[INDEX_MAX_KEYS];
	IndexScanDesc scan;
	SnapshotData snapshot;
	TupleTableSlot *found;
	HTAB *candidates;
	int remembered;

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
remember_candidates(HeapStore *store)
{
	MemoryContext old = MemoryContextSwitchTo(store->context);
	HASHCTL control = {.keysize = sizeof(Datum),
					   .entrysize = sizeof(Candidates),
					   .hcxt = store->context};
	Candidates *entry;
	ItemPointer tid;
	bool known;
	int room = 64;

	if (store->candidates == NULL)
		store->candidates = hash_create("mysql_cdc equal rows", 16, &control,
										HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	entry = hash_search(store->candidates, &store->keys[0].sk_argument,
						HASH_ENTER, &known);
	if (known)
		pfree(entry->tids);
	entry->tids = palloc(room * sizeof(ItemPointerData));
	entry->count = 0;
	while (store->remembered < MAX_REMEMBERED_TIDS &&
		   (tid = index_getnext_tid(store->scan, ForwardScanDirection)) != NULL)
	{
		if (entry->count == room)
			entry->tids =
				repalloc(entry->tids, (room *= 2) * sizeof(ItemPointerData));
		entry->tids[entry->count++] = *tid;
		store->remembered++;
	}
	MemoryContextSwitchTo(old);
}

static bool
find_among_candidates(HeapStore *store, TupleTableSlot *probe, bool *retry)
{
	Candidates *entry = hash_search(
		store->candidates, &store->keys[0].sk_argument, HASH_FIND, NULL);

	while (entry != NULL && entry->count > 0)
	{
		bool again = false;

		store->remembered--;
		if (table_index_fetch_tuple(
				store->scan->xs_heapfetch, &entry->tids[--entry->count],
				&store->snapshot, store->found, &again, NULL) &&
			is_match(store, probe, true, retry))
			return true;
	}
	return false;
}

static bool
find_in_index(HeapStore *store, TupleTableSlot *probe, bool bytewise,
			  bool *retry)
{
	int misses = 0;

	index_rescan(store->scan, store->keys, store->key_index.nkeys, NULL, 0);
	for (; index_getnext_tid(store->scan, ForwardScanDirection); misses++)
	{
		CHECK_FOR_INTERRUPTS();
		do
		{
			if (index_fetch_heap(store->scan, store->found) &&
				is_match(store, probe, bytewise, retry))
			{
				if (store->key_index.is_hash &&
					misses >= MISSES_BEFORE_REMEMBERING)
					remember_candidates(store);
				return true;
			}
		} while (store->scan->xs_heap_continue);
	}
	return false;
}

static void
set_scan_keys(HeapStore *store, TupleTableSlot *probe)
{
	for (int i = 0; i < store->key_index.nkeys; i++)
	{
		ScanKey key = &store->keys[i];
		bool isnull;

		if (store->key_index.is_hash)
		{
			GetPerTupleExprContext(store->estate)->ecxt_scantuple = probe;
			FormIndexDatum(store->index_info, probe, store->estate,
						   &key->sk_argument, &isnull);
		}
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
			(store->candidates &&
			 find_among_candidates(store, probe, &retry)) ||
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

static void
heap_update_found(Store *base, TupleTableSlot *row)
{
	HeapStore *store = (HeapStore *) base;

	prepare_to_overwrite(store);
	ExecSimpleRelationUpdate(store->result, store->estate, NULL, store->found,
							 row);
}

static void
heap_remove_found(Store *base)
{
	HeapStore *store = (HeapStore *) base;

	prepare_to_overwrite(store);
	ExecSimpleRelationDelete(store->result, store->estate, NULL, store->found);
}

static void
heap_flush(Store *base)
{
	HeapStore *store = (HeapStore *) base;
	MemoryContext old;

	if (store->buffered == 0)
		return;
	old = MemoryContextSwitchTo(store->buffer_context);
	table_multi_insert(base->spec.relation, store->buffer, store->buffered,
					   GetCurrentCommandId(true), 0, NULL);
	for (int i = 0; i < store->buffered && store->result->ri_NumIndices; i++)
	{
		insert_index_tuples(store->result, store->buffer[i], store->estate);
		ResetPerTupleExprContext(store->estate);
	}
	MemoryContextSwitchTo(old);
	MemoryContextReset(store->buffer_context);
	store->buffered = 0;
}

static void
complete_and_check(HeapStore *store, TupleTableSlot *row)
{
	Relation relation = store->base.spec.relation;
	const TupleConstr *constraints = RelationGetDescr(relation)->constr;

	for (int i = 0; store->defaults && i < row->tts_nvalid; i++)
	{
		if (store->defaults[i] != NULL)
			row->tts_values[i] = ExecEvalExprSwitchContext(
				store->defaults[i], GetPerTupleExprContext(store->estate),
				&row->tts_isnull[i]);
	}
	if (constraints != NULL && constraints->has_generated_stored)
		ExecComputeStoredGenerated(store->result, store->estate, row,
								   CMD_INSERT);
	if (constraints != NULL)
		ExecConstraints(store->result, row, store->estate);
	if (relation->rd_rel->relispartition)
		ExecPartitionCheck(store->result, row, store->estate, true);
}

static void
heap_buffer_insert(Store *base, TupleTableSlot *row)
{
	HeapStore *store = (HeapStore *) base;
	MemoryContext old;

	complete_and_check(store, row);
	old = MemoryContextSwitchTo(store->buffer_context);
	store->buffer[store->buffered++] = ExecCopySlot(
		MakeSingleTupleTableSlot(store->buffer_descriptor, &TTSOpsHeapTuple),
		row);
	MemoryContextSwitchTo(old);
	ResetPerTupleExprContext(store->estate);
	if (store->buffered == BUFFERED_ROWS ||
		MemoryContextMemAllocated(store->buffer_context, false) >
			BUFFERED_BYTES)
		heap_flush(base);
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
										  .flush = heap_flush,
										  .close = heap_close_store};

static void
prepare_defaults(HeapStore *store)
{
	Relation relation = store->base.spec.relation;
	TupleDesc descriptor = RelationGetDescr(relation);

	for (int i = 0; i < descriptor->natts; i++)
	{
		Form_pg_attribute form = TupleDescAttr(descriptor, i);
		Node *expression;

		if (form->attisdropped || form->attgenerated ||
			bms_is_member(i + 1, store->base.spec.written) ||
			(expression = build_column_default(relation, i + 1)) == NULL)
			continue;
		if (store->defaults == NULL)
			store->defaults = palloc0(descriptor->natts * sizeof(ExprState *));
		store->defaults[i] =
			ExecPrepareExpr((Expr *) expression, store->estate);
	}
}

static void
begin_scan(HeapStore *store)
{
	Relation relation = store->base.spec.relation;
	Relation index = index_open(store->key_index.oid, RowExclusiveLock);

	for (int i = 0; i < store->key_index.nkeys; i++)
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
								   store->key_index.nkeys);
}

Store *
heap_store_open(const Store *traits)
{
	Relation relation = traits->spec.relation;
	KeyIndex key_index =
		key_index_choose(RelationGetRelid(relation), traits->spec.identity);
	HeapStore *store;

	if (traits->spec.identity != NULL && key_index.nkeys == 0)
		return NULL;
	store = palloc0(sizeof(HeapStore));
	store->base = *traits;
	store->base.methods = &heap_methods;
	store->context = CurrentMemoryContext;
	store->key_index = key_index;
	store->estate = CreateExecutorState();
	store->estate->es_snapshot = SnapshotAny;
	store->result = makeNode(ResultRelInfo);
	InitResultRelInfo(store->result, relation, 0, NULL, 0);
	store->result->ri_TrigDesc = NULL; /* none of them fires */
	ExecOpenIndices(store->result, false);
	store->buffer_context = AllocSetContextCreate(
		store->context, "mysql_cdc inserts", ALLOCSET_DEFAULT_SIZES);
	store->buffer_descriptor = CreateTupleDescCopy(RelationGetDescr(relation));
	prepare_defaults(store);
	if (traits->spec.identity != NULL)
		begin_scan(store);
	return &store->base;
}
