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

/* The same for DDL that changed a table's rows, by the option on_ddl. */
extern void report_unlogged_ddl(const Selection *selection,
								const LogEntry *entry,
								const TableChange *change, int default_level,
								bool quiet);

/* Raises the error of on_cascade 'error'. */
extern void reject_cascade(const LogEntry *entry) __attribute__((noreturn));

/* Raises an error if the server keeps a selected database out of its log. */
extern void check_log_filters(const Selection *selection);

#endif
