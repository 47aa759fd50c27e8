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

#include "catalog/replaced_targets.h"
#include "common/glue.h"
#include "reshape/excluded.h"
#include "reshape/reshape.h"
#include "reshape/shape.h"
#include "reshape/shards.h"
#include "reshape/widen.h"
#include "target/journal_table.h"
#include "target/key_index.h"
#include "target/leftover.h"
#include "target/live_rows.h"
#include "target/owner.h"
#include "write/merge.h"

#define alter(r, format, ...)                                                  \
	execute_as((r)->target.owner, "ALTER TABLE %s " format, (r)->target.name,  \
			   __VA_ARGS__)

static void
drop_not_null(const Reshape *r, const Attribute *attribute)
{
	if (attribute->not_null)
		alter(r, "ALTER %s DROP NOT NULL", attribute->quoted);
}

/* For a column that this table no longer has. */
static void
drop_column(const Reshape *r, const Attribute *attribute)
{
	if (r->table->kind.keeps_dropped ||
		(r->table->kind.is_shared &&
		 another_shard_stores(r->table, attribute->name)))
		drop_not_null(r, attribute);
	else
		alter(r, "DROP %s", attribute->quoted);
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

		if (attribute != NULL)
			drop_column(r, attribute);
	}
}

/* The column that other shards already have under the new name; or NULL. */
static Attribute *
shared_successor(const Reshape *r, int i)
{
	const char *name = r->new->columns[i].name;

	return r->table->kind.is_shared && column_is_renamed(r, i) &&
				   another_shard_stores(r->table, name)
			   ? attribute_find(r->target.relid, name)
			   : NULL;
}

static void
move_shard_values(const Reshape *r, const Attribute *from, const Attribute *to)
{
	const TargetKind *kind = &r->table->kind;

	drop_not_null(r, from);
	execute_as(r->target.owner,
			   "UPDATE %s SET %s = %s, %s = NULL WHERE %s = %s", r->target.name,
			   to->quoted, from->quoted, from->quoted,
			   quote_identifier(kind->added[ADDED_ORIGIN]),
			   quote_literal_cstr(kind->origin));
	drop_column(r, from);
}

/* The columns with old values of the one that becomes column i. */
static List *
leftovers_of(const Reshape *r, int i)
{
	List *names = NIL;

	if (!r->table->kind.keeps_past_rows && !r->table->kind.keeps_dropped)
		return NIL;
	foreach_ptr(char, name,
				leftover_columns(r->target.relid, old_column(r, i)->name))
	{
		if (layout_find(r->old, name) == NULL &&
			!another_shard_stores(r->table, name))
			names = lappend(names, name);
	}
	return names;
}

static void
rename_columns(const Reshape *r)
{
	List *renamed = NIL;
	List **leftovers = palloc(r->new->def->ncolumns * sizeof(List *));

	/* Go through temporary names, since two columns may trade theirs. */
	for (int i = 0; i < r->new->def->ncolumns; i++)
	{
		Attribute *successor;
		Attribute *attribute =
			column_is_renamed(r, i)
				? attribute_find(r->target.relid, old_column(r, i)->name)
				: NULL;

		if (attribute == NULL)
			continue;
		if ((successor = shared_successor(r, i)) != NULL)
		{
			move_shard_values(r, attribute, successor);
			continue;
		}
		alter(r, "RENAME %s TO mysql_cdc_%d", attribute->quoted, i);
		renamed = lappend_int(renamed, i);
		leftovers[i] = leftovers_of(r, i);
	}
	foreach_int(i, renamed)
	{
		const char *name = r->new->columns[i].name;
		Attribute *occupant = attribute_find(r->target.relid, name);

		/* A later exclusion finds the old values by the column's name. */
		foreach_ptr(char, leftover, leftovers[i])
			move_column_aside(r->target, leftover, name);
		if (occupant != NULL && r->table->kind.keeps_dropped)
			move_column_aside(r->target, occupant->name, occupant->name);
		alter(r, "RENAME mysql_cdc_%d TO %s", i, quote_identifier(name));
		if (r->table->kind.is_shared)
			table_state_alias_column(r->table->set->subscription->name,
									 &r->table->state, old_column(r, i)->name,
									 name);
	}
}

/* The value that the source gave existing rows, as SQL. */
static const char *
fill_sql(const Reshape *r, int i, PgType type)
{
	if (r->origins == NULL || r->origins[i].old_column >= 0 ||
		r->origins[i].fill.state != CELL_VALUE)
		return NULL;
	return literal_sql(r->target.owner, &r->table->convert,
					   &r->new->def->columns[i], &r->origins[i].fill, type,
					   r->new->columns[i].in_key);
}

/*
 * Whether a local column, kept from a dropped one of the same name, must be
 * renamed because its type or its values would be wrong for the new one.
 */
static bool
is_in_the_way(const Reshape *r, const LocalColumn *column,
			  const Attribute *attribute)
{
	const TargetKind *kind = &r->table->kind;

	if (!kind->keeps_dropped ||
		(kind->is_shared &&
		 (r->old == NULL || another_shard_stores(r->table, column->name))))
		return false;
	return !same_type(attribute->type, column->type) ||
		   execute_as(r->target.owner,
					  "SELECT FROM %s WHERE %s IS NOT NULL LIMIT 1",
					  r->target.name, attribute->quoted) > 0;
}

/* Raises if a new source column would overwrite an extra one of its name. */
static void
check_extra_columns(const Reshape *r)
{
	if (r->table->kind.keeps_dropped || (r->origins == NULL && !r->refilling) ||
		r->table->set->subscription->ddl_policy == DDL_STOP)
		return;
	for (int i = 0; i < r->new->def->ncolumns; i++)
	{
		const char *name = r->new->columns[i].name;
		Attribute *extra = name && old_column(r, i) == NULL
							   ? attribute_find(r->target.relid, name)
							   : NULL;
		const char *fill;

		if (extra == NULL || extra->generated ||
			another_shard_stores(r->table, name))
			continue;

		/* The user may have added it ahead of the source, with its default. */
		fill = same_family(extra->type, r->new->columns[i].type)
				   ? fill_sql(r, i, extra->type)
				   : NULL;
		if (execute_as(
				r->target.owner,
				"SELECT FROM %s WHERE nullif(%s::text, (%s)::text) IS NOT NULL LIMIT 1",
				r->target.name, extra->quoted, fill ? fill : "NULL") > 0)
			ereport(
				ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
				errmsg(
					"the source has added column \"%s\", but that of target table %s holds values of its own",
					name, r->target.name),
				errhint(
					"Rename the local column to keep its values, or drop it."));
	}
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
		move_column_aside(r->target, attribute->name, attribute->name);
		attribute = NULL;
	}

	/* Old records stay as they are; see record_new_values(). */
	if (r->table->kind.is_journal)
	{
		if (attribute == NULL)
			alter(r, "ADD %s %s", name, type_sql(column->type));
		return;
	}
	fill = fill_sql(r, i, attribute ? attribute->type : column->type);

	/* A default fills the rows without writing any. */
	if (attribute == NULL && fill != NULL && !r->table->kind.is_shared)
	{
		alter(r, "ADD %s %s DEFAULT %s", name, type_sql(column->type), fill);
		alter(r, "ALTER %s DROP DEFAULT", name);
	}
	else if (attribute == NULL)
		alter(r, "ADD %s %s", name, type_sql(column->type));

	if (r->origins != NULL &&
		(attribute != NULL ? !attribute->generated : r->table->kind.is_shared))
	{
		name = attribute ? attribute->quoted : name;
		execute_as(r->target.owner, "UPDATE %s t SET %s = %s WHERE %s AND %s",
				   r->target.name, name, fill ? fill : "NULL",
				   r->table->kind.scope,
				   fill ? "true" : psprintf("%s IS NOT NULL", name));
	}
}

/* Records the values that an ALTER has given the rows in its new columns. */
static void
record_new_values(const Reshape *r)
{
	Binding *binding = binding_create(r->new, r->target.relid);
	LiveRows rows = live_rows(r->table, r->target, binding);
	const char **values = palloc0(r->new->def->ncolumns * sizeof(char *));
	bool any = false;

	for (int i = 0; i < r->new->def->ncolumns; i++)
	{
		if (binding->columns[i].number != 0)
			values[i] = fill_sql(r, i, binding->columns[i].local->type);
		any |= values[i] != NULL;
	}
	if (any)
		execute_as(r->target.owner, "%s",
				   record_update_sql(&rows, values, "true"));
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

/* Whether a copy will replace the column's values, so none need be cast. */
static bool
discards_values(const Reshape *r, int i, const Attribute *attribute)
{
	return r->refilling && r->origins == NULL && !r->table->kind.is_shared &&
		   !r->new->columns[i].in_key && !r->table->kind.is_journal &&
		   !widens(attribute->type, final_type(r, i, attribute));
}

/*
 * Whether a column is renamed, and a new one added, because past rows may not
 * fit its new type.  They are only here: a copy could not restore their values.
 */
static bool
moves_aside(const Reshape *r, int i, const Attribute *attribute)
{
	const TargetKind *kind = &r->table->kind;

	if (!kind->is_journal)
		return kind->soft_deletes && discards_values(r, i, attribute);
	return r->origins == NULL && !kind->is_shared &&
		   !widens(attribute->type, final_type(r, i, attribute));
}

/* Adds a clause that changes the type to the list, or moves the column. */
static void
retype_column(const Reshape *r, int i, const Attribute *attribute,
			  StringInfo clauses)
{
	const char *name = attribute->quoted;
	PgType type = final_type(r, i, attribute);
	const TargetKind *kind = &r->table->kind;
	bool discard = discards_values(r, i, attribute);
	const char *value = name;

	if (moves_aside(r, i, attribute))
	{
		drop_not_null(r, attribute);
		move_column_aside(r->target, attribute->name, attribute->name);
		if (!r->refilling && r->table->state.copy.state > COPY_STARTING)
			copy_request(r->table, "a column has another type");
		return;
	}

	/* Values that no copy replaces must become what converters now give. */
	if (!kind->is_plain && attribute->type.oid == BOOLOID)
		value = psprintf("%s::int", name);
	else if (kind->is_shared && type.oid == NUMERICOID &&
			 same_family(attribute->type, (PgType){FLOAT8OID, -1}))
		value = psprintf("%s::text", name);

	/* Values that are about to be replaced need not fit the new type. */
	if (discard)
		drop_not_null(r, attribute);
	appendStringInfo(clauses, "%sALTER %s TYPE %s USING %s",
					 clauses->len ? ", " : "", name, type_sql(type),
					 discard ? "NULL" : cast_sql(value, attribute->type, type));
}

static void
retype_columns(const Reshape *r)
{
	StringInfoData clauses;

	initStringInfo(&clauses);
	for (int i = 0; i < r->new->def->ncolumns; i++)
	{
		const char *name = r->new->columns[i].name;
		Attribute *attribute =
			old_column(r, i) || (name != NULL && r->table->kind.is_shared)
				? attribute_find(r->target.relid, name)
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
			r->old->key == NIL || r->old->key_is_long;
		key_index_drop_hash(r->target);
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

/* Adds NOT NULL and the key, once the rows are right, and stores the shape. */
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
			alter(r, "ALTER %s SET NOT NULL", attribute->quoted);
	}
	key_index_ensure(r->target, r->new, &r->table->kind, r->lost_primary);
	forget_used_aliases(r, r->new->def);
	table_set_shape(r->table, r->new->def);
}

/*
 * When columns are matched by name, an excluded one that is gone may be among
 * the new ones.  The log did not show the ALTER, as for a table swapped in.
 */
static void
check_exclusions_hold(const Reshape *r)
{
	for (int old = 0; old < r->old->def->ncolumns; old++)
	{
		const TableColumn *gone = &r->old->def->columns[old];

		if (r->old->columns[old].name != NULL || gone->hidden ||
			table_find_column(r->new->def, gone->name) >= 0)
			continue;
		for (int i = 0; i < r->new->def->ncolumns; i++)
		{
			if (r->sources[i] < 0 && r->new->columns[i].name != NULL)
				ereport(
					ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg(
						"excluded column \"%s\" may have been renamed to \"%s\"",
						printable(gone->name),
						printable(r->new->def->columns[i].name)),
					errhint(
						"With mysql_cdc.alter_subscription(), put the new name in place of the old one in exclude_columns. If it is another column, just remove the old name."));
		}
	}
}

/* Whether column_types has changed since the target got its types. */
static bool
lacks_given_type(const Reshape *r)
{
	for (int i = 0; i < r->new->def->ncolumns; i++)
	{
		const LocalColumn *column = &r->new->columns[i];
		Attribute *attribute =
			column->type_is_given && old_column(r, i)
				? attribute_find(r->target.relid, old_column(r, i)->name)
				: NULL;

		if (attribute != NULL && !same_type(attribute->type, column->type))
			return true;
	}
	return false;
}

/* Whether an ALTER of this shard's column i can be done to the shared one. */
static bool
shard_can_follow(const Reshape *r, int i)
{
	const LocalColumn *old = old_column(r, i);
	const LocalColumn *new = &r->new->columns[i];
	Attribute *attribute =
		old ? attribute_find(r->target.relid, old->name) : NULL;
	Attribute *successor = shared_successor(r, i);

	if (attribute == NULL)
		return true;

	/* The other shards still need both names of a swap. */
	if (column_is_renamed(r, i) && layout_find(r->old, new->name) != NULL)
		return false;
	if (successor != NULL && !same_type(successor->type, attribute->type))
		return false;

	/* Otherwise a cast of all rows would not convert just this shard's. */
	return same_type(old->type, new->type) ||
		   (same_family(old->type, new->type) &&
			same_family(old->type, attribute->type));
}

/*
 * The zero date is NULL in most columns, but -infinity in a key.  Returns
 * whether a column that joins or leaves the key may hold it.
 */
static bool
zero_dates_change(const Reshape *r, int i)
{
	const LocalColumn *old = old_column(r, i);
	ColumnType type = r->new->def->columns[i].type;
	Attribute *attribute;

	if (old == NULL || old->in_key == r->new->columns[i].in_key ||
		(type != COLUMN_DATE && type != COLUMN_DATETIME &&
		 type != COLUMN_TIMESTAMP) ||
		(attribute = attribute_find(r->target.relid, old->name)) == NULL)
		return false;
	return execute_as(r->target.owner,
					  "SELECT FROM %s t WHERE %s AND t.%s%s LIMIT 1",
					  r->target.name, r->table->kind.scope, attribute->quoted,
					  old->in_key ? "::text = '-infinity'" : " IS NULL") > 0;
}

/*
 * Whether a journal's latest records will be the rows as the ALTER leaves them,
 * once its columns are changed in place.
 */
static bool
journal_can_follow(const Reshape *r)
{
	for (int i = 0; i < r->new->def->ncolumns; i++)
	{
		const LocalColumn *old = old_column(r, i);
		const LocalColumn *new = &r->new->columns[i];
		Attribute *attribute =
			new->name ? attribute_find(r->target.relid, (old ? old : new)->name)
					  : NULL;

		if (attribute == NULL)
			continue;

		/* A shard may find its own old values in a column that it adds. */
		if (old == NULL && r->table->kind.is_shared &&
			execute_as(r->target.owner,
					   "SELECT FROM %s t WHERE %s AND t.%s IS NOT NULL LIMIT 1",
					   r->target.name, r->table->kind.scope,
					   attribute->quoted) > 0)
			return false;

		/* A cast from a wider type need not equal MySQL's conversion. */
		if (old != NULL && !same_type(old->type, new->type) &&
			!same_type(attribute->type, old->type) &&
			!same_type(attribute->type, new->type))
			return false;
	}
	return !key_changes(r);
}

/*
 * Whether an excluded column takes the name of a stored one.  The exclusion
 * then covers that name, so the old layout no longer shows the stored column.
 */
static bool
hides_stored_column(const Reshape *r, int i)
{
	const char *name = r->new->def->columns[i].name;
	int namesake = table_find_column(r->old->def, name);

	return r->new->columns[i].name == NULL &&namesake >= 0 &&
		   namesake != r->sources[i] &&
		   attribute_find(r->target.relid,
						  layout_column_name(r->table, name)) != NULL;
}

bool
reshape_can_follow(SyncTable *table, const TableChange *change)
{
	Reshape *r = compare_shapes(table, change->after, change);

	for (int i = 0; i < r->new->def->ncolumns; i++)
	{
		const LocalColumn *old = old_column(r, i);
		const LocalColumn *new = &r->new->columns[i];

		if (zero_dates_change(r, i) || hides_stored_column(r, i))
			return false;

		/* The cast equals MySQL's conversion only between mapped types. */
		if (old != NULL && !same_type(old->type, new->type) &&
			!(old->type_is_mapped && new->type_is_mapped))
			return false;

		/* The source has checked its own rows, but not past rows or other
		 * shards. */
		if (old != NULL && !same_type(old->type, new->type) &&
			r->origins[i].narrows && !table->kind.is_plain)
			return false;

		if (table->kind.is_shared && !shard_can_follow(r, i))
			return false;
	}
	return !lacks_given_type(r) &&
		   (!table->kind.is_journal || journal_can_follow(r));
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

	if (table->options.excluded_columns == NIL)
		return;
	for (int i = 0; i < shape->ncolumns; i++)
		columns[i].hidden |=
			table_options_exclude(&table->options, columns[i].name) &&
			table_find_column(def, columns[i].name) < 0;
	table_set_shape(table, shape);
}

void
reshape_names(SyncTable *table, const TableChange *change)
{
	Reshape *r = compare_shapes(table, change->after, change);
	TableDef *shape =
		table_copy(context_arena(CurrentMemoryContext), table->state.shape);
	TableColumn *columns = unconstify(TableColumn *, shape->columns);

	/* If the key changes, or shards share the columns, leave all to the copy.
	 */
	if (r->table->kind.is_shared || (r->old->key != NIL && key_changes(r)))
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
}

void
reshape_add_missing(SyncTable *table, const TableDef *def)
{
	Reshape r = {.table = table,
				 .target = target_lock(table),
				 .sources = palloc(def->ncolumns * sizeof(int))};
	TargetStorage before = target_storage(r.target.relid);

	shard_inherit_aliases(table, def);
	r.new = layout_build(table, def);
	for (int i = 0; i < def->ncolumns; i++)
		r.sources[i] = -1;
	retype_columns(&r);
	add_columns(&r);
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

void
reshape_and_refill(SyncTable *table, const TableDef *def, Oid rows)
{
	Reshape *r = compare_shapes(table, def, NULL);
	List *pairing = NIL;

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
	{
		merge_rows_by_columns(table, r->new, rows, pairing);
		if (table->kind.soft_deletes && r->new->key != NIL)
			move_deleted_rows_aside(r->table, r->target);
	}
	else
		merge_rows(table, r->new, rows, "true");
	add_constraints(r, true);
}

Layout *
reshaped_layout(SyncTable *table, const TableDef *def)
{
	Reshape *r = compare_shapes(table, def, NULL);

	check_exclusions_hold(r);

	for (int i = 0; i < def->ncolumns; i++)
	{
		if (r->new->columns[i].name != NULL)
			r->new->columns[i].type = final_type(
				r, i, attribute_find(r->target.relid, r->new->columns[i].name));
	}
	return r->new;
}

bool
reshape_can_refill(SyncTable *table, const TableDef *def, Oid rows)
{
	Layout *layout = reshaped_layout(table, def);

	for (int i = 0; i < def->ncolumns; i++)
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
