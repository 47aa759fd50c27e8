/*
 * cascades.c
 *		The foreign key actions that a parent's logged row implies.
 *
 * The children of the logged row are those whose key has the row's old values.
 * Their own children can be named in the same way only if they refer to exactly
 * that key.  Otherwise all that is known is that some may have changed.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "common/compat.h"
#include "feed/cascades.h"

/*
 * The parents at one level: the logged row, or the rows that a cascade changed.
 */
typedef struct Parents
{
	const TableDef *table;
	const Change *logged;
	const Cascade *cascade; /* NULL for the logged row */
} Parents;

/*
 * Returns whether the parents' column may have changed.  Sets *source to the
 * column of the logged row that has its old value, or to -1.
 */
static bool
describe_column(const Parents *parents, int column, int *source)
{
	const Change *logged = parents->logged;
	const Cascade *cascade = parents->cascade;

	*source = -1;
	if (column < 0)
		return true;
	if (cascade == NULL)
	{
		if (logged->before[column].state != CELL_ABSENT)
			*source = column;
		return logged->after != NULL &&
			   logged->after[column].state != CELL_ABSENT &&
			   !same_cell(&logged->before[column], &logged->after[column]);
	}
	for (int i = 0; i < cascade->key->ncolumns; i++)
	{
		if (cascade->key->columns[i] != column)
			continue;
		if (cascade->sources != NULL)
			*source = cascade->sources[i];
		return cascade->changed[i];
	}
	return false;
}

/*
 * What the child's key does about the change to the parents; NULL if nothing.
 */
static Cascade *
apply_key(const Parents *parents, const TableDef *child,
		  const ForeignKeyDef *key)
{
	const Cascade *above = parents->cascade;
	bool deleted = above ? above->deletes : parents->logged->after == NULL;
	ForeignAction action = deleted ? key->on_delete : key->on_update;
	bool is_named = above == NULL || above->key->ncolumns == key->ncolumns;
	bool acts = deleted;
	Cascade *cascade;
	int *sources;
	bool *changed;

	if (action == ACTION_RESTRICT ||
		!table_name_equal(key->parent, parents->table->name))
		return NULL;
	sources = palloc(key->ncolumns * sizeof(int));
	changed = palloc(key->ncolumns * sizeof(bool));
	for (int i = 0; i < key->ncolumns; i++)
	{
		changed[i] = describe_column(
			parents, referenced_column(key, i, parents->table), &sources[i]);
		acts |= changed[i];
		changed[i] |= action == ACTION_SET_NULL;
		is_named &= sources[i] >= 0;

		/* No row refers to a NULL. */
		if (sources[i] >= 0 &&
			parents->logged->before[sources[i]].state == CELL_NULL)
			return NULL;
	}
	if (!acts)
		return NULL;

	cascade = palloc(sizeof(Cascade));
	*cascade = (Cascade){.child = child,
						 .key = key,
						 .deletes = deleted && action == ACTION_CASCADE,
						 .sets_null = action == ACTION_SET_NULL ||
									  (is_named && above && above->sets_null),
						 .sources = is_named ? sources : NULL,
						 .changed = changed};
	return cascade;
}

static bool
is_known(List *cascades, const Cascade *cascade)
{
	int count = cascade->key->ncolumns;

	foreach_ptr(Cascade, known, cascades)
		if (known->key == cascade->key && known->deletes == cascade->deletes &&
			known->sets_null == cascade->sets_null &&
			memcmp(known->changed, cascade->changed, count * sizeof(bool)) ==
				0 &&
			(known->sources && cascade->sources
				 ? memcmp(known->sources, cascade->sources,
						  count * sizeof(int)) == 0
				 : known->sources == cascade->sources))
			return true;
	return false;
}

static List *
add_cascades(List *cascades, KeyGraph *graph, const Parents *parents,
			 const Position *at)
{
	foreach_ptr(TableDef, child,
				key_graph_children(graph, parents->table->name, at))
		for (int i = 0; i < child->nforeign_keys; i++)
		{
			Cascade *cascade =
				apply_key(parents, child, &child->foreign_keys[i]);

			/* Leaving out repeats also ends the walk in a cycle of keys. */
			if (cascade != NULL && !is_known(cascades, cascade))
				cascades = lappend(cascades, cascade);
		}
	return cascades;
}

List *
cascades_of_row(KeyGraph *graph, const Change *change, const Position *at)
{
	List *cascades;

	Assert(change->before != NULL);
	cascades = add_cascades(NIL, graph,
							&(Parents){change->table->def, change, NULL}, at);
	for (int i = 0; i < list_length(cascades); i++)
	{
		const Cascade *cascade = list_nth(cascades, i);

		CHECK_FOR_INTERRUPTS();
		cascades = add_cascades(
			cascades, graph, &(Parents){cascade->child, change, cascade}, at);
	}
	return cascades;
}

const Cell *
cascade_cell(const Cascade *cascade, const Change *change, int column, bool old)
{
	int source = cascade->sources[column];

	Assert(old || !(cascade->deletes || cascade->sets_null));
	return old || change->after[source].state == CELL_ABSENT
			   ? &change->before[source]
			   : &change->after[source];
}
