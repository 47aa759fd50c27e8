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

#include "common/glue.h"
#include "common/memory.h"
#include "common/row_filter.h"
#include "target/owner.h"
#include "target/target.h"
#include "write/fold.h"
#include "write/writer.h"

static MemoryContext
create_edit_context(MemoryContext parent)
{
	return GenerationContextCreate(parent, "mysql_cdc edits", EDIT_BLOCK_BYTES,
								   (Size) 64 * 1024, EDIT_BLOCK_BYTES);
}

WriterSet *
writers_create(SchemaHistory *history)
{
	WriterSet *writers = palloc0(sizeof(WriterSet));

	writers->history = history;
	writers->epoch = 1;
	writers->edit_context = create_edit_context(CurrentMemoryContext);
	return writers;
}

/* A reset keeps the first block, and with it every page that has been used. */
void
writers_release_memory(WriterSet *writers)
{
	MemoryContext parent = MemoryContextGetParent(writers->edit_context);

	Assert(writers->open == NIL);
	MemoryContextDelete(writers->edit_context);

	/* Any later, and malloc() might hand those same pages to the new block. */
	memory_trim();
	writers->edit_context = create_edit_context(parent);
}

static void
bind_writer(Writer *writer, const TableDef *def)
{
	MemoryContext old = MemoryContextSwitchTo(writer->context);

	writer->binding = binding_create(layout_build(writer->table, def),
									 RelationGetRelid(writer->relation));
	writer->generation = history_generation(writer->set->history);
	MemoryContextSwitchTo(old);
}

/* Finds and checks one of the columns that the target's kind adds. */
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
bind_added_columns(Writer *writer, StoreSpec *spec)
{
	const TargetKind *kind = &writer->table->kind;
	AttrNumber *added = writer->added;

	for (AddedColumn i = 0; i < ADDED_COLUMNS; i++)
	{
		if (kind->added[i] != NULL)
			added[i] = added_column(writer, spec, kind->added[i],
									added_column_type(i));
	}
	if (added[ADDED_ORIGIN] != 0)
	{
		writer->blank[added[ADDED_ORIGIN] - 1] =
			(RowValue){.datum = CStringGetTextDatum(kind->origin)};
		spec->identity = bms_add_member(spec->identity, added[ADDED_ORIGIN]);
	}

	/* Without a key, a live row must not be confused with a deleted twin. */
	if (added[ADDED_DELETED_AT] != 0 && !spec->keyed)
		spec->identity =
			bms_add_member(spec->identity, added[ADDED_DELETED_AT]);
	if (kind->is_journal)
		spec->identity = NULL;
}

static void
open_store(Writer *writer)
{
	const Binding *binding = writer->binding;
	StoreSpec spec = {writer->relation, bms_copy(binding->written),
					  bms_copy(binding->identity), binding->keyed};

	writer->blank = palloc(writer->natts * sizeof(RowValue));
	for (int i = 0; i < writer->natts; i++)
		writer->blank[i] = (RowValue){.state = CELL_ABSENT};
	if (!writer->is_staging)
		bind_added_columns(writer, &spec);
	writer->store = store_open(&spec);

	if (writer->store->is_remote &&
		(!writer->binding->keyed || writer->table->kind.is_journal))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg(
				"a target on another server needs a source table with a key, and cannot be a history"),
			errdetail(
				"That server commits apart from the offset, so a change can arrive twice."));
}

static Relation
open_relation(SyncTable *table, bool of_staging)
{
	Oid relid = target_lock(table).relid;

	if (of_staging)
		relid = table_state_staging(&table->state);
	if (!OidIsValid(relid))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("the staging table of %s has been dropped",
					   table_name_label(table->state.name)),
				errhint("Use mysql_cdc.resync_table()."));
	return table_open(relid, RowExclusiveLock);
}

/* A column that the source has dropped may still be here, as all NULL. */
static void
compile_filter(Writer *writer)
{
	const char *filter = table_filter(writer->table);
	Oid relid = RelationGetRelid(writer->relation);

	foreach_ptr(char, name, row_filter_columns(filter))
	{
		AttrNumber number = get_attnum(relid, name);

		if (number == 0 ||
			(number > 0 && !bms_is_member(number, writer->store->spec.written)))
			ereport(
				ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg(
					"the filter of table %s reads column \"%s\", which does not come from the source",
					table_name_label(writer->table->state.name), name),
				errdetail(
					"The source has no such column, or it is excluded. A filter can read only the source's columns."),
				errhint(
					"Give the table another filter with mysql_cdc.alter_subscription(). As in any SQL, a name with capital letters needs double quotes."));
	}
	writer->filter = filter_compile(filter, writer->relation);
}

static Writer *
open_writer(WriterSet *writers, SyncTable *table, const TableDef *def,
			bool of_staging)
{
	Writer *writer = palloc0(sizeof(Writer));
	TupleDesc descriptor;
	OwnerScope scope;

	writer->set = writers;
	writer->table = table;
	writer->context = CurrentMemoryContext;
	writer->is_staging = of_staging;
	writer->relation = open_relation(table, of_staging);
	writer->owner = writer->relation->rd_rel->relowner;
	descriptor = RelationGetDescr(writer->relation);
	writer->natts = descriptor->natts;
	writer->probe = MakeSingleTupleTableSlot(descriptor, &TTSOpsVirtual);
	writer->row = MakeSingleTupleTableSlot(descriptor, &TTSOpsVirtual);
	writer->saved = MakeSingleTupleTableSlot(descriptor, &TTSOpsVirtual);

	become_owner(writer->owner, &scope);
	bind_writer(writer, def);
	open_store(writer);
	if (table->options.filter != NULL)
		compile_filter(writer);
	writer->held = fold_prepare(writer);
	leave_owner(&scope);
	return writer;
}

static Writer *
find_writer(WriterSet *writers, SyncTable *table, const TableDef *def,
			bool of_staging)
{
	Writer *writer = table->writer;
	MemoryContext old;

	if (writer != NULL)
	{
		/*
		 * A definition that was replaced may have left its address to another.
		 */
		if (writer->binding->layout->source != def ||
			writer->generation != history_generation(writers->history))
			bind_writer(writer, def);
		return writer;
	}
	old = MemoryContextSwitchTo(AllocSetContextCreate(
		TopTransactionContext, "mysql_cdc writer", ALLOCSET_DEFAULT_SIZES));
	table->writer = open_writer(writers, table, def, of_staging);
	MemoryContextSwitchTo(TopTransactionContext);
	writers->open = lappend(writers->open, table->writer);
	MemoryContextSwitchTo(old);
	return table->writer;
}

Writer *
writer_open(WriterSet *writers, SyncTable *table, const TableDef *def)
{
	return find_writer(writers, table, def, changes_are_staged(table));
}

Writer *
writer_open_for_copy(WriterSet *writers, SyncTable *table, const TableDef *def)
{
	if (table->writer != NULL &&
		table->writer->is_staging != copy_is_staged(table))
		writers_close(writers);
	return find_writer(writers, table, def, copy_is_staged(table));
}

void
writer_show_row(const Writer *writer)
{
	if (writer->is_staging != changes_are_staged(writer->table))
		return;
	foreach_ptr(RowObserver, observer, writer->table->observers)
		observer->note_row(observer, writer->row);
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
	foreach_attribute(number, writer->binding->identity)
	{
		Form_pg_attribute form =
			TupleDescAttr(RelationGetDescr(writer->relation), number - 1);

		const char *value = "null";
		Oid output;
		bool varlena;

		getTypeOutputInfo(form->atttypid, &output, &varlena);
		if (values[number - 1].state == CELL_VALUE)
			value = OidOutputFunctionCall(output, values[number - 1].datum);
		append_item(&names, NameStr(form->attname));
		append_item(&texts, abbreviate(value, 64));
	}
	return psprintf("(%s)=(%s)", names.data, texts.data);
}

void
writer_flush(Writer *writer)
{
	TableSet *tables = writer->table->set;
	Activity interrupted = tables->activity;
	OwnerScope scope;

	tables->activity = (Activity){.table = writer->table, .verb = "write"};
	become_owner(writer->owner, &scope);
	fold_apply(writer);
	writer->store->methods->flush(writer->store);
	leave_owner(&scope);
	tables->activity = interrupted;
}

void
writers_flush(WriterSet *writers)
{
	foreach_ptr(Writer, writer, writers->open)
		writer_flush(writer);
	writers->holds_edits = false;
}

static void
check_constraints(Writer *writer)
{
	TableSet *tables = writer->table->set;
	Activity interrupted = tables->activity;

	tables->activity = (Activity){.table = writer->table, .verb = "write"};
	deferred_check(writer->store->deferred);
	tables->activity = interrupted;
}

void
writers_abandon(WriterSet *writers)
{
	foreach_ptr(Writer, writer, writers->open)
	{
		writer->table->writer = NULL;
		MemoryContextDelete(writer->context);
	}
	list_free(writers->open);
	writers->open = NIL;
	writers->holds_edits = false;
	writers->epoch++;
	MemoryContextReset(writers->edit_context);
}

static void
close_stores(WriterSet *writers)
{
	foreach_ptr(Writer, writer, writers->open)
	{
		writer->store->methods->close(writer->store);
		ExecDropSingleTupleTableSlot(writer->probe);
		ExecDropSingleTupleTableSlot(writer->row);
		ExecDropSingleTupleTableSlot(writer->saved);
		table_close(writer->relation, NoLock);
	}
	writers_abandon(writers);
	CommandCounterIncrement();
}

void
writers_close(WriterSet *writers)
{
	writers_flush(writers);
	foreach_ptr(DeferredChecks, checks, writers->unchecked)
		deferred_check(checks);
	writers->unchecked = NIL;
	foreach_ptr(Writer, writer, writers->open)
		check_constraints(writer);
	close_stores(writers);
}

void
writers_close_unchecked(WriterSet *writers)
{
	MemoryContext old;

	writers_flush(writers);
	old = MemoryContextSwitchTo(TopTransactionContext);
	foreach_ptr(Writer, writer, writers->open)
		writers->unchecked =
			deferred_postpone(writers->unchecked, writer->store->deferred);
	MemoryContextSwitchTo(old);
	close_stores(writers);
}
