/*
 * writer.c
 *		A table's target, or its staging table, open for one batch.
 *
 * Nothing about a local table is remembered from one batch to the next, so
 * its owner may alter it at any time.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "write/fold.h"
#include "target/owner.h"
#include "target/target.h"
#include "write/writer.h"
#include "common/glue.h"

static bool
writes_staging(const SyncTable *table)
{
	return table->state.phase == PHASE_RECOPYING &&
		   table->options.mode != MODE_HISTORY;
}

const Binding *
writer_bind(Writer *writer, const TableDef *def)
{
	uint64 generation = history_generation(writer->sync->history);
	MemoryContext old;
	Layout *layout;

	if (def == writer->bound_def && generation == writer->bound_generation)
		return writer->bindings;
	old = MemoryContextSwitchTo(writer->context);
	layout = layout_build(writer->sync, writer->table, def);
	writer->bindings = palloc0(def->ncolumns * sizeof(Binding));
	for (int i = 0; i < def->ncolumns; i++)
	{
		const LocalColumn *column = &layout->columns[i];
		Attribute *attribute =
			column->name ? attribute_get(RelationGetRelid(writer->relation),
										 column->name)
						 : NULL;

		if (attribute != NULL && !attribute->generated)
			writer->bindings[i] =
				(Binding){attribute->number, attribute->type,
						  column->in_key || layout->key == NIL, column->in_key};
		else if (column->in_key)
			ereport(ERROR, errcode(ERRCODE_GENERATED_ALWAYS),
					errmsg("key column \"%s\" of the target is generated",
						   column->name),
					errhint("Use ALTER TABLE ... DROP EXPRESSION."));
	}
	writer->bound_def = def;
	writer->bound_generation = generation;
	MemoryContextSwitchTo(old);
	return writer->bindings;
}

/* One of the columns that an option adds. */
static AttrNumber
added_column(Writer *writer, StoreSpec *spec, const char *name, Oid type)
{
	Attribute *attribute =
		attribute_get(RelationGetRelid(writer->relation), name);

	if (bms_is_member(attribute->number, spec->written))
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
				errmsg("the source has a column \"%s\" of its own", name),
				errhint("Choose another origin_column or mode."));
	if (attribute->type.oid != type &&
		!(type == TEXTOID && attribute->type.oid == VARCHAROID))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("column \"%s\" of the target must be of type %s", name,
					   format_type_be(type)));
	spec->written = bms_add_member(spec->written, attribute->number);
	writer->blank[attribute->number - 1].state = CELL_NULL;
	return attribute->number;
}

static void
add_option_columns(Writer *writer, StoreSpec *spec)
{
	static const struct
	{
		const char *name;
		Oid type;
	} history[HISTORY_COLUMNS] = {{"_op", TEXTOID},
								  {"_commit_time", TIMESTAMPTZOID},
								  {"_file", TEXTOID},
								  {"_pos", INT8OID},
								  {"_seq", INT8OID}};
	const TableOptions *options = &writer->table->options;

	if (options->origin_column != NULL)
	{
		AttrNumber origin =
			added_column(writer, spec, options->origin_column, TEXTOID);

		writer->blank[origin - 1] =
			(RowValue){.datum = CStringGetTextDatum(
						   target_origin(writer->sync, writer->table))};
		spec->identity = bms_add_member(spec->identity, origin);
	}
	if (options->mode == MODE_SOFT_DELETE)
	{
		writer->deleted_at =
			added_column(writer, spec, DELETED_AT_COLUMN, TIMESTAMPTZOID);
		if (!writer->keyed)
			spec->identity = bms_add_member(spec->identity, writer->deleted_at);
	}
	if (options->mode == MODE_HISTORY)
	{
		for (int i = 0; i < HISTORY_COLUMNS; i++)
			writer->history[i] =
				added_column(writer, spec, history[i].name, history[i].type);
		spec->identity = NULL;
	}
}

static void
open_store(Writer *writer, const TableDef *def)
{
	const Binding *bindings = writer_bind(writer, def);
	StoreSpec spec = {.relation = writer->relation};

	writer->blank = palloc(writer->natts * sizeof(RowValue));
	for (int i = 0; i < writer->natts; i++)
		writer->blank[i] = (RowValue){.state = CELL_ABSENT};
	for (int i = 0; i < def->ncolumns; i++)
	{
		if (bindings[i].number == 0)
			continue;
		writer->sourced = bms_add_member(writer->sourced, bindings[i].number);
		if (bindings[i].in_identity)
			writer->identity =
				bms_add_member(writer->identity, bindings[i].number);
		writer->keyed |= bindings[i].in_key;
	}
	spec.written = bms_copy(writer->sourced);
	spec.identity = bms_copy(writer->identity);
	spec.keyed = writer->keyed;
	if (!writes_staging(writer->table))
		add_option_columns(writer, &spec);
	writer->store = store_open(&spec);

	if (writer->store->is_remote &&
		(!writer->keyed || writer->table->options.mode == MODE_HISTORY))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg(
				"a target on another server needs a source table with a key, and cannot be a history"),
			errdetail(
				"That server commits apart from the offset, so a change can arrive twice."));
}

static Relation
open_relation(Sync *sync, SyncTable *table)
{
	Oid relid = target_lock(sync, table).relid;

	if (writes_staging(table))
		relid = table_state_staging(&table->state);
	if (!OidIsValid(relid))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("the staging table of %s has been dropped",
					   table_name_label(table->state.name)),
				errhint("Use mysql_cdc.resync_table()."));
	return table_open(relid, RowExclusiveLock);
}

static Writer *
open_writer(Sync *sync, SyncTable *table, const TableDef *def)
{
	Writer *writer = palloc0(sizeof(Writer));
	TupleDesc descriptor;
	OwnerScope scope;

	writer->sync = sync;
	writer->table = table;
	writer->context = CurrentMemoryContext;
	writer->relation = open_relation(sync, table);
	writer->owner = writer->relation->rd_rel->relowner;
	descriptor = RelationGetDescr(writer->relation);
	writer->natts = descriptor->natts;
	writer->probe = MakeSingleTupleTableSlot(descriptor, &TTSOpsVirtual);
	writer->row = MakeSingleTupleTableSlot(descriptor, &TTSOpsVirtual);

	become_owner(writer->owner, &scope);
	open_store(writer, def);
	if (table->options.filter != NULL)
		writer->filter =
			filter_compile(table->options.filter, writer->relation);
	writer->held = fold_prepare(writer);
	leave_owner(&scope);
	return writer;
}

Writer *
writer_for(Sync *sync, SyncTable *table, const TableDef *def)
{
	MemoryContext old;

	if (table->writer != NULL)
		return table->writer;
	old = MemoryContextSwitchTo(AllocSetContextCreate(
		TopTransactionContext, "mysql_cdc writer", ALLOCSET_DEFAULT_SIZES));
	table->writer = open_writer(sync, table, def);
	MemoryContextSwitchTo(sync->context);
	sync->writers = lappend(sync->writers, table->writer);
	MemoryContextSwitchTo(old);
	return table->writer;
}

RowValue *
writer_blank_row(const Writer *writer)
{
	Size size = writer->natts * sizeof(RowValue);

	return memcpy(palloc(size), writer->blank, size);
}

TupleTableSlot *
writer_fill(const Writer *writer, TupleTableSlot *slot, const RowValue *values)
{
	ExecClearTuple(slot);
	for (int i = 0; i < writer->natts; i++)
	{
		slot->tts_values[i] = values[i].datum;
		slot->tts_isnull[i] = values[i].state != CELL_VALUE;
	}
	return ExecStoreVirtualTuple(slot);
}

char *
writer_describe_key(const Writer *writer, const RowValue *values)
{
	StringInfoData names;
	StringInfoData texts;

	initStringInfo(&names);
	initStringInfo(&texts);
	foreach_attribute(number, writer->identity)
	{
		Form_pg_attribute form =
			TupleDescAttr(RelationGetDescr(writer->relation), number - 1);
		const char *separator = names.len ? ", " : "";
		const char *value = "null";
		Oid output;
		bool varlena;

		getTypeOutputInfo(form->atttypid, &output, &varlena);
		if (values[number - 1].state == CELL_VALUE)
			value = OidOutputFunctionCall(output, values[number - 1].datum);
		appendStringInfo(&names, "%s%s", separator, NameStr(form->attname));
		appendStringInfo(&texts, "%s%s", separator, abbreviate(value, 64));
	}
	return psprintf("(%s)=(%s)", names.data, texts.data);
}

void
writer_flush(Writer *writer)
{
	Sync *sync = writer->sync;
	Activity interrupted = sync->activity;
	OwnerScope scope;

	sync->activity = (Activity){.table = writer->table, .verb = "write"};
	become_owner(writer->owner, &scope);
	fold_apply(writer);
	writer->store->methods->flush(writer->store);
	leave_owner(&scope);
	sync->activity = interrupted;
}

void
writers_flush(Sync *sync)
{
	ListCell *cell;

	foreach(cell, sync->writers)
		writer_flush(lfirst(cell));
	sync->holds_edits = false;
}

void
writers_close(Sync *sync)
{
	ListCell *cell;

	writers_flush(sync);
	foreach(cell, sync->writers)
	{
		Writer *writer = lfirst(cell);

		writer->store->methods->close(writer->store);
		ExecDropSingleTupleTableSlot(writer->probe);
		ExecDropSingleTupleTableSlot(writer->row);
		table_close(writer->relation, NoLock);
		writer->table->writer = NULL;
		MemoryContextDelete(writer->context);
	}
	list_free(sync->writers);
	sync->writers = NIL;
	sync->writers_epoch++;
	MemoryContextReset(sync->edit_context);
	CommandCounterIncrement();
}
