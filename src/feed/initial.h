/*
 * initial.h
 *		The present rows of the selected tables, as inserts.
 */
#ifndef FEED_INITIAL_H
#define FEED_INITIAL_H

#include "feed/log_reader.h"

typedef struct InitialRead InitialRead;

/* Which of the table's columns are used, palloc'd. */
typedef bool *(*ColumnChooser)(void *arg, const TableDef *table);

/*
 * A present row has seq 0, no table map and cells in FORMAT_RESULT.  With
 * "exact", its transaction starts and ends at the place in the log where the
 * row held, and the changes to tables that are read already come in between
 * the tables.  "choose" may be NULL.  Lives in the current memory context.
 */
extern InitialRead *initial_open(const Selection *selection, bool exact,
								 ColumnChooser choose, void *arg);

/* Valid until the next call; NULL at the end. */
extern const LogEntry *initial_next(InitialRead *initial);

/* Returns where the changes begin that an exact read lacks. */
extern SourceOffset *initial_close(InitialRead *initial);

#endif
