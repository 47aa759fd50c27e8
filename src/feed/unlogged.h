/*
 * unlogged.h
 *		Reporting changes whose rows are not in the log.
 */
#ifndef FEED_UNLOGGED_H
#define FEED_UNLOGGED_H

#include "feed/log_reader.h"

/*
 * Reports a write that was logged as a statement: as an error or a warning, by
 * the option on_statement.  "quiet" suppresses the warning.
 */
extern void report_statement_write(const Selection *selection,
								   const LogEntry *entry, bool quiet);

/* Warns if that part of the entry's DDL changed rows, or moved a table. */
extern void warn_of_hidden_rows(const Selection *selection,
								const LogEntry *entry,
								const TableChange *change);

/*
 * These warn of a table that foreign keys change without a trace in the log,
 * and return whether they did.  The server is asked only if no TableDef is
 * known.
 */
extern bool warn_of_cascades(Source *source, const TableDef *table);
extern bool warn_of_any_cascades(const Selection *selection, List *known);

/* Warns once if the server keeps a selected database out of its log. */
extern void warn_of_log_filters(const Selection *selection);

#endif
