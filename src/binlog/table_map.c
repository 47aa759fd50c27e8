/*
 * table_map.c
 *		The event that says how a table's row images are laid out.
 */
#include "binlog/table_map.h"

#include "binlog/decimal.h"
#include "binlog/table_metadata.h"
#include "binlog/temporal.h"

/* A CHAR of over 255 bytes has its length's top bits here, inverted. */
#define CHAR_LENGTH_BITS 0x30

static bool
read_head(Reader *body, TableMapHead *head)
{
	head->table_id = read_le(body, TABLE_ID_SIZE);
	head->identity = body->next;
	head->identity_length = body->left;
	read_u16(body); /* flags */
	head->database = read_terminated(body, read_u8(body));
	head->table = read_terminated(body, read_u8(body));
	return !body->overrun;
}

bool
table_map_peek(const Event *event, TableMapHead *head, Failure *failure)
{
	Reader body = event_body(event);

	return read_head(&body, head) || fail_damaged(failure, "table map");
}

static uint8_t
read_in_range(Reader *layout, uint8_t least, uint8_t most)
{
	uint8_t value = read_u8(layout);

	if (value >= least && value <= most)
		return value;
	reader_fail(layout);
	return least;
}

static void
set_string_length(LoggedColumn *column, uint32_t length)
{
	column->length = length;
	column->prefix_size = length > UINT8_MAX ? 2 : 1;
}

/* ENUM and SET are logged as CHAR, with their real type in its place here. */
static void
read_char_layout(Reader *layout, LoggedColumn *column)
{
	uint8_t real_type = read_u8(layout);

	if (real_type == LOGGED_ENUM || real_type == LOGGED_SET)
	{
		column->type = real_type;
		column->size =
			read_in_range(layout, 1, real_type == LOGGED_ENUM ? 2 : 8);
	}
	else if ((real_type | CHAR_LENGTH_BITS) == LOGGED_CHAR)
		set_string_length(column, (~real_type & CHAR_LENGTH_BITS) << 4 |
									  read_u8(layout));
	else
		reader_fail(layout);
}

static void
read_varchar_layout(Reader *layout, LoggedColumn *column)
{
	column->compressed = column->type == LOGGED_VARCHAR_COMPRESSED;
	column->type = LOGGED_VARCHAR;
	set_string_length(column, read_u16(layout));

	/* The logged length has room for the compression header. */
	if (column->compressed && column->length > 0)
		column->length--;
}

static void
read_blob_layout(Reader *layout, LoggedColumn *column)
{
	column->compressed = column->type == LOGGED_BLOB_COMPRESSED;
	column->type = LOGGED_BLOB;
	column->prefix_size = read_in_range(layout, 1, 4);
	column->length = UINT32_MAX >> (32 - 8 * column->prefix_size);
}

static void
read_bit_layout(Reader *layout, LoggedColumn *column)
{
	column->length = read_in_range(layout, 0, 7);
	column->length += 8 * read_u8(layout);
	column->size = bitmap_size(column->length);
	if (column->length < 1 || column->length > 64)
		reader_fail(layout);
}

static void
read_decimal_layout(Reader *layout, LoggedColumn *column)
{
	column->length = read_u8(layout);
	column->scale = read_u8(layout);
	column->size = decimal_size((int) column->length, column->scale);
	if (column->size == 0)
		reader_fail(layout);
}

/* The layout is its elements'; the value is a JSON array. */
static void
read_array_layout(Reader *layout, LoggedColumn *column)
{
	switch (read_u8(layout))
	{
		case LOGGED_VARCHAR:
			read_bytes(layout, 3);
			break;
		case LOGGED_DECIMAL:
			read_bytes(layout, 2);
			break;
		case LOGGED_TIME:
		case LOGGED_DATETIME:
		case LOGGED_TIMESTAMP:
			read_bytes(layout, 1);
			break;
		default:
			break;
	}
	column->prefix_size = 4;
}

/* False if the type is not known. */
static bool
read_layout(Reader *layout, LoggedColumn *column)
{
	switch (column->type)
	{
		case LOGGED_NULL:
			return true;
		case LOGGED_TINYINT:
		case LOGGED_YEAR:
			column->size = 1;
			return true;
		case LOGGED_SMALLINT:
			column->size = 2;
			return true;
		case LOGGED_MEDIUMINT:
			column->size = 3;
			return true;
		case LOGGED_INT:
			column->size = 4;
			return true;
		case LOGGED_BIGINT:
			column->size = 8;
			return true;
		case LOGGED_FLOAT:
			column->size = read_in_range(layout, 4, 4);
			return true;
		case LOGGED_DOUBLE:
			column->size = read_in_range(layout, 8, 8);
			return true;
		case LOGGED_DECIMAL:
			read_decimal_layout(layout, column);
			return true;
		case LOGGED_BIT:
			read_bit_layout(layout, column);
			return true;
		case LOGGED_DATE:
		case LOGGED_NEWDATE:
			column->type = LOGGED_DATE;
			column->size = temporal_size(column->type, 0);
			return true;
		case LOGGED_OLD_TIME:
		case LOGGED_OLD_DATETIME:
		case LOGGED_OLD_TIMESTAMP:
			column->size = temporal_size(column->type, 0);
			return true;
		case LOGGED_TIME:
		case LOGGED_DATETIME:
		case LOGGED_TIMESTAMP:
			column->scale = read_in_range(layout, 0, TEMPORAL_MAX_SCALE);
			column->size = temporal_size(column->type, column->scale);
			return true;
		case LOGGED_CHAR:
			read_char_layout(layout, column);
			return true;
		case LOGGED_VARCHAR:
		case LOGGED_VARCHAR_COMPRESSED:
			read_varchar_layout(layout, column);
			return true;
		case LOGGED_BLOB:
		case LOGGED_BLOB_COMPRESSED:
			read_blob_layout(layout, column);
			return true;
		case LOGGED_JSON:
		case LOGGED_GEOMETRY:
		case LOGGED_VECTOR:
			column->prefix_size = read_in_range(layout, 1, 4);
			return true;
		case LOGGED_TYPED_ARRAY:
			read_array_layout(layout, column);
			return true;
		default:
			return false;
	}
}

static bool
width_is_in_doubt(const TableMap *map, const LoggedColumn *column)
{
	return map->is_mariadb && (column->type == LOGGED_OLD_TIME ||
							   column->type == LOGGED_OLD_DATETIME ||
							   column->type == LOGGED_OLD_TIMESTAMP);
}

static bool
read_columns(Reader *body, Arena arena, TableMap *map, Failure *failure)
{
	uint64_t ncolumns = read_packed(body);
	const uint8_t *types = read_bytes(body, ncolumns);
	Reader layout = read_part(body, read_packed(body));
	const uint8_t *nullable = read_bytes(body, bitmap_size(ncolumns));

	if (!types || !nullable || ncolumns == 0)
		return fail_damaged(failure, "table map");
	if (ncolumns > TABLE_MAP_MAX_COLUMNS)
		return fail(failure, FAILURE_LIMIT,
					"a table map has %llu columns, over the limit of %d",
					(unsigned long long) ncolumns, TABLE_MAP_MAX_COLUMNS);

	map->ncolumns = (int) ncolumns;
	map->columns = arena_alloc(arena, ncolumns * sizeof(LoggedColumn));
	for (int i = 0; i < map->ncolumns; i++)
	{
		LoggedColumn *column = &map->columns[i];

		column->type = types[i];
		column->nullable = bitmap_has(nullable, i);
		if (!read_layout(&layout, column))
			return fail(failure, FAILURE_UNSUPPORTED,
						"column %d of a table map has the unknown type %d",
						i + 1, types[i]);
		map->widths_in_doubt |= width_is_in_doubt(map, column);
	}
	return (!layout.overrun && layout.left == 0) ||
		   fail_damaged(failure, "table map");
}

bool
table_map_parse(const Event *event, const LogFormat *format, Arena arena,
				TableMap *map, Failure *failure)
{
	Reader body = event_body(event);
	TableMapHead head;

	if (!read_head(&body, &head))
		return fail_damaged(failure, "table map");

	*map = (TableMap){
		.table_id = head.table_id,
		.database = arena_strdup(arena, head.database),
		.table = arena_strdup(arena, head.table),
		.is_mariadb = format->is_mariadb,
	};
	if (!read_columns(&body, arena, map, failure))
		return false;
	return table_metadata_read(&body, format, arena, map) ||
		   fail_damaged(failure, "table map");
}

void
table_map_set_fraction(TableMap *map, int column, int digits)
{
	LoggedColumn *logged = &map->columns[column];

	if (!width_is_in_doubt(map, logged) || digits < 0 ||
		digits > TEMPORAL_MAX_SCALE)
		return;
	logged->scale = digits;
	logged->size = temporal_size(logged->type, digits);
}
