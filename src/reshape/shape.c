/*
 * shape.c
 *		How a new definition differs from the one that a target is shaped for.
 */
#include "postgres.h"

#include "parser/parse_coerce.h"

#include "reshape/shape.h"

Reshape *
compare_shapes(SyncTable *table, const TableDef *def, const TableChange *change)
{
	Reshape *r = palloc0(sizeof(Reshape));
	const TableDef *shape = table->state.shape;

	r->table = table;
	r->target = target_lock(table);
	r->old = layout_build(table, shape);
	r->new = layout_build(table, def);
	r->origins = change ? change->origins : NULL;
	r->sources = palloc(def->ncolumns * sizeof(int));
	for (int i = 0; i < def->ncolumns; i++)
	{
		int source = r->origins ? r->origins[i].old_column : i;

		if (source >= 0)
			source = table_find_column(
				shape, (change ? change->before : def)->columns[source].name);
		r->sources[i] = source;
	}
	return r;
}

const LocalColumn *
old_column(const Reshape *r, int i)
{
	if (r->new->columns[i].name == NULL || r->sources[i] < 0 ||
		r->old->columns[r->sources[i]].name == NULL)
		return NULL;
	return &r->old->columns[r->sources[i]];
}

bool
column_is_renamed(const Reshape *r, int i)
{
	return old_column(r, i) != NULL &&
		   strcmp(old_column(r, i)->name, r->new->columns[i].name) != 0;
}

bool
column_survives(const Reshape *r, int old)
{
	for (int i = 0; i < r->new->def->ncolumns; i++)
	{
		if (r->sources[i] == old && r->new->columns[i].name != NULL)
			return true;
	}
	return false;
}

bool
key_changes(const Reshape *r)
{
	ListCell *old;
	ListCell *new;

	if (list_length(r->old->key) != list_length(r->new->key) ||
		r->old->key_is_long != r->new->key_is_long)
		return true;
	forboth(old, r->old->key, new, r->new->key)
	{
		if (r->sources[lfirst_int(new)] != lfirst_int(old))
			return true;
	}
	return false;
}

bool
casts_safely(PgType from, PgType to)
{
	return can_coerce_type(1, &from.oid, &to.oid, COERCION_IMPLICIT);
}

bool
key_types_pass(const Reshape *r, bool (*test)(PgType old, PgType new))
{
	foreach_int(i, r->new->key)
	{
		if (old_column(r, i) == NULL ||
			!test(old_column(r, i)->type, r->new->columns[i].type))
			return false;
	}
	return true;
}

bool
shapes_differ(const Reshape *r)
{
	for (int i = 0; i < r->old->def->ncolumns; i++)
	{
		if (r->old->columns[i].name != NULL && !column_survives(r, i))
			return true;
	}
	for (int i = 0; i < r->new->def->ncolumns; i++)
	{
		const LocalColumn *old = old_column(r, i);
		const LocalColumn *new = &r->new->columns[i];

		if (new->name != NULL && (old == NULL || column_is_renamed(r, i) ||
								  !same_type(old->type, new->type) ||
								  old->not_null != new->not_null))
			return true;
	}
	return key_changes(r);
}
