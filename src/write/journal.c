/*
 * journal.c
 *		Journals: the append-only targets of the mode "history".
 *
 * Each change adds a record: the new row of an insert or update, the old row
 * of a delete.  An update that changes a row's identity is a delete and an
 * insert, so that the last record of each key always tells its state.
 * target/live_rows.c has the SQL that reads them so.
 *
 * A journal takes the stream's changes at all times, also before and during a
 * copy.  A second copy collects its rows in a staging table, as for any target,
 * and the merge records those that differ.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "common/glue.h"
#include "target/owner.h"
#include "write/journal.h"
#include "write/tombstones.h"

static void
insert_record(Writer *writer, RowValue *values, const char *op,
			  const Stamp *stamp)
{
	Datum datums[] = {CStringGetTextDatum(op),
					  TimestampTzGetDatum(stamp->time),
					  CStringGetTextDatum(from_utf8(stamp->position->file)),
					  Int64GetDatum((int64) stamp->position->pos),
					  Int64GetDatum(stamp->seq),
					  CStringGetTextDatum(stamp->found_by)};
	Store *store = writer->store;

	Assert(acts_as(writer->owner));
	for (size_t i = 0; i < lengthof(datums); i++)
		values[writer->added[ADDED_OP + i] - 1] =
			(RowValue){.datum = datums[i]};
	writer_fill(writer, writer->row, values);
	writer_show_row(writer);
	store->methods->insert(store, writer->row, false);
	if (writer->set->row_at_a_time)
		store->methods->flush(store);
}

static bool
passes(Writer *writer, const RowValue *values)
{
	return filter_accepts(writer->filter,
						  writer_fill(writer, writer->row, values));
}

void
journal_load(Writer *writer, RowValue *values, const Stamp *stamp)
{
	if (!tombstone_consume(writer, values) && passes(writer, values))
		insert_record(writer, values, "copy", stamp);
}

static void
require_whole(const Writer *writer, const RowValue *values)
{
	foreach_attribute(number, writer->binding->written)
	{
		if (values[number - 1].state >= CELL_ABSENT)
			ereport(
				ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg(
					"the log has only part of a row, and a history needs all of it"),
				errhint(
					"Set binlog_row_image to FULL on the source, and use mysql_cdc.skip_transaction()."));
	}
}

void
journal_edit(Writer *writer, const Edit *edit)
{
	Stamp stamp = tables_stamp(writer->table->set);
	bool was_in = false;
	bool is_in = false;
	bool stays;

	if (edit->old_row != NULL)
	{
		require_whole(writer, edit->old_row);
		was_in = passes(writer, edit->old_row);
	}
	if (edit->new_row != NULL)
	{
		require_whole(writer, edit->new_row);
		is_in = passes(writer, edit->new_row);
	}
	stays = was_in && is_in && writer->binding->keyed && !edit->changes_key;
	if (was_in && !stays)
		insert_record(writer, edit->old_row, "delete", &stamp);
	if (is_in)
		insert_record(writer, edit->new_row, stays ? "update" : "insert",
					  &stamp);

	/* Keep an open chunk from appending an older version after this one. */
	if (!writer->binding->keyed)
		copy_advance(writer->table, CHUNK_INVALIDATED, NULL);
	if (copy_is_staged(writer->table))
		return;
	if (edit->old_row != NULL)
		tombstone_add(writer, edit->old_row);
	if (edit->new_row != NULL)
		tombstone_add(writer, edit->new_row);
}
