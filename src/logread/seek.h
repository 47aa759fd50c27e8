/*
 * seek.h
 *		Finding the boundary that goes with a byte, a GTID set or a time.
 *
 * Each result is in the current memory context.
 */
#ifndef LOGREAD_SEEK_H
#define LOGREAD_SEEK_H

#include "datatype/timestamp.h"

#include "logread/boundary.h"

extern Boundary seek_file_start(LogSource *source, const RetainedLog *log,
								int file);
extern Boundary seek_end(LogSource *source);

/*
 * The byte itself if it is a boundary.  Otherwise, the start of the first
 * transaction with a change that ends after it.  The byte must be in the log.
 */
extern Boundary seek_byte(LogSource *source, const Position *byte);

/* Before the first transaction not in the set; an error if that is purged. */
extern Boundary seek_gtids(LogSource *source, const RetainedLog *log,
						   GtidSet *done, bool after_failover);

/* Before the first transaction that may have committed at or after the time. */
extern Boundary seek_time(LogSource *source, const RetainedLog *log,
						  TimestampTz time);

#endif
