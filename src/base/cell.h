/*
 * cell.h
 *		One column of one row, left in place in the buffer that it came in.
 */
#ifndef BASE_CELL_H
#define BASE_CELL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef enum CellState
{
	CELL_VALUE,
	CELL_NULL,
	CELL_ABSENT,   /* left out of a MINIMAL or NOBLOB row image */
	CELL_JSON_DIFF /* the edits of a partial JSON update */
} CellState;

typedef struct Cell
{
	const uint8_t *data; /* without any length prefix; no NUL after it */
	size_t length;
	CellState state;
} Cell;

static inline bool
same_cell(const Cell *a, const Cell *b)
{
	return a->state == b->state && (a->state != CELL_VALUE ||
									(a->length == b->length &&
									 memcmp(a->data, b->data, a->length) == 0));
}

#endif
