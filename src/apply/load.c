/*
 * load.c
 *		Putting the rows that a copy reads into the local table.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "cascade/cascade.h"
#include "target/indexes.h"
#include "write/journal.h"
#include "apply/load.h"
#include "write/merge.h"
#include "target/owner.h"
#include "reshape/reshape.h"
#include "write/window.h"

#define ROWS_BETWEEN_CLOCK_READINGS 64

typedef struct Load
{
	Writer *writer;
	const TableDef *def;
	const Binding *bindings;
	ConvertContext convert;
	Converter **converters;
	JournalStamp stamp;
} Load;

static void
make_staging(Sync *sync, SyncTable *table, const TableDef *def)
{
	Oid staging;

	table_state_drop_staging(&table->state);
	staging = staging_create(reshaped_layout(sync, table, def),
							 target_lock(sync, table).owner);
	table->state.staging_table =
		MemoryContextStrdup(table->context, get_rel_name(staging));
}

void
load_prepare(Sync *sync, SyncTable *table, const TableDef *def,
			 const Position *at)
{
	bool is_history = table->options.mode == MODE_HISTORY;

	writers_close(sync);
	if (table->state.phase == PHASE_COPYING && !is_history)
		target_empty(sync, table);
	reshape_if_behind(sync, table, def);
	if (table->state.phase == PHASE_RECOPYING && is_history)
		journal_truncate(sync, table, GetCurrentTimestamp(), at, 0);
	else if (table->state.phase == PHASE_RECOPYING)
		make_staging(sync, table, def);
	table->state.copy_started = true;
	table->state.rows_copied = 0;
	table->streamed_into = false;
	sync_touch(sync, table);
	cascades_refresh(sync);
}

bool *
load_wanted_columns(Sync *sync, SyncTable *table, const TableDef *def)
{
	Layout *layout = layout_build(sync, table, def);
	bool *wanted = palloc(def->ncolumns * sizeof(bool));

	for (int i = 0; i < def->ncolumns; i++)
		wanted[i] = layout->columns[i].name != NULL;
	return wanted;
}

static void
make_converters(Load *load)
{
	load->converters = palloc0(load->def->ncolumns * sizeof(Converter *));
	for (int i = 0; i < load->def->ncolumns; i++)
	{
		const Binding *binding = &load->bindings[i];

		if (binding->number != 0)
			load->converters[i] = converter_create(
				&load->convert, &load->def->columns[i], FORMAT_RESULT, NULL,
				binding->type, binding->in_key);
	}
}

static void
convert_columns(Load *load, const Cell *cells, RowValue *values, bool of_key)
{
	for (int i = 0; i < load->def->ncolumns; i++)
	{
		RowValue *value;
		bool isnull;

		if (load->converters[i] == NULL || load->bindings[i].in_key != of_key)
			continue;
		value = &values[load->bindings[i].number - 1];
		value->datum = convert(load->converters[i], &cells[i], &isnull);
		value->state = isnull ? CELL_NULL : CELL_VALUE;
	}
}

static void
load_row(Load *load, const Cell *cells)
{
	Writer *writer = load->writer;
	Sync *sync = writer->sync;
	RowValue *values = writer_blank_row(writer);

	load->convert.ambiguous_key = false;
	convert_columns(load, cells, values, true);
	if (sync->careful && writer->keyed)
		sync->activity.key = writer_describe_key(writer, values);
	convert_columns(load, cells, values, false);

	if (writer->table->options.mode != MODE_HISTORY)
		edit_load(writer, values, load->convert.ambiguous_key);
	else if (!window_is_buried(writer->table->window, writer, values))
		journal_append(writer, values, &load->stamp);
	if (sync->careful)
		writer->store->methods->flush(writer->store);
	sync->activity.key = NULL;
}

bool
load_rows(Sync *sync, SyncTable *table, const TableDef *def, Connection *reader,
		  const Position *at, TimestampTz deadline, int64 max_rows)
{
	Load load = {.writer = writer_for(sync, table, def),
				 .def = def,
				 .convert = table->convert,
				 .stamp = {"copy", GetCurrentTimestamp(), at, 0}};
	MemoryContext row_context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc copied row", ALLOCSET_DEFAULT_SIZES);
	const Cell *cells = NULL;
	OwnerScope scope;

	writer_flush(load.writer);
	become_owner(load.writer->owner, &scope);
	load.convert.replaced = 0;
	load.bindings = writer_bind(load.writer, def);
	make_converters(&load);
	for (int64 rows = 0; rows < max_rows && table->state.copy_started; rows++)
	{
		MemoryContext old;

		CHECK_FOR_INTERRUPTS();
		if ((cells = connection_fetch(reader, def->ncolumns)) == NULL)
			break;
		table->state.rows_copied++;
		old = MemoryContextSwitchTo(row_context);
		load_row(&load, cells);
		MemoryContextSwitchTo(old);
		MemoryContextReset(row_context);
		if (rows % ROWS_BETWEEN_CLOCK_READINGS == 0 &&
			GetCurrentTimestamp() > deadline)
			break;
	}
	leave_owner(&scope);
	writer_flush(load.writer);
	MemoryContextDelete(row_context);
	sync_count_replaced(sync, table, load.convert.replaced);
	sync_touch(sync, table);
	return cells == NULL;
}

void
load_finish(Sync *sync, SyncTable *table, const TableDef *def)
{
	writers_close(sync);
	if (table->state.staging_table != NULL)
	{
		reshape_and_refill(sync, table, def,
						   table_state_staging(&table->state));
		table_state_drop_staging(&table->state);
	}
	sync_end_copy(sync, table);
	indexes_build_plain(sync, table);
	table->state.copies++;
	table->state.rows_estimated = table->state.rows_copied;
	cascades_refresh(sync);
}
