/*
 * slot.c
 *		A position that commits with the transaction that reads from it.
 *
 * A slot is a row of mysql_cdc.slots, an offset, and the table definitions
 * that hold there.  Consumers take turns by locking that row.
 */
#include "postgres.h"

#include "access/xact.h"
#include "lib/ilist.h"

#include "base/text.h"
#include "catalog/schema_history.h"
#include "catalog/slots.h"
#include "feed/read_options.h"
#include "feed/slot.h"

typedef struct Claim
{
	dlist_node node;
	const char *name;
	MemoryContextCallback release;
} Claim;

/* The slots that this backend is consuming. */
static dlist_head claims = DLIST_STATIC_INIT(claims);

static ReaderId
reader_id(const Slot *slot)
{
	return (ReaderId){"slot", slot->name};
}

static void
release_claim(void *claim)
{
	dlist_delete(&((Claim *) claim)->node);
}

/*
 * Keeps this backend from consuming the slot twice at once, which the row lock
 * does not.  The claim lasts as long as the current memory context.
 */
static void
claim_slot(const char *name)
{
	Claim *claim = palloc0(sizeof(Claim));
	dlist_iter iterator;

	dlist_foreach(iterator, &claims)
	{
		if (strcmp(dlist_container(Claim, node, iterator.cur)->name, name) == 0)
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("slot \"%s\" is already being read", name),
				errdetail("A statement may scan a slot only once."),
				errhint(
					"Read it in a WITH query, and close any cursor that reads it."));
	}
	claim->name = name;
	claim->release.func = release_claim;
	claim->release.arg = claim;
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &claim->release);
	dlist_push_head(&claims, &claim->node);
}

static Slot *
find_slot(const char *name, Oid user)
{
	StoredSlot *stored = stored_slot_get_owned(name, user);
	Slot *slot = palloc0(sizeof(Slot));

	slot->name = stored->name;
	slot->server = stored->server;
	slot->tables = patterns_from_array(stored->tables);
	slot->options = function_options(stored->options);
	slot->starts_initial = stored->starts_initial;
	return slot;
}

Slot *
slot_lock(const char *name, Oid user)
{
	/* Check ownership first, so that only the owner can block its consumers. */
	claim_slot(find_slot(name, user)->name);
	if (XactReadOnly)
		ereport(
			ERROR, errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
			errmsg("cannot change slot \"%s\" in a read-only transaction",
				   name),
			errhint("mysql_cdc.peek_changes() reads it without moving it."));
	stored_slot_lock(name);
	return find_slot(name, user);
}

Slot *
slot_open(const char *name, Oid user, bool consume)
{
	Slot *slot = consume ? slot_lock(name, user) : find_slot(name, user);

	slot->consuming = consume;

	/* Without the lock, a consumer may commit between the two reads. */
	do
	{
		slot->offset = offset_load(reader_id(slot));
		slot->definitions = schema_history_current(reader_id(slot));
	} while (!consume &&
			 position_compare(&slot->offset->position,
							  &offset_load(reader_id(slot))->position) != 0);
	return slot;
}

Start
slot_start(const Slot *slot)
{
	return slot->starts_initial ? (Start){.kind = START_INITIAL}
								: stored_start(slot->offset);
}

List *
slot_options(const Slot *slot, List *own)
{
	/* Where two options have the same name, the first counts. */
	return list_concat_copy(own, slot->options);
}

SchemaHistory *
slot_history(Slot *slot, const Selection *selection)
{
	SchemaHistory *history = selection_history(selection);
	ListCell *cell;

	foreach(cell, slot->definitions)
		history_seed(history, lfirst(cell));
	if (slot->consuming)
		history_keep_entries(history);
	return slot->history = history;
}

/*
 * Learns the definitions of all selected tables at the position.  This is done
 * at once, since later DDL or a purge could make them impossible to recover.
 */
static void
learn_definitions(Slot *slot, const Selection *selection, const Position *at)
{
	SchemaHistory *history = selection_history(selection);
	List *names = history_list_tables(history, at);
	ListCell *cell;

	history_keep_entries(history);
	slot->history = history;
	foreach(cell, names)
		history_lookup(history, *(TableName *) lfirst(cell), at, NULL);
}

/* Stores what the slot's history has learned; false if that is nothing. */
static bool
store_definitions(Slot *slot)
{
	List *entries = slot->history ? history_take_entries(slot->history) : NIL;
	ListCell *cell;

	foreach(cell, entries)
		schema_history_add(reader_id(slot), lfirst(cell));
	return entries != NIL;
}

void
slot_advance(Slot *slot, const Selection *selection, const SourceOffset *offset)
{
	Source *source = selection->source;
	const Position *old = &slot->offset->position;

	Assert(slot->consuming);
	if (slot->starts_initial)
	{
		learn_definitions(slot, selection, &offset->position);
		stored_slot_end_initial(slot->name);
	}
	if (!store_definitions(slot) && !slot->starts_initial &&
		position_compare(old, &offset->position) == 0 &&
		same_string(slot->offset->identity, offset->identity))
		return;
	offset_store(reader_id(slot), offset, slot->server, 0);
	if (strcmp(old->file, offset->position.file) != 0)
	{
		int count;

		schema_history_prune(reader_id(slot), source_info(source)->identity,
							 source_binlogs(source, &count)->name);
	}
}

List *
slot_past_definitions(const Slot *slot)
{
	return schema_history_all(reader_id(slot));
}

void
slot_place(Slot *slot, const Selection *selection, const SourceOffset *offset)
{
	if (!slot->starts_initial)
		learn_definitions(slot, selection, &offset->position);
	store_definitions(slot);
	offset_store(reader_id(slot), offset, slot->server, 0);
}
