/*
 * table_metadata.c
 *		What binlog_row_metadata adds to the end of a table map.
 *
 * Most fields are a list with an entry for each column of some kind, and do not
 * name the columns.  Counting the wrong ones would give a column its
 * neighbour's charset, so every list must come out even.
 */
#include "binlog/table_metadata.h"

typedef enum MetadataField
{
	FIELD_SIGNEDNESS = 1,
	FIELD_COMMON_COLLATION = 2,
	FIELD_COLLATIONS = 3,
	FIELD_NAMES = 4,
	FIELD_SET_LABELS = 5,
	FIELD_ENUM_LABELS = 6,
	FIELD_GEOMETRY_TYPES = 7,
	FIELD_KEY = 8,
	FIELD_KEY_WITH_PREFIXES = 9,
	FIELD_COMMON_LABEL_COLLATION = 10,
	FIELD_LABEL_COLLATIONS = 11,
	FIELD_VISIBILITY = 12,
	FIELD_VECTOR_DIMENSIONS = 13
} MetadataField;

/* The columns that a field describes, in order. */
typedef struct Described
{
	LoggedColumn **columns;
	size_t count;
} Described;

static bool
has_signedness(LoggedType type, const LogFormat *format)
{
	if (type == LOGGED_YEAR)
		return format->is_mariadb || format->version >= 80022;
	return type == LOGGED_TINYINT || type == LOGGED_SMALLINT ||
		   type == LOGGED_MEDIUMINT || type == LOGGED_INT ||
		   type == LOGGED_BIGINT || type == LOGGED_DECIMAL ||
		   type == LOGGED_FLOAT || type == LOGGED_DOUBLE;
}

static bool
has_collation(LoggedType type, const LogFormat *format)
{
	return type == LOGGED_CHAR || type == LOGGED_VARCHAR ||
		   type == LOGGED_BLOB || type == LOGGED_VECTOR ||
		   (type == LOGGED_GEOMETRY && format->is_mariadb);
}

static bool
describes(MetadataField field, LoggedType type, const LogFormat *format)
{
	switch (field)
	{
		case FIELD_SIGNEDNESS:
			return has_signedness(type, format);
		case FIELD_COMMON_COLLATION:
		case FIELD_COLLATIONS:
			return has_collation(type, format);
		case FIELD_COMMON_LABEL_COLLATION:
		case FIELD_LABEL_COLLATIONS:
			return type == LOGGED_ENUM || type == LOGGED_SET;
		case FIELD_SET_LABELS:
			return type == LOGGED_SET;
		case FIELD_ENUM_LABELS:
			return type == LOGGED_ENUM;
		case FIELD_VECTOR_DIMENSIONS:
			return type == LOGGED_VECTOR;
		default:
			return true;
	}
}

static void
find_described(TableMap *map, const LogFormat *format, MetadataField field,
			   Described *described)
{
	described->count = 0;
	for (int i = 0; i < map->ncolumns; i++)
	{
		if (describes(field, map->columns[i].type, format))
			described->columns[described->count++] = &map->columns[i];
	}
}

static uint32_t
read_below(Reader *value, uint64_t limit)
{
	uint64_t number = read_packed(value);

	if (number < limit)
		return (uint32_t) number;
	reader_fail(value);
	return 0;
}

/* Unlike the log's other bitmaps, this starts at the highest bit. */
static void
read_signedness(Reader *value, Described described)
{
	const uint8_t *bits = read_bytes(value, bitmap_size(described.count));

	for (size_t i = 0; bits && i < described.count; i++)
		described.columns[i]->signedness = bits[i / 8] & (0x80 >> (i % 8))
											   ? SIGNEDNESS_UNSIGNED
											   : SIGNEDNESS_SIGNED;
}

/* The collation of most columns, then the columns that have another. */
static void
read_common_collation(Reader *value, Described described)
{
	uint32_t common = read_below(value, UINT32_MAX);

	for (size_t i = 0; i < described.count; i++)
		described.columns[i]->collation = common;
	while (value->left > 0)
	{
		size_t i = read_below(value, described.count);

		if (!value->overrun)
			described.columns[i]->collation = read_below(value, UINT32_MAX);
	}
}

static LoggedLabel
read_text(Reader *value, Arena arena)
{
	Reader text = read_part(value, read_packed(value));

	return (LoggedLabel){arena_copy(arena, text.next, text.left), text.left};
}

static void
read_labels(Reader *value, Arena arena, LoggedColumn *column)
{
	uint32_t most = column->type == LOGGED_SET ? 64 : UINT16_MAX;
	size_t count = read_below(value, most + 1);
	LoggedLabel *labels;

	if (count > value->left)
		reader_fail(value);
	if (value->overrun)
		return;

	labels = arena_alloc(arena, count * sizeof(LoggedLabel));
	for (size_t i = 0; i < count; i++)
		labels[i] = read_text(value, arena);
	column->labels = labels;
	column->nlabels = (int) count;
}

static void
read_entry(Reader *value, MetadataField field, Arena arena,
		   LoggedColumn *column)
{
	switch (field)
	{
		case FIELD_NAMES:
			column->name = read_text(value, arena).text;
			break;
		case FIELD_SET_LABELS:
		case FIELD_ENUM_LABELS:
			read_labels(value, arena, column);
			break;
		case FIELD_VECTOR_DIMENSIONS:
			column->length = read_below(value, UINT32_MAX);
			break;
		default:
			column->collation = read_below(value, UINT32_MAX);
			break;
	}
}

static void
read_key(Reader *value, bool has_prefixes, Arena arena, TableMap *map)
{
	LoggedKeyPart *parts = NULL;
	int count = 0;

	for (; value->left > 0 && count < TABLE_MAP_MAX_COLUMNS; count++)
	{
		parts = arena_extend(arena, parts, count, sizeof(LoggedKeyPart));
		parts[count].column = (int) read_below(value, map->ncolumns);
		parts[count].prefix = has_prefixes ? read_below(value, UINT32_MAX) : 0;
	}
	map->key_parts = parts;
	map->nkey_parts = count;
}

static void
read_field(Reader *value, MetadataField field, Described described, Arena arena,
		   TableMap *map)
{
	switch (field)
	{
		case FIELD_SIGNEDNESS:
			read_signedness(value, described);
			break;
		case FIELD_GEOMETRY_TYPES:
		case FIELD_VISIBILITY:
			read_bytes(value, value->left); /* no value depends on these */
			break;
		case FIELD_COMMON_COLLATION:
		case FIELD_COMMON_LABEL_COLLATION:
			read_common_collation(value, described);
			break;
		case FIELD_KEY:
		case FIELD_KEY_WITH_PREFIXES:
			read_key(value, field == FIELD_KEY_WITH_PREFIXES, arena, map);
			break;
		default:
			for (size_t i = 0; i < described.count; i++)
				read_entry(value, field, arena, described.columns[i]);
			break;
	}
}

bool
table_metadata_read(Reader *body, const LogFormat *format, Arena arena,
					TableMap *map)
{
	Described described = {
		arena_alloc(arena, map->ncolumns * sizeof(LoggedColumn *)), 0};
	unsigned seen = 0;

	while (body->left > 0)
	{
		uint8_t field = read_u8(body);
		Reader value = read_part(body, read_packed(body));

		if (field < FIELD_SIGNEDNESS || field > FIELD_VECTOR_DIMENSIONS)
			continue;
		if (seen & 1U << field)
			return false;
		seen |= 1U << field;

		find_described(map, format, field, &described);
		read_field(&value, field, described, arena, map);
		if (value.overrun || value.left > 0)
			return false;
	}
	map->has_names = seen & 1U << FIELD_NAMES;
	return !body->overrun;
}
