/*
 * reject_change.c
 *		Rejecting a change of the stream, and applying later ones to its row.
 *
 * A subtransaction for each row is slow, so it is used only where an error is
 * expected: when a batch is applied again after one, for a while after a
 * rejection, and for a row that has been rejected before.  write/rejected.c
 * tells what must hold afterwards.
 */
#include "postgres.h"

#include "apply/reject.h"
#include "apply/row_image.h"
#include "apply/rows.h"
#include "write/rejected.h"

/* So many subtransactions cost about as much as another worker's start. */
#define WARY_CHANGES 200

typedef struct Identity
{
	const char *digest;
	bool is_local; /* else it does not fit, so the target cannot have the row */
} Identity;

typedef struct RowWork
{
	Applier *applier;
	SyncTable *table;
	const Change *change;
	bool keyed;
	bool was_rejected;
	const Cell *image; /* to identify */
	const char *digest;
} RowWork;

static void
run_identify(void *arg)
{
	RowWork *work = arg;

	work->digest = apply_identity(work->applier, work->change, work->image);
}

static Identity
identify(RowWork *work, const Cell *image)
{
	const StreamTable *source = work->change->table;

	work->image = image;
	if (attempt_write(work->table, work->applier->writers, run_identify,
					  work) == NULL)
		return (Identity){work->digest, true};
	return (Identity){
		row_image_identity(work->table, source->def, source->map, image),
		false};
}

static void
run_write(void *arg)
{
	RowWork *work = arg;

	apply_to_target(work->applier, work->change, work->was_rejected);
}

static ErrorData *
try_write(const RowWork *of, const Change *change)
{
	RowWork work = *of;

	work.change = change;
	return attempt_write(work.table, work.applier->writers, run_write, &work);
}

/* The insert of the row that a change leaves, with what an update has kept. */
static Change
as_insert(const Change *change)
{
	int count = change->table->def->ncolumns;
	Cell *row = palloc(count * sizeof(Cell));
	Change insert = *change;

	for (int i = 0; i < count; i++)
		row[i] = change->before && change->after[i].state == CELL_ABSENT
					 ? change->before[i]
					 : change->after[i];
	insert.kind = CHANGE_INSERT;
	insert.before = NULL;
	insert.after = row;
	return insert;
}

static Change
as_delete(const Change *change)
{
	Change delete = *change;

	delete.kind = CHANGE_DELETE;
	delete.after = NULL;
	return delete;
}

/* Whether the log alone tells all of the row that an update leaves. */
static bool
tells_whole_row(const Layout *layout, const Change *update)
{
	const Cell *row = as_insert(update).after;

	for (int i = 0; i < layout->source->ncolumns; i++)
	{
		if (layout_reads(layout, i) && row[i].state >= CELL_ABSENT)
			return false;
	}
	return true;
}

static void
reject(RowWork *work, const char *identity, const ErrorData *error)
{
	const Change *change = work->change;
	const StreamTable *source = change->table;
	Rejection rejection = {.identity = identity,
						   .before =
							   row_image_json(work->table, source->def,
											  source->map, change->before),
						   .after = row_image_json(work->table, source->def,
												   source->map, change->after)};

	rejected_add(work->table, &rejection, error);
	work->applier->wary_changes = WARY_CHANGES;
}

/* An update whose old values do not fit can still be recorded as an insert. */
static void
journal_or_reject(RowWork *work, const Layout *layout)
{
	const Change *change = work->change;
	ErrorData *error = try_write(work, change);
	Change insert;
	Identity old;
	Identity new;

	if (error == NULL)
		return;
	if (change->after == NULL)
	{
		reject(work, identify(work, change->before).digest, error);
		return;
	}
	insert = as_insert(change);
	new = identify(work, insert.after);
	old = change->before ? identify(work, change->before) : new;
	if (change->before == NULL || strcmp(old.digest, new.digest) != 0 ||
		!rejected_has(work->table, old.digest) ||
		!tells_whole_row(layout, change) || try_write(work, &insert) != NULL)
		reject(work, new.digest, error);
}

/* Writes a change whose old row the target may have. */
static void
write_or_reject(RowWork *work, const Change *change, const Identity *old)
{
	ErrorData *error = try_write(work, change);
	Identity new;

	if (error == NULL)
		return;
	if (change->after == NULL)
		ReThrowError(error);
	new = identify(work, as_insert(change).after);

	/* No later change would name the old row, so it must go now. */
	if (change->before != NULL &&
		(!work->keyed || strcmp(old->digest, new.digest) != 0))
	{
		Change delete = as_delete(change);
		ErrorData *refusal = try_write(work, &delete);

		if (refusal != NULL)
			ReThrowError(refusal);
	}
	reject(work, new.digest, error);
}

static void
mirror_or_reject(RowWork *work, const Layout *layout)
{
	const Change *change = work->change;
	bool keyed = work->keyed;
	Identity old =
		identify(work, change->before ? change->before : change->after);
	bool is_absent;

	/* Only a key here can tell that an inserted row is one that we know. */
	if (change->before != NULL || (keyed && old.is_local))
		work->was_rejected = rejected_take(work->table, old.digest);
	is_absent = !old.is_local || (work->was_rejected && !keyed);

	if (change->kind == CHANGE_UPDATE && (work->was_rejected || is_absent) &&
		!tells_whole_row(layout, change))
		copy_request(work->table,
					 "the log has only part of a row that was rejected");
	else if (!is_absent)
		write_or_reject(work, change, &old);
	else if (change->after != NULL)
	{
		Change insert = as_insert(change);

		write_or_reject(work, &insert, &old);
	}

	/* As for any change without a key: the chunk may or may not have it. */
	if (!keyed && work->table->state.copy.state == COPY_IN_WINDOW)
		copy_advance(work->table, CHUNK_INVALIDATED, NULL);
}

static bool
needs_care(Applier *applier, SyncTable *table, const Change *change)
{
	if (applier->writers->row_at_a_time)
		return true;
	if (applier->wary_changes > 0)
	{
		applier->wary_changes--;
		return true;
	}
	return !table->kind.is_journal &&
		   rejected_has(table, apply_identity(applier, change,
											  change->before ? change->before
															 : change->after));
}

bool
reject_or_apply(Applier *applier, SyncTable *table, const Change *change)
{
	RowWork work = {.applier = applier, .table = table, .change = change};
	const Layout *layout;

	if (!needs_care(applier, table, change))
		return false;
	layout = layout_build(table, change->table->def);
	work.keyed = layout->key != NIL;
	if (table->kind.is_journal)
		journal_or_reject(&work, layout);
	else
		mirror_or_reject(&work, layout);
	return true;
}
