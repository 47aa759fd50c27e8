/*
 * rows.c
 *		The rows that an undo changes, and the later changes that conflict.
 *
 * A later change conflicts with undoing a row if it
 *
 *	- has changed a column that the range changed, or any if the range inserted
 *	  the row;
 *	- has deleted a row that the range updated, or shows that it is gone by
 *	  giving its key to another; or
 *	- has put another row under a key that the row must get back.
 *
 * Keys are compared as literals, so two that only a collation takes for equal
 * are not seen to collide.  MySQL then refuses the statement.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"

#include "undo/internal.h"

#define LISTED_CONFLICTS 20
#define SHOWN_KEY_BYTES 200

/* A key that a row of the range has had. */
typedef struct Place
{
	RowKey key;
	uint32 hash;
	char status;
	UndoRow *holder;  /* NULL if none of those rows has it now */
	UndoRow *left_by; /* the last one that needs it back */
	const Position
		*taken_at; /* when its present row came, if after the range */
} Place;

/* Within the range, one row has taken the key that another had left. */
typedef struct Handover
{
	UndoRow *giver;
	UndoRow *taker;
} Handover;

#define SH_PREFIX places
#define SH_ELEMENT_TYPE Place
#define SH_KEY_TYPE RowKey
#define SH_KEY key
#define SH_HASH_KEY(hash, k)                                                   \
	hash_combine(hash_bytes((const uint8 *) (k).literals, (k).length),         \
				 murmurhash32((uint32) (uintptr_t) (k).table))
#define SH_EQUAL(hash, a, b)                                                   \
	((a).table == (b).table && (a).length == (b).length &&                     \
	 memcmp((a).literals, (b).literals, (a).length) == 0)
#define SH_STORE_HASH
#define SH_GET_HASH(table, entry) (entry)->hash
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

void
rows_begin(Undo *undo)
{
	undo->places = places_create(undo->context, 256, NULL);
}

/* The row's key before or after the change.  Its table is NULL if unknown. */
static RowKey
key_of(const RowChange *row, bool after)
{
	const Change *change = row->change;
	StringInfoData literals;

	initStringInfo(&literals);
	foreach_int(i, row->table->identity)
	{
		const Cell *image =
			after && (change->before == NULL ||
					  change->after[row->cells[i]].state != CELL_ABSENT)
				? change->after
				: change->before;

		if (!has_cell(row, image, i))
			return (RowKey){0};
		append_cell(&literals, row, image, i);
		appendStringInfoChar(&literals, '\0');
	}
	return (RowKey){row->table, literals.data, literals.len};
}

/* The result is valid until the next call. */
static Place *
enter_place(Undo *undo, RowKey key)
{
	bool found;
	Place *place = places_insert(undo->places, key, &found);

	if (!found)
	{
		place->key.literals =
			memcpy(MemoryContextAlloc(undo->context, key.length), key.literals,
				   key.length);
		place->holder = place->left_by = NULL;
		place->taken_at = NULL;
	}
	return place;
}

static void
arrive(UndoRow *row, Place *place)
{
	row->key = place->key;
	row->twin = place->holder;
	place->holder = row;
}

static void
leave(Place *place)
{
	place->holder = place->holder->twin;
}

/* The columns that an update changed, apart from those that follow by
 * themselves. */
static Bitmapset *
changed_columns(const RowChange *row)
{
	const UndoTable *table = row->table;
	Bitmapset *columns = NULL;

	for (int i = 0; i < table->then->ncolumns; i++)
	{
		int cell = row->cells[i];

		if (cell >= 0 && row->change->after[cell].state != CELL_ABSENT &&
			!same_cell(&row->change->before[cell], &row->change->after[cell]) &&
			(is_writable(&table->then->columns[i]) ||
			 list_member_int(table->identity, i)))
			columns = bms_add_member(columns, i);
	}
	return columns;
}

static bool
changes_key(const UndoTable *table, const Bitmapset *columns)
{
	foreach_int(i, table->identity)
		if (bms_is_member(i, columns))
			return true;
	return false;
}

static void
keep_columns(Undo *undo, Bitmapset **kept, const Bitmapset *columns)
{
	MemoryContext old = MemoryContextSwitchTo(undo->context);

	*kept = bms_add_members(*kept, columns);
	MemoryContextSwitchTo(old);
}

static UndoRow *
add_row(Undo *undo)
{
	MemoryContext old = MemoryContextSwitchTo(undo->context);
	UndoRow *row = palloc0(sizeof(UndoRow));

	undo->rows = lappend(undo->rows, row);
	MemoryContextSwitchTo(old);
	return row;
}

static Place *
place_in_range(Undo *undo, const RowChange *row, bool after)
{
	RowKey key = key_of(row, after);

	if (key.table == NULL)
		refuse_undo(undo, row->table->then->name,
					"Its row images lack the values by which a row is found.");
	return enter_place(undo, key);
}

static void
arrive_in_range(Undo *undo, const RowChange *row, UndoRow *tracked)
{
	Place *place = place_in_range(undo, row, true);

	arrive(tracked, place);
	if (place->left_by != NULL && place->left_by != tracked)
	{
		MemoryContext old = MemoryContextSwitchTo(undo->context);
		Handover *handover = palloc(sizeof(Handover));

		*handover = (Handover){place->left_by, tracked};
		undo->handovers = lappend(undo->handovers, handover);
		MemoryContextSwitchTo(old);
	}
}

void
track_change(Undo *undo, const RowChange *row)
{
	ChangeKind kind = row->change->kind;
	Bitmapset *columns = kind == CHANGE_UPDATE ? changed_columns(row) : NULL;
	UndoRow *tracked;
	Place *place;

	if (kind == CHANGE_INSERT)
	{
		tracked = add_row(undo);
		tracked->was_inserted = true;
		arrive_in_range(undo, row, tracked);
		add_step(undo, row, tracked, NULL);
		return;
	}
	if (kind == CHANGE_UPDATE && bms_is_empty(columns))
		return;

	place = place_in_range(undo, row, false);
	if (place->holder == NULL)
		arrive(add_row(undo), place);
	tracked = place->holder;
	if (kind == CHANGE_DELETE || changes_key(row->table, columns))
	{
		leave(place);
		if (row->table->keyed)
			place->left_by = tracked;
		if (kind == CHANGE_UPDATE)
			arrive_in_range(undo, row, tracked);
	}
	keep_columns(undo, &tracked->changed, columns);
	keep_columns(undo, &row->table->updated, columns);
	add_step(undo, row, tracked, columns);
}

static const Position *
lasting_position(Undo *undo)
{
	if (undo->kept_at == NULL || position_compare(undo->kept_at, undo->at) != 0)
		undo->kept_at =
			memcpy(MemoryContextAlloc(undo->context, sizeof(Position)),
				   undo->at, sizeof(Position));
	return undo->kept_at;
}

static void
note_conflict(UndoRow *row, const Position *at)
{
	if (row->conflict_at == NULL)
		row->conflict_at = at;
}

/*
 * Any two updates share the columns that take the current time.  Those count
 * only if the range has changed nothing else.
 */
static void
update_later(Undo *undo, UndoRow *row, const Bitmapset *columns)
{
	const Bitmapset *stamps = row->key.table->stamps;

	keep_columns(undo, &row->changed_later, columns);
	if (row->was_inserted ||
		bms_overlap(columns, bms_is_subset(row->changed, stamps)
								 ? row->changed
								 : bms_difference(row->changed, stamps)))
		note_conflict(row, lasting_position(undo));
}

static void
delete_later(Undo *undo, const RowChange *change, Place *place)
{
	UndoRow *row = place->holder;
	const char **values;

	row->deleted_later = true;
	if (row->was_inserted)
		return;
	note_conflict(row, lasting_position(undo));
	if (undo->on_conflict != ON_CONFLICT_OVERWRITE)
		return;
	if ((values = old_values(change)) == NULL)
		refuse_undo(
			undo, change->table->today->name,
			"It has deleted one of the rows, and the log lacks some of its values.");
	row->last_values = MemoryContextAllocZero(
		undo->context, change->table->then->ncolumns * sizeof(char *));
	for (int i = 0; i < change->table->then->ncolumns; i++)
		if (values[i] != NULL)
			row->last_values[i] = MemoryContextStrdup(undo->context, values[i]);
	if (change->table->keyed)
		place->left_by = row;
}

/*
 * Another row has come under the key of one that the log has not deleted, so a
 * foreign key has.  The old row's steps must not reach the new one.
 */
static void
lose_holder(Undo *undo, Place *place)
{
	UndoRow *row = place->holder;

	leave(place);
	row->deleted_later = true;
	if (row->was_inserted)
		return;
	note_conflict(row, lasting_position(undo));
	if (undo->on_conflict == ON_CONFLICT_OVERWRITE)
		refuse_undo(
			undo, row->key.table->today->name,
			"It has reused the key of one of the rows, whose last values the log lacks.");
}

static bool
find_later_key(Undo *undo, const RowChange *row, bool after, RowKey *key)
{
	*key = key_of(row, after);
	if (key->table == NULL)
		doubt_later_changes(
			undo, row->table,
			"Its row images lack the values by which a row is found.");
	return key->table != NULL;
}

void
track_later_change(Undo *undo, const RowChange *row)
{
	ChangeKind kind = row->change->kind;
	Bitmapset *columns = kind == CHANGE_UPDATE ? changed_columns(row) : NULL;
	bool moves = kind != CHANGE_UPDATE || changes_key(row->table, columns);
	UndoRow *tracked = NULL;
	Place *place;
	RowKey key;

	if (kind != CHANGE_INSERT && find_later_key(undo, row, false, &key) &&
		(place = places_lookup(undo->places, key)) != NULL)
	{
		if (moves)
			place->taken_at = NULL;
		if ((tracked = place->holder) != NULL && kind == CHANGE_DELETE)
			delete_later(undo, row, place);
		else if (tracked != NULL)
			update_later(undo, tracked, columns);
		if (tracked != NULL && moves)
			leave(place);
	}
	if (kind == CHANGE_DELETE || !moves ||
		!find_later_key(undo, row, true, &key))
		return;
	place = tracked ? enter_place(undo, key) : places_lookup(undo->places, key);
	while (place != NULL && place->holder != NULL && row->table->keyed)
		lose_holder(undo, place);
	if (place != NULL && (tracked == NULL || place->left_by != tracked))
		place->taken_at = lasting_position(undo);
	if (tracked != NULL)
	{
		arrive(tracked, place);
		tracked->moved_later = true;
	}
}

/* The Places that a row of the range needs back, and a later row holds. */
static List *
taken_places(Undo *undo)
{
	List *taken = NIL;
	places_iterator iterator;
	Place *place;

	places_start_iterate(undo->places, &iterator);
	while ((place = places_iterate(undo->places, &iterator)) != NULL)
		if (place->left_by != NULL && place->taken_at != NULL &&
			!place->left_by->is_skipped)
			taken = lappend(taken, place);
	return taken;
}

static char *
list_conflicts(List *rows)
{
	StringInfo list = makeStringInfo();

	for (int i = 0; i < Min(list_length(rows), LISTED_CONFLICTS); i++)
	{
		const UndoRow *row = list_nth(rows, i);

		appendStringInfo(
			list, "%s%s where %s, at %s", i > 0 ? "\n" : "",
			table_name_label(row->key.table->today->name),
			abbreviate(printable(row_condition(row->key)), SHOWN_KEY_BYTES),
			position_label(row->conflict_at));
	}
	if (list_length(rows) > LISTED_CONFLICTS)
		appendStringInfo(list, "\nand %d more",
						 list_length(rows) - LISTED_CONFLICTS);
	return list->data;
}

/* A row cannot go back to its key while one that is skipped keeps that. */
static void
spread_conflicts(Undo *undo)
{
	for (bool spread = true; spread;)
	{
		spread = false;
		for (int i = list_length(undo->handovers) - 1; i >= 0; i--)
		{
			Handover *handover = list_nth(undo->handovers, i);

			CHECK_FOR_INTERRUPTS();
			if (handover->taker->conflict_at == NULL ||
				handover->giver->conflict_at != NULL ||
				handover->giver->is_skipped)
				continue;
			handover->giver->conflict_at = handover->taker->conflict_at;
			spread = true;
		}
	}
}

/* Takes back the later inserts and deletes that are in the way of the steps. */
static void
overwrite(Undo *undo, Script *script, List *taken, List *conflicts)
{
	script_use_foreign_keys(script, !undo->restores_cascades);
	foreach_ptr(Place, place, taken)
	{
		if (place->holder != NULL)
		{
			undo->at = place->taken_at;
			refuse_undo(
				undo, place->key.table->today->name,
				"It has given one row of the range the key that another needs.");
		}
		write_delete(script, place->key);
	}
	foreach_ptr(UndoRow, row, conflicts)
		if (row->last_values != NULL)
			write_insert(script, row->key.table, row->last_values);
}

void
settle_conflicts(Undo *undo, Script *script)
{
	List *conflicts = NIL;
	List *taken;
	int count;

	/* A row that was inserted and is gone again needs nothing. */
	foreach_ptr(UndoRow, row, undo->rows)
	{
		if ((row->is_skipped = row->was_inserted && row->deleted_later))
			row->conflict_at = NULL;
	}
	taken = taken_places(undo);
	foreach_ptr(Place, place, taken)
		note_conflict(place->left_by, place->taken_at);
	if (undo->on_conflict == ON_CONFLICT_SKIP)
		spread_conflicts(undo);
	foreach_ptr(UndoRow, row, undo->rows)
	{
		if (row->conflict_at == NULL)
			continue;
		conflicts = lappend(conflicts, row);
		row->is_skipped = undo->on_conflict == ON_CONFLICT_SKIP;
	}
	if ((count = list_length(conflicts)) == 0)
		return;

	if (undo->on_conflict == ON_CONFLICT_ERROR)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg_plural("later changes conflict with undoing %d row",
						  "later changes conflict with undoing %d rows", count,
						  count),
			errdetail("%s", list_conflicts(conflicts)),
			errhint(
				"Set the option \"on_conflict\" to \"skip\" to leave these rows as they are, or to \"overwrite\"."));
	ereport(NOTICE,
			errmsg_plural(
				"the statements %s %d row that was changed later",
				"the statements %s %d rows that were changed later", count,
				undo->on_conflict == ON_CONFLICT_SKIP ? "skip" : "overwrite",
				count),
			errdetail("%s", list_conflicts(conflicts)));
	if (undo->on_conflict == ON_CONFLICT_OVERWRITE)
		overwrite(undo, script, taken, conflicts);
}
