/*
 * fold.c
 *		Holding edits back, to apply them in key order and once for each key.
 *
 * A batch commits as a whole, so no reader can see in which order its rows
 * were written.  Sorted, they visit each index and heap page once; a hot row is
 * written once; and a delete and insert of one key become a HOT update.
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

	/* Folding a delete and an insert would keep the values of extra columns. */
	if (!writer->binding->keyed || writer->store->order_shows ||
		writer->table->kind.keeps_past_rows ||
		has_extra_columns(RelationGetRelid(writer->relation),
						  writer->store->spec.written))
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
	writer->set->holds_edits = true;
}

void
fold_submit(Writer *writer, Edit *edit)
{
	Store *store = writer->store;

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

void
fold_apply(Writer *writer)
{
	HeldEdits *held = writer->held;
	Edit **group;

	if (held == NULL || held->count == 0)
		return;
	writer->store->methods->flush(writer->store);
	sort_edits(held->items, held->count, held);
	group = palloc(held->count * sizeof(Edit *));
	for (int start = 0, size; start < held->count; start += size)
	{
		const HeldEdit *items = &held->items[start];

		CHECK_FOR_INTERRUPTS();
		prefetch_edit(held, start + PREFETCH_DISTANCE);
		group[0] = items[0].edit;
		for (size = 1; start + size < held->count &&
					   compare_keys(&items[0], &items[size], held) == 0;
			 size++)
			group[size] = items[size].edit;
		edits_apply(writer, group, size);
	}
	pfree(group);
	pfree(held->items);
	held->items = NULL;
	held->count = held->room = 0;
}
