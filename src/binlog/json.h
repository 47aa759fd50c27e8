/*
 * json.h
 *		Walking a document in MySQL's binary JSON.
 */
#ifndef BINLOG_JSON_H
#define BINLOG_JSON_H

#include "binlog/decimal.h"
#include "binlog/temporal.h"

#define BINARY_JSON_MAX_DEPTH 150 /* MySQL stops at 100 */

typedef enum JsonItemKind
{
	JSON_ITEM_END, /* of the document */
	JSON_ITEM_BEGIN_OBJECT,
	JSON_ITEM_END_OBJECT,
	JSON_ITEM_BEGIN_ARRAY,
	JSON_ITEM_END_ARRAY,
	JSON_ITEM_KEY, /* in the order of jsonb: by length, then by bytes */
	JSON_ITEM_NULL,
	JSON_ITEM_BOOLEAN,
	JSON_ITEM_SIGNED,
	JSON_ITEM_UNSIGNED,
	JSON_ITEM_DOUBLE, /* finite */
	JSON_ITEM_STRING,
	JSON_ITEM_DECIMAL,
	JSON_ITEM_TEMPORAL, /* MySQL prints it as a string, with a scale of 6 */
	JSON_ITEM_OPAQUE	/* MySQL prints it as "base64:type<type>:<bytes>" */
} JsonItemKind;

typedef struct JsonItem
{
	JsonItemKind kind;
	LoggedType type; /* of a temporal or opaque value */
	union
	{
		uint32_t count; /* of the members or elements that begin */
		bool boolean;
		int64_t signed_value;
		uint64_t unsigned_value;
		double double_value;
		Decimal decimal;
		Temporal temporal;

		/* A key, string or opaque value, in place.  UTF-8 is not checked. */
		struct
		{
			const uint8_t *data;
			size_t length;
		};
	};
} JsonItem;

/* An object or array that has begun. */
typedef struct JsonLevel
{
	const uint8_t *data;
	uint32_t size;
	uint32_t header_size;
	uint32_t count;
	uint32_t next;
	uint8_t width; /* of its counts and offsets */
	bool is_object;
	bool key_given;
} JsonLevel;

/* All private. */
typedef struct JsonWalk
{
	Reader document;
	bool started;
	size_t unclaimed;
	int depth;
	JsonLevel levels[BINARY_JSON_MAX_DEPTH];
} JsonWalk;

/* An empty document reads as a JSON null, as it does in MySQL. */
extern void json_walk_begin(JsonWalk *walk, const uint8_t *data, size_t length);

/* The items in the order of the document's text, then JSON_ITEM_END. */
extern bool json_walk_next(JsonWalk *walk, JsonItem *item, Failure *failure);

#endif
