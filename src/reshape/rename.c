/*
 * rename.c
 *		Following the table renames of one statement.
 *
 * A target is renamed with its table.  But where a name is given up and taken
 * again in one statement, as by a swap or by an online schema change, the local
 * table of that name stays, with its views and grants, and the rows move.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "apply/discover.h"
#include "write/merge.h"
#include "reshape/rename.h"
#include "reshape/reshape.h"
#include "catalog/kept_targets.h"

typedef struct Move
{
	const TableChange *change;
	const TableDef *def; /* under the new name; NULL if unknown */
	SyncTable *giver;	 /* of the old name, if subscribed */
	SyncTable *taker;	 /* of the new name, if that was subscribed before */
	bool giver_stays;	 /* some other table takes the old name */
	Oid rows;			 /* a local table with just the moving rows */
	bool rows_are_staged;
} Move;

static bool
is_plain_mirror(const SyncTable *table)
{
	return table->options.mode == MODE_MIRROR &&
		   table->options.origin_column == NULL;
}

static List *
plan_moves(Sync *sync, List *changes)
{
	List *moves = NIL;
	ListCell *cell;
	ListCell *other;

	foreach(cell, changes)
	{
		Move *move = palloc0(sizeof(Move));

		move->change = lfirst(cell);
		move->def = move->change->after;
		move->giver = sync_find_table(sync, move->change->name);
		move->taker = sync_find_table(sync, move->change->new_name);
		foreach(other, changes)
			move->giver_stays |= table_name_equal(
				((TableChange *) lfirst(other))->new_name, move->change->name);
		moves = lappend(moves, move);
	}
	return moves;
}

/* Whether the giver's target has the rows that the new name's should have. */
static bool
rows_can_move(Sync *sync, const Move *move)
{
	TableOptions options = table_options_for(sync->subscription->table_options,
											 move->change->new_name);

	return move->giver != NULL && move->def != NULL &&
		   move->change->rows_unknown == NULL &&
		   move->giver->state.phase == PHASE_STREAMING &&
		   move->giver->options.mode != MODE_HISTORY &&
		   options.mode != MODE_HISTORY &&
		   table_options_same_content(&move->giver->options, &options);
}

static void
locate_rows(Sync *sync, Move *move, bool must_be_safe)
{
	if (!rows_can_move(sync, move))
		return;
	move->rows_are_staged = must_be_safe || !is_plain_mirror(move->giver);
	move->rows = move->rows_are_staged ? staging_from_target(sync, move->giver)
									   : target_lock(sync, move->giver).relid;
}

static void
take_rows(Sync *sync, SyncTable *table, const Move *move)
{
	sync->activity = (Activity){.table = table, .verb = "DDL"};
	if (!OidIsValid(move->rows) || table->state.phase == PHASE_SET_ASIDE)
		sync_request_copy(sync, table, "another table was renamed to it");
	else
	{
		table_state_drop_staging(&table->state);
		sync_end_copy(sync, table);
		reshape_and_refill(sync, table, move->def, move->rows);
	}
	if (move->rows_are_staged)
		staging_drop(move->rows);
	sync->activity = (Activity){0};
}

/* For a new name that needs a local table of its own. */
static void
make_new_target(Sync *sync, Move *move)
{
	TableName name = move->change->new_name;

	if (!sync_covers(sync, name))
		return;
	if (move->def == NULL)
	{
		discover_later(sync);
		return;
	}
	locate_rows(sync, move, false);
	if (OidIsValid(move->rows))
		take_rows(sync, target_attach(sync, name, move->def, ATTACH_AS_EMPTY),
				  move);
	else
		target_attach(sync, name, move->def, ATTACH_TO_COPY);
}

static void
rename_target(Sync *sync, Move *move, SyncTable *renamed)
{
	SyncTable *table = move->giver;
	bool rows_hold =
		!is_being_copied(table) && move->change->rows_unknown == NULL &&
		table_options_same_content(&table->options, &renamed->options);

	target_choose_name(sync, renamed);
	target_rename(sync, table, renamed);
	if (sync_covers(sync, renamed->state.name))
	{
		renamed->state.phase = table->state.phase;
		renamed->state.copies = table->state.copies;
		renamed->state.rows_copied = table->state.rows_copied;
		renamed->state.rows_estimated = table->state.rows_estimated;
		renamed->state.conflicts = table->state.conflicts;
		renamed->state.replaced_values = table->state.replaced_values;
		sync_set_shape(sync, renamed,
					   rows_hold && move->def ? move->def : table->state.shape);
		sync_add_table(sync, renamed);
		if (!rows_hold)
			sync_request_copy(sync, renamed, "it was renamed");
	}
	else
	{
		ereport(
			WARNING,
			errmsg(
				"table %s was renamed to %s, which the subscription does not cover",
				table_name_label(table->state.name),
				table_name_label(renamed->state.name)),
			errdetail("Its local table no longer follows the source."));
		kept_target_store(sync->subscription->name, &renamed->state,
						  table->state.shape);
		MemoryContextDelete(renamed->context);
	}
	sync_remove_table(sync, table);
}

/* The old name is gone for good, and the new one was not there before. */
static void
follow_plain_rename(Sync *sync, Move *move)
{
	SyncTable *renamed = sync_make_table(sync, move->change->new_name);
	const TableOptions *options = &move->giver->options;
	bool covered = sync_covers(sync, renamed->state.name);

	sync->activity = (Activity){.table = move->giver, .verb = "DDL"};
	if (options->origin_column == NULL &&
		(!covered || (renamed->options.origin_column == NULL &&
					  renamed->options.mode == options->mode)))
		rename_target(sync, move, renamed);
	else
	{
		/* The rows change their origin, or the way in which they are kept. */
		MemoryContextDelete(renamed->context);
		make_new_target(sync, move);
		target_drop(sync, move->giver);
	}
	sync->activity = (Activity){0};
}

void
follow_renames(Sync *sync, List *changes)
{
	List *moves = plan_moves(sync, changes);
	ListCell *cell;

	/* First all that reads a table whose rows are about to be replaced. */
	foreach(cell, moves)
	{
		Move *move = lfirst(cell);

		if (move->taker != NULL)
			locate_rows(sync, move, move->giver_stays);
		else if (move->giver == NULL || move->giver_stays)
			make_new_target(sync, move);
		else
			follow_plain_rename(sync, move);
	}
	foreach(cell, moves)
	{
		Move *move = lfirst(cell);

		if (move->taker == NULL)
			continue;
		take_rows(sync, move->taker, move);
		if (move->giver != NULL && !move->giver_stays)
			target_drop(sync, move->giver);
	}
}
