/*
 * selection.h
 *		Which tables of which server a reader wants.
 */
#ifndef FEED_SELECTION_H
#define FEED_SELECTION_H

#include "common/patterns.h"
#include "history/history.h"

typedef struct Selection
{
	Source *source;
	Patterns *tables;
	List *options; /* checked */
	bool needs_seq;
	bool needs_gtid;
} Selection;

/* A TableFilter, whose argument is a selection's "tables". */
extern bool is_selected(void *tables, TableName name);

/* Connects, and makes the patterns match names as the server does. */
extern void selection_prepare(const Selection *selection);

/* A schema history of the selected tables, in the current memory context. */
extern SchemaHistory *selection_history(const Selection *selection);

/* The TableNames of the selected tables that exist now. */
extern List *selection_current_tables(const Selection *selection);

#endif
