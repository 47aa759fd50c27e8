/*
 * reshape.c
 *		Changing a target's columns and key to fit a new definition.
 *
 * Three things are compared: the definition that the target is shaped for, the
 * new one, and the target itself.  Only what differs between the first two is
 * changed, so whatever the user has made of the target stays: other types,
 * extra columns, indexes, views and grants.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/replaced_targets.h"
#include "common/glue.h"
#include "reshape/columns.h"
#include "reshape/dependents.h"
#include "reshape/excluded.h"
#include "reshape/reshape.h"
#include "reshape/shape.h"
#include "reshape/shards.h"
#include "reshape/widen.h"
#include "target/journal_table.h"
#include "target/key_index.h"
#include "target/leftover.h"
#include "target/live_rows.h"
#include "target/locks.h"
#include "target/owner.h"
#include "target/publication.h"
#include "write/merge.h"

/* Whether a journal's records can no longer be matched by their key. */
static bool
loses_key(const Reshape *r)
{
	if (key_changes(r))
		return true;
	foreach_int(i, r->new->key)
	{
		if (moves_aside(r, i,
						attribute_get(r->target.relid, old_column(r, i)->name)))
			return true;
	}
	return false;
}

/* Has a copy bring a journal's rows anew. */
static void
void_records(const Reshape *r)
{
	LiveRows rows = live_rows(r->table, r->target, NULL);

	if (!target_holds_rows(r->table, r->target))
		return;
	record_void(&rows, "rekey");
	if (!r->refilling && r->table->state.copy.state > COPY_STARTING)
		copy_request(r->table, "its key has changed");
}

/* Drops, renames, retypes and adds columns, ready for the rows to be filled. */
static void
change_columns(Reshape *r)
{
	TargetStorage before = target_storage(r->target.relid);

	Assert(r->table->writer == NULL);
	lock_changing_columns(r);
	shards_ensure_index(r->table, r->target);

	/* Rows that the source no longer has could violate a new key. */
	if (r->table->kind.soft_deletes && r->new->key != NIL &&
		(key_changes(r) || !key_types_pass(r, casts_safely)))
		move_deleted_rows_aside(r->table, r->target);
	if (r->table->kind.is_journal && loses_key(r))
	{
		void_records(r);
		key_index_drop_of_journal(r->target, r->old, &r->table->kind);
		key_index_drop_hash(r->target);
	}
	else if (key_changes(r))
	{
		r->lost_primary =
			key_index_drop_primary(r->target, r->old, &r->table->kind) ||
			!key_can_be_primary(r->old);
		key_index_drop_hash(r->target);
		r->borrowed_identity = publication_ensure_identity(r->target, false);
	}
	drop_columns(r);
	rename_columns(r);
	check_extra_columns(r);
	retype_columns(r);
	add_columns(r);
	replaced_target_note_if_changed(&before);
	for (int i = 0; i < r->new->def->ncolumns; i++)
	{
		const LocalColumn *old = old_column(r, i);
		const LocalColumn *new = &r->new->columns[i];

		if (old != NULL && (old->not_null || old->in_key) && !new->not_null &&
			(!new->in_key ||
			 (r->new->key_is_nullable && r->new->def->columns[i].nullable)))
			drop_not_null(r, attribute_get(r->target.relid, new->name));
	}
}

/* An alias has done its work once this shard has renamed the column too. */
static void
forget_used_aliases(const Reshape *r, const TableDef *def)
{
	List **aliases = &r->table->state.column_aliases;

	while (*aliases != NIL &&
		   table_find_column(def, to_utf8(linitial(*aliases))) < 0)
		*aliases = list_delete_first_n(*aliases, 2);
}

/* Adds NOT NULL and the key, once the rows are right, and stores the shape. */
static void
add_constraints(Reshape *r, bool values_are_known)
{
	for (int i = 0; values_are_known && i < r->new->def->ncolumns; i++)
	{
		const LocalColumn *old = old_column(r, i);
		const LocalColumn *new = &r->new->columns[i];
		Attribute *attribute;

		if (new->name == NULL || !new->not_null ||
			(old != NULL && old->not_null && same_type(old->type, new->type)))
			continue;
		attribute = attribute_get(r->target.relid, new->name);
		if (!attribute->not_null)
			alter(r, "ALTER %s SET NOT NULL", attribute->quoted);
	}
	key_index_ensure(r->target, r->new, &r->table->kind, r->lost_primary);
	if (r->lost_primary)
		publication_settle_identity(r->target, r->borrowed_identity ||
												   !key_can_be_primary(r->old));
	dependents_refresh(r);
	forget_used_aliases(r, r->new->def);
	table_set_shape(r->table, r->new->source);
}

/*
 * The names of the new source columns that are stored, masked or as they are.
 */
static List *
new_columns(const Reshape *r, bool masked)
{
	List *names = NIL;

	for (int i = 0; i < r->new->source->ncolumns; i++)
	{
		if (r->sources[i] < 0 && r->new->columns[i].name != NULL &&
			(r->new->columns[i].transform != NULL) == masked)
			names = lappend(
				names, unconstify(char *, r->new->source->columns[i].name));
	}
	return names;
}

static const char *
alternatives(List *names)
{
	StringInfo text = makeStringInfo();

	foreach_ptr(char, name, names)
		appendStringInfo(text, "%s\"%s\"", text->len ? " or " : "",
						 printable(name));
	return text->data;
}

/*
 * When columns are matched by name, a secret one that is gone may be among the
 * new ones.  The log did not show the ALTER, as for a table swapped in.
 */
static void
check_exclusions_hold(const Reshape *r)
{
	List *unmasked = new_columns(r, false);
	int spare_masks = list_length(new_columns(r, true));

	for (int old = 0; unmasked != NIL && old < r->old->source->ncolumns; old++)
	{
		const TableColumn *gone = &r->old->source->columns[old];

		if (gone->hidden || table_find_column(r->new->source, gone->name) >= 0)
			continue;
		if (column_list_has(r->table->options.excluded_columns, gone->name))
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("excluded column \"%s\" may have been renamed to %s",
					   printable(gone->name), alternatives(unmasked)),
				errhint(
					"With mysql_cdc.alter_subscription(), put the new name in place of the old one in exclude_columns. If it is another column, just remove the old name."));
		if (r->old->columns[old].transform != NULL && spare_masks-- == 0)
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("masked column \"%s\" may have been renamed to %s",
					   printable(gone->name), alternatives(unmasked)),
				errhint(
					"With mysql_cdc.alter_subscription(), add the new name to \"transform\". If it is another column, remove the old name."));
	}
}

bool
reshape_is_needed(SyncTable *table, const TableChange *change)
{
	return shapes_differ(compare_shapes(table, change->after, change));
}

void
reshape_in_place(SyncTable *table, const TableChange *change)
{
	Reshape *r = compare_shapes(table, change->after, change);

	change_columns(r);
	if (table->kind.is_journal)
		record_new_values(r);
	add_constraints(r, true);
}

void
reshape_forget_excluded(SyncTable *table, const TableDef *def)
{
	TableDef *shape =
		table_copy(context_arena(CurrentMemoryContext), table->state.shape);
	TableColumn *columns = unconstify(TableColumn *, shape->columns);
	bool any_masked = false;
	Layout *layout;

	if (!options_have_secrets(&table->options))
		return;
	layout = layout_build(table, table->state.shape);
	for (int i = 0; i < shape->ncolumns; i++)
	{
		const LocalColumn *local = &layout->columns[i];

		if (!table_options_hide(&table->options, columns[i].name) ||
			table_find_column(def, columns[i].name) >= 0 || local->in_key)
			continue;
		columns[i].hidden = true;
		any_masked |= local->name != NULL;
	}
	if (any_masked)
		drop_columns(compare_shapes(table, shape, NULL));
	table_set_shape(table, shape);
}

/* Whether a renamed column gets the name of that old one, here or there. */
static bool
name_is_taken(const Reshape *r, int old)
{
	int heir = table_find_column(r->new->def, r->old->def->columns[old].name);
	const LocalColumn *local = layout_find(r->new, r->old->columns[old].name);

	return (heir >= 0 && r->sources[heir] >= 0) ||
		   (local != NULL && r->sources[local - r->new->columns] >= 0);
}

/*
 * Leaves it to the copy to drop a column of the key, or of a table that is set
 * aside, unless its name is needed.  Returns false if that of a key column is.
 */
static bool
put_off_drops(Reshape *r)
{
	for (int i = 0; i < r->old->def->ncolumns; i++)
	{
		LocalColumn *column = &r->old->columns[i];

		if (column->name == NULL || column_survives(r, i) ||
			!(column->in_key || is_set_aside(r->table)))
			continue;
		if (!name_is_taken(r, i))
			column->name = NULL;
		else if (column->in_key)
			return false;
	}
	return true;
}

void
reshape_names(SyncTable *table, const TableChange *change)
{
	Reshape *r = compare_shapes(table, change->after, change);
	TableDef *shape =
		table_copy(context_arena(CurrentMemoryContext), table->state.shape);
	TableColumn *columns = unconstify(TableColumn *, shape->columns);

	/* Leave all to the copy if the shape would lose its key, or for shards. */
	if (r->table->kind.is_shared || !put_off_drops(r))
		return;

	/* The copy would look for a newly excluded column under its new name. */
	if (copy_is_staged(table) || is_set_aside(table))
		drop_excluded_without_copy(table);
	drop_columns(r);
	rename_columns(r);
	dependents_refresh(r);
	for (int i = 0; i < shape->ncolumns; i++)
	{
		if (r->old->columns[i].name != NULL && !column_survives(r, i))
		{
			columns[i].hidden = true;
			columns[i].name = "";
		}
	}
	for (int i = 0; i < r->new->def->ncolumns; i++)
	{
		if (r->sources[i] >= 0 && r->sources[i] < shape->ncolumns)
			columns[r->sources[i]].name = r->new->def->columns[i].name;
	}
	table_set_shape(table, shape);
}

bool
reshape_is_behind(SyncTable *table, const TableDef *def)
{
	Reshape *r;

	if (changes_are_staged(table))
		return false;
	r = compare_shapes(table, def, NULL);
	return shapes_differ(r) || (!takes_changes(table) && lacks_given_type(r));
}

void
reshape_if_behind(SyncTable *table, const TableDef *def)
{
	Reshape *r;

	if (!reshape_is_behind(table, def))
		return;
	r = compare_shapes(table, def, NULL);

	/* With on_ddl "stop", the user has altered the target. */
	if (table->set->subscription->ddl_policy == DDL_STOP)
	{
		if (table->kind.is_journal && key_changes(r))
			void_records(r);
		table_set_shape(table, def);
		return;
	}
	check_exclusions_hold(r);
	r->refilling = !takes_changes(table);

	/* The DDL that was passed over has given the old rows values too. */
	if (table->state.copy.state == COPY_DONE &&
		(new_columns(r, false) != NIL || new_columns(r, true) != NIL))
		copy_advance(table, TABLE_DOUBTED,
					 "it has a column from DDL that was passed over");
	change_columns(r);
	add_constraints(r, execute_as(r->target.owner, "SELECT FROM %s LIMIT 1",
								  r->target.name) == 0);
}

void
reshape_ready_journal(SyncTable *table)
{
	const TableDef *shape = table->state.shape;
	Reshape *r;

	if (!table->kind.is_journal ||
		get_rel_name(table->state.target_oid) == NULL)
		return;
	journal_table_complete(table, shape);
	r = compare_shapes(table, shape, NULL);
	if (copy_is_staged(table))
		change_columns(r);
	key_index_ensure(r->target, r->new, &table->kind, false);
	dependents_refresh(r);
}

void
reshape_add_missing(SyncTable *table, const TableDef *def)
{
	Reshape r = {.table = table, .target = target_lock(table)};
	TargetStorage before = target_storage(r.target.relid);

	shard_inherit_aliases(table, def);
	r.new = layout_build(table, def);
	r.sources = palloc(r.new->def->ncolumns * sizeof(int));
	for (int i = 0; i < r.new->def->ncolumns; i++)
		r.sources[i] = -1;
	retype_columns(&r);
	add_columns(&r);
	dependents_refresh(&r);
	replaced_target_note_if_changed(&before);
}

static bool
target_has_extra_columns(const Reshape *r)
{
	Bitmapset *ours = NULL;

	for (int i = 0; i < r->old->def->ncolumns + ADDED_COLUMNS; i++)
	{
		const char *name = i < ADDED_COLUMNS
							   ? r->table->kind.added[i]
							   : r->old->columns[i - ADDED_COLUMNS].name;
		Attribute *attribute =
			name ? attribute_find(r->target.relid, name) : NULL;

		if (attribute != NULL)
			ours = bms_add_member(ours, attribute->number);
	}
	return has_extra_columns(r->target.relid, ours);
}

static bool
lock_for_refill(void *arg)
{
	Reshape *r = arg;

	lock_changing_columns(r);
	lock_together(list_make1_oid(r->target.relid));
	return true;
}

void
reshape_and_refill(SyncTable *table, const TableDef *def, Oid rows)
{
	Reshape *r = compare_shapes(table, def, NULL);
	List *pairing = NIL;

	/*
	 * A new worker would have to read all of a table without a key again.  And
	 * once rows are deleted, a writer that waits for them holds the table.
	 */
	if (shapes_differ(r) && r->new->key == NIL &&
		table->set->transaction == NULL)
		lock_persistently(lock_for_refill, r);
	else if (key_changes(r))
		lock_for_refill(r);

	/*
	 * Under another key the merge cannot find the old rows.  They are worth
	 * finding by other columns only if they hold something of their own, or
	 * would be kept as deleted.
	 */
	r->refilling = true;
	if (!identity_survives(r))
	{
		pairing = table->kind.soft_deletes || target_has_extra_columns(r)
					  ? pairing_columns(r)
					  : NIL;
		if (pairing == NIL)
			target_delete_where(table, "true");
	}
	drop_excluded_columns(table);
	change_columns(r);
	if (pairing != NIL)
		merge_rows_by_columns(table, r->new, rows, pairing);
	else
		merge_rows(table, r->new, rows, "true");
	add_constraints(r, true);
}

Layout *
reshaped_layout(SyncTable *table, const TableDef *def)
{
	Reshape *r = compare_shapes(table, def, NULL);

	check_exclusions_hold(r);

	for (int i = 0; i < r->new->def->ncolumns; i++)
	{
		LocalColumn *column = &r->new->columns[i];
		Attribute *attribute =
			column->name ? attribute_find(r->target.relid, column->name) : NULL;

		if (attribute != NULL &&
			(old_column(r, i) != NULL || !is_in_the_way(r, column, attribute)))
			column->type = final_type(r, i, attribute);
	}
	return r->new;
}

bool
reshape_can_refill(SyncTable *table, const TableDef *def, Oid rows)
{
	Layout *layout = reshaped_layout(table, def);

	for (int i = 0; i < layout->def->ncolumns; i++)
	{
		const LocalColumn *column = &layout->columns[i];
		Attribute *from =
			column->name ? attribute_find(rows, column->name) : NULL;

		if (column->name != NULL && (from == NULL || from->generated ||
									 !same_type(from->type, column->type)))
			return false;
	}
	return true;
}
