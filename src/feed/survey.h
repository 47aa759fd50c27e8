/*
 * survey.h
 *		Checking the names of tables and columns before a row is read.
 */
#ifndef FEED_SURVEY_H
#define FEED_SURVEY_H

#include "feed/log_reader.h"

/*
 * Raises unless each table that is selected by name exists, or did at some
 * point from the start on.
 */
extern void survey_tables(const Selection *selection, const Start *start);

/*
 * The same, and for each of the column names too.  "known" holds TableDefs from
 * before the start that count as well.
 */
extern void survey_columns(const Selection *selection, const Start *start,
						   List *columns, List *known);

#endif
