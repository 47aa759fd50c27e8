/*
 * dump.h
 *		The bytes of the events that a server sends to a replica.
 */
#ifndef CLIENT_DUMP_H
#define CLIENT_DUMP_H

#include "client/source.h"

typedef struct Dump Dump;

/*
 * Starts at an offset below 4 GB, on a connection of its own.  One that "waits"
 * takes a server id, and gets heartbeats at the end of the log; another ends
 * there.  Lives in the current memory context.
 */
extern Dump *dump_open(Source *source, const Position *from, bool waits);
extern void dump_close(Dump *dump);

/*
 * The next event, valid until the next call.  NULL at end-of-file, which a
 * server also sends early, when the dump is killed.  "reached" is where the
 * reader stands, for errors.
 */
extern const uint8 *dump_read(Dump *dump, const Position *reached,
							  size_t *length);

/*
 * Whether dump_read() has something to read.  Waits so long for it, or until
 * the latch is set, which it then resets.
 *
 * A client library cannot always say whether it holds more bytes.  Then with a
 * timeout of 0 the answer is no, and with another it is yes, after which
 * dump_read() may wait for the next heartbeat.
 */
extern bool dump_wait(Dump *dump, int timeout_ms);

#endif
