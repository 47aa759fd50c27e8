/*
 * outsize.c
 *		Writing a row that has a very large value.
 *
 * On its way a value is a cell, a Datum, a part of a tuple, and the output of
 * TOAST's compression.  The cell is discarded once it has been converted, and
 * the output is kept small, so that fewer than three copies exist at a time.
 */
#include "postgres.h"

#include "access/toast_compression.h"
#include "access/toast_internals.h"
#include "access/xact.h"
#include "utils/builtins.h"
#include "utils/guc.h"

#include "apply/outsize.h"

#define SAMPLE_BYTES (256 * 1024)

/*
 * A row that is written in a subtransaction may fail, and is then tried again
 * or rejected from its cells.  The cell of a recomputed column may be shared.
 */
static bool
can_discard(const Writer *writer, const Cell *cells, int column)
{
	return cells[column].state == CELL_VALUE &&
		   cells[column].length >= OUTSIZE_BYTES && !IsSubTransaction() &&
		   !writer->binding->layout->source->columns[column].recomputed;
}

void
outsize_discard(const Writer *writer, const Cell *cells, int column)
{
	if (!can_discard(writer, cells, column))
		return;
	memory_discard(cells[column].data, cells[column].length);
	*unconstify(Cell *, &cells[column]) = (Cell){.state = CELL_ABSENT};
}

/* Whether the middle of the value shrinks by a quarter. */
static bool
compresses_well(const Cell *cell)
{
	text *sample = cstring_to_text_with_len(
		(const char *) cell->data + cell->length / 2, SAMPLE_BYTES);
	Pointer compressed = DatumGetPointer(toast_compress_datum(
		PointerGetDatum(sample), InvalidCompressionMethod));

	return compressed != NULL && VARSIZE(compressed) < SAMPLE_BYTES / 4 * 3;
}

int
outsize_begin(const Writer *writer, const Cell *cells)
{
	int settings = 0;

	for (int i = 0; i < writer->binding->layout->source->ncolumns; i++)
	{
		if (likely(!can_discard(writer, cells, i)))
			continue;
		if (settings == 0)
			settings = NewGUCNestLevel();

		/* lz4 writes all its output before it fails; pglz gives up early. */
		if (!compresses_well(&cells[i]))
			set_config_option("default_toast_compression", "pglz", PGC_USERSET,
							  PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
		outsize_discard(writer, cells, i);
	}
	return settings;
}

void
outsize_end(Writer *writer, int begun)
{
	if (likely(begun == 0))
		return;
	writer_flush(writer);
	AtEOXact_GUC(false, begun);
}
