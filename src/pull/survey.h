/*
 * survey.h
 *		What a reader should hear about its tables before it reads a row.
 */
#ifndef PULL_SURVEY_H
#define PULL_SURVEY_H

#include "pull/log_reader.h"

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

/*
 * These warn of a table that foreign keys change without a trace in the log,
 * and return whether they did.  The server is asked only if no TableDef is
 * known.
 */
extern bool warn_of_cascades(Source *source, const TableDef *table);
extern bool warn_of_any_cascades(const Selection *selection, List *known);

#endif
