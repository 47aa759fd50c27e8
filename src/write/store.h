/*
 * store.h
 *		Finding and writing single rows of a local table.
 *
 * Rows are virtual slots of the table's own descriptor.  The caller acts as
 * the table's owner.
 */
#ifndef WRITE_STORE_H
#define WRITE_STORE_H

#include "executor/tuptable.h"
#include "nodes/bitmapset.h"
#include "utils/rel.h"

#include "target/key_index.h"
#include "write/defaults.h"
#include "write/deferred.h"

typedef struct Store Store;

/* The keys of a run, in the order in which they will be looked for. */
typedef struct RunKeys
{
	int count;
	TupleTableSlot *(*probe)(struct RunKeys *keys, int i);
} RunKeys;

/*
 * A row is "whole" if the caller has given its extra columns their values,
 * which it can only for a store that has "defaults".
 */
typedef struct StoreMethods
{
	/*
	 * A row with the probe's identity, valid until the next find; or NULL.
	 * It may miss rows that were inserted since the last flush.
	 */
	TupleTableSlot *(*find)(Store *store, TupleTableSlot *probe);

	/* Extra columns get their defaults, unless the row is whole. */
	void (*insert)(Store *store, TupleTableSlot *row, bool whole);

	/*
	 * These act on the row last found.  What another session has meanwhile
	 * written to its extra columns is kept, unless the new row is whole.
	 */
	void (*update)(Store *store, TupleTableSlot *row, bool whole);
	void (*remove)(Store *store);

	/*
	 * A run lasts from here to the next flush.  It finds each of its keys once,
	 * and writes that row at most once, without changing its key.  Unique and
	 * exclusion constraints must hold only at its end.
	 */
	void (*begin_run)(Store *store, RunKeys *keys);

	void (*flush)(Store *store);
	void (*close)(Store *store);
} StoreMethods;

/* What the caller decides. */
typedef struct StoreSpec
{
	Relation relation;
	Bitmapset *written;	 /* attribute numbers */
	Bitmapset *identity; /* those of them that tell rows apart */
	bool keyed;			 /* else equal rows can repeat, and hold NULLs */
} StoreSpec;

struct Store
{
	const StoreMethods *methods;
	StoreSpec spec;
	KeyIndex key_index;
	bool has_triggers;	 /* or rules, that fire for us */
	bool is_remote;		 /* it commits apart from the offset */
	bool is_intercepted; /* an extension plans the statements that write it */
	bool has_extra_columns;
	bool order_shows; /* it must see each single write, so it takes no runs */

	/* Attribute numbers. */
	Bitmapset *constrained; /* by them, rows of different keys can conflict */
	Bitmapset *fixed;		/* an UPDATE may not set them */

	Defaults *defaults; /* NULL if it leaves them to INSERT, or has none */
	DeferredChecks *deferred; /* NULL if it needs none */
};

/* Lives in the current memory context, until closed in this transaction. */
extern Store *store_open(const StoreSpec *spec);

/* Whether two rows have the same identity: by "=", or byte for byte. */
extern bool store_same_identity(const Store *store, TupleTableSlot *a,
								TupleTableSlot *b, bool bytewise);

/* Makes the worker apply its batch again, and so meet the conflict itself. */
extern void store_raise_lost_row(const Store *store);

/*
 * Raises unless a row with that tableoid can be addressed by its TID.  On other
 * servers one TID need not mean the same row in each copy of a table.
 */
extern void check_stored_here(Oid relid, Oid part);

/* The attributes that we write, and in which two rows differ in any byte. */
extern Bitmapset *store_changed_columns(const Store *store, TupleTableSlot *a,
										TupleTableSlot *b);

/* The INSERT of one row, and its parameters: one for each attribute. */
extern char *store_insert_sql(const StoreSpec *spec);
extern void store_parameter_types(const StoreSpec *spec, Oid *types);

/*
 * Has the planner look rows up in the table's index, if it has one, whatever
 * size it takes the table for.  The result is for AtEOXact_GUC().
 */
extern int store_plan_lookups(const Store *store);

/* For store_open().  The first two give NULL if they cannot serve the table. */
extern Store *heap_store_open(const Store *traits);
extern Store *routed_store_open(const Store *traits, List *parts);
extern Store *set_store_open(const Store *traits);
extern Store *sql_store_open(const Store *traits);

/* Whether it is a heap that holds all its rows itself. */
extern bool is_plain_heap(Relation relation);

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares its argument */
#define foreach_attribute(number, set)                                         \
	for (int number = -1; (number = bms_next_member(set, number)) >= 0;)
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
