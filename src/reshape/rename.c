/*
 * rename.c
 *		Following the table renames of one statement.
 *
 * A target is renamed with its table.  But where a name is given up and taken
 * again in one statement, as by a swap or by an online schema change, the local
 * table of that name stays, with its views and grants, and the rows move.
 * The same holds over two statements, if something is built on that table.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "base/text.h"
#include "catalog/kept_targets.h"
#include "reshape/attach.h"
#include "reshape/excluded.h"
#include "reshape/inherit.h"
#include "reshape/new_options.h"
#include "reshape/rename.h"
#include "reshape/reshape.h"
#include "reshape/shelf.h"
#include "target/indexes.h"
#include "target/staging.h"
#include "write/rejected.h"

typedef struct Move
{
	const TableChange *change;
	const TableDef *def;  /* under the new name; NULL if unknown */
	SyncTable *giver;	  /* of the old name, if subscribed */
	SyncTable *taker;	  /* of the new name, if that was subscribed before */
	TableOptions options; /* those under which the giver's rows were written */
	bool giver_stays;	  /* some other table takes the old name */
	Oid rows;			  /* a local table with just the moving rows */
	bool rows_are_staged;
} Move;

static List *
plan_moves(TableSet *tables, List *changes)
{
	List *moves = NIL;
	ListCell *other;

	foreach_ptr(TableChange, change, changes)
	{
		Move *move;

		if (tables_hold(tables, change->name) ||
			tables_hold(tables, change->new_name))
			continue;
		move = palloc0(sizeof(Move));
		move->change = change;
		move->def = move->change->after;
		move->giver = tables_find(tables, move->change->name);
		if (move->giver != NULL)
			move->options = move->giver->options;
		move->taker = tables_find(tables, move->change->new_name);
		foreach(other, changes)
			move->giver_stays |= table_name_equal(
				((TableChange *) lfirst(other))->new_name, move->change->name);
		moves = lappend(moves, move);
	}
	return moves;
}

/* Whether both options give each local column of the table the same values. */
static bool
same_local_values(const TableOptions *a, const TableOptions *b,
				  const TableDef *def)
{
	if (!table_options_same_content(
			&(TableOptions){.key = a->key, .source_charset = a->source_charset},
			&(TableOptions){.key = b->key,
							.source_charset = b->source_charset}))
		return false;
	foreach_ptr(DefElem, item, list_concat_copy(a->transforms, b->transforms))
	{
		const char *name = item->defname;

		if ((table_find_column(def, name) >= 0 ||
			 table_options_compute(b, name)) &&
			!same_string(table_options_transform(a, name),
						 table_options_transform(b, name)))
			return false;
	}
	foreach_ptr(DefElem, item,
				list_concat_copy(a->column_names, b->column_names))
	{
		if (table_find_column(def, item->defname) >= 0 &&
			!same_string(column_map_get(a->column_names, item->defname),
						 column_map_get(b->column_names, item->defname)))
			return false;
	}
	return true;
}

/* Whether the giver's target has the rows that the new name's should have. */
static bool
rows_can_move(TableSet *tables, const Move *move)
{
	TableOptions options = table_options_for(
		tables->subscription->table_options, move->change->new_name);

	return move->giver != NULL && move->def != NULL &&
		   move->change->rows_unknown == NULL &&
		   move->giver->state.copy.state == COPY_DONE &&
		   !move->giver->kind.is_journal && options.mode != MODE_HISTORY &&
		   same_string(move->options.filter, options.filter) &&
		   same_local_values(&move->giver->options, &options, move->def);
}

/*
 * Sets move->rows, if the rows can move.  They are staged if the giver's target
 * holds others too, or is itself about to be refilled.
 */
static void
locate_rows(TableSet *tables, Move *move, bool giver_is_refilled)
{
	if (!rows_can_move(tables, move))
		return;
	move->rows_are_staged = giver_is_refilled || !move->giver->kind.is_plain;
	move->rows = move->rows_are_staged ? staging_from_target(move->giver)
									   : target_lock(move->giver).relid;
}

/* Gives a table the moving rows, or has it copied if they cannot be used. */
static void
take_rows(SyncTable *table, const Move *move)
{
	table->set->activity = (Activity){.table = table, .verb = "DDL"};
	if (move->giver != NULL && move->def != NULL)
		reshape_forget_excluded(table, move->def);

	copy_advance(table, TABLE_REDEFINED, NULL);
	if (!OidIsValid(move->rows) || is_set_aside(table) ||
		!reshape_can_refill(table, move->def, move->rows))
		copy_request(table, "another table was renamed to it");
	else
	{
		table_state_drop_staging(&table->state);
		copy_advance(table, ROWS_SUPPLIED, NULL);
		rejected_clear(table);
		reshape_and_refill(table, move->def, move->rows);

		/* A helper table is soon dropped. */
		if (helper_stem(table->state.name.table) == NULL)
			indexes_build_plain(table);
	}
	if (move->rows_are_staged)
		staging_drop(move->rows);
	table->set->activity = (Activity){0};
}

/* For a new name that needs a local table of its own. */
static void
make_new_target(TableSet *tables, Move *move)
{
	TableName name = move->change->new_name;

	if (!tables_cover(tables, name))
		return;
	if (move->def == NULL)
	{
		tables_set_discovery(tables, NEW_TABLES_COPY);
		return;
	}
	locate_rows(tables, move, false);
	if (OidIsValid(move->rows))
		take_rows(target_attach(tables, name, move->def, ATTACH_AS_EMPTY),
				  move);
	else
		target_attach(tables, name, move->def, ATTACH_TO_COPY);
}

/*
 * A name outside the subscription may be taken here, as by a table that was
 * removed from it.  The local table then keeps the one that it has.
 */
static void
rename_local_table(SyncTable *table)
{
	const char *schema = pstrdup(table->state.target_schema);
	const char *name = pstrdup(table->state.target_table);

	target_choose_name(table);
	if (tables_cover(table->set, table->state.name) ||
		!OidIsValid(target_find_by_name(table)) ||
		kept_target_find(table->set->subscription->name, &table->state) != NULL)
		target_rename(table);
	else
	{
		table->state.target_schema = schema;
		table->state.target_table = name;
	}
}

static void
rename_target(Move *move)
{
	SyncTable *table = move->giver;
	TableName old_name = table->state.name;
	bool rows_hold;
	bool takes_def;

	if (!tables_cover(table->set, move->change->new_name))
		drop_excluded_without_copy(table);
	tables_rename(table, move->change->new_name);
	if (!table->kind.is_shared)
		rename_local_table(table);
	if (!tables_cover(table->set, table->state.name))
	{
		ereport(
			WARNING,
			errmsg(
				"table %s was renamed to %s, which the subscription does not cover",
				table_name_label(old_name),
				table_name_label(table->state.name)),
			errdetail("Its local table no longer follows the source."));
		kept_target_store(table->set->subscription->name, &table->state,
						  table->state.shape);
		tables_remove(table);
		return;
	}
	target_take_options(table, &move->options, true);
	rows_hold = !is_being_copied(table) && move->change->rows_unknown == NULL &&
				table_options_same_content(&move->options, &table->options);

	/* The target has missed DDL if it was set aside, or if that was skipped. */
	takes_def = rows_hold && move->def != NULL && !is_set_aside(table) &&
				!reshape_is_behind(table, move->def);
	table_set_shape(table, takes_def ? move->def : table->state.shape);
	if (!rows_hold)
		copy_request(table, "it was renamed");
}

/*
 * Even under on_ddl "keep", a shard must not have its rows under two origins.
 */
static void
drop_giver(TableSet *tables, const Move *move)
{
	SyncTable *giver = move->giver;

	if (giver->kind.is_shared && !giver->kind.is_journal &&
		!is_set_aside(giver) && tables_cover(tables, move->change->new_name))
		target_empty(giver);
	target_drop(giver);
}

/* Whether a shard's rows stay where they are, under the same origin. */
static bool
keeps_origin(TableSet *tables, const Move *move, const TableOptions *options)
{
	return options->origin_form == ORIGIN_IS_DATABASE &&
		   table_options_same_target(options, &move->giver->options) &&
		   tables_cover(tables, move->change->new_name) &&
		   strcmp(move->change->name.database,
				  move->change->new_name.database) == 0;
}

/* Whether a target that is built on waits for a table of that name. */
static bool
name_is_awaited(TableSet *tables, TableName name)
{
	SyncTable *table;
	bool awaited;

	if (!tables_cover(tables, name))
		return false;
	table = tables_new_table(tables, name);
	target_choose_name(table);
	awaited = shelf_awaits(table);
	MemoryContextDelete(table->context);
	return awaited;
}

/* Whether the rename is half of a swap of a target that is built on. */
static bool
is_half_of_swap(TableSet *tables, const Move *move)
{
	SyncTable *giver = move->giver;
	const char *stem = helper_stem(move->change->new_name.table);

	if (stem != NULL && strcmp(stem, giver->state.name.table) == 0)
		return giver->options.target_table == NULL &&
			   target_is_built_on(giver, target_lock(giver),
								  giver->state.shape);
	return name_is_awaited(tables, move->change->new_name);
}

/* The old name is gone for good, and the new one was not there before. */
static void
follow_plain_rename(TableSet *tables, Move *move)
{
	TableName name = move->change->new_name;
	TableOptions options =
		table_options_for(tables->subscription->table_options, name);

	tables->activity = (Activity){.table = move->giver, .verb = "DDL"};
	if ((move->giver->kind.is_shared
			 ? keeps_origin(tables, move, &options)
			 : !tables_cover(tables, name) ||
				   (options.origin_column == NULL &&
					options.mode == move->giver->options.mode)) &&
		!is_half_of_swap(tables, move))
		rename_target(move);
	else
	{
		/* The rows change their origin, their target, or how they are kept. */
		make_new_target(tables, move);
		drop_giver(tables, move);
	}
	tables->activity = (Activity){0};
}

void
follow_renames(TableSet *tables, List *changes)
{
	List *moves = plan_moves(tables, changes);

	options_follow_renames(tables, changes);

	/* First all that reads a table whose rows are about to be replaced. */
	foreach_ptr(Move, move, moves)
	{
		if (move->taker != NULL)
			locate_rows(tables, move, move->giver_stays);
		else if (move->giver == NULL || move->giver_stays)
			make_new_target(tables, move);
		else
			follow_plain_rename(tables, move);
	}
	foreach_ptr(Move, move, moves)
	{
		if (move->taker == NULL)
			continue;
		take_rows(move->taker, move);
		if (move->giver != NULL && !move->giver_stays)
			drop_giver(tables, move);
	}
	foreach_ptr(Move, move, moves)
	{
		if (!move->giver_stays)
			options_vacate_name(tables, move->change->name);
	}
}
