/*
 * rows.c
 *		The events that hold row images.
 *
 * An image is a bitmap of NULLs, with a bit for each column that is present,
 * and then the other values.  Nothing marks where a value or a row ends: only
 * the table map tells.
 */
#include "binlog/rows.h"

#include "binlog/compressed.h"

#define ROWS_END_OF_STATEMENT 0x01
#define ROWS_NO_FOREIGN_KEY_CHECKS 0x02
#define ROWS_CASCADES_LOGGED 0x10

/* Before each new image of EVENT_PARTIAL_UPDATE_ROWS. */
#define IMAGE_HAS_JSON_DIFFS 0x01

#define FORCE_INLINE inline __attribute__((always_inline))

static RowsKind
rows_kind(EventType type)
{
	switch (type)
	{
		case EVENT_WRITE_ROWS:
		case EVENT_WRITE_ROWS_V1:
		case EVENT_WRITE_ROWS_COMPRESSED:
		case EVENT_WRITE_ROWS_COMPRESSED_V1:
			return ROWS_INSERT;
		case EVENT_DELETE_ROWS:
		case EVENT_DELETE_ROWS_V1:
		case EVENT_DELETE_ROWS_COMPRESSED:
		case EVENT_DELETE_ROWS_COMPRESSED_V1:
			return ROWS_DELETE;
		default:
			return ROWS_UPDATE;
	}
}

static bool
is_version_1(EventType type)
{
	return (type >= EVENT_WRITE_ROWS_V1 && type <= EVENT_DELETE_ROWS_V1) ||
		   (type >= EVENT_WRITE_ROWS_COMPRESSED_V1 &&
			type <= EVENT_DELETE_ROWS_COMPRESSED_V1);
}

static FORCE_INLINE ImageColumns
read_image_columns(Reader *body, int ncolumns)
{
	const uint8_t *present = read_bytes(body, bitmap_size(ncolumns));
	ImageColumns columns = {present, present ? ncolumns : 0};

	/* Most images are full, so count the columns that are not there. */
	for (int i = 0; present && i < ncolumns; i += 8)
	{
		unsigned absent = (uint8_t) ~present[i / 8];

		if (ncolumns - i < 8)
			absent &= (1U << (ncolumns - i)) - 1;
		for (; absent != 0; absent &= absent - 1)
			columns.count--;
	}
	return columns;
}

bool
rows_parse(const Event *event, RowsEvent *rows, Failure *failure)
{
	Reader body = event_body(event);
	uint16_t flags;
	uint64_t ncolumns;

	rows->kind = rows_kind(event->type);
	rows->compressed = event->type >= EVENT_WRITE_ROWS_COMPRESSED_V1;
	rows->partial_json = event->type == EVENT_PARTIAL_UPDATE_ROWS;
	rows->cascades_logged = false;
	rows->before = rows->after = (ImageColumns){0};
	rows->map = NULL;
	rows->table_id = read_le(&body, TABLE_ID_SIZE);
	flags = read_u16(&body);
	rows->ends_statement = flags & ROWS_END_OF_STATEMENT;
	rows->foreign_key_checks = !(flags & ROWS_NO_FOREIGN_KEY_CHECKS);

	if (!is_version_1(event->type))
	{
		rows->cascades_logged = flags & ROWS_CASCADES_LOGGED;

		/* Partition numbers and the like, after a length that counts itself. */
		read_bytes(&body, (uint64_t) read_u16(&body) - 2);
	}

	ncolumns = read_packed(&body);
	if (ncolumns > TABLE_MAP_MAX_COLUMNS)
		return fail_damaged(failure, "rows");
	rows->ncolumns = (int) ncolumns;
	if (rows->kind != ROWS_INSERT)
		rows->before = read_image_columns(&body, rows->ncolumns);
	if (rows->kind != ROWS_DELETE)
		rows->after = read_image_columns(&body, rows->ncolumns);

	/*
	 * A MINIMAL insert of nothing but defaults is a row of no bytes.  There is
	 * never a second: it would have the same key, and without a key MySQL
	 * refuses the statement and MariaDB logs every column.
	 */
	rows->has_blank_row = rows->kind == ROWS_INSERT && ncolumns > 0 &&
						  rows->after.count == 0 && body.left == 0;
	rows->images = body;
	rows->is_empty = !rows_remain(rows);
	return !body.overrun || fail_damaged(failure, "rows");
}

bool
rows_end_statement(const Event *event)
{
	Reader body = event_body(event);

	read_bytes(&body, TABLE_ID_SIZE);
	return read_u16(&body) & ROWS_END_OF_STATEMENT;
}

bool
rows_open(RowsEvent *rows, const TableMap *map, Arena arena, Failure *failure)
{
	rows->map = map;
	if (rows->is_empty)
		return true;

	if (rows->ncolumns != map->ncolumns)
		return fail(failure, FAILURE_CORRUPT,
					"a rows event has %d columns where its table map has %d",
					rows->ncolumns, map->ncolumns);
	if (rows->before.count + rows->after.count == 0 && !rows->has_blank_row)
		return fail_damaged(failure, "rows");

	if (rows->compressed && !event_decompress(&rows->images, arena, failure))
		return false;
	rows->compressed = false;
	return true;
}

static FORCE_INLINE Cell
read_value(Reader *images, const LoggedColumn *column)
{
	size_t length = column->size;

	switch (column->prefix_size)
	{
		case 0:
			break;
		case 1:
			length = read_u8(images);
			break;
		case 2:
			length = read_u16(images);
			break;
		default:
			length = read_le(images, column->prefix_size);
			break;
	}
	return (Cell){read_bytes(images, length), length, CELL_VALUE};
}

/* Without "cells", only skips the image. */
static FORCE_INLINE void
read_image(Reader *images, const TableMap *map, ImageColumns image, Cell *cells)
{
	const LoggedColumn *columns = map->columns;
	int ncolumns = map->ncolumns;
	bool is_full = image.count == ncolumns;
	const uint8_t *nulls = read_bytes(images, bitmap_size(image.count));
	size_t npresent = 0;

	if (nulls == NULL)
		return;
	for (int i = 0; i < ncolumns; i++)
	{
		Cell cell = {NULL, 0, CELL_NULL};

		if (!is_full && !bitmap_has(image.present, i))
			cell.state = CELL_ABSENT;
		else if (!bitmap_has(nulls, npresent++))
			cell = read_value(images, &columns[i]);
		if (cells)
			cells[i] = cell;
	}
}

/*
 * The bitmap of the values that are diffs, or NULL.  It has a bit for each JSON
 * column of the table, present or not.
 */
static const uint8_t *
read_diff_bitmap(Reader *images, const TableMap *map)
{
	uint64_t options = read_packed(images);
	size_t njson = 0;

	if (options == 0)
		return NULL;
	if (options != IMAGE_HAS_JSON_DIFFS)
		reader_fail(images);
	for (int i = 0; i < map->ncolumns; i++)
		njson += map->columns[i].type == LOGGED_JSON;
	return read_bytes(images, bitmap_size(njson));
}

static void
mark_diffs(const TableMap *map, const uint8_t *diffs, Cell *cells)
{
	size_t njson = 0;

	for (int i = 0; i < map->ncolumns; i++)
	{
		if (map->columns[i].type == LOGGED_JSON && bitmap_has(diffs, njson++) &&
			cells[i].state == CELL_VALUE)
			cells[i].state = CELL_JSON_DIFF;
	}
}

static FORCE_INLINE void
read_row(Reader *images, const RowsEvent *rows, Cell *before, Cell *after)
{
	const uint8_t *diffs = NULL;

	if (rows->kind != ROWS_INSERT)
		read_image(images, rows->map, rows->before, before);
	if (rows->kind == ROWS_DELETE)
		return;

	if (rows->partial_json)
	{
		/* A copy, so that the caller's reader can stay in registers. */
		Reader rest = *images;

		diffs = read_diff_bitmap(&rest, rows->map);
		*images = rest;
	}
	read_image(images, rows->map, rows->after, after);
	if (diffs && after && !images->overrun)
		mark_diffs(rows->map, diffs, after);
}

bool
rows_next(RowsEvent *rows, Cell *before, Cell *after, Failure *failure)
{
	Reader images = rows->images;

	read_row(&images, rows, before, after);
	rows->images = images;
	rows->has_blank_row = false;
	return !images.overrun || fail_damaged(failure, "rows");
}

bool
rows_count(const RowsEvent *rows, uint64_t *count, Failure *failure)
{
	Reader images = rows->images;

	for (*count = rows->has_blank_row; images.left > 0; ++*count)
		read_row(&images, rows, NULL, NULL);
	return !images.overrun || fail_damaged(failure, "rows");
}
