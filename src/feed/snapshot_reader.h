/*
 * snapshot_reader.h
 *		A snapshot of the selected tables, returned as inserts.
 */
#ifndef FEED_SNAPSHOT_READER_H
#define FEED_SNAPSHOT_READER_H

#include "feed/slot.h"

typedef struct SnapshotReader SnapshotReader;

typedef struct SnapshotRequest
{
	const Selection *selection;
	KeyGraph *graph;
	Slot *slot; /* whose snapshot this begins or continues, or NULL */

	/*
	 * A row's transaction starts and ends at the position that its table's
	 * snapshot reflects.  Changes to tables that have been read already are
	 * returned too, between one table and the next.
	 */
	bool exact;

	bool all_columns;
	List *columns; /* otherwise, the names of those to read */
} SnapshotRequest;

/*
 * Opens a reader in the current memory context.  A snapshot row has a negative
 * seq, no table map, and cells in FORMAT_RESULT.
 */
extern SnapshotReader *snapshot_reader_open(const SnapshotRequest *request);

/* The position at which this reader began or resumed the snapshot. */
extern const Position *snapshot_reader_began(const SnapshotReader *reader);

/* The next entry, valid until the next call.  NULL at the end. */
extern const LogEntry *snapshot_reader_next(SnapshotReader *reader);

/* Ends a slot's batch after the last row, or after the last transaction. */
extern void snapshot_reader_stop(SnapshotReader *reader);

/*
 * Returns the offset from which the log continues an exact snapshot.  Leaves
 * the progress in the slot, and stores the rows that its next read will need.
 */
extern SourceOffset *snapshot_reader_close(SnapshotReader *reader);

#endif
