/*
 * read_ahead.h
 *		Events that a session keeps between the reads of one slot.
 */
#ifndef LOGREAD_READ_AHEAD_H
#define LOGREAD_READ_AHEAD_H

#include "logread/same_log.h"

typedef struct ReadAhead ReadAhead;

/*
 * Begins to read from a stored offset to the current end of the log, with the
 * events that the last reader of that key has left.  Lives in a child of the
 * current memory context.  "in_batches" says that the read may stop early.
 *
 * Returns NULL unless the offset is plainly in the source's log.  The caller
 * must then start in the ordinary way, which reports what is wrong.
 */
extern ReadAhead *read_ahead_open(LogSource *source, const char *key,
								  const SourceOffset *offset, bool in_batches);

/* As events_next(). */
extern const LogEvent *read_ahead_next(ReadAhead *reader);

/* Leaves the events to the session. */
extern void read_ahead_close(ReadAhead *reader);

#endif
