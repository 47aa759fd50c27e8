/*
 * columns.h
 *		The columns of a foreign table, filled from a feed's items.
 */
#ifndef FDW_COLUMNS_H
#define FDW_COLUMNS_H

#include "executor/tuptable.h"
#include "utils/relcache.h"

#include "feed/feed.h"

typedef struct Columns Columns;

/* Only the columns whose numbers are in "used" are ever filled. */
extern Columns *columns_create(Relation relation, List *used);

/* The MySQL names of all data columns, whether the query uses them or not. */
extern List *columns_declared_names(const Columns *columns);

/* Tells the request what the used columns need. */
extern void columns_fill_request(Columns *columns, FeedRequest *request);

/* Fills an empty slot with the item's old row or its new one. */
extern void columns_store(const Columns *columns, const FeedItem *item,
						  bool old_row, TupleTableSlot *slot);

#endif
