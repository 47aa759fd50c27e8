/*
 * store_routed.c
 *		Rows of a partitioned table, each through the heap store of its
 *		partition.
 *
 * This serves a table whose partitions are plain, have their parent's attribute
 * numbers, and are chosen by columns of the identity: then a probe leads to one
 * of them.  A row that has no partition, or moves to another, is left to SQL.
 *
 * ExecFindPartition() needs a running statement, and raises an error where we
 * must find a row to be missing, so we search the bounds ourselves.
 */
#include "postgres.h"

#include "access/table.h"
#include "partitioning/partbounds.h"
#include "partitioning/partdesc.h"
#include "utils/partcache.h"

#include "common/compat.h"
#include "write/store.h"

/* The table, or a partition at any depth. */
typedef struct Part
{
	Relation relation;

	/* If it is partitioned. */
	PartitionKey key;
	PartitionDesc partitions;
	struct Part *children;

	Store *store; /* if not, once it is used */
	bool needs_flush;
} Part;

typedef struct RoutedStore
{
	Store base;
	MemoryContext context;
	PartitionDirectory directory;
	Part root;
	List *parts;	 /* all of them */
	List *unflushed; /* Parts */
	Part rest;		 /* its store is one of the whole table */
	Part *current;	 /* has the row last found */
	TupleTableSlot *found;
	bool in_run;
} RoutedStore;

static bool
same_attributes(TupleDesc a, TupleDesc b)
{
	for (int i = 0; a->natts == b->natts && i < a->natts; i++)
	{
		if (strcmp(NameStr(TupleDescAttr(a, i)->attname),
				   NameStr(TupleDescAttr(b, i)->attname)) != 0)
			return false;
	}
	return a->natts == b->natts;
}

/* Opens the part and those below it; false if we cannot serve one of them. */
static bool
open_part(RoutedStore *store, Part *part, Oid relid)
{
	const StoreSpec *spec = &store->base.spec;

	part->relation = table_open(relid, RowExclusiveLock);
	store->parts = lappend(store->parts, part);
	if (!same_attributes(RelationGetDescr(part->relation),
						 RelationGetDescr(spec->relation)))
		return false;
	if (part->relation->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
		return is_plain_heap(part->relation);

	part->key = RelationGetPartitionKey(part->relation);
	for (int i = 0; i < part->key->partnatts; i++)
	{
		AttrNumber number = part->key->partattrs[i];

		if (number == 0 ||
			(spec->identity != NULL && !bms_is_member(number, spec->identity)))
			return false;
	}
	part->partitions =
		PartitionDirectoryLookup(store->directory, part->relation);
	part->children = palloc0(part->partitions->nparts * sizeof(Part));
	for (int i = 0; i < part->partitions->nparts; i++)
	{
		if (!open_part(store, &part->children[i], part->partitions->oids[i]))
			return false;
	}
	return true;
}

/* The number of the child whose own bounds hold the values, or -1. */
static int
search_bounds(PartitionKey key, PartitionBoundInfo bounds, Datum *values,
			  bool *isnull, bool any_is_null)
{
	bool equal = false;
	int at;

	if (key->strategy == PARTITION_STRATEGY_HASH)
		return bounds->indexes[compute_partition_hash_value(
								   key->partnatts, key->partsupfunc,
								   key->partcollation, values, isnull) %
							   bounds->nindexes];
	if (any_is_null)
		return bounds->null_index;
	if (key->strategy == PARTITION_STRATEGY_RANGE)
		return bounds->indexes[1 + partition_range_datum_bsearch(
									   key->partsupfunc, key->partcollation,
									   bounds, key->partnatts, values, &equal)];
	at = partition_list_bsearch(key->partsupfunc, key->partcollation, bounds,
								values[0], &equal);
	return at >= 0 && equal ? bounds->indexes[at] : -1;
}

static Part *
child_for(const Part *parent, TupleTableSlot *row)
{
	PartitionBoundInfo bounds = parent->partitions->boundinfo;
	Datum values[PARTITION_MAX_KEYS];
	bool isnull[PARTITION_MAX_KEYS];
	bool any_is_null = false;
	int child;

	if (parent->partitions->nparts == 0)
		return NULL;
	values[0] = 0;
	for (int i = 0; i < parent->key->partnatts; i++)
	{
		values[i] = slot_getattr(row, parent->key->partattrs[i], &isnull[i]);
		any_is_null |= isnull[i];
	}
	child = search_bounds(parent->key, bounds, values, isnull, any_is_null);
	if (child < 0)
		child = bounds->default_index;
	return child < 0 ? NULL : &parent->children[child];
}

static Part *
route(RoutedStore *store, TupleTableSlot *row)
{
	Part *part = &store->root;

	while (part != NULL && part->key != NULL)
		part = child_for(part, row);
	return part ? part : &store->rest;
}

static Store *
open_leaf(const RoutedStore *store, Relation relation)
{
	Store traits = store->base;
	Store *leaf;

	traits.spec.relation = relation;
	traits.key_index =
		key_index_choose(RelationGetRelid(relation), traits.spec.identity);
	leaf = heap_store_open(&traits);
	if (leaf == NULL)
		elog(ERROR, "partition \"%s\" lacks an index of its parent",
			 RelationGetRelationName(relation));
	return leaf;
}

/* The part's store, ready to be written. */
static Store *
enter(RoutedStore *store, Part *part)
{
	MemoryContext old;

	if (part->needs_flush)
		return part->store;
	old = MemoryContextSwitchTo(store->context);
	if (part->store == NULL)
		part->store = part == &store->rest ? set_store_open(&store->base)
										   : open_leaf(store, part->relation);
	if (store->in_run && part != &store->rest)
		part->store->methods->begin_run(part->store, NULL);
	part->needs_flush = true;
	store->unflushed = lappend(store->unflushed, part);
	MemoryContextSwitchTo(old);
	return part->store;
}

static TupleTableSlot *
find_in(RoutedStore *store, Part *part, TupleTableSlot *probe)
{
	Store *inner = enter(store, part);

	store->current = part;
	store->found = inner->methods->find(inner, probe);
	return store->found;
}

static TupleTableSlot *
routed_find(Store *base, TupleTableSlot *probe)
{
	RoutedStore *store = (RoutedStore *) base;

	return find_in(store, route(store, probe), probe);
}

/* The defaults are the parent's, and can decide on the partition. */
static void
routed_insert(Store *base, TupleTableSlot *row, bool whole)
{
	RoutedStore *store = (RoutedStore *) base;
	Store *inner;

	if (!whole)
		defaults_fill(base->defaults, row);
	inner = enter(store, route(store, row));
	inner->methods->insert(inner, row, true);
}

static void
routed_update(Store *base, TupleTableSlot *row, bool whole)
{
	RoutedStore *store = (RoutedStore *) base;
	Store *inner;

	if (!store->in_run && store->current != &store->rest &&
		route(store, row) != store->current)
	{
		slot_getallattrs(store->found);
		if (find_in(store, &store->rest, store->found) == NULL)
			store_raise_lost_row(base);
	}
	inner = enter(store, store->current);
	inner->methods->update(inner, row, whole);
}

static void
routed_remove(Store *base)
{
	RoutedStore *store = (RoutedStore *) base;
	Store *inner = enter(store, store->current);

	inner->methods->remove(inner);
}

static void
routed_begin_run(Store *base, RunKeys *keys)
{
	((RoutedStore *) base)->in_run = true;
}

static void
routed_flush(Store *base)
{
	RoutedStore *store = (RoutedStore *) base;

	foreach_ptr(Part, part, store->unflushed)
	{
		part->store->methods->flush(part->store);
		part->needs_flush = false;
	}
	list_free(store->unflushed);
	store->unflushed = NIL;
	store->in_run = false;
}

static void
routed_close(Store *base)
{
	RoutedStore *store = (RoutedStore *) base;

	if (store->rest.store != NULL)
		store->rest.store->methods->close(store->rest.store);
	foreach_ptr(Part, part, store->parts)
	{
		if (part->store != NULL)
			part->store->methods->close(part->store);
		table_close(part->relation, NoLock);
	}
	DestroyPartitionDirectory(store->directory);
}

static const StoreMethods routed_methods = {.find = routed_find,
											.insert = routed_insert,
											.update = routed_update,
											.remove = routed_remove,
											.begin_run = routed_begin_run,
											.flush = routed_flush,
											.close = routed_close};

Store *
routed_store_open(const Store *traits, List *parts)
{
	RoutedStore *store;

	if (traits->spec.identity != NULL && traits->key_index.nkeys == 0)
		return NULL;
	store = palloc0(sizeof(RoutedStore));
	store->base = *traits;
	store->base.methods = &routed_methods;
	store->context = CurrentMemoryContext;
	store->directory = CreatePartitionDirectory(CurrentMemoryContext, true);

	/* A partition that was attached just now may have triggers. */
	if (open_part(store, &store->root,
				  RelationGetRelid(traits->spec.relation)) &&
		list_length(store->parts) == list_length(parts))
		return &store->base;
	routed_close(&store->base);
	return NULL;
}
