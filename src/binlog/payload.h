/*
 * payload.h
 *		The events inside one of MySQL's compressed transactions.
 */
#ifndef BINLOG_PAYLOAD_H
#define BINLOG_PAYLOAD_H

#include "binlog/event.h"

/*
 * Reads one payload after another.  It holds zstd's window and one event,
 * in malloc()'d memory: free it from a reset callback.
 */
typedef struct PayloadReader PayloadReader;

/* NULL if out of memory. */
extern PayloadReader *payload_reader_create(void);
extern void payload_reader_free(PayloadReader *reader);

/* The event's bytes must stay in place while it is read. */
extern bool payload_open(PayloadReader *reader, const Event *event,
						 Failure *failure);

/*
 * The next event, valid until the next call; its header lies just before its
 * body, and it has no checksum.  At the end of the payload sets "done" instead.
 */
extern bool payload_next(PayloadReader *reader, Event *event, bool *done,
						 Failure *failure);

/* False after the last event, and then the payload has been checked whole. */
extern bool payload_goes_on(const PayloadReader *reader);

#endif
