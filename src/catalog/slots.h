/*
 * slots.h
 *		The stored definition of each slot.
 */
#ifndef CATALOG_SLOTS_H
#define CATALOG_SLOTS_H

#include "utils/array.h"
#include "utils/jsonb.h"

#include "catalog/offsets.h"

typedef struct StoredSlot
{
	const char *name;
	const char *server;
	Oid owner;
	ArrayType *tables; /* patterns; NULL stores *.* */
	Jsonb *options;
	bool starts_initial; /* the next read begins with a snapshot */
} StoredSlot;

/* Raises if the name is invalid or taken. */
extern void stored_slot_insert(const StoredSlot *slot);

/* Raises unless the slot exists and the user owns it. */
extern StoredSlot *stored_slot_get_owned(const char *name, Oid user);

/* Waits for other consumers, and keeps them out until the transaction ends. */
extern void stored_slot_lock(const char *name);

/* Notes that the slot's initial snapshot has been consumed. */
extern void stored_slot_end_initial(const char *name);

/* Removes the slot with its offset and its table definitions. */
extern void stored_slot_delete(const char *name);

#endif
