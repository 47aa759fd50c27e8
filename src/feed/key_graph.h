/*
 * key_graph.h
 *		The tables whose foreign key actions can reach the selected ones.
 */
#ifndef FEED_KEY_GRAPH_H
#define FEED_KEY_GRAPH_H

#include "feed/selection.h"

typedef struct KeyGraph KeyGraph;

/*
 * Creates an empty graph in the current memory context, with the schema history
 * that it works from.  Without "with_parents" it never adds a parent.
 */
extern KeyGraph *key_graph_create(const Selection *selection,
								  bool with_parents);
extern SchemaHistory *key_graph_history(const KeyGraph *graph);

/*
 * Starts from a slot's stored TableDefs.  They cover all selected tables, so
 * key_graph_start() will not have to ask the server.
 */
extern void key_graph_seed(KeyGraph *graph, List *definitions);

/* Finds the foreign keys at the reader's start.  Later calls do nothing. */
extern void key_graph_start(KeyGraph *graph, const Position *at);

/* Looks up a selected table, and adds its parents and theirs. */
extern void key_graph_add_table(KeyGraph *graph, TableName name,
								const Position *at);

/* Takes in what a statement did to the tables. */
extern void key_graph_follow(KeyGraph *graph, const StatementOutcome *statement,
							 const Position *at);

/* How many parents the graph has.  The number never falls. */
extern int key_graph_parent_count(const KeyGraph *graph);
extern bool key_graph_is_parent(const KeyGraph *graph, TableName name);

/* The TableDefs that may refer to the table, valid until the next statement. */
extern List *key_graph_children(KeyGraph *graph, TableName parent,
								const Position *at);

#endif
