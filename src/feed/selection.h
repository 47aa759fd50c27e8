/*
 * selection.h
 *		Which tables of which server a reader wants.
 */
#ifndef FEED_SELECTION_H
#define FEED_SELECTION_H

#include "common/patterns.h"
#include "feed/column_lists.h"

typedef struct Selection
{
	Source *source;
	Patterns *tables;
	List *options;		  /* checked */
	ColumnLists *columns; /* NULL if it reads them all */
	bool needs_seq;
	bool needs_gtid;
	bool needs_query;
	bool numbers_unknown; /* on_unknown_columns, for a reader that can */
	bool uses_outlines;	  /* see history_use_outlines() */
	bool returns_gaps;	  /* as entries, instead of reporting them */

	/* As in StreamOptions. */
	const TimestampTz *until;
	const char *read_ahead_key;
	bool in_batches;
} Selection;

/* Connects, and makes the patterns match names as the server does. */
extern void selection_prepare(const Selection *selection);

/* The TableNames of the selected tables that exist now. */
extern List *selection_current_tables(const Selection *selection);

#endif
