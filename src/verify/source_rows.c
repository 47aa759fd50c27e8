/*
 * source_rows.c
 *		Bringing a source table to SQL, for comparison with its target.
 *
 * Rows travel in batches, as an array of text for each column.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "target/owner.h"
#include "verify/source_rows.h"
#include "snapshot/snapshot.h"

#define RANGE_ROWS 100000
#define BATCH_BYTES ((Size) 8 * 1024 * 1024)

char *
census_scratch_table(const Census *census, const char *columns)
{
	static uint32 counter = 0;
	char *name = psprintf("pg_temp.mysql_cdc_verify_%u", ++counter);

	create_temporary_table(psprintf(
		"CREATE TABLE %s (%s) ON COMMIT DROP; ALTER TABLE %s OWNER TO %s", name,
		columns, name,
		quote_identifier(GetUserNameFromId(census->target.owner, false))));
	return name;
}

static void
append_item(StringInfo list, const char *item)
{
	appendStringInfo(list, "%s%s", list->len ? ", " : "", item);
}

/* Returns the select list that gives a batch's rows their types and names. */
static char *
describe_columns(Census *census, const Layout *layout)
{
	StringInfo names = makeStringInfo();
	StringInfo definitions = makeStringInfo();
	StringInfo values = makeStringInfo();
	StringInfo keys = makeStringInfo();
	StringInfo typed = makeStringInfo();
	OwnerScope scope;

	become_owner(census->target.owner, &scope);
	for (int i = 0; i < layout->def->ncolumns; i++)
	{
		const LocalColumn *column = &layout->columns[i];
		Attribute *attribute =
			column->name ? attribute_get(census->target.relid, column->name)
						 : NULL;
		const char *name;
		Witness *witness;

		if (attribute == NULL || attribute->generated)
			continue;
		name = quote_identifier(attribute->name);
		witness = palloc(sizeof(Witness));
		*witness =
			witness_create(&census->table->convert, &layout->def->columns[i],
						   attribute->type, column->in_key);
		census->witnesses = lappend(census->witnesses, witness);
		append_item(names, name);
		append_item(definitions,
					psprintf("%s %s", name, type_sql(attribute->type)));
		append_item(values, psprintf("t.%s", name));
		if (column->in_key)
			append_item(keys, psprintf("t.%s", name));

		/* A FLOAT comes as a double, which a real may refuse to read. */
		append_item(typed,
					psprintf("unnest($%d)%s::%s AS %s",
							 list_length(census->witnesses) + 1,
							 attribute->type.oid == FLOAT4OID ? "::float8" : "",
							 type_sql(attribute->type), name));
	}
	leave_owner(&scope);

	census->keyed = keys->len > 0;
	census->columns = names->data;
	census->definitions = definitions->data;
	census->digest = psprintf("sha256(textsend(ROW(%s)::text))", values->data);
	census->id = census->keyed ? psprintf("textsend(ROW(%s)::text)", keys->data)
							   : census->digest;
	census->label = psprintf("left(ROW(%s)::text, 100)",
							 census->keyed ? keys->data : values->data);
	return typed->data;
}

Census *
census_create(Sync *sync, SyncTable *table)
{
	Census *census = palloc0(sizeof(Census));
	const char *filter = table->options.filter;
	char *typed;

	census->sync = sync;
	census->table = table;
	census->target = target_lock(sync, table);
	table->convert.invalid_is_error = false;
	typed =
		describe_columns(census, layout_build(sync, table, table->state.shape));

	/* The filter is known to be one expression, but may end in a comment. */
	census->source_rows = psprintf(
		"(SELECT * FROM (SELECT %s) AS %s WHERE (%s\n)) t", typed,
		quote_identifier(table->state.target_table), filter ? filter : "true");
	return census;
}

typedef struct Batch
{
	const Census *census;
	SPIPlanPtr plan;
	int range_number;
	ArrayBuildState **columns; /* NULL while it is empty */
} Batch;

static void
add_row(Batch *batch, const Cell *row)
{
	List *witnesses = batch->census->witnesses;

	if (batch->columns == NULL)
	{
		batch->columns =
			palloc(list_length(witnesses) * sizeof(ArrayBuildState *));
		for (int i = 0; i < list_length(witnesses); i++)
			batch->columns[i] =
				initArrayResult(TEXTOID, CurrentMemoryContext, false);
	}
	for (int i = 0; i < list_length(witnesses); i++)
	{
		char *text = witness_text(list_nth(witnesses, i), &row[i]);

		accumArrayResult(batch->columns[i],
						 text ? CStringGetTextDatum(text) : 0, text == NULL,
						 TEXTOID, CurrentMemoryContext);
		if (text != NULL)
			pfree(text);
	}
}

static void
run_batch(Batch *batch)
{
	int count = list_length(batch->census->witnesses);
	ParamListInfo parameters = makeParamList(count + 1);

	parameters->params[0] = (ParamExternData){
		Int32GetDatum(batch->range_number), false, 0, INT4OID};
	for (int i = 0; i < count; i++)
		parameters->params[i + 1] = (ParamExternData){
			makeArrayResult(batch->columns[i], CurrentMemoryContext), false, 0,
			TEXTARRAYOID};
	text_rows_next(
		run_as(batch->census->target.owner, batch->plan, parameters, 0));
	batch->columns = NULL;
}

static bool
read_range(Batch *batch, Connection *reader, const SourceOffset *since)
{
	const Census *census = batch->census;
	const KeyRange *range = list_nth(census->ranges, batch->range_number);
	const TableDef *def = census->table->state.shape;
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc census", ALLOCSET_DEFAULT_SIZES);
	StringInfo expressions = makeStringInfo();
	MemoryContext old;
	OwnerScope scope;
	const Cell *row;
	ListCell *cell;

	foreach(cell, census->witnesses)
	{
		append_item(expressions, "");
		witness_append_expression(expressions, lfirst(cell));
	}
	if (!snapshot_begin_query(census->sync->source, reader, def,
							  expressions->data, range, since))
		return false;
	become_owner(census->target.owner, &scope);
	do
	{
		CHECK_FOR_INTERRUPTS();
		row = connection_fetch(reader, list_length(census->witnesses));
		old = MemoryContextSwitchTo(context);
		if (row != NULL)
			add_row(batch, row);
		if (batch->columns != NULL &&
			(row == NULL || context->mem_allocated > BATCH_BYTES))
		{
			run_batch(batch);
			MemoryContextReset(context);
		}
		MemoryContextSwitchTo(old);
	} while (row != NULL);
	leave_owner(&scope);
	snapshot_end(reader);
	MemoryContextDelete(context);
	return true;
}

static bool
find_ranges(Census *census)
{
	const TableDef *def = census->table->state.shape;
	List *after = NIL;

	do
	{
		KeyRange *range = palloc(sizeof(KeyRange));

		*range = (KeyRange){after, NIL};
		if (key_range_possible(def) &&
			!snapshot_bound_range(census->sync->source, def, range, RANGE_ROWS))
			return false;
		census->ranges = lappend(census->ranges, range);
		after = range->upto;
	} while (after != NIL);
	return true;
}

bool
census_read(Census *census, List *range_numbers, const SourceOffset *since,
			const char *statement)
{
	int count = list_length(census->witnesses) + 1;
	Oid *types = palloc(count * sizeof(Oid));
	Connection *reader = connection_open(census->sync->source);
	Batch batch = {.census = census};
	bool read = census->ranges != NIL || find_ranges(census);

	for (int i = 0; i < count; i++)
		types[i] = i == 0 ? INT4OID : TEXTARRAYOID;
	batch.plan = prepare_as(census->target.owner, statement, count, types);
	for (; read && batch.range_number < list_length(census->ranges);
		 batch.range_number++)
	{
		if (range_numbers == NIL ||
			list_member_int(range_numbers, batch.range_number))
			read = read_range(&batch, reader, since);
	}
	SPI_freeplan(batch.plan);
	connection_close(reader);
	return read;
}
