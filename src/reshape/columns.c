/*
 * columns.c
 *		Dropping, renaming, retyping and adding a target's columns.
 *
 * reshape.c takes these steps in order, and changes the key around them.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "reshape/columns.h"
#include "reshape/shards.h"
#include "reshape/widen.h"
#include "target/key_index.h"
#include "target/leftover.h"
#include "target/live_rows.h"

void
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

void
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

void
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

bool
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

void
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
