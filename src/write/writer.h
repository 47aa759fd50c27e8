/*
 * writer.h
 *		A table's target, or its staging table, open for one batch.
 */
#ifndef WRITE_WRITER_H
#define WRITE_WRITER_H

#include "target/target.h"
#include "write/filter.h"
#include "write/store.h"

/* Kept from batch to batch, since fresh pages cost as much as filling them. */
#define EDIT_BLOCK_BYTES ((Size) 32 * 1024 * 1024)

/* A row is an array of these, by attribute of the local table. */
typedef struct RowValue
{
	Datum datum; /* a PendingDiff for CELL_JSON_DIFF */
	CellState state;
	bool unchanged; /* a large value that the update left as it was */
} RowValue;

/* One in a table's "observers" is shown the rows where its changes go. */
typedef struct RowObserver
{
	void (*note_row)(struct RowObserver *observer, TupleTableSlot *row);
} RowObserver;

/* The writers of one subscription. */
typedef struct WriterSet
{
	SchemaHistory *history;
	List *open;
	uint64 epoch;				/* changes when they are closed */
	MemoryContext edit_context; /* the edits that they hold back */
	bool holds_edits;
	List *unchecked;	/* the DeferredChecks of closed writers */
	bool row_at_a_time; /* hold nothing back, so that an error names its row */
} WriterSet;

typedef struct Writer
{
	WriterSet *set;
	SyncTable *table;
	MemoryContext context;
	Relation relation;
	bool is_staging;
	Oid owner;
	int natts;
	Store *store;
	RowFilter *filter;

	Binding *binding;
	uint64 generation; /* of the schema history, for the binding */
	AttrNumber added[ADDED_COLUMNS]; /* 0 for those that it lacks */
	RowValue *blank;				 /* has only the added columns */
	TupleTableSlot *probe;
	TupleTableSlot *row;
	TupleTableSlot *saved; /* only its arrays are used */

	struct HeldEdits *held; /* NULL unless edits may be held back */
} Writer;

/* Lives in the current memory context. */
extern WriterSet *writers_create(SchemaHistory *history);

/* Opens the table's writer unless it is open, and binds it to a definition. */
extern Writer *writer_open(WriterSet *writers, SyncTable *table,
						   const TableDef *def);

/* The same for the rows of a copy.  It is closed before the stream goes on. */
extern Writer *writer_open_for_copy(WriterSet *writers, SyncTable *table,
									const TableDef *def);

/* Shows writer->row to the table's observers. */
extern void writer_show_row(const Writer *writer);

/* A row without source values, in the current memory context. */
extern RowValue *writer_blank_row(const Writer *writer);

/* Stores the values in one of the writer's slots; absent ones become NULL. */
extern TupleTableSlot *writer_fill(const Writer *writer, TupleTableSlot *slot,
								   const RowValue *values);

/* "(id)=(7)", for messages. */
extern char *writer_describe_key(const Writer *writer, const RowValue *values);

/* Writes all that is held back, so that SQL can see it. */
extern void writer_flush(Writer *writer);
extern void writers_flush(WriterSet *writers);

/* The same, and lets go of the tables, for DDL or a commit. */
extern void writers_close(WriterSet *writers);

/*
 * Within a source transaction: leaves deferred constraints to writers_close().
 */
extern void writers_close_unchecked(WriterSet *writers);

/* After the subtransaction in which all were opened has been rolled back. */
extern void writers_abandon(WriterSet *writers);

/* Gives back the room for edits, and all freed memory.  None may be open. */
extern void writers_release_memory(WriterSet *writers);

static inline RowValue
row_value(Converter *converter, const Cell *cell)
{
	bool isnull;
	Datum datum = convert(converter, cell, &isnull);

	return (RowValue){datum, isnull ? CELL_NULL : CELL_VALUE, false};
}

#endif
