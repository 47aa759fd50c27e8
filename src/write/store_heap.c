/*
 * store_heap.c
 *		Rows of a plain table, through the executor.
 *
 * This is what core's apply worker does, less the work that it repeats for
 * each row: the index scan stays open, the tuple is locked only if another
 * session turns out to have updated it, and inserts are gathered for
 * table_multi_insert().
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
#include "nodes/makefuncs.h"
#include "parser/parse_coerce.h"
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
							GetActiveSnapshot(), store->key_index.nkeys);
	index_rescan(scan, store->keys, store->key_index.nkeys, NULL, 0);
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
	return misses > 0 && look_again(store, probe, bytewise);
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
add_to_indexes(HeapStore *store, TupleTableSlot *row, bool is_update,
			   IndexesToUpdate which)
{
	List *to_recheck;

	if (!which || store->result->ri_NumIndices == 0)
		return;
	to_recheck = insert_index_tuples(store->result, row, store->estate,
									 is_update, which);
	if (to_recheck != NIL)
		deferred_note(store->base.deferred,
					  RelationGetRelid(store->base.spec.relation),
					  &row->tts_tid);
	list_free(to_recheck);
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

static void
heap_update_found(Store *base, TupleTableSlot *row)
{
	HeapStore *store = (HeapStore *) base;
	TM_FailureData failure;
	LockTupleMode mode;
	IndexesToUpdate which;

	CheckCmdReplicaIdentity(base->spec.relation, CMD_UPDATE);
	prepare_to_overwrite(store);

	for (;;)
	{
		generate_and_check(store, row);
		if (was_overwritten(
				store, table_tuple_update(
						   base->spec.relation, &store->found->tts_tid, row,
						   GetCurrentCommandId(true), SnapshotAny,
						   InvalidSnapshot, true, &failure, &mode, &which)))
			break;

		/* The attempt has copied the row's values out of the old version. */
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
heap_flush(Store *base)
{
	HeapStore *store = (HeapStore *) base;
	MemoryContext old;

	if (store->buffered == 0)
		return;
	old = MemoryContextSwitchTo(store->buffer_context);
	table_multi_insert(base->spec.relation, store->buffer, store->buffered,
					   GetCurrentCommandId(true), 0, NULL);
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
fill_defaults(HeapStore *store, TupleTableSlot *row)
{
	for (int i = 0; store->defaults && i < row->tts_nvalid; i++)
	{
		if (store->defaults[i] != NULL)
			row->tts_values[i] = ExecEvalExprSwitchContext(
				store->defaults[i], GetPerTupleExprContext(store->estate),
				&row->tts_isnull[i]);
	}
}

static void
heap_buffer_insert(Store *base, TupleTableSlot *row)
{
	HeapStore *store = (HeapStore *) base;
	MemoryContext old;

	fill_defaults(store, row);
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

/* What an INSERT that omits the column stores; NULL for a plain NULL. */
static Node *
omitted_value(Relation relation, Form_pg_attribute form)
{
	Node *expression = build_column_default(relation, form->attnum);
	Oid base_type = getBaseType(form->atttypid);

	/* A domain's constraints apply to NULL too. */
	if (expression == NULL && base_type != form->atttypid)
		return coerce_to_domain(
			(Node *) makeNullConst(base_type, -1, form->attcollation),
			InvalidOid, -1, form->atttypid, COERCION_IMPLICIT,
			COERCE_IMPLICIT_CAST, -1, false);
	return expression;
}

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
			(expression = omitted_value(relation, form)) == NULL)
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
	ExecOpenIndices(store->result, false);
	store->buffer_context = AllocSetContextCreate(
		store->context, "mysql_cdc inserts", ALLOCSET_DEFAULT_SIZES);
	store->buffer_descriptor = CreateTupleDescCopy(RelationGetDescr(relation));
	prepare_defaults(store);
	if (traits->spec.identity != NULL)
		begin_scan(store);
	return &store->base;
}
