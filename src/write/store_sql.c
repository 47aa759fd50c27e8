/*
 * store_sql.c
 *		Rows of any table, through prepared statements.
 *
 * Every statement has the same parameters: one for each attribute of the new
 * row, one for each of the old row, and the old row's table and TID.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "utils/builtins.h"

#include "target/key_index.h"
#include "target/owner.h"
#include "write/store.h"

typedef struct SqlStore
{
	Store base;
	const char *name;
	int natts;
	int nparameters;
	Oid *types;
	Datum *values;
	char *nulls;
	SPIPlanPtr find;
	SPIPlanPtr insert;
	SPIPlanPtr update;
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

/* The names of the attributes, or their parameters from "first" on. */
static char *
comma_list(const SqlStore *store, const Bitmapset *attributes, int first)
{
	StringInfoData list;

	initStringInfo(&list);
	foreach_attribute(number, attributes)
		append_item(&list, first == 0 ? column_name(store, number)
									  : psprintf("$%d", first + number - 1));
	return list.data;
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

static void
prepare_statements(SqlStore *store)
{
	const StoreSpec *spec = &store->base.spec;
	char *names = comma_list(store, spec->written, 0);
	char *values = comma_list(store, spec->written, 1);
	char *condition;

	store->insert = prepare(
		store,
		psprintf("INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE VALUES (%s)",
				 store->name, names, values));
	condition = identity_condition(store);
	store->find =
		prepare(store, psprintf("SELECT %s, tableoid, ctid FROM %s WHERE %s",
								names, store->name, condition));
	if (!spec->keyed)
		condition = psprintf("%s AND tableoid = $%d AND ctid = $%d", condition,
							 store->nparameters - 1, store->nparameters);
	store->remove = prepare(
		store, psprintf("DELETE FROM %s WHERE %s", store->name, condition));
	store->update =
		prepare(store, psprintf("UPDATE %s SET (%s) = ROW(%s) WHERE %s",
								store->name, names, values, condition));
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
	bool isnull;

	ExecStoreAllNullTuple(found);
	foreach_attribute(number, store->base.spec.written)
		found->tts_values[number - 1] = SPI_getbinval(
			tuple, descriptor, ++column, &found->tts_isnull[number - 1]);
	ExecMaterializeSlot(found);
	store->values[store->nparameters - 2] =
		SPI_getbinval(tuple, descriptor, column + 1, &isnull);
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

static void
sql_insert(Store *base, TupleTableSlot *row)
{
	SqlStore *store = (SqlStore *) base;

	bind_row(store, 0, row);
	execute(store, store->insert, 0);
	SPI_finish();
}

static void
sql_remove(Store *base)
{
	SqlStore *store = (SqlStore *) base;

	bind_row(store, store->natts, store->found);
	execute(store, store->remove, 0);
	SPI_finish();
}

static void
sql_update(Store *base, TupleTableSlot *row)
{
	SqlStore *store = (SqlStore *) base;

	/* An UPDATE cannot move a row out of a foreign partition. */
	if (base->is_remote)
	{
		sql_remove(base);
		sql_insert(base, row);
		return;
	}
	bind_row(store, 0, row);
	bind_row(store, store->natts, store->found);
	execute(store, store->update, 0);
	SPI_finish();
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
	SPI_freeplan(store->update);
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
	for (int i = 0; i < count - 2; i++)
	{
		Form_pg_attribute form = attribute_at(store, i % store->natts + 1);

		store->types[i] = form->attisdropped ? INT4OID : form->atttypid;
		store->nulls[i] = 'n';
	}
	store->types[count - 2] = OIDOID;
	store->types[count - 1] = TIDOID;
	store->values[count - 1] = PointerGetDatum(&store->found_tid);
	store->nulls[count - 2] = store->nulls[count - 1] = ' ';
	store->found = MakeSingleTupleTableSlot(descriptor, &TTSOpsVirtual);
	prepare_statements(store);
	return &store->base;
}
