/*
 * rows.c
 *		From the stream's row images to edits.
 *
 * Only what will be needed is converted: of an old row that is usually just the
 * key, and of an update that keeps its key, not even that.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "cascade/cascade.h"
#include "apply/discover.h"
#include "write/fold.h"
#include "write/journal.h"
#include "target/owner.h"
#include "reshape/reshape.h"
#include "apply/rows.h"
#include "common/glue.h"

#define MAX_HELD_BYTES (EDIT_BLOCK_BYTES + EDIT_BLOCK_BYTES / 8)

/* Smaller values are never stored out of line. */
#define LARGE_VALUE_BYTES 2000

typedef struct RowPlan
{
	const StreamTable *source;
	uint64 epoch;	  /* of the writers, for the next two */
	SyncTable *table; /* NULL if it is only some table's parent */
	Writer *writer;

	MemoryContext context; /* of the rest */
	ConvertContext convert;
	Binding *bindings;
	Converter **converters;
	Converter **default_converters;
} RowPlan;

static bool
bindings_hold(const RowPlan *plan, const Binding *bindings)
{
	for (int i = 0; plan->bindings && i < plan->source->def->ncolumns; i++)
	{
		if (plan->bindings[i].number != bindings[i].number ||
			!same_type(plan->bindings[i].type, bindings[i].type))
			return false;
	}
	return plan->bindings != NULL;
}

static void
make_converters(RowPlan *plan, const Binding *bindings)
{
	const StreamTable *source = plan->source;
	int count = source->def->ncolumns;
	MemoryContext old = MemoryContextSwitchTo(plan->context);
	OwnerScope scope;

	MemoryContextReset(plan->context);
	plan->convert = plan->table->convert;
	plan->bindings = memcpy(palloc(count * sizeof(Binding)), bindings,
							count * sizeof(Binding));
	plan->converters = palloc0(count * sizeof(Converter *));
	plan->default_converters = palloc0(count * sizeof(Converter *));
	become_owner(plan->writer->owner, &scope);
	for (int i = 0; i < count; i++)
	{
		if (bindings[i].number != 0)
			plan->converters[i] = converter_create(
				&plan->convert, &source->def->columns[i], FORMAT_LOG,
				&source->map->columns[i], bindings[i].type, bindings[i].in_key);
	}
	leave_owner(&scope);
	MemoryContextSwitchTo(old);
}

static void
open_plan(Sync *sync, RowPlan *plan)
{
	const TableDef *def = plan->source->def;
	const Binding *bindings;

	if (plan->bindings == NULL)
		reshape_if_behind(sync, plan->table, def);
	plan->writer = writer_for(sync, plan->table, def);
	plan->epoch = sync->writers_epoch;
	bindings = writer_bind(plan->writer, def);
	if (!bindings_hold(plan, bindings))
		make_converters(plan, bindings);
}

static RowPlan *
plan_for(Sync *sync, StreamTable *source)
{
	RowPlan *plan = source->plan;

	if (plan == NULL)
	{
		plan = MemoryContextAllocZero(source->context, sizeof(RowPlan));
		plan->source = source;
		plan->context = AllocSetContextCreate(
			source->context, "mysql_cdc row plan", ALLOCSET_SMALL_SIZES);
		source->plan = plan;
	}
	if (plan->epoch != sync->writers_epoch)
	{
		plan->table = discover_table(sync, source->def);
		plan->writer = NULL;
		plan->epoch = sync->writers_epoch;
	}
	return plan;
}

static inline RowValue
converted(Converter *converter, const Cell *cell)
{
	bool isnull;
	Datum datum = convert(converter, cell, &isnull);

	return (RowValue){datum, isnull ? CELL_NULL : CELL_VALUE, false};
}

static bool
identity_is_logged(const RowPlan *plan, const Cell *before)
{
	for (int i = 0; i < plan->source->def->ncolumns; i++)
	{
		if (plan->bindings[i].in_identity && before[i].state == CELL_ABSENT)
			return false;
	}
	return true;
}

static bool
changes_identity(const RowPlan *plan, const Change *change)
{
	for (int i = 0; i < plan->source->def->ncolumns; i++)
	{
		if (plan->bindings[i].in_identity &&
			change->after[i].state != CELL_ABSENT &&
			!same_cell(&change->before[i], &change->after[i]))
			return true;
	}
	return false;
}

/* What is replaced in an old row was counted when that row was new. */
static RowValue *
convert_old_row(RowPlan *plan, const Cell *before, bool whole)
{
	RowValue *values = writer_blank_row(plan->writer);
	uint64 replaced = plan->convert.replaced;

	for (int i = 0; i < plan->source->def->ncolumns; i++)
	{
		const Binding *binding = &plan->bindings[i];

		if (binding->number != 0 && (whole || binding->in_identity) &&
			before[i].state != CELL_ABSENT)
			values[binding->number - 1] =
				converted(plan->converters[i], &before[i]);
	}
	plan->convert.replaced = replaced;
	return values;
}

static RowValue
default_value(RowPlan *plan, int i)
{
	const TableColumn *column = &plan->source->def->columns[i];
	Cell cell = column_default(context_arena(CurrentMemoryContext), column);

	if (cell.state == CELL_ABSENT)
		return (RowValue){.state = CELL_ABSENT};
	if (plan->default_converters[i] == NULL)
	{
		MemoryContext old = MemoryContextSwitchTo(plan->context);

		plan->default_converters[i] =
			converter_create(&plan->convert, column, FORMAT_LITERAL, NULL,
							 plan->bindings[i].type, plan->bindings[i].in_key);
		MemoryContextSwitchTo(old);
	}
	return converted(plan->default_converters[i], &cell);
}

static RowValue
diffed_value(Converter *converter, const Cell *before, const Cell *diff)
{
	PendingDiff *pending;

	if (before->state == CELL_VALUE)
		return (RowValue){
			.datum = convert_json_diff(converter, diff,
									   converted(converter, before).datum)};
	pending = palloc(sizeof(PendingDiff));
	*pending = (PendingDiff){converter, diff};
	return (RowValue){PointerGetDatum(pending), CELL_JSON_DIFF, false};
}

static RowValue
new_value(RowPlan *plan, const Change *change, int i)
{
	const Cell *before = change->before ? &change->before[i] : NULL;
	const Cell *cell = &change->after[i];
	RowValue value;

	if (unlikely(cell->state >= CELL_ABSENT))
	{
		if (before == NULL)
			return default_value(plan, i);
		if (cell->state == CELL_JSON_DIFF)
			return diffed_value(plan->converters[i], before, cell);
		if (before->state == CELL_ABSENT)
			return (RowValue){.state = CELL_ABSENT};
		cell = before;
	}
	value = converted(plan->converters[i], cell);
	value.unchanged = before != NULL && cell->state == CELL_VALUE &&
					  cell->length > LARGE_VALUE_BYTES &&
					  same_cell(before, cell);
	return value;
}

/* False if the log leaves out a value of an insert that we cannot supply. */
static bool
convert_new_row(RowPlan *plan, const Change *change, Edit *edit)
{
	edit->new_row = writer_blank_row(plan->writer);
	for (int i = 0; i < plan->source->def->ncolumns; i++)
	{
		RowValue value;

		if (plan->bindings[i].number == 0)
			continue;
		value = new_value(plan, change, i);
		if (value.state == CELL_ABSENT && change->kind == CHANGE_INSERT)
			return false;
		edit->has_diffs |= value.state == CELL_JSON_DIFF;
		edit->new_row[plan->bindings[i].number - 1] = value;
	}
	return true;
}

static bool
passed_filter(Writer *writer, const RowValue *old_row)
{
	foreach_attribute(number, writer->filter->attributes)
	{
		if (old_row[number - 1].state == CELL_ABSENT)
			return false;
	}
	return filter_accepts(writer->filter,
						  writer_fill(writer, writer->probe, old_row));
}

static Edit *
make_edit(RowPlan *plan, const Change *change)
{
	Writer *writer = plan->writer;
	bool is_history = plan->table->options.mode == MODE_HISTORY;
	Edit *edit = palloc(sizeof(Edit));

	*edit = (Edit){.kind = change->kind, .row_expected = true};
	if (change->before != NULL)
	{
		bool whole = is_history || writer->filter != NULL;
		bool needed;

		if (!identity_is_logged(plan, change->before))
			return NULL;
		edit->changes_key = change->after && changes_identity(plan, change);
		needed = is_history || change->after == NULL || edit->changes_key ||
				 !writer->keyed;
		if (needed || whole)
			edit->old_row = convert_old_row(plan, change->before, whole);
		if (writer->filter != NULL)
			edit->row_expected = passed_filter(writer, edit->old_row);
		if (!needed)
			edit->old_row = NULL;
	}
	plan->convert.ambiguous_key = false;
	if (change->after != NULL && !convert_new_row(plan, change, edit))
		return NULL;
	edit->ambiguous_key = plan->convert.ambiguous_key;
	return edit;
}

static char *
describe_key(RowPlan *plan, const Change *change)
{
	return writer_describe_key(
		plan->writer,
		convert_old_row(plan, change->before ? change->before : change->after,
						false));
}

static void
write_change(Sync *sync, RowPlan *plan, const Change *change)
{
	MemoryContext old = MemoryContextSwitchTo(sync->edit_context);
	SyncTable *table = plan->table;
	OwnerScope scope;
	Edit *edit;

	become_owner(plan->writer->owner, &scope);
	if (sync->careful)
		sync->activity.key = describe_key(plan, change);
	plan->convert.replaced = 0;
	edit = make_edit(plan, change);
	if (edit == NULL)
		sync_request_copy(sync, table, "the log has too little of a row");
	else if (table->options.mode == MODE_HISTORY)
		journal_edit(plan->writer, edit, change->seq);
	else
		fold_submit(plan->writer, edit);
	leave_owner(&scope);
	MemoryContextSwitchTo(old);

	sync->activity.key = NULL;
	sync_count_replaced(sync, table, plan->convert.replaced);
	if (sync->edit_context->mem_allocated > MAX_HELD_BYTES)
	{
		writers_flush(sync);
		MemoryContextReset(sync->edit_context);
	}
}

bool
apply_needs_rows(void *sync, TableName name)
{
	Sync *self = sync;
	const SyncTable *table = sync_find_table(self, name);

	if (table != NULL ? takes_changes(table) : discover_from_rows(self, name))
		return true;
	return cascades_start_at(self, name);
}

bool
apply_row(Sync *sync, const Change *change)
{
	static const char *const verbs[] = {"insert", "update", "delete"};
	RowPlan *plan = plan_for(sync, change->table);

	sync->activity = (Activity){plan->table, verbs[change->kind], NULL};
	if (plan->table != NULL && takes_changes(plan->table))
	{
		if (plan->writer == NULL)
			open_plan(sync, plan);
		write_change(sync, plan, change);
	}
	if (sync->cascades != NULL && change->kind != CHANGE_INSERT &&
		change->foreign_key_checks && !change->cascades_logged)
		cascade_change(sync, change);
	sync->activity = (Activity){0};
	return plan->table != NULL;
}
