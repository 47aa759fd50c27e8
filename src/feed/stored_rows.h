/*
 * stored_rows.h
 *		The rows of a snapshot that a slot keeps for its next reads.
 */
#ifndef FEED_STORED_ROWS_H
#define FEED_STORED_ROWS_H

#include "client/source.h"

typedef struct StoredRows StoredRows;

/*
 * Stores the remaining rows of the connection's query, numbered from first_seq.
 * Returns the last row's number, which is first_seq - 1 if there was none.
 */
extern int64 stored_rows_write(const char *slot, Connection *connection,
							   int ncolumns, int64 first_seq);

/* Begins to read them, in the current memory context. */
extern StoredRows *stored_rows_open(const char *slot, int ncolumns);

/* The cells of a row, valid until the next call.  "seq" must only ever grow. */
extern const Cell *stored_rows_fetch(StoredRows *rows, int64 seq);

#endif
