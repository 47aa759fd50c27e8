/*
 * store_sql.c
 *		Rows of any table, through prepared statements.
 *
 * Every statement has the same parameters: one for each attribute of the new
 * row, one for each of the old row, and the old row's table and TID.
 *
 * A row is locked when it is found, so that it is still there, under that TID,
 * when it is written.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "utils/builtins.h"
#include "utils/datum.h"

#include "common/compat.h"
#include "target/key_index.h"
#include "target/owner.h"
#include "write/store.h"
#include "write/update.h"

typedef struct SqlStore
{
	Store base;
	const char *name;
	const char *condition; /* for the row last found */
	Bitmapset *assignable; /* the attributes that an UPDATE may set */
	bool locks_rows;
	int natts;
	int nparameters;
	Oid *types;
	Datum *values;
	char *nulls;
	SPIPlanPtr find;
	SPIPlanPtr insert;
	SPIPlanPtr update;
	SPIPlanPtr reinsert;
	SPIPlanPtr remove;
	TupleTableSlot *found;
	ItemPointerData found_tid;
} SqlStore;

static Form_pg_attribute
attribute_at(const SqlStore *store, int number)
{
	return TupleDescAttr(RelationGetDescr(store->base.spec.relation),
						 number - 1);
}

static const char *
column_name(const SqlStore *store, int number)
{
	return quote_identifier(NameStr(attribute_at(store, number)->attname));
}

static char *
identity_condition(const SqlStore *store)
{
	const StoreSpec *spec = &store->base.spec;
	KeyIndex index =
		key_index_choose(RelationGetRelid(spec->relation), spec->identity);
	int old_row = store->natts + 1;
	StringInfoData sql;

	initStringInfo(&sql);
	appendStringInfoString(&sql, "true");
	foreach_attribute(number, spec->identity)
	{
		const char *name = column_name(store, number);
		char *value = psprintf("$%d", old_row + number - 1);
		char *equal =
			equality_sql(name, value, attribute_at(store, number)->atttypid);

		if (spec->keyed)
			appendStringInfo(&sql, " AND %s", equal);
		else
			appendStringInfo(&sql, " AND (%s OR %s IS NULL AND %s IS NULL)",
							 equal, name, value);
	}
	if (index.is_hash)
	{
		StringInfoData names;
		StringInfoData values;
		ListCell *cell;

		initStringInfo(&names);
		initStringInfo(&values);
		foreach(cell, key_index_hashed_attributes(index.oid))
		{
			append_item(&names, column_name(store, lfirst_int(cell)));
			append_item(&values,
						psprintf("$%d", old_row + lfirst_int(cell) - 1));
		}
		appendStringInfo(&sql, " AND " ROW_HASH_FORMAT " = " ROW_HASH_FORMAT,
						 names.data, values.data);
	}
	return sql.data;
}

static SPIPlanPtr
prepare(SqlStore *store, const char *sql)
{
	return prepare_as(store->base.spec.relation->rd_rel->relowner, sql,
					  store->nparameters, store->types);
}

static SPIPlanPtr
prepare_write(SqlStore *store, const char *sql)
{
	return prepare(store,
				   store->base.deferred
					   ? psprintf("%s RETURNING " DEFERRED_RETURNING, sql)
					   : sql);
}

static void
prepare_statements(SqlStore *store)
{
	const StoreSpec *spec = &store->base.spec;
	StringInfo found = makeStringInfo();

	store->insert = prepare_write(store, store_insert_sql(spec));
	store->condition = identity_condition(store);
	foreach_attribute(number, spec->written)
		append_item(found, column_name(store, number));
	if (!spec->keyed)
		append_item(found, "tableoid, ctid");
	store->find =
		prepare(store, psprintf("SELECT %s FROM %s WHERE %s%s", found->data,
								store->name, store->condition,
								store->locks_rows ? " FOR NO KEY UPDATE" : ""));
	if (!spec->keyed)
		store->condition =
			psprintf("%s AND tableoid = $%d AND ctid = $%d", store->condition,
					 store->nparameters - 1, store->nparameters);
	store->remove = prepare(store, psprintf("DELETE FROM %s WHERE %s",
											store->name, store->condition));
}

static SPIPlanPtr
prepare_update(SqlStore *store, const Bitmapset *attributes, bool reinserts)
{
	Update update = {.relid = RelationGetRelid(store->base.spec.relation),
					 .where = store->condition,
					 .reinserts = reinserts};

	foreach_attribute(number, attributes)
		update_assign(&update, (AttrNumber) number, psprintf("$%d", number));
	return prepare_write(store, update_sql(&update));
}

static void
bind_row(SqlStore *store, int first, TupleTableSlot *row)
{
	for (int i = 0; i < store->natts; i++)
	{
		store->values[first + i] = row->tts_values[i];
		store->nulls[first + i] = row->tts_isnull[i] ? 'n' : ' ';
	}
}

/* The caller finishes SPI. */
static void
execute(SqlStore *store, SPIPlanPtr plan, long max_rows)
{
	SPI_connect();
	if (SPI_execute_plan(plan, store->values, store->nulls, false, max_rows) <
		0)
		elog(ERROR, "could not write table %s", store->name);
	memset(store->nulls, 'n', (Size) 2 * store->natts);
}

static void
keep_found(SqlStore *store, HeapTuple tuple, TupleDesc descriptor)
{
	TupleTableSlot *found = store->found;
	int column = 0;
	Datum part;
	bool isnull;

	ExecStoreAllNullTuple(found);
	foreach_attribute(number, store->base.spec.written)
		found->tts_values[number - 1] = SPI_getbinval(
			tuple, descriptor, ++column, &found->tts_isnull[number - 1]);
	ExecMaterializeSlot(found);
	if (store->base.spec.keyed)
		return;
	part = SPI_getbinval(tuple, descriptor, column + 1, &isnull);
	if (store->base.is_intercepted)
		check_stored_here(RelationGetRelid(store->base.spec.relation),
						  DatumGetObjectId(part));
	store->values[store->nparameters - 2] = part;
	store->found_tid = *(ItemPointer) DatumGetPointer(
		SPI_getbinval(tuple, descriptor, column + 2, &isnull));
}

/*
 * Among rows that are equal but not identical, as 'a' and 'A' may be, prefers
 * the identical one.  All of them are fetched only if the first is not it.
 */
static TupleTableSlot *
sql_find(Store *base, TupleTableSlot *probe)
{
	SqlStore *store = (SqlStore *) base;
	bool exact = false;
	uint64 rows = 0;

	for (long limit = 1; !exact && limit >= 0; limit--)
	{
		bind_row(store, store->natts, probe);
		execute(store, store->find, limit);
		rows = SPI_processed;
		exact = rows == 0;
		for (uint64 i = 0; i < rows && !exact; i++)
		{
			keep_found(store, SPI_tuptable->vals[i], SPI_tuptable->tupdesc);
			exact = store_same_identity(base, probe, store->found, true);
		}
		SPI_finish();
	}
	return rows > 0 ? store->found : NULL;
}

/* Runs a statement that writes one row. */
static void
write_row(SqlStore *store, SPIPlanPtr plan)
{
	bool isnull;

	execute(store, plan, 0);

	/* Only a trigger or a rule can keep a locked row from being written. */
	if (SPI_processed == 0 && !store->locks_rows && plan != store->insert)
		store_raise_lost_row(&store->base);
	if (SPI_processed > 0 && SPI_tuptable != NULL)
		deferred_note(
			store->base.deferred,
			DatumGetObjectId(SPI_getbinval(SPI_tuptable->vals[0],
										   SPI_tuptable->tupdesc, 1, &isnull)),
			(ItemPointer) DatumGetPointer(SPI_getbinval(
				SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 2, &isnull)));
	SPI_finish();
}

static void
sql_insert(Store *base, TupleTableSlot *row)
{
	SqlStore *store = (SqlStore *) base;

	bind_row(store, 0, row);
	write_row(store, store->insert);
}

static void
sql_remove(Store *base)
{
	SqlStore *store = (SqlStore *) base;

	bind_row(store, store->natts, store->found);
	write_row(store, store->remove);
}

static bool
changes(const SqlStore *store, const TupleTableSlot *row, int number)
{
	Form_pg_attribute form = attribute_at(store, number);
	const TupleTableSlot *found = store->found;
	int i = number - 1;

	return row->tts_isnull[i] != found->tts_isnull[i] ||
		   (!row->tts_isnull[i] &&
			!datum_image_eq(row->tts_values[i], found->tts_values[i],
							form->attbyval, form->attlen));
}

/*
 * An extension may place rows by any column, and then refuses to update it.  In
 * practice such a column is in the key or in an index.
 */
static bool
can_assign(const SqlStore *store, int number)
{
	const Store *base = &store->base;

	return !base->is_remote &&
		   attribute_at(store, number)->attidentity !=
			   ATTRIBUTE_IDENTITY_ALWAYS &&
		   !(base->is_intercepted &&
			 (bms_is_member(number, base->spec.identity) ||
			  bms_is_member(number, base->indexed)));
}

/* One UPDATE sets every column that it can.  Other changes take a new row. */
static void
sql_update(Store *base, TupleTableSlot *row)
{
	SqlStore *store = (SqlStore *) base;
	bool reinserts = store->assignable == NULL;
	SPIPlanPtr *plan;

	foreach_attribute(number, base->spec.written)
		reinserts |= !bms_is_member(number, store->assignable) &&
					 changes(store, row, number);
	plan = reinserts ? &store->reinsert : &store->update;
	if (*plan == NULL)
		*plan = prepare_update(
			store, reinserts ? base->spec.written : store->assignable,
			reinserts);
	bind_row(store, 0, row);
	bind_row(store, store->natts, store->found);
	write_row(store, *plan);
}

static void
sql_flush(Store *base)
{
}

static void
sql_close(Store *base)
{
	SqlStore *store = (SqlStore *) base;

	SPI_freeplan(store->find);
	SPI_freeplan(store->insert);
	if (store->update != NULL)
		SPI_freeplan(store->update);
	if (store->reinsert != NULL)
		SPI_freeplan(store->reinsert);
	SPI_freeplan(store->remove);
	ExecDropSingleTupleTableSlot(store->found);
}

static const StoreMethods sql_methods = {.find = sql_find,
										 .insert = sql_insert,
										 .update = sql_update,
										 .remove = sql_remove,
										 .flush = sql_flush,
										 .close = sql_close};

Store *
sql_store_open(const Store *traits)
{
	TupleDesc descriptor = RelationGetDescr(traits->spec.relation);
	SqlStore *store = palloc0(sizeof(SqlStore));
	int count = 2 * descriptor->natts + 2;

	store->base = *traits;
	store->base.methods = &sql_methods;
	store->name = target_describe(RelationGetRelid(traits->spec.relation)).name;
	store->natts = descriptor->natts;
	store->nparameters = count;
	store->types = palloc(count * sizeof(Oid));
	store->values = palloc0(count * sizeof(Datum));
	store->nulls = palloc(count);
	memset(store->nulls, 'n', count);
	store_parameter_types(&traits->spec, store->types);
	store_parameter_types(&traits->spec, store->types + store->natts);
	store->types[count - 2] = OIDOID;
	store->types[count - 1] = TIDOID;
	store->values[count - 1] = PointerGetDatum(&store->found_tid);
	store->nulls[count - 2] = store->nulls[count - 1] = ' ';
	store->found = MakeSingleTupleTableSlot(descriptor, &TTSOpsVirtual);

	/* Citus and TimescaleDB cannot lock every row that they can write. */
	store->locks_rows = !traits->is_intercepted || traits->has_triggers;
	foreach_attribute(number, traits->spec.written)
	{
		if (can_assign(store, number))
			store->assignable = bms_add_member(store->assignable, number);
	}
	prepare_statements(store);
	return &store->base;
}
