/*
 * edit.c
 *		Carrying out a source change on a local row.
 *
 * Whatever the local table held, the row ends up as the source has it.  If it
 * was not as the change expected, that is a conflict; if the log does not hold
 * enough of the row to repair that, the table is copied again.
 *
 * While a table is being copied, missing rows are expected, and each deleted
 * row leaves a tombstone so that the copy does not bring it back.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "target/differences.h"
#include "target/owner.h"
#include "write/edit.h"
#include "write/tombstones.h"

static void
note_conflict(Writer *writer, const RowValue *identity, const char *what)
{
	if (is_being_copied(writer->table) || writer->table->state.copy.in_doubt)
		return;
	if (writer->table->set->subscription->stop_on_conflict)
		ereport(
			ERROR, errcode(ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION),
			errmsg("row %s %s", writer_describe_key(writer, identity), what),
			errhint(
				"Correct the local row, use mysql_cdc.resync_table(), or set on_conflict to converge."));
	writer->table->state.conflicts++;
	table_mark_dirty(writer->table);
}

/* Whether the source may have another row with this one's option "key". */
static bool
key_may_repeat(const Writer *writer, const RowValue *values)
{
	const Layout *layout = writer->binding->layout;

	foreach_attribute(
		number, layout->key_is_nullable ? writer->binding->identity : NULL)
	{
		if (values[number - 1].state == CELL_NULL)
			return true;
	}
	return layout->key_may_repeat;
}

/* Called when a source row that cannot be here finds one under its key. */
static void
check_key_is_single(const Writer *writer, const RowValue *values)
{
	if (key_may_repeat(writer, values))
		ereport(
			ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
			errmsg("two rows of the source have the same key %s",
				   writer_describe_key(writer, values)),
			errhint(
				"Add columns to \"key\" in table_options.  Or remove one of the rows on the source, and use mysql_cdc.resync_table()."));
}

/*
 * Called when a new source row finds a local row under its key.  Raises if that
 * row may belong to another source key, which only looks the same here.
 */
static void
check_same_source_key(Writer *writer, TupleTableSlot *found,
					  const RowValue *values, bool ambiguous_key)
{
	check_key_is_single(writer, values);
	if (ambiguous_key ||
		!store_same_identity(writer->store, writer->probe, found, true))
		ereport(
			ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
			errmsg("two keys of the source become the same key %s here",
				   writer_describe_key(writer, values)),
			errhint(
				"Change one of them on the source and use mysql_cdc.resync_table().  Or give the column a type that tells them apart, such as bytea, in column_types, or another transform."));
}

static TupleTableSlot *
find_row(Writer *writer, const RowValue *identity)
{
	return writer->store->methods->find(
		writer->store, writer_fill(writer, writer->probe, identity));
}

static bool
is_live(const Writer *writer, TupleTableSlot *found)
{
	return found != NULL &&
		   (writer->added[ADDED_DELETED_AT] == 0 ||
			slot_attisnull(found, writer->added[ADDED_DELETED_AT]));
}

static void
copy_values(const Writer *writer, TupleTableSlot *to, TupleTableSlot *from)
{
	memcpy(to->tts_values, from->tts_values, writer->natts * sizeof(Datum));
	memcpy(to->tts_isnull, from->tts_isnull, writer->natts * sizeof(bool));
}

static void
start_row(Writer *writer, TupleTableSlot *found)
{
	TupleTableSlot *row = ExecStoreAllNullTuple(writer->row);

	if (found == NULL)
		return;
	slot_getallattrs(found);
	copy_values(writer, row, found);
}

/*
 * Puts new values in writer->row.  A large value that has not changed is left
 * as it is, which spares writing its TOAST chunks again.
 */
static void
overlay(Writer *writer, const RowValue *values, bool row_is_current)
{
	TupleTableSlot *row = writer->row;

	for (int i = 0; i < writer->natts; i++)
	{
		const RowValue *value = &values[i];

		if (value->state == CELL_JSON_DIFF)
		{
			PendingDiff *diff = (PendingDiff *) DatumGetPointer(value->datum);

			row->tts_values[i] = convert_json_diff(diff->converter, diff->cell,
												   row->tts_values[i]);
		}
		else if (value->state != CELL_ABSENT &&
				 !(value->unchanged && row_is_current && !row->tts_isnull[i]))
		{
			row->tts_values[i] = value->datum;
			row->tts_isnull[i] = value->state == CELL_NULL;
		}
	}
}

static bool
is_complete(const Writer *writer, const RowValue *values)
{
	foreach_attribute(number, writer->binding->written)
	{
		if (values[number - 1].state >= CELL_ABSENT)
			return false;
	}
	return true;
}

/* Whether the local row has the old values that partial JSON updates need. */
static bool
diffs_have_a_base(const Writer *writer, const RowValue *values)
{
	for (int i = 0; i < writer->natts; i++)
	{
		if (values[i].state == CELL_JSON_DIFF && writer->row->tts_isnull[i])
			return false;
	}

	/* After a crash another server may have applied them already. */
	return !writer->store->is_remote;
}

/* Whether an update sets a column by which the row could enter the filter. */
static bool
may_enter_filter(const Writer *writer, const RowValue *values)
{
	if (writer->filter == NULL)
		return false;
	foreach_attribute(number, writer->filter->attributes)
	{
		if (values[number - 1].state != CELL_ABSENT &&
			!bms_is_member(number, writer->binding->identity))
			return true;
	}
	return false;
}

/*
 * For an update whose row is missing here, and whose image is too partial to
 * insert.  A copy under way will bring the row unless its key has changed.
 */
static void
handle_missing_row(Writer *writer, const Edit *edit)
{
	SyncTable *table = writer->table;
	bool moves = edit->old_row != NULL ||
				 may_enter_filter(writer, edit->new_row) ||
				 writer->binding->layout->key_is_given;

	if (moves || (edit->row_expected && !is_being_copied(table)))
		copy_request(table, "the log has only part of a row that is not here");
	else
		copy_advance(table, CHUNK_INVALIDATED, NULL);
}

/* Applies an edit to writer->row, and says whether the row then exists. */
static bool
apply_to_row(Writer *writer, const Edit *edit, bool present)
{
	if (edit->kind == CHANGE_INSERT && present)
		note_conflict(writer, edit->new_row, "is here already");
	else if (edit->kind != CHANGE_INSERT && !present && edit->row_expected)
		note_conflict(writer, edit_identity(edit), "is missing here");
	else if (present && !edit->row_expected && writer->filter != NULL)
		check_key_is_single(writer, edit_identity(edit));

	if (edit->kind == CHANGE_DELETE)
		return false;
	if (!present && !is_complete(writer, edit->new_row))
	{
		handle_missing_row(writer, edit);
		return false;
	}
	if (edit->has_diffs && !diffs_have_a_base(writer, edit->new_row))
	{
		copy_request(writer->table,
					 "a partial JSON update cannot be applied here");
		return present;
	}
	overlay(writer, edit->new_row, present);
	return filter_accepts(writer->filter, writer->row);
}

static void
write_row(Writer *writer, bool exists, bool whole)
{
	Store *store = writer->store;

	if (exists)
		store->methods->update(store, writer->row, whole);
	else
		store->methods->insert(store, writer->row, whole);
}

/* The same as apply_to_row(), for a row that stays when it is deleted. */
static bool
apply_softly(Writer *writer, const Edit *edit, bool present)
{
	int deleted_at = writer->added[ADDED_DELETED_AT] - 1;

	if (writer->filter != NULL)
		copy_values(writer, writer->saved, writer->row);
	if (apply_to_row(writer, edit, present))
		return true;

	/* Take back the new values that the filter has refused. */
	if (writer->filter != NULL)
		copy_values(writer, writer->row, writer->saved);
	if (present)
	{
		writer->row->tts_values[deleted_at] = TimestampTzGetDatum(edit->time);
		writer->row->tts_isnull[deleted_at] = false;
	}
	return false;
}

/*
 * Gives the extra columns of writer->row the values that inserting it with that
 * edit would.  Says whether there are any that the store has left to us.
 */
static bool
renew_extra_columns(Writer *writer, const Edit *edit)
{
	Defaults *defaults = writer->store->defaults;

	if (edit->defaults != NULL)
		defaults_fill_from(defaults, writer->row, edit->defaults);
	else
		defaults_fill(defaults, writer->row);
	return defaults != NULL;
}

/* Whether those values alone show that the filter keeps the row out. */
static bool
is_filtered_out(Writer *writer, const RowValue *values)
{
	if (writer->filter == NULL)
		return false;
	foreach_attribute(number, writer->filter->attributes)
	{
		if (values[number - 1].state >= CELL_ABSENT)
			return false;
	}
	return !filter_accepts(writer->filter,
						   writer_fill(writer, writer->row, values));
}

/* Removes whatever has the key that an update moves its row to. */
static void
clear_new_key(Writer *writer, const Edit *edit)
{
	TupleTableSlot *found = find_row(writer, edit->new_row);

	if (found == NULL ||
		store_same_identity(writer->store, found,
							writer_fill(writer, writer->row, edit->old_row),
							false))
		return;
	if (is_live(writer, found))
	{
		check_same_source_key(writer, found, edit->new_row,
							  edit->ambiguous_key);
		note_conflict(writer, edit->new_row, "is here already");
	}
	else if (is_filtered_out(writer, edit->new_row))
		return;
	writer->store->methods->remove(writer->store);
}

void
edit_clear_deleted(Writer *writer, const RowValue *key)
{
	TupleTableSlot *found = find_row(writer, key);

	if (found != NULL && !is_live(writer, found))
		writer->store->methods->remove(writer->store);
}

/* Tells the table's open chunk what an edit has done. */
static void
note_for_copy(Writer *writer, const Edit *edit, bool was_present, bool present)
{
	bool keyed = writer->binding->keyed;

	if (keyed
			? edit->old_row != NULL || !present
			: edit->kind != CHANGE_INSERT && !was_present && edit->row_expected)
		tombstone_add(writer, edit_identity(edit));

	/* Without a key there is no telling whether the chunk has this change. */
	if (!keyed && writer->table->state.copy.state == COPY_IN_WINDOW)
		copy_advance(writer->table, CHUNK_INVALIDATED, NULL);
}

static void
note_difference(const Writer *writer, const RowValue *row)
{
	Datum key[INDEX_MAX_KEYS];
	int parts = 0;

	foreach_int(i, writer->binding->layout->key)
	{
		const RowValue *value = &row[writer->binding->columns[i].number - 1];

		if (value->state != CELL_VALUE)
		{
			differences_give_up(writer->table);
			return;
		}
		key[parts++] = value->datum;
	}
	differences_note(writer->table, key);
}

void
edits_apply(Writer *writer, Edit *const *edits, int count)
{
	const Edit *first = edits[0];
	bool soft_deletes = writer->added[ADDED_DELETED_AT] != 0;
	const Edit *creator = NULL; /* the edit with which the local row begins */
	TupleTableSlot *found = NULL;
	bool was_present;
	bool was_live; /* before or after any of the edits */
	bool present;

	Assert(acts_as(writer->owner));
	if (writer->binding->keyed && first->kind == CHANGE_UPDATE &&
		first->old_row != NULL)
		clear_new_key(writer, first);
	if (writer->binding->keyed || first->kind != CHANGE_INSERT)
		found = find_row(writer, edit_identity(first));
	present = was_live = was_present = is_live(writer, found);
	start_row(writer, found);

	for (int i = 0; i < count; i++)
	{
		bool exists = soft_deletes ? found != NULL || was_live : present;

		if (edits[i]->kind == CHANGE_INSERT && present)
		{
			writer_fill(writer, writer->probe, edits[i]->new_row);
			check_same_source_key(writer, writer->row, edits[i]->new_row,
								  edits[i]->ambiguous_key);
		}
		present = soft_deletes ? apply_softly(writer, edits[i], present)
							   : apply_to_row(writer, edits[i], present);
		was_live |= present;
		if (present && !exists)
			creator = edits[i];
	}

	if (present)
		writer_show_row(writer);
	if (soft_deletes ? was_live : present)
		write_row(writer, found != NULL,
				  creator != NULL && renew_extra_columns(writer, creator));
	else if (was_present)
		writer->store->methods->remove(writer->store);
	if (writer->table->state.copy.tombstones != NULL)
		note_for_copy(writer, first, was_present, present);
	if (writer->table->differences != NULL)
	{
		note_difference(writer, edit_identity(first));
		if (first->kind == CHANGE_UPDATE && first->old_row != NULL)
			note_difference(writer, first->new_row);
	}

	/* Under a given key, any update may move the row to a later chunk. */
	writer->table->state.copy.stream_inserted |=
		present && (found == NULL || first->old_row != NULL ||
					writer->binding->layout->key_is_given);
}

void
edit_load(Writer *writer, RowValue *values, bool ambiguous_key)
{
	SyncTable *table = writer->table;
	TupleTableSlot *found = NULL;

	Assert(acts_as(writer->owner) && table->state.copy.state == COPY_LOADING);
	ambiguous_key |= key_may_repeat(writer, values);
	if (tombstone_consume(writer, values))
	{
		if (key_may_repeat(writer, values))
			copy_advance(table, BLOCKING_COPY_NEEDED,
						 "two of its rows may have the same key");
		return;
	}
	if (!filter_accepts(writer->filter,
						writer_fill(writer, writer->row, values)))
		return;
	if (writer->binding->keyed &&
		(table->state.copy.stream_inserted || ambiguous_key ||
		 writer->added[ADDED_DELETED_AT] != 0 || writer->store->is_remote))
	{
		if (ambiguous_key)
			writer->store->methods->flush(writer->store);
		found = find_row(writer, values);
	}
	if (!is_live(writer, found))
	{
		writer_show_row(writer);
		write_row(writer, found != NULL, false);
	}
	else if (ambiguous_key && table->state.copy.stream_inserted)
		copy_advance(table, BLOCKING_COPY_NEEDED,
					 "two of its keys may look the same here");
	else
		check_same_source_key(writer, found, values, ambiguous_key);
}
