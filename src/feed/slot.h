/*
 * slot.h
 *		A position that commits with the transaction that reads from it.
 */
#ifndef FEED_SLOT_H
#define FEED_SLOT_H

#include "catalog/slots.h"
#include "feed/log_reader.h"

typedef struct Slot
{
	StoredSlot stored;
	Patterns *tables;
	List *options; /* checked */
	bool consuming;
	SourceOffset *offset;
	List *definitions; /* the TableDefs that hold there */
} Slot;

/* What one read of a slot has covered. */
typedef struct SlotRead
{
	SchemaHistory *history;
	Position from; /* where it began, in the log of the current server */
	const SourceOffset *to;
	TimestampTz as_of; /* the source's time at "to", or 0 if it is unknown */
	bool had_changes;
} SlotRead;

/* Opens a slot to look at its changes.  The user must own it. */
extern Slot *slot_peek(const char *name, Oid user);

/*
 * Waits for any other transaction that moves the slot, and keeps this backend
 * from claiming it again until the current memory context is reset.
 */
extern void slot_claim(const char *name, Oid user);

/* Claims the slot, and opens it to be moved. */
extern Slot *slot_lock(const char *name, Oid user);

/* Sets up the selection, and its source, for a read of the slot. */
extern void slot_configure(Slot *slot, Selection *selection);

extern Start slot_start(const Slot *slot);

/* The graph, with a schema history, for a read from the slot's position. */
extern KeyGraph *slot_key_graph(const Slot *slot, const Selection *selection,
								bool with_parents);

/*
 * Learns the definitions of all selected tables, and returns their TableNames.
 * A slot does that at once, since later DDL or a purge could make it
 * impossible.
 */
extern List *slot_learn_tables(KeyGraph *graph, const Selection *selection,
							   const Position *at);

/* Tells the slot at which position its snapshot begins. */
extern void slot_begin_snapshot(Slot *slot, const Selection *selection,
								const Position *at);

/* Stores a new position for a locked slot, or the first one of a new slot. */
extern void slot_place(Slot *slot, const Selection *selection,
					   const Start *start, const SourceOffset *offset);

/* Moves the slot past a read, in the current transaction. */
extern void slot_advance(Slot *slot, const Selection *selection,
						 const SlotRead *read);

/* Every TableDef that the slot has stored. */
extern List *slot_past_definitions(const Slot *slot);

#endif
