/*
 * key_graph.c
 *		The tables whose foreign key actions can reach the selected ones.
 *
 * Most servers log only the parent's row of a foreign key action.  To notice
 * one, a reader must read the parents of its tables too, and theirs in turn, as
 * they were at each point of the log.
 *
 * An edge holds only names.  The keys themselves come from the schema history
 * when they are needed, so an edge that DDL has made obsolete does no harm.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "common/compat.h"
#include "common/glue.h"
#include "common/table_hash.h"
#include "feed/key_graph.h"

/* A parent, or an unselected table whose definition a slot has stored. */
typedef struct GraphNode
{
	TableName name;
	bool is_parent;
	List *children; /* TableNames */
} GraphNode;

/* Says that a parent's list has the child, without a search of that list. */
typedef struct Edge
{
	const GraphNode *parent;
	const TableName *child; /* in "child_names" */
} Edge;

struct KeyGraph
{
	MemoryContext context;
	const Selection *selection;
	SchemaHistory *history;
	bool with_parents;
	HTAB *nodes;
	HTAB *child_names;
	HTAB *edges;
	int parent_count;
	bool started;
	bool seeded;
	List *seeds;
};

static GraphNode *
find_node(const KeyGraph *graph, TableName name)
{
	return hash_search(graph->nodes, &name, HASH_FIND, NULL);
}

static GraphNode *
enter_node(KeyGraph *graph, TableName name)
{
	GraphNode *node = find_node(graph, name);

	if (node == NULL)
	{
		MemoryContext old = MemoryContextSwitchTo(graph->context);

		name = table_name_copy(name);
		node = hash_search(graph->nodes, &name, HASH_ENTER, NULL);
		*node = (GraphNode){.name = name};
		MemoryContextSwitchTo(old);
	}
	return node;
}

static bool
is_followed(void *arg, TableName name)
{
	KeyGraph *graph = arg;

	return patterns_match(graph->selection->tables, name) ||
		   find_node(graph, name) != NULL;
}

KeyGraph *
key_graph_create(const Selection *selection, bool with_parents)
{
	KeyGraph *graph = palloc0(sizeof(KeyGraph));

	graph->context = CurrentMemoryContext;
	graph->selection = selection;
	graph->with_parents = with_parents;
	graph->nodes = table_hash_create("mysql_cdc parents", sizeof(GraphNode));
	graph->child_names =
		table_hash_create("mysql_cdc children", sizeof(TableName));
	graph->edges = hash_create("mysql_cdc edges", 16,
							   &(HASHCTL){.keysize = sizeof(Edge),
										  .entrysize = sizeof(Edge),
										  .hcxt = graph->context},
							   HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	graph->history = history_create(selection->source, selection->options,
									is_followed, graph);
	if (selection->numbers_unknown)
		history_number_unknown(graph->history);
	if (selection->uses_outlines)
		history_use_outlines(graph->history);
	return graph;
}

SchemaHistory *
key_graph_history(const KeyGraph *graph)
{
	return graph->history;
}

void
key_graph_seed(KeyGraph *graph, List *definitions)
{
	Assert(!graph->started);
	graph->seeded = true;
	graph->seeds = definitions;
	foreach_ptr(TableDef, table, definitions)
	{
		history_seed(graph->history, table);

		/* Follow a former parent too, or its stored definition goes stale. */
		if (!patterns_match(graph->selection->tables, table->name))
			enter_node(graph, table->name);
	}
}

static void
add_child(KeyGraph *graph, GraphNode *parent, TableName name)
{
	MemoryContext old = MemoryContextSwitchTo(graph->context);
	TableName *child = hash_search(graph->child_names, &name, HASH_FIND, NULL);
	bool found;

	if (child == NULL)
	{
		name = table_name_copy(name);
		child = hash_search(graph->child_names, &name, HASH_ENTER, NULL);
	}
	hash_search(graph->edges, &(Edge){parent, child}, HASH_ENTER, &found);
	if (!found)
		parent->children = lappend(parent->children, child);
	MemoryContextSwitchTo(old);
}

static void
name_parent(void *node)
{
	errcontext(
		"looking up parent table %s, which the option on_cascade 'ignore' would skip",
		table_name_label(((GraphNode *) node)->name));
}

static void
add_parent(KeyGraph *graph, GraphNode *parent, const Position *at)
{
	ErrorContextCallback callback = {error_context_stack, name_parent, parent};

	parent->is_parent = true;
	graph->parent_count++;
	error_context_stack = &callback;
	key_graph_add_table(graph, parent->name, at);
	error_context_stack = callback.previous;
}

void
key_graph_add_table(KeyGraph *graph, TableName name, const Position *at)
{
	const TableDef *table = history_lookup(graph->history, name, at, NULL);

	check_stack_depth();
	for (int i = 0; graph->with_parents && table && i < table->nforeign_keys;
		 i++)
	{
		const ForeignKeyDef *key = &table->foreign_keys[i];
		GraphNode *parent;

		if (key->on_delete == ACTION_RESTRICT &&
			key->on_update == ACTION_RESTRICT)
			continue;
		parent = enter_node(graph, key->parent);
		add_child(graph, parent, table->name);
		if (!parent->is_parent)
			add_parent(graph, parent, at);
	}
}

/*
 * The selected tables that have a foreign key now.  This cannot leave out the
 * keys without an action: MariaDB shows those only in SHOW CREATE TABLE.
 */
static List *
current_children(const Selection *selection)
{
	Connection *connection = source_connection(selection->source);
	List *names = NIL;
	const Cell *row;

	connection_query(connection,
					 "SELECT DISTINCT CAST(table_schema AS BINARY), "
					 "CAST(table_name AS BINARY) "
					 "FROM information_schema.key_column_usage "
					 "WHERE referenced_table_name IS NOT NULL "
					 "AND table_schema NOT IN ('mysql', 'sys', "
					 "'information_schema', 'performance_schema')");
	while ((row = connection_fetch(connection, 2)) != NULL)
	{
		TableName *name = palloc(sizeof(TableName));

		name->database = cell_to_string(&row[0]);
		name->table = cell_to_string(&row[1]);
		if (patterns_match(selection->tables, *name))
			names = lappend(names, name);
	}
	return names;
}

/*
 * The selected tables that may have had a foreign key at the position: those
 * that have one now, and those that DDL has changed since.
 */
static List *
possible_children(KeyGraph *graph, const Position *at)
{
	const Selection *selection = graph->selection;
	List *names;

	if (!patterns_have_wildcards(selection->tables))
		return patterns_exact_names(selection->tables);
	if (!source_has_server(selection->source))
		return history_list_tables(graph->history, at);

	/* In this order, so that a key that is dropped meanwhile is not missed. */
	names = graph->with_parents ? current_children(selection) : NIL;
	return list_concat(names,
					   history_tables_with_later_ddl(graph->history, at));
}

void
key_graph_start(KeyGraph *graph, const Position *at)
{
	if (graph->started)
		return;
	graph->started = true;
	if (!graph->seeded)
		foreach_ptr(TableName, name, possible_children(graph, at))
			key_graph_add_table(graph, *name, at);
	foreach_ptr(TableDef, table, graph->seeds)
		if (patterns_match(graph->selection->tables, table->name))
			key_graph_add_table(graph, table->name, at);
}

void
key_graph_follow(KeyGraph *graph, const StatementOutcome *statement,
				 const Position *at)
{
	foreach_ptr(TableChange, change, statement->changes)
	{
		bool renamed = change->kind == TABLE_RENAMED;
		TableName name = renamed ? change->new_name : change->name;
		GraphNode *node = find_node(graph, change->name);

		/* The children's keys now refer to the new name. */
		if (renamed && node != NULL)
			foreach_ptr(TableName, child, list_copy(node->children))
				key_graph_add_table(graph, *child, at);

		if (change->kind != TABLE_DROPPED &&
			(patterns_match(graph->selection->tables, name) ||
			 key_graph_is_parent(graph, name)))
			key_graph_add_table(graph, name, at);
	}
}

int
key_graph_parent_count(const KeyGraph *graph)
{
	return graph->parent_count;
}

bool
key_graph_is_parent(const KeyGraph *graph, TableName name)
{
	GraphNode *node = graph->parent_count > 0 ? find_node(graph, name) : NULL;

	return node != NULL && node->is_parent;
}

List *
key_graph_children(KeyGraph *graph, TableName parent, const Position *at)
{
	GraphNode *node = find_node(graph, parent);
	List *children = NIL;
	ListCell *cell;

	if (node == NULL)
		return NIL;
	foreach(cell, node->children)
	{
		const TableDef *child = history_lookup(
			graph->history, *(TableName *) lfirst(cell), at, NULL);

		/* Forget a child that is gone, since looking for it again is slow. */
		if (child == NULL)
		{
			hash_search(graph->edges, &(Edge){node, lfirst(cell)}, HASH_REMOVE,
						NULL);
			node->children = foreach_delete_current(node->children, cell);
		}
		else
			children = lappend(children, unconstify(TableDef *, child));
	}
	return children;
}
