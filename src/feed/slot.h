/*
 * slot.h
 *		A position that commits with the transaction that reads from it.
 */
#ifndef FEED_SLOT_H
#define FEED_SLOT_H

#include "feed/log_reader.h"

typedef struct Slot
{
	const char *name;
	const char *server;
	Patterns *tables;
	List *options;		 /* checked */
	bool starts_initial; /* the snapshot is still to be read */
	bool consuming;

	SourceOffset *offset;
	List *definitions;		/* the TableDefs that hold there */
	SchemaHistory *history; /* whose entries are stored with the offset */
} Slot;

/*
 * Checks that the user owns the slot.  To consume it, waits for any other
 * transaction that does, and keeps this backend from consuming it again until
 * the current memory context is reset.
 */
extern Slot *slot_open(const char *name, Oid user, bool consume);

/* Locks the slot as a consumer does, without loading its position. */
extern Slot *slot_lock(const char *name, Oid user);

/* Gives a new slot its position, and the table definitions there. */
extern void slot_place(Slot *slot, const Selection *selection,
					   const SourceOffset *offset);

extern Start slot_start(const Slot *slot);

/* The reader's own options, and the slot's where it gives none. */
extern List *slot_options(const Slot *slot, List *own);

/* The schema history at the slot.  The slot stores what it goes on to learn. */
extern SchemaHistory *slot_history(Slot *slot, const Selection *selection);

/* Moves the slot, in the current transaction. */
extern void slot_advance(Slot *slot, const Selection *selection,
						 const SourceOffset *offset);

/* Every TableDef that the slot has stored. */
extern List *slot_past_definitions(const Slot *slot);

#endif
