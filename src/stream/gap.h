/*
 * gap.h
 *		Recognizes rows events that do not show all that they stand for.
 */
#ifndef STREAM_GAP_H
#define STREAM_GAP_H

#include "stream/table_cache.h"

/*
 * For two tables that one statement maps: whether "other" is a MyISAM table
 * with the columns of "written", the table that the rows are logged for.
 */
extern bool may_be_merge_part(SchemaHistory *history, const TableMap *written,
							  const TableMap *other, const Position *at);

/* Also true for a table that the account cannot see. */
extern bool may_be_merge(SchemaHistory *history, const TableMap *map,
						 const Position *at);

/*
 * Whether an update may be a REPLACE that has reset the columns that its after
 * image lacks.  "annotation" is the start of the statement, or empty.
 */
extern bool may_be_partial_replace(const StreamTable *table, const Cell *after,
								   const char *annotation);

#endif
