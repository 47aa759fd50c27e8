/*
 * records.h
 *		The events of one transaction, received whole and then played back.
 */
#ifndef STREAM_RECORDS_H
#define STREAM_RECORDS_H

#include "utils/hsearch.h"

#include "logread/cursor.h"
#include "common/spool.h"

/* By default only the start of an annotation is kept. */
#define ANNOTATION_SIZE 1024

/* Valid until the next call on its records. */
typedef struct Record
{
	EventRole kind;
	LogFormat format;
	bool undone;	/* the transaction rolled back over it */
	bool undecided; /* or may have; the log is ambiguous */
	uint64 pos;
	Event event;
} Record;

typedef struct Records
{
	Spool *spool;
	bool whole_annotations;
	uint64 last_savepoint;	/* where its record ends; 0 if there is none */
	HTAB *first_savepoints; /* by name; only valid while records are added */

	/* Playing back. */
	uint64 next;
	uint64 undone_until;
	uint64 undecided_until;
} Records;

extern void records_clear(Records *records);

/* Adds the event, or rolls back to its savepoint. */
extern void records_add(Records *records, const CursorEvent *current);

/* Marks all of them undone. */
extern void records_roll_back(Records *records);

/* Savepoints do not show.  False at the offset "end" of the spool. */
extern bool records_next(Records *records, uint64 end, Record *record);

#endif
