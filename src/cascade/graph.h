/*
 * graph.h
 *		The foreign keys with an action that lead to a subscription's tables.
 */
#ifndef CASCADE_GRAPH_H
#define CASCADE_GRAPH_H

#include "cascade/link.h"

typedef struct LinkGraph LinkGraph;

/* Lives in the current memory context. */
extern LinkGraph *graph_create(TableSet *tables, WriterSet *writers);

/* See cascades_refresh() and cascades_have_ancestor(). */
extern bool graph_refresh(LinkGraph *graph, const Position *at);
extern bool graph_has_ancestor(const LinkGraph *graph, TableName name);

/* The Links that have this parent.  Valid until the next refresh. */
extern List *graph_links_from(const LinkGraph *graph, TableName parent);

/*
 * Brings the link's "onward" and "returned" up to date, before they are used.
 */
extern void graph_find_onward(Link *link);

#endif
