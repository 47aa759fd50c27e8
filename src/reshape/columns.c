/*
 * columns.c
 *		Dropping, renaming, retyping and adding a target's columns.
 *
 * reshape.c takes these steps in order, and changes the key around them.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "reshape/columns.h"
#include "reshape/dependents.h"
#include "reshape/shards.h"
#include "reshape/widen.h"
#include "target/key_index.h"
#include "target/leftover.h"
#include "target/live_rows.h"
#include "target/locks.h"

void
drop_not_null(const Reshape *r, const Attribute *attribute)
{
	if (attribute->not_null)
		alter(r, "ALTER %s DROP NOT NULL", attribute->quoted);
}

/* Whether a column that this table no longer has must stay all the same. */
static bool
stays(const Reshape *r, const Attribute *attribute)
{
	return r->table->kind.keeps_dropped ||
		   (r->table->kind.is_shared &&
			another_shard_stores(r->table, attribute->name));
}

/* The local columns that this table no longer has. */
static List *
dropped_attributes(const Reshape *r)
{
	List *attributes = NIL;

	for (int i = 0; i < r->old->def->ncolumns; i++)
	{
		const char *name = r->old->columns[i].name;
		Attribute *attribute = name && !column_survives(r, i)
								   ? attribute_find(r->target.relid, name)
								   : NULL;

		if (attribute != NULL)
			attributes = lappend(attributes, attribute);
	}
	return attributes;
}

static List *
append_name(List *names, const Attribute *attribute)
{
	return lappend(names, unconstify(char *, attribute->name));
}

void
lock_changing_columns(Reshape *r)
{
	List *names = NIL;

	foreach_ptr(Attribute, attribute, dropped_attributes(r))
	{
		if (!stays(r, attribute))
			names = append_name(names, attribute);
	}
	for (int i = 0; i < r->new->def->ncolumns; i++)
	{
		const LocalColumn *old = old_column(r, i);
		Attribute *attribute =
			old ? attribute_find(r->target.relid, old->name) : NULL;

		if (attribute != NULL &&
			!same_type(attribute->type, final_type(r, i, attribute)))
			names = append_name(names, attribute);
	}

	/* The DDL of most shards finds their table altered already. */
	if (!dependents_exist(dependents_lock(r, names)) &&
		!r->table->kind.is_shared && shapes_differ(r))
		lock_with_views(r->target.relid);
}

/*
 * If the same ALTER gives a dropped column's name to another, what depends on
 * the one is moved to the other.  Says whether that has dropped the column.
 */
static bool
hand_over_dependents(Reshape *r, const Attribute *attribute)
{
	const LocalColumn *heir = layout_find(r->new, attribute->name);
	const LocalColumn *was;
	Dependents *dependents;

	if (heir == NULL || r->table->kind.is_shared)
		return false;
	dependents = dependents_lock(r, append_name(NIL, attribute));
	if (!dependents_exist(dependents))
		return false;
	dependents_detach(dependents);
	dependents_alter(dependents, psprintf("DROP %s", attribute->quoted));
	if ((was = old_column(r, (int) (heir - r->new->columns))) != NULL)
		alter(r, "RENAME %s TO %s", quote_identifier(was->name),
			  attribute->quoted);
	else
		alter(r, "ADD %s %s", attribute->quoted, type_sql(heir->type));
	dependents_reattach(dependents);
	return true;
}

/*
 * Where columns are matched by name, one that is gone may only have been
 * renamed.  A copy would bring back its values in the live rows alone.
 */
static bool
may_be_renamed(const Reshape *r, const Attribute *attribute)
{
	const LocalColumn *old = layout_find(r->old, attribute->name);
	const char *name;
	bool any_new = false;

	if (r->origins != NULL || old == NULL)
		return false;
	name = r->old->def->columns[old - r->old->columns].name;
	for (int i = 0; i < r->new->source->ncolumns; i++)
		any_new |= r->sources[i] < 0;
	return any_new && !table_options_hide(&r->table->options, name);
}

/* Whether soft-deleted rows would lose values that the source did not drop. */
static bool
deleted_rows_need(Reshape *r, const Attribute *attribute)
{
	/* A view must not go on reading a column that is no longer written. */
	return r->table->kind.soft_deletes && may_be_renamed(r, attribute) &&
		   !dependents_exist(dependents_lock(r, append_name(NIL, attribute))) &&
		   execute_as(r->target.owner,
					  "SELECT FROM %s WHERE " DELETED_AT_COLUMN
					  " IS NOT NULL AND %s IS NOT NULL LIMIT 1",
					  r->target.name, attribute->quoted) > 0;
}

static void
drop_attributes(Reshape *r, List *attributes)
{
	StringInfo clauses = makeStringInfo();
	List *names = NIL;

	foreach_ptr(Attribute, attribute, attributes)
	{
		if (stays(r, attribute))
			drop_not_null(r, attribute);
		else if (deleted_rows_need(r, attribute))
		{
			drop_not_null(r, attribute);
			move_column_aside(r->target, attribute->name, attribute->name);
		}
		else if (!hand_over_dependents(r, attribute))
		{
			names = append_name(names, attribute);
			append_item(clauses, psprintf("DROP %s", attribute->quoted));
		}
	}
	if (names != NIL)
		dependents_alter(dependents_lock(r, names), clauses->data);
}

void
drop_columns(Reshape *r)
{
	drop_attributes(r, dropped_attributes(r));
}

/*
 * Frees the name of a column that was kept.  The caller gives it to another,
 * and then reattaches the dependents, which so come to read the live column.
 */
static Dependents *
vacate_name(Reshape *r, const Attribute *attribute)
{
	Dependents *dependents = dependents_lock(r, append_name(NIL, attribute));

	dependents_detach(dependents);
	move_column_aside(r->target, attribute->name, attribute->name);
	return dependents;
}

Attribute *
shared_successor(const Reshape *r, int i)
{
	const char *name = r->new->columns[i].name;

	return r->table->kind.is_shared && column_is_renamed(r, i) &&
				   another_shard_stores(r->table, name)
			   ? attribute_find(r->target.relid, name)
			   : NULL;
}

static void
move_shard_values(Reshape *r, Attribute *from, const Attribute *to)
{
	const TargetKind *kind = &r->table->kind;

	drop_not_null(r, from);
	execute_as(r->target.owner,
			   "UPDATE %s SET %s = %s, %s = NULL WHERE %s = %s", r->target.name,
			   to->quoted, from->quoted, from->quoted,
			   quote_identifier(kind->added[ADDED_ORIGIN]),
			   quote_literal_cstr(kind->origin));
	drop_attributes(r, list_make1(from));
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

void
rename_columns(Reshape *r)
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
		Dependents *dependents = NULL;

		/* A later exclusion finds the old values by the column's name. */
		foreach_ptr(char, leftover, leftovers[i])
			move_column_aside(r->target, leftover, name);
		if (occupant != NULL && r->table->kind.keeps_dropped)
			dependents = vacate_name(r, occupant);
		alter(r, "RENAME mysql_cdc_%d TO %s", i, quote_identifier(name));
		if (dependents != NULL)
			dependents_reattach(dependents);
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

bool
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

void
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

/* Adds new column i, or fills the attribute that is there for it already. */
static void
add_column(const Reshape *r, int i, const Attribute *attribute)
{
	const LocalColumn *column = &r->new->columns[i];
	const char *name = quote_identifier(column->name);
	const char *fill;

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

void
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

void
add_columns(Reshape *r)
{
	for (int i = 0; i < r->new->def->ncolumns; i++)
	{
		const LocalColumn *column = &r->new->columns[i];
		Attribute *attribute;

		if (column->name == NULL)
			continue;
		attribute = attribute_find(r->target.relid, column->name);
		if (old_column(r, i) != NULL &&
			(r->origins != NULL || attribute != NULL))
			continue;
		if (attribute != NULL && is_in_the_way(r, column, attribute))
		{
			Dependents *dependents = vacate_name(r, attribute);

			add_column(r, i, NULL);
			dependents_reattach(dependents);
		}
		else
			add_column(r, i, attribute);
	}
}

/* Whether a copy will replace the column's values, so none need be cast. */
static bool
discards_values(const Reshape *r, int i, const Attribute *attribute)
{
	return r->refilling && r->origins == NULL && !r->table->kind.is_shared &&
		   !r->new->columns[i].in_key && !r->table->kind.is_journal &&
		   !widens(attribute->type, final_type(r, i, attribute));
}

bool
moves_aside(const Reshape *r, int i, const Attribute *attribute)
{
	const TargetKind *kind = &r->table->kind;

	if (!kind->is_journal)
		return kind->soft_deletes && discards_values(r, i, attribute);
	return r->origins == NULL && !kind->is_shared &&
		   !widens(attribute->type, final_type(r, i, attribute));
}

/* Adds a clause that changes the type to the list, or replaces the column. */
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
		add_column(r, i, NULL);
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

void
retype_columns(Reshape *r)
{
	StringInfo clauses = makeStringInfo();
	List *retyped = NIL;
	List *names = NIL;
	Dependents *dependents;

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
			retyped = lappend_int(retyped, i);
			names = append_name(names, attribute);
		}
	}
	if (retyped == NIL)
		return;

	dependents = dependents_lock(r, names);
	dependents_detach(dependents);
	key_index_drop_hash(r->target);
	foreach_int(i, retyped)
		retype_column(r, i,
					  attribute_get(r->target.relid, r->new->columns[i].name),
					  clauses);
	if (clauses->len > 0)
		dependents_alter(dependents, clauses->data);
	dependents_reattach(dependents);
}

bool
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
