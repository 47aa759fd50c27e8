/*
 * writer.h
 *		A table's target, or its staging table, open for one batch.
 */
#ifndef WRITE_WRITER_H
#define WRITE_WRITER_H

#include "write/filter.h"
#include "target/layout.h"
#include "write/store.h"

/* A row is an array of these, by attribute of the local table. */
typedef struct RowValue
{
	Datum datum; /* a PendingDiff for CELL_JSON_DIFF */
	CellState state;
	bool unchanged; /* a large value that the update left as it was */
} RowValue;

/* Where a source column goes. */
typedef struct Binding
{
	AttrNumber number; /* 0 if nowhere */
	PgType type;
	bool in_identity;
	bool in_key;
} Binding;

typedef enum HistoryColumn
{
	HISTORY_OP,
	HISTORY_COMMIT_TIME,
	HISTORY_FILE,
	HISTORY_POS,
	HISTORY_SEQ,
	HISTORY_COLUMNS
} HistoryColumn;

struct Writer
{
	Sync *sync;
	SyncTable *table;
	MemoryContext context;
	Relation relation;
	Oid owner;
	int natts;
	Store *store;
	RowFilter *filter;

	Bitmapset *sourced;	 /* the attributes that source columns feed */
	Bitmapset *identity; /* those of them that tell source rows apart */
	bool keyed;
	RowValue *blank; /* has only what the mode and the origin add */
	AttrNumber deleted_at;
	AttrNumber history[HISTORY_COLUMNS];
	TupleTableSlot *probe;
	TupleTableSlot *row;

	const TableDef *bound_def;
	uint64 bound_generation;
	Binding *bindings;

	struct HeldEdits *held; /* NULL unless edits may be held back */
};

/* Opens it for rows of that definition, unless it is open. */
extern Writer *writer_for(Sync *sync, SyncTable *table, const TableDef *def);

/* One for each column; valid until the next call. */
extern const Binding *writer_bind(Writer *writer, const TableDef *def);

/* A row without source values, in the current memory context. */
extern RowValue *writer_blank_row(const Writer *writer);

/* Stores the values in one of the writer's slots; absent ones become NULL. */
extern TupleTableSlot *writer_fill(const Writer *writer, TupleTableSlot *slot,
								   const RowValue *values);

/* "(id)=(7)", for messages. */
extern char *writer_describe_key(const Writer *writer, const RowValue *values);

/* Writes all that is held back, so that SQL can see it. */
extern void writer_flush(Writer *writer);
extern void writers_flush(Sync *sync);

/* The same, and lets go of the tables, for DDL or a commit. */
extern void writers_close(Sync *sync);

#endif
