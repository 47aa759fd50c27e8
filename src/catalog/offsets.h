/*
 * offsets.h
 *		The stored position of each subscription and slot.
 */
#ifndef CATALOG_OFFSETS_H
#define CATALOG_OFFSETS_H

#include "datatype/timestamp.h"

#include "codec/offset.h"

/* Names the subscription or slot that an offset or schema history is of. */
typedef struct ReaderId
{
	const char *kind; /* "subscription" or "slot" */
	const char *name;
} ReaderId;

extern SourceOffset *offset_load(ReaderId reader);

/* "as_of" is the source's time at that place; 0 keeps the stored one. */
extern void offset_store(ReaderId reader, const SourceOffset *offset,
						 const char *server_name, TimestampTz as_of);

/* Notes that the source had committed nothing after the offset by then. */
extern void offset_confirm(ReaderId reader, TimestampTz as_of);
extern void offset_delete(ReaderId reader);

#endif
