/*
 * events.h
 *		The log as a sequence of events, each with its place.
 *
 * Checksums are verified, rotations followed, and MySQL's compressed
 * payloads opened.  Every event of the files is returned, format descriptions
 * and rotations included; a payload is replaced by the events in it.  Events
 * that are in no file, such as heartbeats, are not returned.
 */
#ifndef LOGREAD_EVENTS_H
#define LOGREAD_EVENTS_H

#include "binlog/event.h"
#include "logsource/log_source.h"

typedef struct EventReader EventReader;

typedef struct LogEvent
{
	Event event;
	const LogFormat *format; /* of its file */

	/* Where it starts and ends; the events of a payload have the payload's. */
	Position at;
	uint64 end;
	bool in_payload;
	bool payload_goes_on; /* more events of this payload follow */

	/* Tells this file from one of the same name after a reset of the log. */
	int64 file_created;
} LogEvent;

/*
 * Reads from "from", which must be the start of an event, up to the boundary
 * "until", or for ever if that is NULL.  Unless "file_created" is 0, it is an
 * error if the first file was created at another time.  Lives in a child of the
 * current memory context.
 */
extern EventReader *events_open(LogSource *source, const Position *from,
								int64 file_created, const Position *until);
extern void events_close(EventReader *reader);

/*
 * For new readers.  One that records leaves a tape with the source when it is
 * closed, and one that replays takes the tape up when it gets there.
 */
extern void events_record(EventReader *reader);
extern void events_replay(EventReader *reader);

/* Waits for the next event, valid until the next call; NULL at "until". */
extern const LogEvent *events_next(EventReader *reader);

/*
 * For a new reader whose start may be inside an event: returns the event there,
 * or the last one of the payload there, or NULL if the bytes are no event.  The
 * reader can then only be closed.
 */
extern const LogEvent *events_probe(EventReader *reader);

/*
 * Whether events_next() would answer without waiting for a new transaction.
 * Waits so long for one, or until the latch is set, which it then resets.  It
 * reads ahead, so the last event is no longer valid.  Timers set the latch too,
 * so "false" does not prove that the time has passed.
 */
extern bool events_ready(EventReader *reader, int timeout_ms);

/* The second in which the server created the file. */
extern int64 binlog_file_created(LogSource *source, const char *file);

/*
 * The same for a position's file.  The server sends all that follows until we
 * hang up, so near the end of the log this costs far fewer bytes.
 */
extern int64 binlog_file_created_at(LogSource *source,
									const Position *position);

/* Raises the failure with the position as its context. */
extern void raise_failure_at(const Failure *failure, const Position *at)
	__attribute__((noreturn));

#endif
