/*
 * stored_rows.c
 *		The rows of a snapshot that a slot keeps for its next reads.
 *
 * A query on the source cannot be resumed by another session, and the table
 * changes between batches.  So when a batch ends inside a table, the rest of
 * the query's result is stored.  Each row is then returned exactly once, as it
 * was at the table's position, whether or not the table has a key.
 *
 * Rows are stored in blocks.  A cell is its length in four bytes, and its
 * bytes.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "base/reader.h"
#include "catalog/slots.h"
#include "common/compat.h"
#include "feed/stored_rows.h"

#define BLOCK_BYTES (64 * 1024)
#define NULL_LENGTH PG_UINT32_MAX

struct StoredRows
{
	const char *slot;
	int ncolumns;
	Cell *cells;
	MemoryContext block_context;
	Reader block;
	int64 next_seq; /* of the row that "block" is at */
};

static void
append_cell(StringInfo block, const Cell *cell)
{
	uint32 length =
		cell->state == CELL_VALUE ? (uint32) cell->length : NULL_LENGTH;

	for (int shift = 0; shift < 32; shift += 8)
		appendStringInfoCharMacro(block, (char) (length >> shift));
	if (cell->state == CELL_VALUE)
		appendBinaryStringInfo(block, (const char *) cell->data, (int) length);
}

int64
stored_rows_write(const char *slot, Connection *connection, int ncolumns,
				  int64 first_seq)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc stored rows", ALLOCSET_DEFAULT_SIZES);
	MemoryContext old = MemoryContextSwitchTo(context);
	int64 seq = first_seq;
	const Cell *row;

	do
	{
		int64 block_seq = seq;
		StringInfoData block;

		CHECK_FOR_INTERRUPTS();
		MemoryContextReset(context);
		initStringInfo(&block);
		while ((row = connection_fetch(connection, ncolumns)) != NULL)
		{
			for (int i = 0; i < ncolumns; i++)
				append_cell(&block, &row[i]);
			seq++;
			if (block.len >= BLOCK_BYTES)
				break;
		}
		if (seq > block_seq)
			stored_slot_add_rows(slot, block_seq, seq - 1, &block,
								 block_seq == first_seq);
	} while (row != NULL);

	MemoryContextSwitchTo(old);
	MemoryContextDelete(context);
	return seq - 1;
}

StoredRows *
stored_rows_open(const char *slot, int ncolumns)
{
	StoredRows *rows = palloc0(sizeof(StoredRows));

	rows->slot = slot;
	rows->ncolumns = ncolumns;
	rows->cells = palloc(ncolumns * sizeof(Cell));
	rows->block_context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc stored rows", ALLOCSET_DEFAULT_SIZES);
	return rows;
}

static void
load_block(StoredRows *rows, int64 seq)
{
	MemoryContext old = MemoryContextSwitchTo(rows->block_context);
	bytea *block;

	MemoryContextReset(rows->block_context);
	block = stored_slot_get_rows(rows->slot, seq, &rows->next_seq);
	if (block == NULL)
		ereport(
			ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg("the snapshot of slot \"%s\" was consumed while it was read",
				   rows->slot),
			errhint("Try again."));
	rows->block = reader_over(VARDATA_ANY(block), VARSIZE_ANY_EXHDR(block));
	MemoryContextSwitchTo(old);
}

const Cell *
stored_rows_fetch(StoredRows *rows, int64 seq)
{
	if (rows->block.left == 0)
		load_block(rows, seq);
	Assert(rows->next_seq <= seq);
	for (; rows->next_seq <= seq; rows->next_seq++)
	{
		for (int i = 0; i < rows->ncolumns; i++)
		{
			uint32 length = read_u32(&rows->block);

			rows->cells[i] = length == NULL_LENGTH
								 ? (Cell){.state = CELL_NULL}
								 : (Cell){read_bytes(&rows->block, length),
										  length, CELL_VALUE};
		}
		if (rows->block.overrun)
			ereport(
				ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("the stored rows of slot \"%s\" are damaged",
					   rows->slot),
				errhint(
					"Start its snapshot again with mysql_cdc.set_position()."));
	}
	return rows->cells;
}
