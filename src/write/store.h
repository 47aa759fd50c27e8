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

#include "write/deferred.h"

typedef struct Store Store;

typedef struct StoreMethods
{
	/*
	 * A row with the probe's identity, valid until the next find; or NULL.
	 * It may miss rows that were inserted since the last flush.
	 */
	TupleTableSlot *(*find)(Store *store, TupleTableSlot *probe);

	/* Attributes that we do not write get their defaults. */
	void (*insert)(Store *store, TupleTableSlot *row);

	/*
	 * These act on the row last found.  What another session has meanwhile
	 * written to its extra columns is kept.
	 */
	void (*update)(Store *store, TupleTableSlot *row);
	void (*remove)(Store *store);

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
	bool has_triggers;	 /* or rules, that fire for us */
	bool is_remote;		 /* it commits apart from the offset */
	bool is_intercepted; /* an extension plans the statements that write it */
	bool order_shows;	 /* triggers or constraints see each single write */
	Bitmapset *indexed;	 /* attribute numbers */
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

/* The INSERT of one row, and its parameters: one for each attribute. */
extern char *store_insert_sql(const StoreSpec *spec);
extern void store_parameter_types(const StoreSpec *spec, Oid *types);

/* For store_open().  The first gives NULL if the table has no fit index. */
extern Store *heap_store_open(const Store *traits);
extern Store *sql_store_open(const Store *traits);

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares its argument */
#define foreach_attribute(number, set)                                         \
	for (int number = -1; (number = bms_next_member(set, number)) >= 0;)
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
