/*
 * edit.h
 *		A source change in a local table's terms, and carrying it out.
 *
 * The caller acts as the table's owner.
 */
#ifndef WRITE_EDIT_H
#define WRITE_EDIT_H

#include "write/writer.h"

/* A partial JSON update whose old value only the local row has. */
typedef struct PendingDiff
{
	Converter *converter;
	const Cell *cell;
} PendingDiff;

typedef struct Edit
{
	ChangeKind kind;
	bool ambiguous_key; /* another source key could look the same here */
	bool row_expected;	/* no filter can have kept the old row out */
	bool changes_key;
	bool has_diffs;
	RowValue *old_row; /* its identity; NULL for an insert, or if unchanged */
	RowValue *new_row; /* NULL for a delete */
	TimestampTz time;  /* of its commit on the source */
	MinimalTuple defaults; /* of a held insert, if they depend on the order */
} Edit;

static inline const RowValue *
edit_identity(const Edit *edit)
{
	return edit->old_row ? edit->old_row : edit->new_row;
}

/* Carries out edits of one row, in order, with at most one write. */
extern void edits_apply(Writer *writer, Edit *const *edits, int count);

/* Removes the soft-deleted row with that key, if there is one. */
extern void edit_clear_deleted(Writer *writer, const RowValue *key);

/* Adds a row that a copy has read, unless the stream has a newer version. */
extern void edit_load(Writer *writer, RowValue *values, bool ambiguous_key);

#endif
