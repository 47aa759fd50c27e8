/*
 * rows.h
 *		The events that hold row images.
 */
#ifndef BINLOG_ROWS_H
#define BINLOG_ROWS_H

#include "base/cell.h"
#include "binlog/table_map.h"

typedef enum RowsKind
{
	ROWS_INSERT,
	ROWS_UPDATE,
	ROWS_DELETE
} RowsKind;

/* Which of the table's columns the images on one side of a change have. */
typedef struct ImageColumns
{
	const uint8_t *present; /* a bitmap */
	int count;
} ImageColumns;

typedef struct RowsEvent
{
	uint64_t table_id;
	RowsKind kind;
	bool ends_statement; /* the statement's table ids are now void */
	bool foreign_key_checks;
	bool cascades_logged; /* the child rows of foreign keys have events too */
	bool is_empty;		  /* no rows; it may have no table map either */

	/* private */
	bool compressed;
	bool partial_json;
	bool has_blank_row;
	int ncolumns;
	ImageColumns before;
	ImageColumns after;
	Reader images;
	const TableMap *map;
} RowsEvent;

/* Reads the head of any event of CLASS_ROWS, and decompresses nothing. */
extern bool rows_parse(const Event *event, RowsEvent *rows, Failure *failure);

/* Reads only that flag, of an event that may never be parsed. */
extern bool rows_end_statement(const Event *event);

/* Readies the rows for reading.  The arena is for compressed ones. */
extern bool rows_open(RowsEvent *rows, const TableMap *map, Arena arena,
					  Failure *failure);

static inline bool
rows_remain(const RowsEvent *rows)
{
	return rows->images.left > 0 || rows->has_blank_row;
}

/*
 * Splits the next row into a cell for each column of the map.  An insert
 * leaves "before" alone, and a delete "after".
 */
extern bool rows_next(RowsEvent *rows, Cell *before, Cell *after,
					  Failure *failure);

/* Counts the rows that remain, without consuming them. */
extern bool rows_count(const RowsEvent *rows, uint64_t *count,
					   Failure *failure);

#endif
