/*
 * children.c
 *		The tracked tables, by the parents that their foreign keys name.
 *
 * DDL on a table changes its children's definitions too.  This index finds
 * those without a look at every other table.
 */
#include "postgres.h"

#include "lib/ilist.h"

#include "history/internal.h"

typedef struct Parent
{
	TableName name;
	dlist_head references;
} Parent;

/* One for each foreign key of a tracked definition. */
struct ParentReference
{
	dlist_node node;
	Parent *parent;
	const TableDef *child;
};

static Parent *
enter_parent(SchemaHistory *history, TableName name)
{
	MemoryContext old = MemoryContextSwitchTo(history->context);
	Parent *parent;
	bool found;

	if (history->parents == NULL)
		history->parents =
			table_hash_create("mysql_cdc parents", sizeof(Parent));
	parent = hash_search(history->parents, &name, HASH_ENTER, &found);
	if (!found)
	{
		parent->name = table_name_copy(name);
		dlist_init(&parent->references);
	}
	MemoryContextSwitchTo(old);
	return parent;
}

void
children_add(SchemaHistory *history, TrackedTable *tracked)
{
	const TableDef *table = tracked->table;

	if (table == NULL || table->nforeign_keys == 0)
		return;
	tracked->references = MemoryContextAlloc(
		tracked->context, table->nforeign_keys * sizeof(ParentReference));
	for (int i = 0; i < table->nforeign_keys; i++)
	{
		ParentReference *reference = &tracked->references[i];

		reference->parent =
			enter_parent(history, table->foreign_keys[i].parent);
		reference->child = table;
		dlist_push_tail(&reference->parent->references, &reference->node);
	}
}

void
children_remove(SchemaHistory *history, const TrackedTable *tracked)
{
	for (int i = 0; tracked->references && i < tracked->table->nforeign_keys;
		 i++)
	{
		Parent *parent = tracked->references[i].parent;
		TableName name = parent->name;

		dlist_delete(&tracked->references[i].node);
		if (!dlist_is_empty(&parent->references))
			continue;
		hash_search(history->parents, &name, HASH_REMOVE, NULL);
		table_name_free(name);
	}
}

/* A list of TableDefs, which outlives their replacement. */
List *
children_of(SchemaHistory *history, TableName name)
{
	Parent *parent = history->parents
						 ? hash_search(history->parents, &name, HASH_FIND, NULL)
						 : NULL;
	List *children = NIL;
	dlist_iter iterator;

	if (parent == NULL)
		return NIL;
	dlist_foreach(iterator, &parent->references)
	{
		const TableDef *child =
			dlist_container(ParentReference, node, iterator.cur)->child;

		/* The references of one child are next to each other. */
		if (children == NIL || llast(children) != child)
			children = lappend(children, unconstify(TableDef *, child));
	}
	return children;
}
