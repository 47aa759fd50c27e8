/*
 * key_range.h
 *		MySQL's SQL for a range of a table's key.
 */
#ifndef SNAPSHOT_KEY_RANGE_H
#define SNAPSHOT_KEY_RANGE_H

#include "client/source.h"
#include "nodes/pg_list.h"
#include "schema/table.h"

/* The rows after one key and up to another; NIL leaves that side open. */
typedef struct KeyRange
{
	List *after; /* SQL literals, one a key part */
	List *upto;
	const char *condition; /* SQL that starts with AND, or NULL */
} KeyRange;

/* Whether the table's key can be cut into ranges. */
extern bool key_range_possible(const TableDef *table);

/* A query on the range.  It ends in a WHERE clause, to which AND can add. */
extern char *range_select(const TableDef *table, const char *select_list,
						  const KeyRange *range);

/* A query for the key of the range's nth row, and its result as literals. */
extern char *range_bound_query(const TableDef *table, const KeyRange *range,
							   int64 rows);
extern List *key_literals(const TableDef *table, const Cell *row);

/* Runs such a query.  Gives 0 or MySQL's error; no row leaves "bound" NIL. */
extern int range_find_bound(Connection *connection, const char *query,
							const TableDef *table, List **bound);

/*
 * Asks the server whether it finds the range by an index.  If not, each range
 * would cost a scan of the table, so the rest is better read at once.
 */
extern bool range_uses_index(Connection *connection, const TableDef *table,
							 const KeyRange *range);

/* A query that takes the locks of a read, and reads no row. */
extern char *table_open_query(const TableDef *table);

#endif
