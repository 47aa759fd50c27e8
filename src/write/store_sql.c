/*
 * store_sql.c
 *		Rows of any table, through prepared statements.
 *
 * Every statement has the same parameters: one for each attribute of the new
 * row, one for each of the old row, and the old row's table and TID.
 *
 * A row is locked when it is found, so that it is still there, under that TID,
 * when it is written.
 *
 * A batch can grow a table far beyond the size for which a statement was
 * planned, so we do not let the planner choose a sequential scan.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "executor/spi.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/plancache.h"
#include "utils/resowner.h"

#include "common/compat.h"
#include "target/engine.h"
#include "target/owner.h"
#include "write/equal_rows.h"
#include "write/store.h"
#include "write/update.h"

/* After so many searches for equal rows, we list several at once. */
#define SEARCHES_BEFORE_LISTING 8

typedef enum Statement
{
	FIND,
	FIND_AT,	/* the row with that TID, if it has that identity */
	LIST_EQUAL, /* the TIDs of rows with that identity */
	INSERT_ROW,
	UPDATE_ROW,
	REINSERT_ROW,
	DELETE_ROW,
	STATEMENTS
} Statement;

typedef struct SqlStore
{
	Store base;
	const char *name;
	Bitmapset *assignable; /* the attributes that an UPDATE may set */
	bool locks_rows;
	bool uses_tids; /* to tell equal rows apart */
	int natts;
	int nparameters;
	Oid *types;
	Datum *values;
	char *nulls;
	bool key_has_null; /* in the old row; only the option "key" allows that */
	SPIPlanPtr plans[2][STATEMENTS]; /* by key_has_null; NULL until needed */
	TupleTableSlot *found;
	RowAddress address; /* of that row */
	EqualRows *equal_rows;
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
old_value(const SqlStore *store, int number)
{
	return psprintf("$%d", store->natts + number);
}

/* A condition: the row has the old row's identity. */
static char *
identity_sql(const SqlStore *store)
{
	const StoreSpec *spec = &store->base.spec;
	StringInfo sql = makeStringInfo();

	appendStringInfoString(sql, "true");
	foreach_attribute(number, spec->identity)
	{
		const char *name = column_name(store, number);
		char *value = old_value(store, number);
		char *equal =
			equality_sql(name, value, attribute_at(store, number)->atttypid);

		if (spec->keyed && !store->key_has_null)
			appendStringInfo(sql, " AND %s", equal);
		else
			appendStringInfo(sql, " AND (%s OR %s IS NULL AND %s IS NULL)",
							 equal, name, value);
	}
	return sql->data;
}

/* The same, in terms that the table's index serves. */
static char *
search_sql(const SqlStore *store)
{
	StringInfo names = makeStringInfo();
	StringInfo values = makeStringInfo();

	if (!store->base.key_index.is_hash)
		return identity_sql(store);
	foreach_int(number, key_index_hashed_attributes(store->base.key_index.oid))
	{
		Oid type = attribute_at(store, number)->atttypid;

		append_item(names,
					key_index_hashed_sql(column_name(store, number), type));
		append_item(values, key_index_sought_sql(old_value(store, number),
												 attribute_at(store, number)));
	}
	return psprintf("%s AND " ROW_HASH_FORMAT " = " ROW_HASH_FORMAT,
					identity_sql(store), names->data, values->data);
}

/* A condition: it is the row last found, or without TIDs one just like it. */
static char *
found_row_sql(const SqlStore *store)
{
	StringInfo sql = makeStringInfo();

	if (store->uses_tids)
		return psprintf("%s AND tableoid = $%d AND ctid = $%d",
						identity_sql(store), store->nparameters - 1,
						store->nparameters);
	appendStringInfoString(sql, search_sql(store));
	foreach_attribute(number,
					  store->base.spec.keyed ? NULL : store->base.spec.identity)
		appendStringInfo(sql, " AND record_image_eq(ROW(%s), ROW(%s))",
						 column_name(store, number), old_value(store, number));
	return sql->data;
}

static char *
find_sql(const SqlStore *store, const char *condition)
{
	StringInfo columns = makeStringInfo();

	foreach_attribute(number, store->base.spec.written)
		append_item(columns, column_name(store, number));
	if (store->uses_tids)
		append_item(columns, "tableoid, ctid");
	return psprintf("SELECT %s FROM %s WHERE %s%s", columns->data, store->name,
					condition, store->locks_rows ? " FOR NO KEY UPDATE" : "");
}

/* Sets those attributes of the row last found; without any, deletes it. */
static char *
change_sql(const SqlStore *store, const Bitmapset *attributes, bool reinserts)
{
	Update update = {.relid = RelationGetRelid(store->base.spec.relation),
					 .where = found_row_sql(store),
					 .reinserts = reinserts};

	foreach_attribute(number, attributes)
		update_assign(&update, (AttrNumber) number, psprintf("$%d", number));
	if (!store->base.spec.keyed && !store->uses_tids)
		return update_one_sql(&update);
	return attributes
			   ? update_sql(&update)
			   : psprintf("DELETE FROM %s WHERE %s", store->name, update.where);
}

static char *
returning_address(const SqlStore *store, char *sql)
{
	return store->base.deferred
			   ? psprintf("%s RETURNING " DEFERRED_RETURNING, sql)
			   : sql;
}

static char *
statement_sql(const SqlStore *store, Statement statement)
{
	const StoreSpec *spec = &store->base.spec;

	switch (statement)
	{
		case FIND:
			return find_sql(store, search_sql(store));
		case FIND_AT:
			return find_sql(store, found_row_sql(store));
		case LIST_EQUAL:
			return psprintf("SELECT tableoid, ctid FROM %s WHERE %s",
							store->name, search_sql(store));
		case INSERT_ROW:
			return returning_address(store, store_insert_sql(spec));
		case UPDATE_ROW:
			return returning_address(
				store, change_sql(store, store->assignable, false));
		case REINSERT_ROW:
			return returning_address(store,
									 change_sql(store, spec->written, true));
		default:
			return change_sql(store, NULL, false);
	}
}

/*
 * Makes the one plan now, so that triggers need not run under our settings.  An
 * extension may need the parameters' values to plan a statement.
 */
static SPIPlanPtr
prepare(const SqlStore *store, Statement statement)
{
	SPIPlanPtr plan = prepare_as(store->base.spec.relation->rd_rel->relowner,
								 statement_sql(store, statement),
								 store->nparameters, store->types);
	CachedPlanSource *source = linitial(SPI_plan_get_plan_sources(plan));
	int settings;

	if (store->base.is_intercepted || statement == INSERT_ROW)
		return plan;
	source->cursor_options |= CURSOR_OPT_GENERIC_PLAN;

	/* An index serves the search for NULL only through a bitmap. */
	settings = store->key_has_null ? NewGUCNestLevel()
								   : store_plan_lookups(&store->base);
	ReleaseCachedPlan(SPI_plan_get_cached_plan(plan), CurrentResourceOwner);
	AtEOXact_GUC(false, settings);
	return plan;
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
execute(SqlStore *store, Statement statement, long max_rows)
{
	const StoreSpec *spec = &store->base.spec;
	SPIPlanPtr *plan;
	int settings = 0;

	store->key_has_null = false;
	foreach_attribute(
		number, spec->keyed && statement != INSERT_ROW ? spec->identity : NULL)
		store->key_has_null |= store->nulls[store->natts + number - 1] == 'n';
	plan = &store->plans[store->key_has_null][statement];
	SPI_connect();
	if (*plan == NULL)
		*plan = prepare(store, statement);
	if (store->base.is_intercepted)
		settings = store_plan_lookups(&store->base);
	store->values[store->nparameters - 2] =
		ObjectIdGetDatum(store->address.part);
	if (SPI_execute_plan(*plan, store->values, store->nulls, false, max_rows) <
		0)
		elog(ERROR, "could not write table %s", store->name);
	if (store->base.is_intercepted)
		AtEOXact_GUC(false, settings);
	memset(store->nulls, 'n', (Size) 2 * store->natts);
}

/* From the last two columns of a row of the result. */
static RowAddress
result_address(uint64 row)
{
	HeapTuple tuple = SPI_tuptable->vals[row];
	TupleDesc descriptor = SPI_tuptable->tupdesc;
	bool isnull;
	Datum part =
		SPI_getbinval(tuple, descriptor, descriptor->natts - 1, &isnull);
	Datum tid = SPI_getbinval(tuple, descriptor, descriptor->natts, &isnull);

	return (RowAddress){DatumGetObjectId(part),
						*(ItemPointer) DatumGetPointer(tid)};
}

static void
keep_found(SqlStore *store, uint64 row)
{
	TupleTableSlot *found = store->found;
	int column = 0;

	ExecStoreAllNullTuple(found);
	foreach_attribute(number, store->base.spec.written)
		found->tts_values[number - 1] =
			SPI_getbinval(SPI_tuptable->vals[row], SPI_tuptable->tupdesc,
						  ++column, &found->tts_isnull[number - 1]);
	ExecMaterializeSlot(found);
	if (!store->uses_tids)
		return;
	store->address = result_address(row);
	if (store->base.is_intercepted)
		check_stored_here(RelationGetRelid(store->base.spec.relation),
						  store->address.part);
}

/* Keeps the first row that is identical to the probe, or else the last. */
static bool
run_find(SqlStore *store, Statement statement, TupleTableSlot *probe,
		 long max_rows, bool *identical)
{
	uint64 rows;

	bind_row(store, store->natts, probe);
	execute(store, statement, max_rows);
	rows = SPI_processed;
	*identical = false;
	for (uint64 i = 0; i < rows && !*identical; i++)
	{
		keep_found(store, i);
		*identical =
			store_same_identity(&store->base, probe, store->found, true);
	}
	SPI_finish();
	return rows > 0;
}

static uint32
identity_hash(const SqlStore *store, TupleTableSlot *row)
{
	uint32 hash = 0;

	foreach_attribute(number, store->base.spec.identity)
	{
		Form_pg_attribute form = attribute_at(store, number);

		hash = hash_combine(
			hash, row->tts_isnull[number - 1]
					  ? 0
					  : datum_image_hash(row->tts_values[number - 1],
										 form->attbyval, form->attlen));
	}
	return hash;
}

/*
 * Each listing is as long as the searches so far, which it passes over again.
 */
static bool
find_among_equal_rows(SqlStore *store, TupleTableSlot *probe)
{
	RowStack *stack =
		equal_rows_enter(store->equal_rows, identity_hash(store, probe));
	bool identical = false;

	if (++stack->searches > SEARCHES_BEFORE_LISTING && stack->count == 0)
	{
		bind_row(store, store->natts, probe);
		execute(store, LIST_EQUAL, stack->searches);
		for (uint64 i = 0; i < SPI_processed; i++)
			row_stack_push(stack, result_address(i));
		SPI_finish();
	}
	while (!identical && row_stack_pop(stack, &store->address))
		run_find(store, FIND_AT, probe, 1, &identical);
	return identical;
}

/*
 * Among rows that are equal but not identical, as 'a' and 'A' may be, prefers
 * the identical one.  All of them are fetched only if the first is not it.
 */
static TupleTableSlot *
sql_find(Store *base, TupleTableSlot *probe)
{
	SqlStore *store = (SqlStore *) base;
	bool identical;

	if (store->uses_tids && find_among_equal_rows(store, probe))
		return store->found;
	if (run_find(store, FIND, probe, 1, &identical) &&
		(identical || run_find(store, FIND, probe, 0, &identical)))
		return store->found;
	return NULL;
}

/* Runs a statement that writes one row, and says whether it has. */
static bool
write_row(SqlStore *store, Statement statement)
{
	bool written;

	execute(store, statement, 0);
	written = SPI_processed > 0;
	if (written && SPI_tuptable != NULL)
	{
		RowAddress address = result_address(0);

		deferred_note(store->base.deferred, address.part, &address.tid);
	}
	SPI_finish();
	return written;
}

/* Only a trigger or a rule can keep a locked row from being written. */
static void
write_found_row(SqlStore *store, Statement statement, bool is_counted)
{
	bind_row(store, store->natts, store->found);
	if (!write_row(store, statement) && is_counted && !store->locks_rows)
		store_raise_lost_row(&store->base);
}

static void
sql_insert(Store *base, TupleTableSlot *row, bool whole)
{
	SqlStore *store = (SqlStore *) base;

	Assert(!whole);
	bind_row(store, 0, row);
	write_row(store, INSERT_ROW);
}

static void
sql_remove(Store *base)
{
	SqlStore *store = (SqlStore *) base;

	write_found_row(store, DELETE_ROW, base->spec.keyed || store->uses_tids);
}

/* One UPDATE sets every column that it can.  Other changes take a new row. */
static void
sql_update(Store *base, TupleTableSlot *row, bool whole)
{
	SqlStore *store = (SqlStore *) base;
	Bitmapset *changed =
		base->fixed ? store_changed_columns(base, row, store->found) : NULL;
	bool reinserts =
		bms_is_empty(store->assignable) || bms_overlap(changed, base->fixed);

	Assert(!whole);
	bms_free(changed);
	bind_row(store, 0, row);
	write_found_row(store, reinserts ? REINSERT_ROW : UPDATE_ROW, true);
}

static void
sql_begin_run(Store *base, RunKeys *keys)
{
}

static void
sql_flush(Store *base)
{
}

static void
sql_close(Store *base)
{
	SqlStore *store = (SqlStore *) base;

	for (Statement i = 0; i < STATEMENTS; i++)
	{
		if (store->plans[false][i] != NULL)
			SPI_freeplan(store->plans[false][i]);
		if (store->plans[true][i] != NULL)
			SPI_freeplan(store->plans[true][i]);
	}
	ExecDropSingleTupleTableSlot(store->found);
}

static const StoreMethods sql_methods = {.find = sql_find,
										 .insert = sql_insert,
										 .update = sql_update,
										 .remove = sql_remove,
										 .begin_run = sql_begin_run,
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
	store->base.defaults = NULL;
	store->base.order_shows = traits->has_triggers ||
							  traits->has_extra_columns ||
							  traits->constrained != NULL;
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
	store->values[count - 1] = PointerGetDatum(&store->address.tid);
	store->nulls[count - 2] = store->nulls[count - 1] = ' ';
	store->found = MakeSingleTupleTableSlot(descriptor, &TTSOpsVirtual);

	/* Citus and TimescaleDB cannot lock every row that they can write. */
	store->locks_rows = !traits->is_intercepted || traits->has_triggers;
	store->assignable = bms_difference(traits->spec.written, traits->fixed);
	store->uses_tids =
		!traits->spec.keyed &&
		!engine_is_distributed(RelationGetRelid(traits->spec.relation));
	if (store->uses_tids)
		store->equal_rows = equal_rows_create();
	return &store->base;
}
