/*
 * same_log.h
 *		Whether a source still has the log that an offset was taken from.
 */
#ifndef LOGREAD_SAME_LOG_H
#define LOGREAD_SAME_LOG_H

#include "codec/offset.h"
#include "logread/events.h"

typedef enum LogMatch
{
	LOG_SAME,
	LOG_OF_OTHER_SERVER,
	LOG_PURGED,	 /* the offset's file is older than any that is retained */
	LOG_REPLACED /* the log was reset, restored or cut short */
} LogMatch;

/*
 * Compares all that the offset knows of its log.  An identity of NULL, a
 * file_created of 0 and an empty anchor are not compared.  The last two each
 * cost a short dump.
 */
extern LogMatch log_match(LogSource *source, const SourceOffset *offset);

#define COPY_AGAIN_HINT                                                        \
	"Copy the tables again, or choose a position on this log."

/* Raises the error for LOG_REPLACED. */
extern void raise_log_was_reset(LogSource *source, const Position *position)
	__attribute__((noreturn));

/* The anchor for the boundary after a transaction's last event. */
extern Anchor anchor_of(const LogEvent *event);

#endif
