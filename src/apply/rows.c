/*
 * rows.c
 *		From the stream's row images to edits.
 *
 * Only what will be needed is converted: of an old row that is usually just the
 * key, and of an update that keeps its key, not even that.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "utils/memutils.h"

#include "apply/discover.h"
#include "apply/outsize.h"
#include "apply/reject.h"
#include "apply/rows.h"
#include "common/glue.h"
#include "common/row_filter.h"
#include "reshape/reshape.h"
#include "target/compute.h"
#include "target/owner.h"
#include "write/fold.h"
#include "write/journal.h"
#include "write/rejected.h"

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
	Binding *binding;
	Converter **converters;
	Converter **default_converters;
	Computation **computations;
} RowPlan;

/* Whether the plan's converters, made in an earlier batch, still fit. */
static bool
binding_holds(const RowPlan *plan)
{
	const Binding *binding = plan->writer->binding;

	/* The functions that a transform calls may have been replaced. */
	if (plan->binding == NULL || binding->layout->has_transforms ||
		plan->binding->layout->has_transforms)
		return false;
	for (int i = 0; i < binding->def->ncolumns; i++)
	{
		const BoundColumn *old = &plan->binding->columns[i];
		const BoundColumn *new = &binding->columns[i];

		if (old->number != new->number ||
			(old->number != 0 &&
			 !same_type(old->local->type, new->local->type)))
			return false;
	}
	return true;
}

static void
make_converters(RowPlan *plan)
{
	const TableDef *def = plan->source->def;
	MemoryContext old = MemoryContextSwitchTo(plan->context);
	OwnerScope scope;

	MemoryContextReset(plan->context);
	become_owner(plan->writer->owner, &scope);
	plan->convert = plan->table->convert;
	plan->binding = binding_create(layout_build(plan->table, def),
								   RelationGetRelid(plan->writer->relation));
	plan->converters = binding_converters(plan->binding, &plan->convert,
										  FORMAT_LOG, plan->source->map);
	plan->default_converters = palloc0(def->ncolumns * sizeof(Converter *));
	plan->computations = computations_create(plan->binding, &plan->convert,
											 FORMAT_LOG, plan->source->map);
	leave_owner(&scope);
	MemoryContextSwitchTo(old);
}

static void
open_plan(WriterSet *writers, RowPlan *plan)
{
	const TableDef *def = plan->source->def;

	if (plan->binding == NULL && reshape_is_behind(plan->table, def))
	{
		writers_close(writers);
		reshape_if_behind(plan->table, def);
	}
	plan->writer = writer_open(writers, plan->table, def);
	plan->epoch = writers->epoch;
	if (!binding_holds(plan))
		make_converters(plan);
}

static RowPlan *
prepare_plan(Applier *applier, StreamTable *source)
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
	if (plan->epoch != applier->writers->epoch)
	{
		plan->table = discover_table(applier, source->def);
		plan->writer = NULL;
		plan->epoch = applier->writers->epoch;
	}
	return plan;
}

/* Whether the image has all that the value of column i is made from. */
static bool
is_logged(const RowPlan *plan, const Cell *image, int i)
{
	const Transform *transform = plan->binding->columns[i].transform;

	if (likely(transform == NULL))
		return image[i].state != CELL_ABSENT;
	foreach_int(input, transform->inputs)
	{
		if (image[input].state == CELL_ABSENT)
			return false;
	}
	return true;
}

static inline bool
update_sets(const Change *change, int column)
{
	return change->after[column].state != CELL_ABSENT &&
		   !same_cell(&change->before[column], &change->after[column]);
}

/* Whether an update may give column i another value. */
static bool
may_change(const RowPlan *plan, const Change *change, int i)
{
	const Transform *transform = plan->binding->columns[i].transform;

	if (likely(transform == NULL))
		return update_sets(change, i);
	foreach_int(input, transform->inputs)
	{
		if (update_sets(change, input))
			return true;
	}
	return false;
}

static bool
identity_is_logged(const RowPlan *plan, const Cell *before)
{
	for (int i = 0; i < plan->binding->def->ncolumns; i++)
	{
		if (plan->binding->columns[i].in_identity &&
			!is_logged(plan, before, i))
			return false;
	}
	return true;
}

static bool
changes_identity(const RowPlan *plan, const Change *change)
{
	for (int i = 0; i < plan->binding->def->ncolumns; i++)
	{
		if (plan->binding->columns[i].in_identity &&
			may_change(plan, change, i))
			return true;
	}
	return false;
}

static RowValue
computed_value(RowPlan *plan, int i, const Cell *row, const Cell *before)
{
	RowValue value = {0};

	value.state = compute(plan->computations[i], row, before, &value.datum);
	return value;
}

/* Does not count replaced values: they were counted when the row was new. */
static RowValue *
convert_old_row(RowPlan *plan, const Cell *before, bool whole)
{
	RowValue *values = writer_blank_row(plan->writer);
	uint64 replaced = plan->convert.replaced;

	for (int i = 0; i < plan->binding->def->ncolumns; i++)
	{
		const BoundColumn *column = &plan->binding->columns[i];

		if (column->number == 0 || !(whole || column->in_identity) ||
			!is_logged(plan, before, i))
			continue;
		values[column->number - 1] =
			column->transform ? computed_value(plan, i, before, before)
							  : row_value(plan->converters[i], &before[i]);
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

		plan->default_converters[i] = binding_converter(
			plan->binding, i, &plan->convert, FORMAT_LITERAL, NULL);
		MemoryContextSwitchTo(old);
	}
	return row_value(plan->default_converters[i], &cell);
}

static RowValue
diffed_value(Converter *converter, const Cell *before, const Cell *diff)
{
	PendingDiff *pending;

	if (before->state == CELL_VALUE)
		return (RowValue){
			.datum = convert_json_diff(converter, diff,
									   row_value(converter, before).datum)};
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
	bool unchanged;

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
	unchanged = before != NULL && cell->state == CELL_VALUE &&
				cell->length > LARGE_VALUE_BYTES && same_cell(before, cell);
	if (unlikely(before != NULL && before->length >= OUTSIZE_BYTES) &&
		before != cell)
		outsize_discard(plan->writer, change->before, i);
	value = row_value(plan->converters[i], cell);
	value.unchanged = unchanged;
	return value;
}

/*
 * False if the log leaves out a value of an insert that we cannot supply, or
 * has only some of the inputs of a transform that an update affects.
 */
static bool
convert_new_row(RowPlan *plan, const Change *change, Edit *edit)
{
	edit->new_row = writer_blank_row(plan->writer);
	for (int i = 0; i < plan->binding->def->ncolumns; i++)
	{
		const BoundColumn *column = &plan->binding->columns[i];
		RowValue value;

		if (column->number == 0)
			continue;
		value = column->transform
					? computed_value(plan, i, change->after, change->before)
					: new_value(plan, change, i);

		/* A journal refuses an update that it cannot record whole. */
		if (value.state == CELL_ABSENT &&
			(change->kind == CHANGE_INSERT ||
			 (!plan->table->kind.is_journal && may_change(plan, change, i))))
			return false;
		edit->has_diffs |= value.state == CELL_JSON_DIFF;
		edit->new_row[column->number - 1] = value;
	}
	return true;
}

static bool
has_filter_columns(const Writer *writer, const RowValue *row)
{
	foreach_attribute(number, writer->filter->attributes)
	{
		if (row[number - 1].state == CELL_ABSENT)
			return false;
	}
	return true;
}

/* NULL if the log has too little of the row to find or to insert it. */
static Edit *
make_edit(RowPlan *plan, const Change *change, bool was_rejected)
{
	Writer *writer = plan->writer;
	bool is_journal = plan->table->kind.is_journal;
	Edit *edit = palloc(sizeof(Edit));

	*edit = (Edit){.kind = change->kind, .row_expected = !was_rejected};
	if (change->before != NULL)
	{
		bool filters = writer->filter != NULL && !was_rejected;
		bool whole = is_journal || filters;
		bool needed;

		if (!identity_is_logged(plan, change->before))
			return NULL;
		edit->changes_key = change->after && changes_identity(plan, change);
		needed = is_journal || change->after == NULL || edit->changes_key ||
				 !writer->binding->keyed;
		if (needed || whole)
			edit->old_row = convert_old_row(plan, change->before, whole);
		if (filters && has_filter_columns(writer, edit->old_row))
			edit->row_expected = filter_accepts(
				writer->filter,
				writer_fill(writer, writer->probe, edit->old_row));
		else if (writer->filter != NULL)
		{
			const Layout *layout = writer->binding->layout;

			/* The local row with that key may be this one, or another. */
			if (layout->key_may_repeat || layout->key_is_nullable)
				return NULL;
			edit->row_expected = false;
		}
		if (!needed)
			edit->old_row = NULL;
	}
	plan->convert.ambiguous_key = false;
	if (change->after != NULL && !convert_new_row(plan, change, edit))
		return NULL;
	edit->ambiguous_key = plan->convert.ambiguous_key;

	/* The version that is here is not the one that the update started from. */
	for (int i = 0; was_rejected && edit->new_row && i < writer->natts; i++)
		edit->new_row[i].unchanged = false;
	return edit;
}

static void
write_change(Applier *applier, RowPlan *plan, const Change *change,
			 bool was_rejected)
{
	MemoryContext old = MemoryContextSwitchTo(applier->writers->edit_context);
	SyncTable *table = plan->table;
	OwnerScope scope;
	Edit *edit;
	int outsize = 0;

	become_owner(plan->writer->owner, &scope);
	if (applier->writers->row_at_a_time)
		applier->tables->activity.key = writer_describe_key(
			plan->writer,
			convert_old_row(
				plan, change->before ? change->before : change->after, false));
	plan->convert.replaced = 0;
	edit = make_edit(plan, change, was_rejected);
	if (unlikely(CurrentMemoryContext->mem_allocated > MAX_HELD_BYTES) &&
		change->after != NULL)
		outsize = outsize_begin(plan->writer, change->after);
	if (edit == NULL)
		copy_request(table, "the log has too little of a row");
	else if (table->kind.is_journal)
		journal_edit(plan->writer, edit);
	else
		fold_submit(plan->writer, edit);
	outsize_end(plan->writer, outsize);
	leave_owner(&scope);
	MemoryContextSwitchTo(old);

	applier->tables->activity.key = NULL;
	table_count_replaced(table, plan->convert.replaced);
	if (applier->writers->edit_context->mem_allocated > MAX_HELD_BYTES)
	{
		writers_flush(applier->writers);
		MemoryContextReset(applier->writers->edit_context);
	}
}

static RowPlan *
plan_with_writer(Applier *applier, const Change *change)
{
	RowPlan *plan = prepare_plan(applier, change->table);

	if (plan->writer == NULL)
		open_plan(applier->writers, plan);
	return plan;
}

void
apply_to_target(Applier *applier, const Change *change, bool was_rejected)
{
	write_change(applier, plan_with_writer(applier, change), change,
				 was_rejected);
}

char *
apply_identity(Applier *applier, const Change *change, const Cell *image)
{
	RowPlan *plan = plan_with_writer(applier, change);
	OwnerScope scope;
	char *identity;

	become_owner(plan->writer->owner, &scope);
	identity =
		local_identity(plan->binding, convert_old_row(plan, image, false));
	leave_owner(&scope);
	return identity;
}

bool
apply_needs_rows(void *arg, TableName name)
{
	Applier *applier = arg;
	const SyncTable *table = tables_find(applier->tables, name);

	if (table != NULL ? takes_changes(table)
					  : discover_from_rows(applier, name))
		return true;
	return cascades_start_at(applier->cascades, name);
}

bool
apply_row(Applier *applier, const Change *change)
{
	static const char *const verbs[] = {"insert", "update", "delete"};
	RowPlan *plan = prepare_plan(applier, change->table);

	/*
	 * An undecided row usually stands, and the comparison that follows its gap
	 * corrects it if not.  That cannot take back a past row, though.
	 */
	if (change->undecided &&
		(plan->table == NULL || plan->table->kind.keeps_past_rows))
		return false;
	applier->tables->activity =
		(Activity){plan->table, verbs[change->kind], NULL};
	if (plan->table != NULL && takes_changes(plan->table))
	{
		if (plan->writer == NULL)
			open_plan(applier->writers, plan);
		if (likely(!may_reject(applier, plan->table)) ||
			!reject_or_apply(applier, plan->table, change))
			write_change(applier, plan, change, false);
	}
	if (change->kind != CHANGE_INSERT && change->foreign_key_checks &&
		!change->cascades_logged && !change->undecided)
		cascade_change(applier->cascades, change);
	applier->tables->activity = (Activity){0};
	return plan->table != NULL;
}

/* Whether neither the target nor a transform needs that source column. */
static bool
is_unused(const SyncTable *table, const char *column)
{
	foreach_ptr(DefElem, transform, table->options.transforms)
	{
		foreach_ptr(char, input, row_filter_columns(defGetString(transform)))
		{
			if (name_equal(to_utf8(input), column))
				return false;
		}
	}
	return table_options_hide(&table->options, column);
}

void
apply_gap(Applier *applier, const Gap *gap)
{
	SyncTable *table = tables_find(applier->tables, gap->table);

	if (gap->may_cascade)
		cascades_copy_below(applier->cascades, gap->table, gap->reason);
	if (table == NULL || (gap->column != NULL && is_unused(table, gap->column)))
		return;

	/* Some gaps come with every write, so let comparisons pace the repair. */
	copy_advance(table, TABLE_DOUBTED, gap->reason);
	if (applier->writers->row_at_a_time || table->kind.keeps_past_rows)
		copy_advance(table, COMPARISON_DUE, NULL);
}
