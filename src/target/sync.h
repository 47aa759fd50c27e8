/*
 * sync.h
 *		A subscription and its tables, in memory.
 */
#ifndef TARGET_SYNC_H
#define TARGET_SYNC_H

#include "utils/hsearch.h"

#include "catalog/subscription.h"
#include "catalog/table_options.h"
#include "catalog/table_state.h"
#include "stream/stream.h"
#include "common/table_hash.h"
#include "value/convert.h"

/* Kept from batch to batch, since fresh pages cost as much as filling them. */
#define EDIT_BLOCK_BYTES ((Size) 32 * 1024 * 1024)

typedef struct Cascades Cascades;
typedef struct CopyWindow CopyWindow;
typedef struct Writer Writer;

typedef struct SyncTable
{
	MemoryContext context;
	MemoryContext shape_context;
	TableState state;
	bool unsaved; /* the progress in "state" is ahead of the catalog */
	TableOptions options;
	ConvertContext convert;
	Writer *writer;	 /* while it is open */
	List *spellings; /* see spelling.h */

	/* Of the copy under way */
	CopyWindow *window;
	bool streamed_into; /* the stream has put rows ahead of the copy */
	int copy_starts;
	bool copy_at_once; /* the stream must wait, as it keeps undoing the copy */
} SyncTable;

/* What is being done, for error reports. */
typedef struct Activity
{
	SyncTable *table;
	const char *verb;
	const char *key; /* only when careful */
} Activity;

typedef struct Sync
{
	MemoryContext context;
	Subscription *subscription;
	Source *source;
	SchemaHistory *history;
	Stream *stream;
	Cascades *cascades; /* NULL if there are none to apply */
	HTAB *ancestors;	/* tables that are not subscribed, but cascade */
	bool ancestors_grew;
	HTAB *by_name;
	List *tables;

	List *writers;
	uint64 writers_epoch;		/* changes when they are closed */
	MemoryContext edit_context; /* the edits that the writers hold back */
	bool holds_edits;
	List *unsaved;
	SyncTable *being_read; /* NULL again once that read is void */
	bool copy_wanted;	   /* some table may be waiting for a copy */

	bool careful; /* write each row at once, so that an error can name it */
	const Transaction *transaction; /* the source's, while it is applied */
	Activity activity;
} Sync;

/* Lives in the current memory context, and has no tables yet. */
extern Sync *sync_create(Subscription *subscription);
extern void sync_load_tables(Sync *sync);

extern SyncTable *sync_find_table(Sync *sync, TableName name);

/* Whether the patterns match it. */
extern bool sync_covers(const Sync *sync, TableName name);

/* The TableFilter of the stream and the history. */
extern bool sync_wants(void *sync, TableName name);
extern void sync_add_ancestor(Sync *sync, TableName name);

/* The start of the transaction being applied, or else where the stream is. */
extern const Position *sync_position(const Sync *sync);

/* A table that is not yet among the subscription's. */
extern SyncTable *sync_make_table(Sync *sync, TableName name);

/* The same, as the catalog has it; NULL if it does not. */
extern SyncTable *sync_read_table(Sync *sync, TableName name);
extern void sync_add_table(Sync *sync, SyncTable *table);

/* Takes it out of memory and the catalog; the target stays. */
extern void sync_remove_table(Sync *sync, SyncTable *table);

/* Replaces one of the state's lists of strings by a copy of another list. */
extern void sync_keep_strings(SyncTable *table, List **kept, List *strings);

/* Records what the target is now shaped for. */
extern void sync_set_shape(Sync *sync, SyncTable *table, const TableDef *shape);

extern void sync_request_copy(Sync *sync, SyncTable *table, const char *reason);

/* The rows that are being read for the table, if any, are of no use. */
extern void sync_void_read(Sync *sync, SyncTable *table);

/* Asks for a copy during which the stream waits. */
extern void sync_request_quiet_copy(Sync *sync, SyncTable *table,
									const char *reason);

/* The target has all the rows, and any copy under way is void. */
extern void sync_end_copy(Sync *sync, SyncTable *table);

extern void sync_count_replaced(Sync *sync, SyncTable *table, uint64 count);

/* Notes that the table's progress must be stored with the next commit. */
extern void sync_touch(Sync *sync, SyncTable *table);
extern void sync_store_progress(Sync *sync);

static inline bool
is_being_copied(const SyncTable *table)
{
	return table->state.phase == PHASE_COPYING ||
		   table->state.phase == PHASE_RECOPYING;
}

/* Until its copy starts, a table's changes will all be in that copy. */
static inline bool
takes_changes(const SyncTable *table)
{
	if (is_being_copied(table))
		return table->state.copy_started || table->options.mode == MODE_HISTORY;
	return table->state.phase == PHASE_STREAMING;
}

#endif
