/*
 * in_place.c
 *		Whether the source's ALTER can be repeated on the local rows.
 *
 * Where it cannot, the table is copied again.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "parser/parse_coerce.h"

#include "reshape/columns.h"
#include "reshape/reshape.h"
#include "reshape/widen.h"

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
	Attribute *attribute;

	if (old == NULL || old->in_key == r->new->columns[i].in_key ||
		!is_date(&r->new->def->columns[i]) ||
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

/* Whether an input of a transform is the same column, with the same Datums. */
static bool
input_is_unchanged(const Reshape *r, const TableChange *change, int input)
{
	int origin = change->origins[input].old_column;
	PgType old;
	PgType new;

	if (origin < 0 || change->origins[input].rewritten)
		return false;
	old = default_local_type(r->table, &change->before->columns[origin]);
	new = default_local_type(r->table, &change->after->columns[input]);
	if (reading_of(&r->table->convert, &change->before->columns[origin],
				   old.oid) !=
		reading_of(&r->table->convert, &change->after->columns[input], new.oid))
		return false;
	return same_type(old, new) ||
		   (old.oid == VARCHAROID && new.oid == VARCHAROID &&
			!change->origins[input].narrows);
}

/*
 * Whether the local values of new column i are what its transform will give.
 * The inputs are not here to work out any others.
 */
static bool
transform_holds(const Reshape *r, const TableChange *change, int i)
{
	const LocalColumn *old = old_column(r, i);
	const Transform *transform = r->new->columns[i].transform;

	if (transform == NULL)
		return old == NULL || old->transform == NULL;
	if (old == NULL || old->transform == NULL || transform->problem != NULL ||
		key_changes(r))
		return false;
	foreach_int(input, transform->inputs)
	{
		if (!input_is_unchanged(r, change, input))
			return false;
	}
	return true;
}

/*
 * Whether a local column that keeps its type would get other values from the
 * new definition: they are read in another way, or printed with other digits.
 */
static bool
is_read_anew(const Reshape *r, int i)
{
	const LocalColumn *local = old_column(r, i);
	const TableColumn *new = &r->new->def->columns[i];
	const TableColumn *old;
	Attribute *attribute;
	PgType type;

	if (local == NULL || local->transform != NULL ||
		(attribute = attribute_find(r->target.relid, local->name)) == NULL)
		return false;
	old = &r->old->def->columns[r->sources[i]];
	type = final_type(r, i, attribute);
	if (reading_of(&r->table->convert, old, attribute->type.oid) !=
		reading_of(&r->table->convert, new, type.oid))
		return true;
	return (old->scale != new->scale ||
			(is_date(old) && old->type != new->type)) &&
		   same_type(type, attribute->type) &&
		   (TypeCategory(type.oid) == TYPCATEGORY_STRING ||
			same_type(type, (PgType){NUMERICOID, -1}));
}

bool
reshape_can_follow(SyncTable *table, const TableChange *change)
{
	Reshape *r = compare_shapes(table, change->after, change);

	for (int i = 0; i < r->new->def->ncolumns; i++)
	{
		const LocalColumn *old = old_column(r, i);
		const LocalColumn *new = &r->new->columns[i];

		if (zero_dates_change(r, i) || hides_stored_column(r, i) ||
			!transform_holds(r, change, i) || is_read_anew(r, i))
			return false;

		/* The cast equals MySQL's conversion only between mapped types. */
		if (old != NULL && !same_type(old->type, new->type) &&
			!(old->type_is_mapped && new->type_is_mapped))
			return false;

		/*
		 * The source has checked its own rows, but not past rows or other
		 * shards.
		 */
		if (old != NULL && !same_type(old->type, new->type) &&
			r->origins[i].narrows && !table->kind.is_plain)
			return false;

		if (table->kind.is_shared && !shard_can_follow(r, i))
			return false;
	}

	/* Only a copy notices if a given key no longer tells the rows apart. */
	if (r->new->key_is_given && key_changes(r))
		return false;
	return !lacks_given_type(r) &&
		   (!table->kind.is_journal || journal_can_follow(r));
}
