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

#include "catalog/pg_type.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "target/key_index.h"
#include "target/leftover.h"
#include "write/merge.h"
#include "target/owner.h"
#include "reshape/reshape.h"
#include "reshape/shape.h"
#include "write/writer.h"
#include "common/glue.h"
#include "value/names.h"

static bool
is_shard(const Reshape *r)
{
	return r->table->options.origin_column != NULL;
}

static bool
keeps_columns(const Reshape *r)
{
	return r->sync->subscription->ddl_policy == DDL_KEEP ||
		   r->table->options.mode == MODE_HISTORY;
}

/* A type that the user has chosen stays. */
static PgType
final_type(const Reshape *r, int i, const Attribute *attribute)
{
	const LocalColumn *old = old_column(r, i);
	PgType type = r->new->columns[i].type;

	if (attribute == NULL || r->new->columns[i].type_is_given ||
		same_type(attribute->type, type))
		return type;
	if (old == NULL || !same_type(attribute->type, old->type))
		return attribute->type;

	/* The other shards may still have longer or finer values. */
	if (is_shard(r) && r->origins == NULL &&
		casts_safely(type, attribute->type))
		return (PgType){attribute->type.oid, -1};
	return type;
}

#define alter(r, format, ...)                                                  \
	execute_as((r)->target.owner, "ALTER TABLE %s " format, (r)->target.name,  \
			   __VA_ARGS__)

static void
drop_not_null(const Reshape *r, const Attribute *attribute)
{
	if (attribute->not_null)
		alter(r, "ALTER %s DROP NOT NULL", quote_identifier(attribute->name));
}

static bool
another_shard_has(const Reshape *r, const char *name)
{
	ListCell *cell;

	foreach(cell,
			table_state_siblings(r->sync->subscription->name, &r->table->state))
	{
		SyncTable sibling = {.state = *(TableState *) lfirst(cell),
							 .options = r->table->options};

		if (layout_find(layout_build(r->sync, &sibling, sibling.state.shape),
						name) != NULL)
			return true;
	}
	return false;
}

static void
drop_columns(const Reshape *r)
{
	for (int i = 0; i < r->old->def->ncolumns; i++)
	{
		const char *name = r->old->columns[i].name;
		Attribute *attribute = name && !column_survives(r, i)
								   ? attribute_find(r->target.relid, name)
								   : NULL;

		if (attribute == NULL)
			continue;
		if (keeps_columns(r) || (is_shard(r) && another_shard_has(r, name)))
			drop_not_null(r, attribute);
		else
			alter(r, "DROP %s", quote_identifier(attribute->name));
	}
}

/* A column that has become excluded must not keep what it holds. */
static void
drop_excluded_columns(const Reshape *r)
{
	for (int i = 0; i < r->new->def->ncolumns; i++)
	{
		const TableColumn *column = &r->new->def->columns[i];
		Attribute *attribute;

		if (r->new->columns[i].name != NULL || column->hidden)
			continue;
		attribute = attribute_find(
			r->target.relid,
			local_column_name(column->name,
							  r->sync->subscription->lowercase_names));
		if (attribute != NULL && !another_shard_has(r, attribute->name))
			alter(r, "DROP %s", quote_identifier(attribute->name));
	}
}

static void
rename_columns(const Reshape *r)
{
	List *renamed = NIL;
	ListCell *cell;

	/* By spare names, since two columns may trade theirs. */
	for (int i = 0; i < r->new->def->ncolumns; i++)
	{
		Attribute *attribute =
			column_is_renamed(r, i)
				? attribute_find(r->target.relid, old_column(r, i)->name)
				: NULL;

		if (attribute == NULL)
			continue;
		alter(r, "RENAME %s TO mysql_cdc_%d", quote_identifier(attribute->name),
			  i);
		renamed = lappend_int(renamed, i);
	}
	foreach(cell, renamed)
	{
		int i = lfirst_int(cell);
		const char *name = r->new->columns[i].name;
		Attribute *occupant = attribute_find(r->target.relid, name);

		if (occupant != NULL && keeps_columns(r))
			move_column_aside(r->target, occupant->name);
		alter(r, "RENAME mysql_cdc_%d TO %s", i, quote_identifier(name));
		if (is_shard(r))
			table_state_alias_column(r->sync->subscription->name,
									 &r->table->state, old_column(r, i)->name,
									 name);
	}
}

/* The value that the source gave existing rows, as SQL. */
static const char *
fill_sql(const Reshape *r, int i, PgType type)
{
	if (r->origins == NULL || r->origins[i].old_column >= 0 ||
		r->origins[i].fill.state != CELL_VALUE ||
		r->table->options.mode == MODE_HISTORY)
		return NULL;
	return literal_sql(r->target.owner, &r->table->convert,
					   &r->new->def->columns[i], &r->origins[i].fill, type,
					   r->new->columns[i].in_key);
}

/* Whether a column that was kept is unfit to be the new one of its name. */
static bool
is_in_the_way(const Reshape *r, const LocalColumn *column,
			  const Attribute *attribute)
{
	if (is_shard(r) || !keeps_columns(r))
		return false;
	return !same_type(attribute->type, column->type) ||
		   (r->table->options.mode != MODE_HISTORY &&
			execute_as(r->target.owner,
					   "SELECT FROM %s WHERE %s IS NOT NULL LIMIT 1",
					   r->target.name, quote_identifier(attribute->name)) > 0);
}

static void
add_column(const Reshape *r, int i)
{
	const LocalColumn *column = &r->new->columns[i];
	const char *name = quote_identifier(column->name);
	Attribute *attribute = attribute_find(r->target.relid, column->name);
	const char *fill;

	if (attribute != NULL && is_in_the_way(r, column, attribute))
	{
		move_column_aside(r->target, attribute->name);
		attribute = NULL;
	}
	fill = fill_sql(r, i, attribute ? attribute->type : column->type);

	/* A default fills the rows without writing any. */
	if (attribute == NULL && fill != NULL && !is_shard(r))
	{
		alter(r, "ADD %s %s DEFAULT %s", name, type_sql(column->type), fill);
		alter(r, "ALTER %s DROP DEFAULT", name);
	}
	else if (attribute == NULL)
		alter(r, "ADD %s %s", name, type_sql(column->type));

	if (r->origins != NULL && r->table->options.mode != MODE_HISTORY &&
		(attribute != NULL ? !attribute->generated : is_shard(r)))
	{
		name = attribute ? quote_identifier(attribute->name) : name;
		execute_as(r->target.owner, "UPDATE %s t SET %s = %s WHERE %s AND %s",
				   r->target.name, name, fill ? fill : "NULL",
				   target_scope(r->sync, r->table),
				   fill ? "true" : psprintf("%s IS NOT NULL", name));
	}
}

static void
add_columns(const Reshape *r)
{
	for (int i = 0; i < r->new->def->ncolumns; i++)
	{
		const char *name = r->new->columns[i].name;

		if (name != NULL && (old_column(r, i) == NULL ||
							 (r->origins == NULL &&
							  attribute_find(r->target.relid, name) == NULL)))
			add_column(r, i);
	}
}

/*
 * Without a length, a cast cannot cut a value that does not fit.  It would pad
 * bits on the right, while MySQL takes them for a number.
 */
static char *
cast_sql(const char *name, PgType from, PgType to)
{
	if (from.oid == BITOID && to.oid == BITOID && to.typmod >= 0)
		return psprintf("%s::bigint::%s", name, type_sql(to));
	if (!can_coerce_type(1, &from.oid, &to.oid, COERCION_EXPLICIT))
		name = psprintf("%s::text", name);
	return psprintf("%s::%s", name, type_sql((PgType){to.oid, -1}));
}

/* Adds a clause to the list, or sets the old values aside in another column. */
static void
retype_column(const Reshape *r, int i, const Attribute *attribute,
			  StringInfo clauses)
{
	const char *name = quote_identifier(attribute->name);
	PgType type = final_type(r, i, attribute);
	TableMode mode = r->table->options.mode;
	bool is_free = r->origins == NULL && !is_shard(r) &&
				   (!r->new->columns[i].in_key || mode == MODE_HISTORY);
	bool discard = is_free && r->refilling;

	/* No copy will bring the past rows again. */
	if (mode == MODE_HISTORY ? is_free : mode == MODE_SOFT_DELETE && discard)
	{
		drop_not_null(r, attribute);
		move_column_aside(r->target, attribute->name);
		return;
	}

	/* Values that are about to be replaced need not fit the new type. */
	if (discard)
		drop_not_null(r, attribute);
	appendStringInfo(clauses, "%sALTER %s TYPE %s USING %s",
					 clauses->len ? ", " : "", name, type_sql(type),
					 discard ? "NULL" : cast_sql(name, attribute->type, type));
}

static void
retype_columns(const Reshape *r)
{
	StringInfoData clauses;

	initStringInfo(&clauses);
	for (int i = 0; i < r->new->def->ncolumns; i++)
	{
		Attribute *attribute =
			old_column(r, i)
				? attribute_find(r->target.relid, r->new->columns[i].name)
				: NULL;

		if (attribute != NULL &&
			!same_type(attribute->type, final_type(r, i, attribute)))
		{
			key_index_drop_hash(r->target);
			retype_column(r, i, attribute, &clauses);
		}
	}
	if (clauses.len > 0)
		alter(r, "%s", clauses.data);
}

/* Everything that must be done before the rows can be right. */
static void
change_columns(Reshape *r)
{
	if (r->table->options.mode == MODE_SOFT_DELETE && key_excludes_old_rows(r))
		move_deleted_rows_aside(r->target);
	if (r->table->options.mode != MODE_HISTORY && key_changes(r))
	{
		r->lost_primary =
			key_index_drop_primary(r->target, r->old,
								   r->table->options.origin_column) ||
			r->old->key == NIL || r->old->key_is_long;
		key_index_drop_hash(r->target);
	}
	drop_columns(r);
	rename_columns(r);
	retype_columns(r);
	add_columns(r);
	for (int i = 0; i < r->new->def->ncolumns; i++)
	{
		const LocalColumn *old = old_column(r, i);
		const LocalColumn *new = &r->new->columns[i];

		if (old != NULL && (old->not_null || old->in_key) && !new->not_null &&
			!new->in_key)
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

/* Everything that only right rows allow. */
static void
add_constraints(const Reshape *r, bool values_are_known)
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
			alter(r, "ALTER %s SET NOT NULL",
				  quote_identifier(attribute->name));
	}
	if (r->table->options.mode != MODE_HISTORY)
		key_index_ensure(r->target, r->new, r->table->options.origin_column,
						 r->lost_primary);
	forget_used_aliases(r, r->new->def);
	sync_set_shape(r->sync, r->table, r->new->def);
}

static void
check_exclusions_hold(const Reshape *r)
{
	for (int i = 0; i < r->new->def->ncolumns; i++)
	{
		int source = r->sources[i];

		if (source >= 0 && r->old->columns[source].name == NULL &&
			!r->old->def->columns[source].hidden &&
			r->new->columns[i].name != NULL)
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("excluded column \"%s\" has been renamed to \"%s\"",
					   printable(r->old->def->columns[source].name),
					   printable(r->new->def->columns[i].name)),
				errhint(
					"Add the new name to exclude_columns with mysql_cdc.alter_subscription()."));
	}
}

bool
reshape_can_follow(Sync *sync, SyncTable *table, const TableChange *change)
{
	Reshape *r = compare_shapes(sync, table, change->after, change);

	for (int i = 0; i < r->new->def->ncolumns; i++)
	{
		const LocalColumn *old = old_column(r, i);
		const LocalColumn *new = &r->new->columns[i];

		/* The history vouches only for casts between mapped types. */
		if (old != NULL && !same_type(old->type, new->type) &&
			!(old->type_is_mapped && new->type_is_mapped))
			return false;

		/* The source has checked its present rows, but not all of ours. */
		if (old != NULL && !same_type(old->type, new->type) &&
			r->origins[i].narrows &&
			(is_shard(r) || table->options.mode != MODE_MIRROR))
			return false;

		/* The other shards still need both names of a swap. */
		if (is_shard(r) && column_is_renamed(r, i) &&
			layout_find(r->old, new->name) != NULL)
			return false;
	}
	return true;
}

bool
reshape_is_needed(Sync *sync, SyncTable *table, const TableChange *change)
{
	return shapes_differ(compare_shapes(sync, table, change->after, change));
}

void
reshape_in_place(Sync *sync, SyncTable *table, const TableChange *change)
{
	Reshape *r = compare_shapes(sync, table, change->after, change);

	check_exclusions_hold(r);
	change_columns(r);
	add_constraints(r, true);
}

void
reshape_names(Sync *sync, SyncTable *table, const TableChange *change)
{
	Reshape *r = compare_shapes(sync, table, change->after, change);
	TableDef *shape =
		table_copy(context_arena(CurrentMemoryContext), table->state.shape);
	TableColumn *columns = unconstify(TableColumn *, shape->columns);

	check_exclusions_hold(r);

	/* A key column can go only with its key, so then everything waits. */
	if (is_shard(r) || (r->old->key != NIL && key_changes(r)))
		return;
	drop_columns(r);
	rename_columns(r);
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
		if (r->sources[i] >= 0)
			columns[r->sources[i]].name = r->new->def->columns[i].name;
	}
	sync_set_shape(sync, table, shape);
}

void
reshape_if_behind(Sync *sync, SyncTable *table, const TableDef *def)
{
	Reshape *r;

	if (table->state.phase == PHASE_RECOPYING &&
		table->options.mode != MODE_HISTORY)
		return;
	r = compare_shapes(sync, table, def, NULL);
	if (!shapes_differ(r))
		return;
	writers_close(sync);

	/* Under that policy the user has made the change. */
	if (sync->subscription->ddl_policy == DDL_STOP)
	{
		sync_set_shape(sync, table, def);
		return;
	}
	r->refilling = !takes_changes(table);
	change_columns(r);
	add_constraints(r, execute_as(r->target.owner, "SELECT FROM %s LIMIT 1",
								  r->target.name) == 0);
}

void
reshape_add_missing(Sync *sync, SyncTable *table, const TableDef *def)
{
	Reshape r = {.sync = sync,
				 .table = table,
				 .target = target_lock(sync, table),
				 .new = layout_build(sync, table, def)};

	for (int i = 0; i < def->ncolumns; i++)
	{
		if (r.new->columns[i].name != NULL)
			add_column(&r, i);
	}
}

void
reshape_and_refill(Sync *sync, SyncTable *table, const TableDef *def, Oid rows)
{
	Reshape *r = compare_shapes(sync, table, def, NULL);

	/* Under another key no old row can be matched with a new one. */
	r->refilling = true;
	if (r->new->key == NIL || key_changes(r) || key_is_retyped(r))
		target_delete_where(sync, table, "true");
	drop_excluded_columns(r);
	change_columns(r);
	merge_rows(sync, table, r->new, rows);
	add_constraints(r, true);
}

Layout *
reshaped_layout(Sync *sync, SyncTable *table, const TableDef *def)
{
	Reshape *r = compare_shapes(sync, table, def, NULL);

	for (int i = 0; i < def->ncolumns; i++)
	{
		if (r->new->columns[i].name != NULL)
			r->new->columns[i].type = final_type(
				r, i, attribute_find(r->target.relid, r->new->columns[i].name));
	}
	return r->new;
}
