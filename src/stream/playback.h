/*
 * playback.h
 *		From the records of a transaction to its changes.
 */
#ifndef STREAM_PLAYBACK_H
#define STREAM_PLAYBACK_H

#include "stream/records.h"
#include "stream/table_cache.h"

typedef struct Playback Playback;

/* Lives in the current memory context, as its arguments must. */
extern Playback *playback_create(const StreamOptions *options,
								 TableCache *tables, Records *records);

/*
 * Begins with the first record, and will stop at offset "end" of the spool.
 * "start" is the transaction's position.  "file" is where the records were
 * read, which differs from that only for XA.
 */
extern void playback_begin(Playback *playback, const Position *start,
						   const char *file, uint64 end);

/* STREAM_ROW, STREAM_STATEMENT, STREAM_GAP, or at the end STREAM_COMMIT. */
extern StreamItem playback_next(Playback *playback, Change *change);

/* As stream_skip_transaction(). */
extern void playback_skip(Playback *playback);

#endif
