/*
 * cascades.h
 *		The foreign key actions that a parent's logged row implies.
 */
#ifndef FEED_CASCADES_H
#define FEED_CASCADES_H

#include "feed/key_graph.h"
#include "stream/stream.h"

/*
 * One key's action on the rows of one table.  There may have been no such rows.
 */
typedef struct Cascade
{
	const TableDef *child;
	const ForeignKeyDef *key; /* NULL if the log no longer shows the key */
	bool deletes;
	bool sets_null;

	/*
	 * For each column of the key, the column of the logged row that holds its
	 * value.  NULL if the logged row does not tell which rows are affected.
	 */
	const int *sources;
	const bool *changed; /* by column of the key, unless it deletes */
} Cascade;

/*
 * The Cascades that a logged update or delete sets off, at any depth, in the
 * current memory context.  They include those on unselected parents.
 */
extern List *cascades_of_row(KeyGraph *graph, const Change *change,
							 const Position *at);

/* The old or new value of the key's column, for a cascade that has sources. */
extern const Cell *cascade_cell(const Cascade *cascade, const Change *change,
								int column, bool old);

#endif
