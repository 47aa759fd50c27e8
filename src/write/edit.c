/*
 * edit.c
 *		Carrying out a source change on a local row.
 *
 * Whatever the local table held, the row ends up as the source has it.  If it
 * was not as the change expected, that is a conflict; if the log does not hold
 * enough of the row to mend that, the table is copied again.
 *
 * While a table is being copied, its rows are missing as a matter of course,
 * and the copy's window is told of those that must not come back.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "write/edit.h"
#include "cascade/equal_values.h"
#include "write/window.h"

static void
note_conflict(Writer *writer, const RowValue *identity, const char *what)
{
	if (is_being_copied(writer->table))
		return;
	if (writer->sync->subscription->stop_on_conflict)
		ereport(
			ERROR, errcode(ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION),
			errmsg("row %s %s", writer_describe_key(writer, identity), what),
			errhint(
				"Mend the local row, use mysql_cdc.resync_table(), or set on_conflict to converge."));
	writer->table->state.conflicts++;
	sync_touch(writer->sync, writer->table);
}

/* The probe has found a row, although the source had none with that key. */
static void
check_keys_differ_nowhere(Writer *writer, TupleTableSlot *found,
						  const RowValue *values, bool ambiguous_key)
{
	if (ambiguous_key ||
		!store_same_identity(writer->store, writer->probe, found, true))
		ereport(
			ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
			errmsg("two keys of the source become the same key %s here",
				   writer_describe_key(writer, values)),
			errhint(
				"Change one of them on the source, or give the column a type that tells them apart, such as bytea."));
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
	return found != NULL && (writer->deleted_at == 0 ||
							 slot_attisnull(found, writer->deleted_at));
}

static void
start_row(Writer *writer, TupleTableSlot *found)
{
	TupleTableSlot *row = ExecStoreAllNullTuple(writer->row);

	if (found == NULL)
		return;
	slot_getallattrs(found);
	memcpy(row->tts_values, found->tts_values, writer->natts * sizeof(Datum));
	memcpy(row->tts_isnull, found->tts_isnull, writer->natts * sizeof(bool));
}

/* Keeping an unchanged value spares writing its TOAST chunks again. */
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
	foreach_attribute(number, writer->sourced)
	{
		if (values[number - 1].state >= CELL_ABSENT)
			return false;
	}
	return true;
}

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

static bool
may_enter_filter(const Writer *writer, const RowValue *values)
{
	if (writer->filter == NULL)
		return false;
	foreach_attribute(number, writer->filter->attributes)
	{
		if (values[number - 1].state != CELL_ABSENT &&
			!bms_is_member(number, writer->identity))
			return true;
	}
	return false;
}

/* An update of a missing row that does not tell all of the new one. */
static void
cope_without_row(Writer *writer, const Edit *edit)
{
	SyncTable *table = writer->table;
	bool moves =
		edit->old_row != NULL || may_enter_filter(writer, edit->new_row);

	if (moves || (edit->row_expected && !is_being_copied(table)))
		sync_request_copy(writer->sync, table,
						  "the log has only part of a row that is not here");
	else if (table->window != NULL)
		window_spoil(table->window);
}

/* Changes writer->row, and says whether the table now has that row. */
static bool
play(Writer *writer, const Edit *edit, bool present)
{
	if (edit->kind == CHANGE_INSERT && present)
		note_conflict(writer, edit->new_row, "is here already");
	else if (edit->kind != CHANGE_INSERT && !present && edit->row_expected)
		note_conflict(writer, edit_identity(edit), "is missing here");

	if (edit->kind == CHANGE_DELETE)
		return false;
	if (!present && !is_complete(writer, edit->new_row))
	{
		cope_without_row(writer, edit);
		return false;
	}
	if (edit->has_diffs && !diffs_have_a_base(writer, edit->new_row))
	{
		sync_request_copy(writer->sync, writer->table,
						  "a partial JSON update cannot be applied here");
		return present;
	}
	overlay(writer, edit->new_row, present);
	return filter_accepts(writer->filter, writer->row);
}

static void
write_row(Writer *writer, bool exists)
{
	Store *store = writer->store;

	if (writer->table->spellings != NIL)
		spellings_note_row(writer);
	if (exists)
		store->methods->update(store, writer->row);
	else
		store->methods->insert(store, writer->row);
}

static void
delete_row(Writer *writer)
{
	if (writer->deleted_at == 0)
	{
		writer->store->methods->remove(writer->store);
		return;
	}
	writer->row->tts_values[writer->deleted_at - 1] =
		TimestampTzGetDatum(writer->sync->transaction->commit_time);
	writer->row->tts_isnull[writer->deleted_at - 1] = false;
	writer->store->methods->update(writer->store, writer->row);
}

/* Removes whatever has the key that an update moves its row to. */
static void
make_way(Writer *writer, const Edit *edit)
{
	TupleTableSlot *found = find_row(writer, edit->new_row);

	if (found == NULL ||
		store_same_identity(writer->store, found,
							writer_fill(writer, writer->row, edit->old_row),
							false))
		return;
	if (is_live(writer, found))
	{
		check_keys_differ_nowhere(writer, found, edit->new_row,
								  edit->ambiguous_key);
		note_conflict(writer, edit->new_row, "is here already");
	}
	writer->store->methods->remove(writer->store);
}

static void
tell_window(Writer *writer, const Edit *edit, bool was_present, bool present)
{
	CopyWindow *window = writer->table->window;

	if (writer->keyed
			? edit->old_row != NULL || !present
			: edit->kind != CHANGE_INSERT && !was_present && edit->row_expected)
		window_bury(window, writer, edit_identity(edit));
	if (!writer->keyed && !window_is_settled(window))
		window_spoil(window);
}

void
edits_apply(Writer *writer, Edit *const *edits, int count)
{
	const Edit *first = edits[0];
	TupleTableSlot *found = NULL;
	bool was_present;
	bool present;

	if (writer->keyed && first->kind == CHANGE_UPDATE && first->old_row != NULL)
		make_way(writer, first);
	if (writer->keyed || first->kind != CHANGE_INSERT)
		found = find_row(writer, edit_identity(first));
	present = was_present = is_live(writer, found);
	start_row(writer, found);

	for (int i = 0; i < count; i++)
	{
		if (edits[i]->kind == CHANGE_INSERT && present)
		{
			writer_fill(writer, writer->probe, edits[i]->new_row);
			check_keys_differ_nowhere(writer, writer->row, edits[i]->new_row,
									  edits[i]->ambiguous_key);
		}
		present = play(writer, edits[i], present);
	}

	if (present)
		write_row(writer, found != NULL);
	else if (was_present)
		delete_row(writer);
	if (writer->table->window != NULL)
		tell_window(writer, first, was_present, present);
	writer->table->streamed_into |= present && found == NULL;
	writer->table->streamed_into |= present && first->old_row != NULL;
}

void
edit_load(Writer *writer, RowValue *values, bool ambiguous_key)
{
	SyncTable *table = writer->table;
	TupleTableSlot *found = NULL;

	if (window_is_buried(table->window, writer, values) ||
		!filter_accepts(writer->filter,
						writer_fill(writer, writer->row, values)))
		return;
	if (writer->keyed && (table->streamed_into || ambiguous_key ||
						  writer->deleted_at != 0 || writer->store->is_remote))
	{
		if (ambiguous_key)
			writer->store->methods->flush(writer->store);
		found = find_row(writer, values);
	}
	if (!is_live(writer, found))
		write_row(writer, found != NULL);
	else if (ambiguous_key && table->streamed_into)
		sync_request_quiet_copy(writer->sync, table,
								"two of its keys may look the same here");
	else
		check_keys_differ_nowhere(writer, found, values, ambiguous_key);
}
