/*
 * graph.c
 *		The foreign keys with an action that lead to a subscription's tables.
 *
 * A link belongs to its child, and is made again only when that table has been
 * noted as changed.  So DDL on one table, or its copy, costs the same however
 * many tables there are, and the other links keep what they have collected.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "cascade/graph.h"
#include "common/glue.h"

/* A table that is a parent, a child, or both. */
typedef struct LinkNode
{
	TableName name;
	List *down; /* the Links whose parent it is */

	List *up;			   /* the Links whose child it is */
	MemoryContext context; /* of those; NULL if there are none */

	bool is_ancestor; /* it is or was a parent, and the patterns leave it out */
	bool is_followed; /* its keys have been looked up, as an ancestor's */
} LinkNode;

struct LinkGraph
{
	MemoryContext context;
	TableSet *tables;
	WriterSet *writers;
	HTAB *nodes;
	bool has_new_ancestor;
};

LinkGraph *
graph_create(TableSet *tables, WriterSet *writers)
{
	LinkGraph *graph = palloc(sizeof(LinkGraph));

	*graph = (LinkGraph){
		.context = CurrentMemoryContext,
		.tables = tables,
		.writers = writers,
		.nodes = table_hash_create("mysql_cdc links", sizeof(LinkNode))};
	return graph;
}

static LinkNode *
find_node(const LinkGraph *graph, TableName name)
{
	return hash_search(graph->nodes, &name, HASH_FIND, NULL);
}

static LinkNode *
enter_node(LinkGraph *graph, TableName name)
{
	LinkNode *node = find_node(graph, name);

	if (node == NULL)
	{
		MemoryContext old = MemoryContextSwitchTo(graph->context);

		name = table_name_copy(name);
		node = hash_search(graph->nodes, &name, HASH_ENTER, NULL);
		*node = (LinkNode){.name = name};
		MemoryContextSwitchTo(old);
	}
	return node;
}

/* An ancestor stays, since the schema history goes on following it. */
static void
remove_if_unused(LinkGraph *graph, LinkNode *node)
{
	TableName name = node->name;

	if (node->down != NIL || node->up != NIL || node->is_ancestor)
		return;
	hash_search(graph->nodes, &name, HASH_REMOVE, NULL);
	table_name_free(name);
}

bool
graph_has_ancestor(const LinkGraph *graph, TableName name)
{
	LinkNode *node = find_node(graph, name);

	return node != NULL && node->is_ancestor;
}

List *
graph_links_from(const LinkGraph *graph, TableName parent)
{
	LinkNode *node = find_node(graph, parent);

	return node ? node->down : NIL;
}

/* Whether it is an ancestor that actions still pass through. */
static bool
is_needed_ancestor(const LinkNode *node)
{
	return node != NULL && node->is_ancestor && node->down != NIL;
}

/* After a parent has gained or lost a link. */
static void
review_parent(LinkGraph *graph, TableName name)
{
	LinkNode *node = find_node(graph, name);

	if (node == NULL)
		return;
	foreach_ptr(Link, link, node->up)
		link->knows_onward = false;
	if (node->is_followed != is_needed_ancestor(node))
		tables_note_change(graph->tables, name);
	remove_if_unused(graph, node);
}

static void
add_link(LinkGraph *graph, LinkNode *node, const TableDef *child,
		 const ForeignKeyDef *key)
{
	LinkNode *parent = enter_node(graph, key->parent);
	MemoryContext old = MemoryContextSwitchTo(node->context);
	Link *link = palloc(sizeof(Link));

	*link = (Link){.context = node->context,
				   .writers = graph->writers,
				   .child = child,
				   .key = key,
				   .table = tables_find(graph->tables, child->name),
				   .node = node};
	node->up = lappend(node->up, link);
	MemoryContextSwitchTo(graph->context);
	parent->down = lappend(parent->down, link);
	MemoryContextSwitchTo(old);

	if (!parent->is_ancestor && !tables_cover(graph->tables, key->parent))
		graph->has_new_ancestor = parent->is_ancestor = true;
}

static void
add_links(LinkGraph *graph, const TableDef *def)
{
	LinkNode *node = NULL;

	for (int i = 0; def != NULL && i < def->nforeign_keys; i++)
	{
		if (!key_has_action(&def->foreign_keys[i]))
			continue;
		if (node == NULL)
		{
			node = enter_node(graph, def->name);
			node->context = AllocSetContextCreate(
				graph->context, "mysql_cdc links", ALLOCSET_SMALL_SIZES);
			def = table_copy(context_arena(node->context), def);
		}
		add_link(graph, node, def, &def->foreign_keys[i]);
	}
}

/* Makes the links of one child anew, or just removes them if it is gone. */
static void
relink(LinkGraph *graph, TableName name, const Position *at)
{
	SyncTable *table = tables_find(graph->tables, name);
	LinkNode *node = find_node(graph, name);
	LinkNode old = node ? *node : (LinkNode){0};

	if (table != NULL)
		table->observers = NIL;
	foreach_ptr(Link, link, old.up)
	{
		LinkNode *parent = find_node(graph, link->key->parent);

		parent->down = list_delete_ptr(parent->down, link);
		link_free_plans(link);
	}
	if (node != NULL)
	{
		node->up = NIL;
		node->context = NULL;
		node->is_followed = is_needed_ancestor(node);
	}
	if (table != NULL || is_needed_ancestor(node))
		add_links(graph,
				  history_lookup(graph->writers->history, name, at, NULL));

	foreach_ptr(Link, link, old.up)
		review_parent(graph, link->key->parent);
	if (old.context != NULL)
		MemoryContextDelete(old.context);
	if ((node = find_node(graph, name)) == NULL)
		return;
	foreach_ptr(Link, link, node->up)
		review_parent(graph, link->key->parent);
	remove_if_unused(graph, node);
}

bool
graph_refresh(LinkGraph *graph, const Position *at)
{
	List *names;

	graph->has_new_ancestor = false;

	/* Each round may note ancestors for the next. */
	while ((names = tables_take_changes(graph->tables)) != NIL)
	{
		foreach_ptr(TableName, name, names)
		{
			CHECK_FOR_INTERRUPTS();
			relink(graph, *name, at);
			table_name_free(*name);
		}
		list_free_deep(names);
	}
	return graph->has_new_ancestor;
}

void
graph_find_onward(Link *link)
{
	MemoryContext old;

	if (link->knows_onward)
		return;
	old = MemoryContextSwitchTo(link->context);
	link->onward = link->node->down;
	list_free(link->returned);
	link->returned = NIL;
	foreach_ptr(Link, next, link->onward)
	{
		for (int i = 0; i < next->key->ncolumns; i++)
		{
			int column = referenced_column(next->key, i, link->child);

			if (column >= 0)
				link->returned = list_append_unique_int(link->returned, column);
		}
	}
	MemoryContextSwitchTo(old);
	link_free_plans(link);
	link->knows_onward = true;
}
