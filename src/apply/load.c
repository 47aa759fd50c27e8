/*
 * load.c
 *		Putting the rows that a copy reads into the local table.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "apply/load.h"
#include "apply/outsize.h"
#include "apply/reject.h"
#include "reshape/excluded.h"
#include "reshape/reshape.h"
#include "target/compute.h"
#include "target/indexes.h"
#include "target/journal_table.h"
#include "target/owner.h"
#include "target/staging.h"
#include "write/journal.h"
#include "write/rejected.h"
#include "write/tombstones.h"

#define ROWS_BETWEEN_CHECKS 64

/* For all readers together. */
#define READ_AHEAD_BYTES ((Size) 64 * 1024 * 1024)

typedef struct Load
{
	Writer *writer;
	const Binding *binding;
	ConvertContext convert;
	Converter **converters;
	Computation **computations;
	Stamp stamp;
	OwnerScope scope;
} Load;

/*
 * A journal is not emptied.  Its copy must be compared with the rows that it
 * has, unless those are all from the stream, and have a key to replace them by.
 */
static void
prepare_journal(SyncTable *table, const TableDef *def)
{
	TableCopy *copy = &table->state.copy;
	Target target = target_lock(table);

	copy->again = (copy->again || table_row_key(def) == NULL) &&
				  target_holds_rows(table, target);
	copy->last_record = copy->again ? journal_table_last_id(target) : 0;
}

void
load_prepare(Applier *applier, SyncTable *table, const TableDef *def)
{
	Assert(table->state.copy.state == COPY_STARTING);
	writers_close(applier->writers);
	if (table->state.copy.again)
		drop_excluded_columns(table);
	else if (!table->kind.is_journal)
		target_empty(table);
	reshape_if_behind(table, def);
	table->state.copy.key_is_secret = layout_build(table, def)->key_is_secret;
	table_state_drop_staging(&table->state);
	rejected_clear(table);
	if (table->kind.is_journal)
		prepare_journal(table, def);
	if (copy_is_staged(table))
		table->state.copy.staging_table = MemoryContextStrdup(
			table->context,
			get_rel_name(staging_create(reshaped_layout(table, def),
										target_lock(table).owner)));
	tables_note_change(table->set, table->state.name);
	applier_refresh_cascades(applier);
}

bool *
load_wanted_columns(SyncTable *table, const TableDef *def)
{
	Layout *layout = layout_build(table, def);
	bool *wanted = palloc(def->ncolumns * sizeof(bool));

	for (int i = 0; i < def->ncolumns; i++)
		wanted[i] = layout_reads(layout, i);
	return wanted;
}

static void
convert_columns(Load *load, const Cell *cells, RowValue *values, bool of_key)
{
	for (int i = 0; i < load->binding->def->ncolumns; i++)
	{
		const BoundColumn *column = &load->binding->columns[i];
		RowValue *value;

		if (column->number == 0 || column->in_key != of_key)
			continue;
		value = &values[column->number - 1];
		if (column->transform != NULL)
			value->state =
				compute(load->computations[i], cells, NULL, &value->datum);
		else
			*value = row_value(load->converters[i], &cells[i]);
	}
}

static void
load_row(Load *load, const Cell *cells)
{
	Writer *writer = load->writer;
	Activity *activity = &writer->table->set->activity;
	RowValue *values = writer_blank_row(writer);
	int outsize = 0;

	load->convert.ambiguous_key = false;
	convert_columns(load, cells, values, true);
	if (writer->set->row_at_a_time && load->binding->keyed)
		activity->key = writer_describe_key(writer, values);
	convert_columns(load, cells, values, false);
	if (unlikely(CurrentMemoryContext->mem_allocated >= OUTSIZE_BYTES))
		outsize = outsize_begin(writer, cells);

	if (writer->added[ADDED_OP] != 0)
		journal_load(writer, values, &load->stamp);
	else
		edit_load(writer, values, load->convert.ambiguous_key);
	outsize_end(writer, outsize);
	if (writer->set->row_at_a_time)
		writer->store->methods->flush(writer->store);
	activity->key = NULL;
}

/* Acts as the table's owner until end_load(). */
static void
begin_load(Load *load, Applier *applier, SyncTable *table, const TableDef *def)
{
	*load = (Load){.writer = writer_open_for_copy(applier->writers, table, def),
				   .convert = table->convert,
				   .stamp = tables_stamp(table->set)};
	writer_flush(load->writer);
	become_owner(load->writer->owner, &load->scope);
	load->convert.replaced = 0;
	load->binding = load->writer->binding;
	load->converters =
		binding_converters(load->binding, &load->convert, FORMAT_RESULT, NULL);
	load->computations =
		computations_create(load->binding, &load->convert, FORMAT_RESULT, NULL);
}

static void
end_load(Load *load)
{
	leave_owner(&load->scope);
	writer_flush(load->writer);
	table_count_replaced(load->writer->table, load->convert.replaced);
}

void
load_group(Applier *applier, SyncTable *table, const TableDef *def,
		   const Cell **rows, int count)
{
	Load load;

	begin_load(&load, applier, table, def);
	for (int i = 0; i < count && copy_has_chunk(table); i++)
		load_row(&load, rows[i]);
	end_load(&load);
}

/* Whether the stream has deleted, written or rejected the row with that key. */
static bool
stream_has_had(Writer *writer, const RowValue *key, const char *identity)
{
	Store *store = writer->store;
	TupleTableSlot *found;

	if (tombstone_consume(writer, key) || rejected_has(writer->table, identity))
		return true;
	if (writer->added[ADDED_OP] != 0)
		return false;
	found =
		store->methods->find(store, writer_fill(writer, writer->probe, key));
	return found != NULL &&
		   (writer->added[ADDED_DELETED_AT] == 0 ||
			slot_attisnull(found, writer->added[ADDED_DELETED_AT]));
}

char *
load_identity(Applier *applier, SyncTable *table, const TableDef *def,
			  const Cell *cells)
{
	Load load;
	RowValue *values;
	char *identity;

	begin_load(&load, applier, table, def);
	values = writer_blank_row(load.writer);
	convert_columns(&load, cells, values, load.binding->keyed);
	identity = local_identity(load.binding, values);
	if (load.binding->keyed && stream_has_had(load.writer, values, identity))
		identity = NULL;
	load.convert.replaced = 0;
	end_load(&load);
	return identity;
}

/* If the source is slower than we are, lets it go on with the later results. */
static void
keep_readers_busy(List *readers)
{
	ListCell *cell;

	if (list_length(readers) == 1 || !connection_runs_dry(linitial(readers)))
		return;
	for_each_from(cell, readers, 1)
		connection_read_ahead(lfirst(cell),
							  READ_AHEAD_BYTES / (list_length(readers) - 1));
}

bool
load_rows(Applier *applier, SyncTable *table, const TableDef *def,
		  List *readers, TimestampTz deadline, int64 max_rows)
{
	const Cell *cells = NULL;
	MemoryContext row_context;
	Load load;

	if (may_reject(applier, table))
		return reject_or_load(applier, table, def, linitial(readers), deadline,
							  max_rows);
	row_context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc copied row", ALLOCSET_DEFAULT_SIZES);
	begin_load(&load, applier, table, def);
	for (int64 rows = 0; rows < max_rows && copy_has_chunk(table); rows++)
	{
		MemoryContext old;

		CHECK_FOR_INTERRUPTS();
		if ((cells = connection_fetch(linitial(readers), def->ncolumns)) ==
			NULL)
			break;
		table->state.copy.rows_copied++;
		old = MemoryContextSwitchTo(row_context);
		load_row(&load, cells);
		MemoryContextSwitchTo(old);
		MemoryContextReset(row_context);
		if (rows % ROWS_BETWEEN_CHECKS != 0)
			continue;
		if (GetCurrentTimestamp() > deadline)
			break;
		keep_readers_busy(readers);
	}
	end_load(&load);
	MemoryContextDelete(row_context);
	table_mark_dirty(table);
	return cells == NULL;
}

void
load_finish(Applier *applier, SyncTable *table, const TableDef *def)
{
	Oid staging = table_state_staging(&table->state);

	writers_close(applier->writers);
	if (!copy_has_chunk(table))
		return;
	if (copy_is_staged(table) && !reshape_can_refill(table, def, staging))
	{
		copy_request(table, "its target was altered during its copy");
		return;
	}
	if (copy_is_staged(table) && !changes_are_staged(table))
		staging_catch_up(table, staging);
	if (copy_is_staged(table))
		reshape_and_refill(table, def, staging);
	else
		table_set_shape(table, def);
	table_state_drop_staging(&table->state);
	copy_advance(table, LAST_CHUNK_LOADED, NULL);
	indexes_build_plain(table);
	tables_note_change(table->set, table->state.name);
	applier_refresh_cascades(applier);
}
