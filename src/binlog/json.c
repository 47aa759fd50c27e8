/*
 * json.c
 *		Walking a document in MySQL's binary JSON.
 *
 * A document is a type byte and a value.  An object or array is its count, its
 * size, a table of keys, a table of values, and the bytes that those tables
 * point to.  Updates in place leave gaps and any order among those bytes.
 *
 * Damaged tables could point at the same bytes again and again, and make a
 * small document endless.  So each byte that is read is claimed, and no more
 * can be claimed than the document has.
 */
#include "binlog/json.h"

#include <math.h>
#include <string.h>

typedef enum StoredType
{
	STORED_SMALL_OBJECT = 0,
	STORED_LARGE_OBJECT = 1,
	STORED_SMALL_ARRAY = 2,
	STORED_LARGE_ARRAY = 3,
	STORED_LITERAL = 4,
	STORED_INT16 = 5,
	STORED_UINT16 = 6,
	STORED_INT32 = 7,
	STORED_UINT32 = 8,
	STORED_INT64 = 9,
	STORED_UINT64 = 10,
	STORED_DOUBLE = 11,
	STORED_STRING = 12,
	STORED_OPAQUE = 15
} StoredType;

#define LITERAL_NULL 0
#define LITERAL_TRUE 1
#define LITERAL_FALSE 2

#define SMALL_WIDTH 2
#define LARGE_WIDTH 4
#define KEY_LENGTH_SIZE 2

static bool
fail_document(Failure *failure)
{
	return fail(failure, FAILURE_CORRUPT,
				"a JSON value is cut short or damaged");
}

static bool
claim(JsonWalk *walk, size_t size, Failure *failure)
{
	if (size > walk->unclaimed)
		return fail_document(failure);
	walk->unclaimed -= size;
	return true;
}

/* Bytes after their length, which has seven bits a byte, the lowest first. */
static Reader
read_counted(Reader *value)
{
	uint64_t length = 0;

	for (int shift = 0; shift < 35; shift += 7)
	{
		uint8_t byte = read_u8(value);

		length |= (uint64_t) (byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return read_part(value, length);
	}
	reader_fail(value);
	return *value;
}

static bool
read_decimal(Reader *bytes, Decimal *decimal)
{
	int precision = read_u8(bytes);
	int scale = read_u8(bytes);

	return decimal_decode(bytes->next, bytes->left, precision, scale, decimal);
}

/* A value of some SQL type, which it names. */
static bool
read_opaque(Reader *value, JsonItem *item)
{
	Reader bytes;

	item->type = read_u8(value);
	bytes = read_counted(value);
	switch (item->type)
	{
		case LOGGED_DECIMAL:
			item->kind = JSON_ITEM_DECIMAL;
			return read_decimal(&bytes, &item->decimal);
		case LOGGED_DATE:
		case LOGGED_OLD_TIME:
		case LOGGED_OLD_DATETIME:
		case LOGGED_OLD_TIMESTAMP:
			item->kind = JSON_ITEM_TEMPORAL;
			return bytes.left == 8 &&
				   temporal_unpack(item->type, (int64_t) read_u64(&bytes),
								   &item->temporal);
		default:
			item->kind = JSON_ITEM_OPAQUE;
			item->data = bytes.next;
			item->length = bytes.left;
			return true;
	}
}

static size_t
integer_size(StoredType type)
{
	return (size_t) 2 << ((type - STORED_INT16) / 2);
}

static bool
read_scalar(Reader *value, StoredType type, JsonItem *item)
{
	uint64_t bits;
	Reader text;

	switch (type)
	{
		case STORED_LITERAL:
			bits = read_u8(value);
			item->kind =
				bits == LITERAL_NULL ? JSON_ITEM_NULL : JSON_ITEM_BOOLEAN;
			item->boolean = bits == LITERAL_TRUE;
			return bits <= LITERAL_FALSE;
		case STORED_INT16:
		case STORED_INT32:
		case STORED_INT64:
			bits = read_le(value, integer_size(type));
			item->kind = JSON_ITEM_SIGNED;
			item->signed_value = sign_extend(bits, integer_size(type));
			return true;
		case STORED_UINT16:
		case STORED_UINT32:
		case STORED_UINT64:
			item->kind = JSON_ITEM_UNSIGNED;
			item->unsigned_value = read_le(value, integer_size(type));
			return true;
		case STORED_DOUBLE:
			bits = read_u64(value);
			item->kind = JSON_ITEM_DOUBLE;
			memcpy(&item->double_value, &bits, sizeof(bits));
			return isfinite(item->double_value);
		case STORED_STRING:
			text = read_counted(value);
			item->kind = JSON_ITEM_STRING;
			item->data = text.next;
			item->length = text.left;
			return true;
		case STORED_OPAQUE:
			return read_opaque(value, item);
		default:
			return false;
	}
}

static size_t
key_entry_size(const JsonLevel *level)
{
	return level->is_object ? level->width + KEY_LENGTH_SIZE : 0;
}

static size_t
value_entry_size(const JsonLevel *level)
{
	return 1 + level->width;
}

static bool
begin_level(JsonWalk *walk, Reader value, StoredType type, JsonItem *item,
			Failure *failure)
{
	bool is_large = type == STORED_LARGE_OBJECT || type == STORED_LARGE_ARRAY;
	size_t available = value.left;
	uint64_t header_size;
	JsonLevel level = {
		.data = value.next,
		.width = is_large ? LARGE_WIDTH : SMALL_WIDTH,
		.is_object = type == STORED_SMALL_OBJECT || type == STORED_LARGE_OBJECT,
	};

	level.count = read_le(&value, level.width);
	level.size = read_le(&value, level.width);
	header_size = 2 * level.width +
				  (uint64_t) level.count *
					  (key_entry_size(&level) + value_entry_size(&level));
	if (value.overrun || level.size > available || header_size > level.size)
		return fail_document(failure);
	if (walk->depth == BINARY_JSON_MAX_DEPTH)
		return fail(failure, FAILURE_LIMIT,
					"a JSON value is nested deeper than the limit of %d levels",
					BINARY_JSON_MAX_DEPTH);

	level.header_size = header_size;
	walk->levels[walk->depth++] = level;
	item->kind =
		level.is_object ? JSON_ITEM_BEGIN_OBJECT : JSON_ITEM_BEGIN_ARRAY;
	item->count = level.count;
	return claim(walk, header_size, failure);
}

static bool
read_value(JsonWalk *walk, Reader value, StoredType type, JsonItem *item,
		   Failure *failure)
{
	size_t available = value.left;

	if (type <= STORED_LARGE_ARRAY)
		return begin_level(walk, value, type, item, failure);
	if (!read_scalar(&value, type, item) || value.overrun)
		return fail_document(failure);
	return claim(walk, available - value.left, failure);
}

/* What the offset in a table's entry points to, up to the level's end. */
static Reader
follow_offset(const JsonLevel *level, const uint8_t *entry)
{
	uint64_t offset = level->width == SMALL_WIDTH ? load_le(entry, SMALL_WIDTH)
												  : load_le(entry, LARGE_WIDTH);
	Reader bytes = reader_over(level->data, level->size);

	if (offset < level->header_size)
		reader_fail(&bytes);
	read_bytes(&bytes, offset);
	return bytes;
}

static bool
next_key(JsonWalk *walk, JsonLevel *level, JsonItem *item, Failure *failure)
{
	const uint8_t *entry =
		level->data + 2 * level->width + level->next * key_entry_size(level);
	Reader bytes = follow_offset(level, entry);

	level->key_given = true;
	item->kind = JSON_ITEM_KEY;
	item->length = load_le(entry + level->width, KEY_LENGTH_SIZE);
	item->data = read_bytes(&bytes, item->length);
	if (bytes.overrun)
		return fail_document(failure);
	return claim(walk, item->length, failure);
}

/* A value that is no wider than an offset is stored in its place. */
static bool
is_inline(StoredType type, size_t width)
{
	return type == STORED_LITERAL ||
		   (type >= STORED_INT16 && type <= STORED_UINT32 &&
			integer_size(type) <= width);
}

static bool
next_value(JsonWalk *walk, JsonLevel *level, JsonItem *item, Failure *failure)
{
	const uint8_t *entry =
		level->data + level->header_size -
		(level->count - level->next) * value_entry_size(level);
	StoredType type = *entry++;

	level->next++;
	level->key_given = false;
	if (is_inline(type, level->width))
	{
		Reader value = reader_over(entry, level->width);

		return read_scalar(&value, type, item) || fail_document(failure);
	}
	return read_value(walk, follow_offset(level, entry), type, item, failure);
}

static bool
next_at_root(JsonWalk *walk, JsonItem *item, Failure *failure)
{
	StoredType type;

	if (walk->started || walk->document.left == 0)
	{
		item->kind = walk->started ? JSON_ITEM_END : JSON_ITEM_NULL;
		walk->started = true;
		return true;
	}
	walk->started = true;
	type = read_u8(&walk->document);
	return read_value(walk, walk->document, type, item, failure);
}

void
json_walk_begin(JsonWalk *walk, const uint8_t *data, size_t length)
{
	walk->document = reader_over(data, length);
	walk->started = false;
	walk->unclaimed = length;
	walk->depth = 0;
}

bool
json_walk_next(JsonWalk *walk, JsonItem *item, Failure *failure)
{
	JsonLevel *level;

	if (walk->depth == 0)
		return next_at_root(walk, item, failure);

	level = &walk->levels[walk->depth - 1];
	if (level->next == level->count)
	{
		item->kind =
			level->is_object ? JSON_ITEM_END_OBJECT : JSON_ITEM_END_ARRAY;
		walk->depth--;
		return true;
	}
	if (level->is_object && !level->key_given)
		return next_key(walk, level, item, failure);
	return next_value(walk, level, item, failure);
}
