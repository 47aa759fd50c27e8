/*
 * store_set.c
 *		Rows of a table without triggers, by a few statements for many rows.
 *
 * In a run, one SELECT fetches the rows of many keys.  What becomes of them is
 * collected, and written by one DELETE, one UPDATE and one INSERT.  Outside a
 * run only inserts are collected, and the rest is left to store_sql.c.
 *
 * The UPDATE sets only the columns that have changed.  A row is deleted and
 * inserted instead if an UPDATE may not set one of them, or could meet a unique
 * value that another row has yet to give up.  That is why a run's inserts come
 * last.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "common/compat.h"
#include "target/owner.h"
#include "write/row_set.h"
#include "write/store.h"
#include "write/update.h"

/* Citus sends a statement for one key to one shard, but a join to all. */
#define MIN_RUN_KEYS 4

typedef struct SetStore
{
	Store base;
	Target target;
	Bitmapset *inserted; /* the attributes that an INSERT can write */
	Store *single;		 /* for one row at a time */
	MemoryContext context;
	MemoryContext fetch_context;
	MemoryContext statement_context;

	RunKeys *keys; /* NULL outside a run */
	int next_key;
	int fetched_from; /* the keys whose rows are in "fetched" */
	int fetched_until;
	ResultRows *fetched; /* its slot has the next row; NULL after the last */
	TupleTableSlot *found;

	RowSet *probes;
	RowSet *deletes;
	RowSet *updates;
	Bitmapset *changed; /* by any of the updates */
	RowSet *inserts;
	List *full_inserts; /* RowSets that wait for the end of the run */
} SetStore;

static Form_pg_attribute
attribute_at(const SetStore *store, int number)
{
	return TupleDescAttr(RelationGetDescr(store->base.spec.relation),
						 number - 1);
}

static char *
local_column(const SetStore *store, int number)
{
	return psprintf("t.%s", quote_identifier(
								NameStr(attribute_at(store, number)->attname)));
}

/* A condition: the rows "t" and "s" have the same key. */
static char *
same_key_sql(const SetStore *store)
{
	const KeyIndex *index = &store->base.key_index;
	StringInfo sql = makeStringInfo();
	StringInfo local = makeStringInfo();
	StringInfo given = makeStringInfo();

	appendStringInfoString(sql, "true");
	foreach_attribute(number, store->base.spec.identity)
		appendStringInfo(
			sql, " AND %s",
			equality_sql(local_column(store, number), psprintf("s.a%d", number),
						 getBaseType(attribute_at(store, number)->atttypid)));
	if (!index->is_hash)
		return sql->data;
	foreach_int(number, key_index_hashed_attributes(index->oid))
	{
		Oid type = attribute_at(store, number)->atttypid;

		append_item(local,
					key_index_hashed_sql(local_column(store, number), type));
		append_item(given, key_index_sought_sql(psprintf("s.a%d", number),
												attribute_at(store, number)));
	}
	return psprintf("%s AND " ROW_HASH_FORMAT " = " ROW_HASH_FORMAT, sql->data,
					local->data, given->data);
}

static ResultRows *
run(const SetStore *store, const char *sql, ParamListInfo parameters)
{
	Oid *types = palloc(parameters->numParams * sizeof(Oid));
	int settings = store_plan_lookups(&store->base);
	SPIPlanPtr plan;
	ResultRows *rows;

	for (int i = 0; i < parameters->numParams; i++)
		types[i] = parameters->params[i].ptype;
	plan = prepare_as(store->target.owner, sql, parameters->numParams, types);
	rows = run_as(store->target.owner, plan, parameters);
	SPI_freeplan(plan);
	AtEOXact_GUC(false, settings);
	return rows;
}

static char *
delete_sql(const SetStore *store, const char *rows)
{
	return psprintf("DELETE FROM %s t USING %s WHERE %s", store->target.name,
					rows, same_key_sql(store));
}

static char *
set_sql(const SetStore *store, const char *rows)
{
	Update update = {.relid = store->target.relid,
					 .from = rows,
					 .where = same_key_sql(store)};

	foreach_attribute(number, store->changed)
		update_assign(&update, (AttrNumber) number, psprintf("s.a%d", number));
	return update_sql(&update);
}

static char *
insert_sql(const SetStore *store, const char *rows)
{
	StringInfo names = makeStringInfo();
	StringInfo values = makeStringInfo();

	foreach_attribute(number, store->inserted)
	{
		append_item(names, quote_identifier(
							   NameStr(attribute_at(store, number)->attname)));
		append_item(values, psprintf("s.a%d", number));
	}
	return psprintf(
		"INSERT INTO %s AS t (%s) OVERRIDING SYSTEM VALUE SELECT %s FROM %s",
		store->target.name, names->data, values->data, rows);
}

/* Writes those attributes of the set's rows, by the statement that is made. */
static void
write_set(SetStore *store, RowSet *set, const Bitmapset *attributes,
		  char *(*make_sql)(const SetStore *, const char *) )
{
	uint64 expected = list_length(set->rows);
	MemoryContext old;
	ParamListInfo parameters;
	ResultRows *rows;
	char *sql;

	if (expected == 0)
		return;
	old = MemoryContextSwitchTo(store->statement_context);
	sql = make_sql(store, row_set_take(set, attributes, &parameters));
	if (store->base.deferred != NULL && set != store->deletes)
		sql = psprintf("%s RETURNING " DEFERRED_RETURNING, sql);
	rows = run(store, sql, parameters);
	if (rows->count < expected && make_sql != insert_sql)
		store_raise_lost_row(&store->base);
	while (result_rows_next(rows))
		deferred_note_returned(store->base.deferred, rows->slot);
	MemoryContextSwitchTo(old);
	MemoryContextReset(store->statement_context);
}

static void
write_deletes(SetStore *store)
{
	write_set(store, store->deletes, store->base.spec.identity, delete_sql);
}

static void
write_updates(SetStore *store)
{
	Bitmapset *attributes;

	if (store->changed == NULL)
		return;
	attributes = bms_union(store->changed, store->base.spec.identity);
	write_set(store, store->updates, attributes, set_sql);
	bms_free(attributes);
	bms_free(store->changed);
	store->changed = NULL;
}

static void
write_inserts(SetStore *store)
{
	write_deletes(store);
	foreach_ptr(RowSet, set, store->full_inserts)
	{
		write_set(store, set, store->inserted, insert_sql);
		MemoryContextDelete(set->context);
	}
	list_free_deep(store->full_inserts);
	store->full_inserts = NIL;
	write_set(store, store->inserts, store->inserted, insert_sql);
}

static void
advance_fetched(SetStore *store)
{
	if (store->fetched != NULL && !result_rows_next(store->fetched))
		store->fetched = NULL;
}

static void
end_fetch(SetStore *store)
{
	while (store->fetched != NULL)
		advance_fetched(store);
	MemoryContextReset(store->fetch_context);
}

/* Fetches the rows of the next keys, each after the place of its key. */
static void
fetch(SetStore *store)
{
	const StoreSpec *spec = &store->base.spec;
	RunKeys *keys = store->keys;
	ParamListInfo parameters;
	MemoryContext old;
	StringInfo columns;
	char *sql;

	end_fetch(store);
	old = MemoryContextSwitchTo(store->fetch_context);
	store->fetched_from = store->fetched_until;
	while (store->fetched_until < keys->count &&
		   !row_set_is_full(store->probes))
		row_set_add(store->probes, keys->probe(keys, store->fetched_until++),
					spec->identity);
	columns = makeStringInfo();
	foreach_attribute(number, spec->written)
		append_item(columns, local_column(store, number));

	/* Citus and TimescaleDB cannot lock every row that they can write. */
	sql = psprintf("SELECT s.place, %s FROM %s JOIN %s t ON %s ORDER BY 1%s",
				   columns->data,
				   row_set_take(store->probes, spec->identity, &parameters),
				   store->target.name, same_key_sql(store),
				   store->base.is_intercepted ? "" : " FOR NO KEY UPDATE OF t");
	store->fetched = run(store, sql, parameters);
	advance_fetched(store);
	MemoryContextSwitchTo(old);
}

static int
fetched_key(const SetStore *store)
{
	slot_getallattrs(store->fetched->slot);
	return store->fetched_from +
		   DatumGetInt32(store->fetched->slot->tts_values[0]) - 1;
}

static TupleTableSlot *
set_find(Store *base, TupleTableSlot *probe)
{
	SetStore *store = (SetStore *) base;
	int key;
	int column = 0;

	if (store->keys == NULL)
		return store->single->methods->find(store->single, probe);
	key = store->next_key++;
	if (key == store->fetched_until)
	{
		fetch(store);

		/* That has used the slot of the caller's probe. */
		store->keys->probe(store->keys, key);
	}
	while (store->fetched != NULL && fetched_key(store) < key)
		advance_fetched(store);
	if (store->fetched == NULL || fetched_key(store) > key)
		return NULL;

	ExecStoreAllNullTuple(store->found);
	foreach_attribute(number, base->spec.written)
		store->found->tts_values[number - 1] =
			slot_getattr(store->fetched->slot, ++column + 1,
						 &store->found->tts_isnull[number - 1]);
	Assert(store_same_identity(base, probe, store->found, false));
	return store->found;
}

static void
set_insert(Store *base, TupleTableSlot *row, bool whole)
{
	SetStore *store = (SetStore *) base;
	MemoryContext old;

	if (!whole)
		defaults_fill(base->defaults, row);
	row_set_add(store->inserts, row, store->inserted);
	if (!row_set_is_full(store->inserts))
		return;
	if (store->keys == NULL || base->constrained == NULL)
	{
		write_inserts(store);
		return;
	}
	old = MemoryContextSwitchTo(store->context);
	store->full_inserts = lappend(store->full_inserts, store->inserts);
	store->inserts = row_set_create(store->inserts->descriptor);
	MemoryContextSwitchTo(old);
}

static void
set_remove(Store *base)
{
	SetStore *store = (SetStore *) base;

	if (store->keys == NULL)
	{
		store->single->methods->remove(store->single);
		return;
	}
	row_set_add(store->deletes, store->found, base->spec.identity);
	if (row_set_is_full(store->deletes))
		write_deletes(store);
}

static void
collect_update(SetStore *store, TupleTableSlot *row, const Bitmapset *changed)
{
	MemoryContext old = MemoryContextSwitchTo(store->context);

	store->changed = bms_add_members(store->changed, changed);
	MemoryContextSwitchTo(old);
	row_set_add(store->updates, row, store->base.spec.written);
	if (row_set_is_full(store->updates))
		write_updates(store);
}

static void
set_update(Store *base, TupleTableSlot *row, bool whole)
{
	SetStore *store = (SetStore *) base;
	Store *single = store->single;
	Bitmapset *changed = NULL;
	bool moves;

	if (store->keys == NULL && !whole)
	{
		single->methods->update(single, row, false);
		return;
	}
	if (!whole)
		changed = store_changed_columns(base, row, store->found);
	moves = bms_overlap(changed, base->fixed) ||
			bms_overlap(changed, base->constrained);

	if (whole || (moves && !base->has_extra_columns))
	{
		set_remove(base);
		set_insert(base, row, true);
	}
	else if (moves)
	{
		/* This takes along what other sessions write to the extra columns. */
		if (single->methods->find(single, store->found) == NULL)
			store_raise_lost_row(base);
		single->methods->update(single, row, false);
	}
	else if (changed != NULL)
		collect_update(store, row, changed);
	bms_free(changed);
}

static void
set_begin_run(Store *base, RunKeys *keys)
{
	SetStore *store = (SetStore *) base;

	if (keys->count < MIN_RUN_KEYS && base->constrained == NULL)
		return;
	store->keys = keys;
	store->next_key = store->fetched_until = 0;
}

static void
set_flush(Store *base)
{
	SetStore *store = (SetStore *) base;

	end_fetch(store);
	store->keys = NULL;
	write_deletes(store);
	write_updates(store);
	write_inserts(store);
}

static void
set_close(Store *base)
{
	SetStore *store = (SetStore *) base;

	store->single->methods->close(store->single);
	ExecDropSingleTupleTableSlot(store->found);
}

static const StoreMethods set_methods = {.find = set_find,
										 .insert = set_insert,
										 .update = set_update,
										 .remove = set_remove,
										 .begin_run = set_begin_run,
										 .flush = set_flush,
										 .close = set_close};

Store *
set_store_open(const Store *traits)
{
	TupleDesc descriptor = RelationGetDescr(traits->spec.relation);
	SetStore *store = palloc0(sizeof(SetStore));

	store->base = *traits;
	store->base.methods = &set_methods;

	/* Deleting the row would lose what other sessions write to it meanwhile. */
	store->base.order_shows =
		traits->constrained != NULL && traits->has_extra_columns;
	store->target = target_describe(RelationGetRelid(traits->spec.relation));
	for (int number = 1; number <= descriptor->natts; number++)
	{
		if (!attribute_at(store, number)->attisdropped &&
			!attribute_at(store, number)->attgenerated)
			store->inserted = bms_add_member(store->inserted, number);
	}
	store->single = sql_store_open(traits);
	store->context = CurrentMemoryContext;
	store->fetch_context = AllocSetContextCreate(
		store->context, "mysql_cdc fetched rows", ALLOCSET_DEFAULT_SIZES);
	store->statement_context = AllocSetContextCreate(
		store->context, "mysql_cdc statement", ALLOCSET_DEFAULT_SIZES);
	store->found = MakeSingleTupleTableSlot(descriptor, &TTSOpsVirtual);
	store->probes = row_set_create(descriptor);
	store->deletes = row_set_create(descriptor);
	store->updates = row_set_create(descriptor);
	store->inserts = row_set_create(descriptor);
	return &store->base;
}
