/*
 * table_set.h
 *		A subscription's tables, in memory.
 */
#ifndef TARGET_TABLE_SET_H
#define TARGET_TABLE_SET_H

#include "lib/ilist.h"

#include "catalog/table_state.h"
#include "common/compat.h"
#include "common/table_hash.h"
#include "stream/stream.h"
#include "target/kind.h"
#include "value/convert.h"

typedef struct TableSet TableSet;

/* A source table and its target. */
typedef struct SyncTable
{
	TableSet *set;
	MemoryContext context;
	MemoryContext shape_context;
	TableState state;
	bool dirty; /* the progress in "state" is ahead of the catalog */
	TableOptions options;
	TargetKind kind;
	ConvertContext convert;
	bool is_held;	/* see tables_hold_journals() */
	bool is_member; /* tables_add() has been called */
	dlist_node
		copy_node; /* in the set's "to_copy", unless its links are NULL */

	bool ranges_are_checked; /* the source was asked how it reads its key's */
	bool ranges_are_scans;	 /* and it uses no index */

	struct Differences *differences; /* at the end of a second copy */
	struct Writer *writer;			 /* while one is open */
	List *observers;				 /* RowObservers, see write/writer.h */
} SyncTable;

/* What is being done, for the context of an error. */
typedef struct Activity
{
	SyncTable *table;
	const char *verb;
	const char *key; /* only while rows are written one at a time */
} Activity;

/* When and where a row was found to have changed, for a journal's record. */
typedef struct Stamp
{
	TimestampTz time;
	const Position *position;
	int64 seq;
	const char *found_by;
} Stamp;

struct TableSet
{
	MemoryContext context;
	Subscription *subscription;
	Source *source;
	List *all;
	HTAB *by_name;
	dlist_head to_copy; /* those being copied, and then those that wait */
	List *changed;		/* see tables_note_change() */
	HTAB *shard_hints;	/* see reshape/shards.c */
	List *dirty;
	bool discovery_dirty; /* subscription->new_tables is ahead of the catalog */
	bool copy_wanted;	  /* some table may be waiting for a copy */
	TimestampTz doubted_at; /* when a table was last put in doubt, or 0 */

	const Transaction *transaction; /* the source's, while it is applied */
	int64 seq;						/* of its change that is being applied */
	const Stream *stream;			/* NULL outside the worker */
	Position held_until;			/* see tables_hold_journals() */
	Activity activity;
};

/*
 * An empty set, in the current memory context.  Without "connect" it has no
 * source, and serves only to change what is stored.
 */
extern TableSet *tables_create(Subscription *subscription, bool connect);
extern TableSet *tables_load(TableSet *tables);

extern SyncTable *tables_find(const TableSet *tables, TableName name);

/* Whether the subscription's patterns match the name.  A TableFilter. */
extern bool tables_cover(void *tables, TableName name);

/* A table that is not in the set yet: a new one, or the catalog's or NULL. */
extern SyncTable *tables_new_table(TableSet *tables, TableName name);
extern SyncTable *tables_read(TableSet *tables, TableName name);
extern void tables_add(SyncTable *table);

/* Sets all that follows from the table's name. */
extern void table_load_options(SyncTable *table);

/* Puts the table on the list "to_copy", or takes it off, as its state says. */
extern void table_queue_copy(SyncTable *table);

/*
 * Notes that a name has another definition or table now, or that its rows go
 * elsewhere.  Adding, renaming and removing a table do so by themselves.
 */
extern void tables_note_change(TableSet *tables, TableName name);

/* The TableNames noted since the last call, which the caller must free. */
extern List *tables_take_changes(TableSet *tables);

/* Follows the source table to a new name.  The caller stores the table. */
extern void tables_rename(SyncTable *table, TableName name);

/*
 * Replaces, or with NULL removes, a name's own entry in table_options.  A table
 * of that name takes the new options at once, so its writer must be closed.
 */
extern void tables_put_options(TableSet *tables, TableName name,
							   const TableOptions *own);

/*
 * The worker's options follow DDL with no new revision.  So whoever has waited
 * for the worker calls this before reading a table.
 */
extern void tables_refresh_options(TableSet *tables);

/* The table's filter, on its columns as they are named here; or NULL. */
extern const char *table_filter(const SyncTable *table);

/* Takes the table out of memory and the catalog.  Its target stays. */
extern void tables_remove(SyncTable *table);

/* Sets what the worker does with matching tables that are not in the set. */
extern void tables_set_discovery(TableSet *tables, NewTables action);

/* Replaces one of the state's lists of strings by a copy of another list. */
extern void table_keep_strings(SyncTable *table, List **kept, List *strings);

/* Stores the table, with the definition that its target is now shaped for. */
extern void table_set_shape(SyncTable *table, const TableDef *shape);

/* Of the change that is being applied, or else of a copy that ends now. */
extern Stamp tables_stamp(const TableSet *tables);

/*
 * After a move back in the log, the journals have recorded all before that
 * position already.  They are held: no change, DDL or copy touches them.
 */
extern void tables_hold_journals(TableSet *tables, const Position *until);

/* Whether that concerns the name, which need not be in the set. */
extern bool tables_hold(const TableSet *tables, TableName name);

/* Ends that if the stream has got there, and says whether it did just now. */
extern bool tables_release_journals(TableSet *tables, const Position *at);

extern void table_count_replaced(SyncTable *table, uint64 count);

/* Has tables_store_progress() store the table's copy and counters. */
extern void table_mark_dirty(SyncTable *table);
extern void tables_store_progress(TableSet *tables);

#endif
