/*
 * fold.c
 *		Holding edits back, to apply them in key order and once for each key.
 *
 * A batch commits as a whole, so no reader can see in which order its rows
 * were written.  Sorted, they visit each index and heap page once; a hot row is
 * written once; and a delete and insert of one key become a HOT update.
 *
 * The rows must end up as if each edit had been written by itself.  So an edit
 * keeps its commit time for a soft delete, and an insert draws the defaults of
 * extra columns, such as serial numbers, when its turn in the log comes.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/sortsupport.h"
#include "utils/typcache.h"

#include "write/fold.h"

#define PREFETCH_DISTANCE 4
#define PREFETCH_BYTES 512
#define CACHE_LINE_BYTES 64

typedef struct HeldEdit
{
	Datum first_key; /* spares most comparisons a cache miss */
	Edit *edit;
	int order;
} HeldEdit;

typedef struct HeldEdits
{
	int nkeys;
	SortSupport keys;
	HeldEdit *items;
	int count;
	int room;
} HeldEdits;

static inline int
compare_keys(const HeldEdit *a, const HeldEdit *b, const HeldEdits *held)
{
	int order = ApplySortComparator(a->first_key, false, b->first_key, false,
									held->keys);

	for (int i = 1; order == 0 && i < held->nkeys; i++)
	{
		int at = held->keys[i].ssup_attno - 1;

		order = ApplySortComparator(edit_identity(a->edit)[at].datum, false,
									edit_identity(b->edit)[at].datum, false,
									&held->keys[i]);
	}
	return order;
}

static inline int
compare_edits(const HeldEdit *a, const HeldEdit *b, const HeldEdits *held)
{
	int order = compare_keys(a, b, held);

	return order != 0 ? order : a->order - b->order;
}

#define ST_SORT sort_edits
#define ST_ELEMENT_TYPE HeldEdit
#define ST_COMPARE(a, b, held) compare_edits(a, b, held)
#define ST_COMPARE_ARG_TYPE HeldEdits
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

HeldEdits *
fold_prepare(const Writer *writer)
{
	HeldEdits *held;

	if (!writer->binding->keyed || writer->store->order_shows ||
		writer->table->kind.is_journal)
		return NULL;
	held = palloc0(sizeof(HeldEdits));
	held->keys = palloc0(bms_num_members(writer->binding->identity) *
						 sizeof(SortSupportData));
	foreach_attribute(number, writer->binding->identity)
	{
		Form_pg_attribute form =
			TupleDescAttr(RelationGetDescr(writer->relation), number - 1);
		Oid less = lookup_type_cache(form->atttypid, TYPECACHE_LT_OPR)->lt_opr;
		SortSupport key = &held->keys[held->nkeys++];

		if (!OidIsValid(less))
			return NULL;
		key->ssup_cxt = CurrentMemoryContext;
		key->ssup_collation = form->attcollation;
		key->ssup_attno = (AttrNumber) number;
		PrepareSortSupportFromOrderingOp(less, key);
	}
	return held;
}

static bool
can_wait(const Writer *writer, const Edit *edit)
{
	if (writer->held == NULL || writer->set->row_at_a_time ||
		writer->table->state.copy.tombstones != NULL || edit->has_diffs ||
		(edit->old_row != NULL && edit->new_row != NULL))
		return false;
	for (int i = 0; i < writer->held->nkeys; i++)
	{
		if (edit_identity(edit)[writer->held->keys[i].ssup_attno - 1].state !=
			CELL_VALUE)
			return false;
	}
	return true;
}

static void
hold(Writer *writer, Edit *edit)
{
	HeldEdits *held = writer->held;

	if (held->count == held->room)
	{
		held->room = Max(16, held->room * 2);
		held->items = held->items
						  ? repalloc(held->items, held->room * sizeof(HeldEdit))
						  : MemoryContextAlloc(writer->context,
											   held->room * sizeof(HeldEdit));
	}
	held->items[held->count] =
		(HeldEdit){edit_identity(edit)[held->keys[0].ssup_attno - 1].datum,
				   edit, held->count};
	held->count++;
	if (edit->kind == CHANGE_INSERT &&
		defaults_are_volatile(writer->store->defaults) &&
		filter_accepts(writer->filter,
					   writer_fill(writer, writer->row, edit->new_row)))
		edit->defaults = defaults_draw(writer->store->defaults);
	writer->set->holds_edits = true;
}

void
fold_submit(Writer *writer, Edit *edit)
{
	Store *store = writer->store;

	edit->time = writer->table->set->transaction->commit_time;
	if (can_wait(writer, edit))
	{
		hold(writer, edit);
		return;
	}

	/* A trigger may look at any table. */
	if (store->has_triggers && writer->set->holds_edits)
		writers_flush(writer->set);
	fold_apply(writer);
	if (writer->binding->keyed || edit->kind != CHANGE_INSERT)
		store->methods->flush(store);
	edits_apply(writer, &edit, 1);
	if (writer->set->row_at_a_time)
		store->methods->flush(store);
	writer->set->holds_edits |= !store->has_triggers;
}

/* In key order, edits lie all over memory, each with its values behind it. */
static inline void
prefetch_edit(const HeldEdits *held, int index)
{
	const char *start = (char *) held->items[Min(index, held->count - 1)].edit;

	for (int at = 0; at < PREFETCH_BYTES; at += CACHE_LINE_BYTES)
		__builtin_prefetch(start + at);
}

/* The sorted edits, in groups of one key. */
typedef struct Groups
{
	RunKeys keys;
	Writer *writer;
	int *starts; /* and at last the count of edits */
} Groups;

static TupleTableSlot *
probe_of_group(RunKeys *keys, int i)
{
	Groups *groups = (Groups *) keys;
	Writer *writer = groups->writer;

	return writer_fill(
		writer, writer->probe,
		edit_identity(writer->held->items[groups->starts[i]].edit));
}

static Groups
sort_into_groups(Writer *writer)
{
	HeldEdits *held = writer->held;
	Groups groups = {
		{0, probe_of_group}, writer, palloc((held->count + 1) * sizeof(int))};

	sort_edits(held->items, held->count, held);
	for (int i = 0; i < held->count; i++)
	{
		if (i == 0 ||
			compare_keys(&held->items[i - 1], &held->items[i], held) != 0)
			groups.starts[groups.keys.count++] = i;
	}
	groups.starts[groups.keys.count] = held->count;
	return groups;
}

void
fold_apply(Writer *writer)
{
	HeldEdits *held = writer->held;
	Store *store = writer->store;
	Groups groups;
	Edit **edits;

	if (held == NULL || held->count == 0)
		return;
	store->methods->flush(store);
	groups = sort_into_groups(writer);
	edits = palloc(held->count * sizeof(Edit *));
	for (int i = 0; i < held->count; i++)
		edits[i] = held->items[i].edit;

	store->methods->begin_run(store, &groups.keys);
	for (int i = 0; i < groups.keys.count; i++)
	{
		int start = groups.starts[i];

		CHECK_FOR_INTERRUPTS();
		prefetch_edit(held, start + PREFETCH_DISTANCE);
		edits_apply(writer, &edits[start], groups.starts[i + 1] - start);
	}
	store->methods->flush(store);

	pfree(edits);
	pfree(groups.starts);
	pfree(held->items);
	held->items = NULL;
	held->count = held->room = 0;
}
