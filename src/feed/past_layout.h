/*
 * past_layout.h
 *		The followed columns of a table, under one of its definitions.
 */
#ifndef FEED_PAST_LAYOUT_H
#define FEED_PAST_LAYOUT_H

#include "feed/lineage.h"
#include "feed/past_rows.h"

typedef struct PastLayout PastLayout;

/*
 * Creates a layout in the current memory context, with copies of all that it
 * needs.  "used" and "name" are as given to lineage_begin().  Returns NULL if
 * the table lacks a followed column.
 */
extern PastLayout *past_layout_create(Source *source, const Lineage *lineage,
									  List *used, TableName name,
									  const StreamTable *table);

/*
 * The table of a PastRow's cells: the used columns, under the reader's names.
 */
extern StreamTable *past_layout_table(PastLayout *layout);

/* Which columns of the source's table are followed, in a new array. */
extern bool *past_layout_wanted(const PastLayout *layout);

/* Whether the change makes a difference to the followed columns. */
extern bool past_layout_is_changed(const PastLayout *layout,
								   const Change *change);

/*
 * Adds a logged change.  Returns NULL, or a column whose value the log lacks.
 */
extern const char *past_layout_add_change(PastLayout *layout, PastRows *rows,
										  const Change *change);

/* Adds a current row, or returns it if it has not changed. */
extern PastRow past_layout_add_current(PastLayout *layout, PastRows *rows,
									   const Cell *cells);

#endif
