/*
 * slots.h
 *		The stored definition and state of each slot.
 */
#ifndef CATALOG_SLOTS_H
#define CATALOG_SLOTS_H

#include "lib/stringinfo.h"
#include "utils/array.h"
#include "utils/jsonb.h"
#include "utils/snapshot.h"

#include "catalog/schema_history.h"

/* How far a snapshot that is read in batches has got. */
typedef struct SnapshotProgress
{
	List *unread; /* TableNames; NIL if no snapshot is under way */
	List *read;

	/* If set, the rest of the first unread table is stored, with this shape. */
	const TableDef *table;
	int64 next_seq;
	int64 last_seq;
} SnapshotProgress;

typedef struct StoredSlot
{
	const char *name;
	const char *server;
	Oid owner;
	ArrayType *tables; /* patterns; NULL stores *.* */
	Jsonb *options;
	bool starts_initial; /* the next read begins or continues a snapshot */
	int64 batches;		 /* how many reads have consumed changes */
	List *aliases;		 /* the ColumnAliases at the slot's position */
	SnapshotProgress snapshot;
} StoredSlot;

/* Raises if the name is invalid or taken. */
extern void stored_slot_insert(const StoredSlot *slot);

/* NULL if there is no such slot. */
extern StoredSlot *stored_slot_find(const char *name);

/* Raises unless the slot exists and the user owns it. */
extern StoredSlot *stored_slot_get_owned(const char *name, Oid user);

/* Waits for other consumers, and keeps them out until the transaction ends. */
extern void stored_slot_lock(const char *name);

/* Whether the snapshot misses another transaction that has consumed changes. */
extern bool stored_slot_consumed_after(const StoredSlot *slot,
									   Snapshot snapshot);

extern void stored_slot_note_read(const char *name, bool consumed_changes);
extern void stored_slot_set_options(const char *name, Jsonb *options);
extern void stored_slot_set_aliases(const StoredSlot *slot);

/* Stores starts_initial and the progress, and removes the rows behind it. */
extern void stored_slot_set_snapshot(const StoredSlot *slot);

/* Stores a block of a snapshot's rows.  The first block replaces all others. */
extern void stored_slot_add_rows(const char *name, int64 first_seq,
								 int64 last_seq, const StringInfoData *cells,
								 bool is_first);

/* The block that has the row "seq", or NULL. */
extern bytea *stored_slot_get_rows(const char *name, int64 seq,
								   int64 *first_seq);

/* Removes the slot with its offset, its table definitions and its rows. */
extern void stored_slot_delete(const char *name);

#endif
