/*
 * snapshot_reader.h
 *		A snapshot of the selected tables, returned as inserts.
 */
#ifndef FEED_SNAPSHOT_READER_H
#define FEED_SNAPSHOT_READER_H

#include "feed/log_reader.h"

typedef struct SnapshotReader SnapshotReader;

/* Returns a palloc'd array that says which of the table's columns to read. */
typedef bool *(*ColumnChooser)(void *arg, const TableDef *table);

/*
 * Opens a reader in the current memory context.  "choose" may be NULL.
 *
 * A snapshot row has seq 0, no table map, and cells in FORMAT_RESULT.  With
 * "exact", its transaction starts and ends at the position that the table's
 * snapshot reflects.  Changes to tables that have been read already are then
 * returned too, between one table and the next.
 */
extern SnapshotReader *snapshot_reader_open(const Selection *selection,
											bool exact, ColumnChooser choose,
											void *arg);

/* The next entry, valid until the next call.  NULL at the end. */
extern const LogEntry *snapshot_reader_next(SnapshotReader *reader);

/* Returns the offset from which the log continues an exact snapshot. */
extern SourceOffset *snapshot_reader_close(SnapshotReader *reader);

#endif
