/*
 * outsize.h
 *		Writing a row that has a very large value.
 */
#ifndef APPLY_OUTSIZE_H
#define APPLY_OUTSIZE_H

#include "common/memory.h"
#include "write/writer.h"

/*
 * Gives back the bytes of a column's cell if they are outsize, and then marks
 * the cell as absent.
 */
extern void outsize_discard(const Writer *writer, const Cell *cells,
							int column);

/*
 * These go around the write of a row that has been converted from those cells.
 * The first discards the outsize ones, and returns 0 if there were none.
 */
extern int outsize_begin(const Writer *writer, const Cell *cells);
extern void outsize_end(Writer *writer, int begun);

#endif
