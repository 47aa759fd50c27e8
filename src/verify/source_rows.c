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
#include "utils/timestamp.h"

#include "snapshot/snapshot.h"
#include "target/owner.h"
#include "verify/leads_back.h"
#include "verify/source_rows.h"

#define BATCH_BYTES ((Size) 8 * 1024 * 1024)

Target
source_rows_scratch_table(const SourceRows *source, const char *columns,
						  bool outlives_commit)
{
	static uint32 counter = 0;
	char *name = psprintf("pg_temp.mysql_cdc_verify_%u", ++counter);

	create_temporary_table(psprintf(
		"CREATE TABLE %s (%s) %s; ALTER TABLE %s OWNER TO %s", name, columns,
		outlives_commit ? "" : "ON COMMIT DROP", name,
		quote_identifier(GetUserNameFromId(source->target.owner, false))));
	return target_describe(DatumGetObjectId(
		DirectFunctionCall1(regclassin, CStringGetDatum(name))));
}

/* Selects a column of a chosen type a second time, to check the first by. */
static void
add_original(SourceRows *source, const Attribute *local, StringInfo typed)
{
	Reference *original = reference_as_mapped(llast(source->references));
	int parameter = list_length(source->references) + 2;

	if (same_type(local->type, original->type))
		return;
	source->references = lappend(source->references, original);
	append_item(typed, psprintf("unnest($%d) AS mysql_cdc_original_%d",
								parameter, parameter));
	source->leads_back = psprintf(
		"%s AND %s", source->leads_back,
		leads_back_sql(original->context, original->column, local->type.oid,
					   psprintf("t.%s", local->quoted),
					   psprintf("t.mysql_cdc_original_%d", parameter)));
}

/* A batch has one for each reference, and then one for the notes. */
static int
count_arrays(const SourceRows *source)
{
	return list_length(source->references) + (source->note != NULL);
}

/* Returns the select list that gives a batch's rows their types and names. */
static char *
add_references(SourceRows *source, bool independent)
{
	StringInfo typed = makeStringInfo();
	OwnerScope scope;

	become_owner(source->target.owner, &scope);
	for (int i = 0; i < source->binding->def->ncolumns; i++)
	{
		const Attribute *local = source->binding->columns[i].local;

		if (source->binding->columns[i].number == 0)
			continue;
		source->references =
			lappend(source->references,
					reference_create(source->binding, i,
									 &source->table->convert, independent));

		/* A FLOAT comes as a double, which a real may refuse to read. */
		append_item(typed,
					psprintf("unnest($%d)%s::%s AS %s",
							 list_length(source->references) + 1,
							 local->type.oid == FLOAT4OID ? "::float8" : "",
							 type_sql(local->type), local->quoted));
		if (independent && source->binding->columns[i].transform == NULL)
			add_original(source, local, typed);
		source->references = list_concat(
			source->references, references_of_inputs(source->binding, i));
	}
	leave_owner(&scope);
	if (source->note != NULL)
		append_item(typed, psprintf("unnest($%d) AS " NOTE_COLUMN,
									count_arrays(source) + 1));
	return typed->data;
}

SourceRows *
source_rows_create(SyncTable *table, bool independent, const RowNote *note)
{
	SourceRows *source = palloc0(sizeof(SourceRows));
	const char *filter;
	char *identity;
	char *rows;

	source->table = table;
	source->note = note;
	source->target = target_lock(table);
	filter = table_filter(table);
	source->binding = binding_create(layout_build(table, table->state.shape),
									 source->target.relid);
	identity = binding_names(source->binding, "t.", source->binding->keyed);
	source->digest = row_digest_sql(source->binding);
	source->id = source->binding->keyed
					 ? psprintf("textsend(ROW(%s)::text)", identity)
					 : source->digest;
	source->label = psprintf("left(ROW(%s)::text, 100)", identity);
	source->leads_back = "true";
	table->convert.invalid_is_error = false;
	rows = psprintf("(SELECT %s) AS %s", add_references(source, independent),
					quote_identifier(table->state.target_table));

	/* The filter is known to be one expression, but may end in a comment. */
	source->batch = psprintf("(SELECT * FROM %s WHERE (%s\n)) t", rows,
							 filter ? filter : "true");
	source->whole_batch = psprintf(
		"(SELECT *, (%s\n) IS TRUE AS " MEETS_FILTER_COLUMN " FROM %s) t",
		filter ? filter : "true", rows);
	return source;
}

typedef struct Batch
{
	const SourceRows *source;
	SPIPlanPtr plan;
	int range_number;
	ArrayBuildState **columns; /* NULL while it is empty */
} Batch;

static void
add_row(Batch *batch, const Cell *row)
{
	List *references = batch->source->references;
	const RowNote *note = batch->source->note;
	int count = count_arrays(batch->source);

	if (batch->columns == NULL)
	{
		batch->columns = palloc(count * sizeof(ArrayBuildState *));
		for (int i = 0; i < count; i++)
			batch->columns[i] =
				initArrayResult(TEXTOID, CurrentMemoryContext, false);
	}
	for (int i = 0; i < count; i++)
	{
		char *text = i < list_length(references)
						 ? reference_text(list_nth(references, i), &row[i])
						 : note->print(note->arg, &row[i]);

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
	int count = count_arrays(batch->source);
	ParamListInfo parameters = makeParamList(count + 1);

	parameters->params[0] = (ParamExternData){
		Int32GetDatum(batch->range_number), false, 0, INT4OID};
	for (int i = 0; i < count; i++)
		parameters->params[i + 1] = (ParamExternData){
			makeArrayResult(batch->columns[i], CurrentMemoryContext), false, 0,
			TEXTARRAYOID};
	result_rows_next(
		run_as(batch->source->target.owner, batch->plan, parameters));
	batch->columns = NULL;
}

static bool
read_range(Batch *batch, CompareSession *session, const KeyRange *range,
		   const SourceOffset *since)
{
	const SourceRows *source = batch->source;
	Connection *reader = session_reader(session);
	TimestampTz began = GetCurrentTimestamp();
	const TableDef *def = source->table->state.shape;
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc source rows", ALLOCSET_DEFAULT_SIZES);
	StringInfo expressions = makeStringInfo();
	List *noted = source->note ? source->note->columns : NIL;
	MemoryContext old;
	OwnerScope scope;
	const Cell *row;

	foreach_ptr(Reference, reference, source->references)
	{
		append_item(expressions, "");
		reference_append_expression(expressions, reference);
	}
	foreach_int(i, noted)
	{
		append_item(expressions, "");
		append_column_expression(expressions, &def->columns[i]);
	}
	if (!snapshot_begin_query(source->table->set->source, reader, def,
							  expressions->data, range, since))
		return false;
	become_owner(source->target.owner, &scope);
	do
	{
		CHECK_FOR_INTERRUPTS();
		row = connection_fetch(reader, list_length(source->references) +
										   list_length(noted));
		old = MemoryContextSwitchTo(context);
		if (row != NULL)
			add_row(batch, row);
		else
			session_charge(session, began);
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

bool
source_rows_read(const SourceRows *source, CompareSession *session,
				 const KeyRange *range, int number, const SourceOffset *since,
				 const char *statement)
{
	int count = count_arrays(source) + 1;
	Oid *types = palloc(count * sizeof(Oid));
	Batch batch = {.source = source, .range_number = number};
	bool read;

	for (int i = 0; i < count; i++)
		types[i] = i == 0 ? INT4OID : TEXTARRAYOID;
	batch.plan = prepare_as(source->target.owner, statement, count, types);
	read = read_range(&batch, session, range, since);
	SPI_freeplan(batch.plan);
	return read;
}
