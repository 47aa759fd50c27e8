/*
 * row_filter.h
 *		The text of a table's row filter, or of a column's transform.
 */
#ifndef COMMON_ROW_FILTER_H
#define COMMON_ROW_FILTER_H

#include "nodes/pg_list.h"

/* The raw parse tree of a filter, which must be one expression. */
extern Node *row_filter_parse(const char *filter);

/* The same for a transform.  The functions below take either. */
extern Node *row_transform_parse(const char *transform);

/* The names of the columns that it reads.  NULL reads none. */
extern List *row_filter_columns(const char *filter);

/*
 * The filter with other column names, from a list of old and new ones in pairs.
 * No column is qualified by a table's name, so that it holds for any table.
 */
extern const char *row_filter_rename(const char *filter, List *names);

#endif
