/*
 * validate.h
 *		Checking the names of tables and columns before a row is read.
 */
#ifndef FEED_VALIDATE_H
#define FEED_VALIDATE_H

#include "feed/log_reader.h"

/*
 * Raises an error for a table that is selected by name, or one of "columns",
 * that neither exists now nor did at any point from the start on.  The names
 * in "known", a list of TableDefs from before the start, are accepted too.
 * Warns of a wildcard pattern that matches no table.
 */
extern void validate_names(const Selection *selection, const Start *start,
						   List *columns, List *known);

/* The names in the lists of columns.  For an old start, it only warns. */
extern void validate_column_lists(const Selection *selection,
								  const Start *start);

#endif
