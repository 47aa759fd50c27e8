/*
 * shape.c
 *		How a new definition differs from the one that a target is shaped for.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "parser/parse_coerce.h"

#include "common/compat.h"
#include "reshape/shape.h"
#include "reshape/shards.h"
#include "reshape/widen.h"

/* The change's origins, and for the computed columns ones that fill nothing. */
static const ColumnOrigin *
origins_of(const Layout *layout, const TableChange *change)
{
	ColumnOrigin *origins;

	if (change == NULL || change->origins == NULL)
		return NULL;
	origins = palloc(layout->def->ncolumns * sizeof(ColumnOrigin));
	for (int i = 0; i < layout->def->ncolumns; i++)
		origins[i] =
			i < layout->source->ncolumns
				? change->origins[i]
				: (ColumnOrigin){.old_column = -1, .fill.state = CELL_ABSENT};
	return origins;
}

Reshape *
compare_shapes(SyncTable *table, const TableDef *def, const TableChange *change)
{
	Reshape *r = palloc0(sizeof(Reshape));

	r->table = table;
	r->target = target_lock(table);
	r->old = layout_build(table, table->state.shape);
	r->new = layout_build(table, def);
	r->origins = origins_of(r->new, change);
	r->sources = palloc(r->new->def->ncolumns * sizeof(int));
	for (int i = 0; i < r->new->def->ncolumns; i++)
	{
		const char *name = r->new->def->columns[i].name;

		if (r->origins != NULL && i < def->ncolumns)
			name = r->origins[i].old_column >= 0
					   ? change->before->columns[r->origins[i].old_column].name
					   : NULL;
		r->sources[i] = name ? table_find_column(r->old->def, name) : -1;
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
		r->old->key_is_long != r->new->key_is_long ||
		r->old->key_is_nullable != r->new->key_is_nullable)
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

/*
 * A journal's column must go on holding its old records, so it is never
 * narrowed.  Cast to a string, those can be longer than the source's values.
 */
static PgType
journal_column_type(const Reshape *r, PgType local, PgType wanted)
{
	PgType common;

	if (same_family(local, wanted) && common_type(local, wanted, &common))
		return common;
	if (r->origins != NULL && wanted.oid == VARCHAROID)
		wanted.typmod = -1;
	return wanted;
}

/* A type that the user chose stays. */
PgType
final_type(const Reshape *r, int i, const Attribute *attribute)
{
	const LocalColumn *old = old_column(r, i);
	const LocalColumn *new = &r->new->columns[i];

	if (attribute == NULL || same_type(attribute->type, new->type))
		return new->type;
	if (r->table->kind.is_shared)
		return shared_column_type(r->table, attribute, old, new);
	if (r->table->kind.is_journal && !new->type_is_given &&
		old != NULL &&widens(old->type, attribute->type))
		return journal_column_type(r, attribute->type, new->type);
	if (new->type_is_given ||
		(old != NULL && same_type(attribute->type, old->type)))
		return new->type;
	return attribute->type;
}

/*
 * Whether new column i is here already, and a retype will not alter its values.
 */
static bool
keeps_values(const Reshape *r, int i)
{
	Attribute *attribute =
		old_column(r, i)
			? attribute_find(r->target.relid, old_column(r, i)->name)
			: NULL;

	return attribute != NULL &&
		   widens(attribute->type, final_type(r, i, attribute));
}

bool
identity_survives(const Reshape *r)
{
	if (r->new->key == NIL)
		return !shapes_differ(r);
	foreach_int(i, r->new->key)
	{
		if (!keeps_values(r, i))
			return false;
	}
	return !key_changes(r);
}

/* Either the whole of the new key will do, or the whole of the old identity. */
List *
pairing_columns(const Reshape *r)
{
	List *of_new_key = NIL;
	List *of_old_identity = NIL;
	bool old_identity_is_whole = true;

	for (int i = 0; i < r->new->def->ncolumns; i++)
	{
		const LocalColumn *old = old_column(r, i);
		bool in_new_key = r->new->columns[i].in_key;

		if (old == NULL)
			continue;
		if (in_new_key && !keeps_values(r, i))
			return NIL;
		if (in_new_key)
			of_new_key = lappend_int(of_new_key, i);
		if (!old->in_key && r->old->key != NIL)
			continue;
		if (keeps_values(r, i))
			of_old_identity = lappend_int(of_old_identity, i);
		else
			old_identity_is_whole = false;
	}
	if (of_new_key != NIL &&
		list_length(of_new_key) == list_length(r->new->key))
		return r->old->key ? list_union_int(of_new_key, of_old_identity)
						   : of_new_key;
	if (old_identity_is_whole &&
		list_length(of_old_identity) >= list_length(r->old->key))
		return list_union_int(of_new_key, of_old_identity);
	return NIL;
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
