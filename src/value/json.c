/*
 * json.c
 *		Readers of JSON, in MySQL's binary form and as text.
 *
 * Both give the same jsonb: that of the text which MySQL prints.
 */
#include "postgres.h"

#include <float.h>
#include <math.h>

#include "catalog/pg_type.h"
#include "common/shortest_dec.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "binlog/json.h"
#include "common/compat.h"
#include "common/glue.h"
#include "value/converter.h"
#include "value/jsonb_builder.h"

/* MySQL prints doubles without an exponent below this. */
#define PLAIN_DOUBLE_LIMIT 1e15

/* From here on, a number midway between two doubles can be short. */
#define EXACT_INTEGER_LIMIT 9007199254740992.0

#define TEMPORAL_SCALE 6

/* A smaller document is converted faster by way of a tree. */
#define LARGE_DOCUMENT_BYTES ((size_t) 1024 * 1024)

typedef struct Decoder
{
	Converter *converter;
	JsonWalk walk;
} Decoder;

static JsonbValue
string_value(const char *data, size_t length)
{
	return (JsonbValue){.type = jbvString,
						.val.string = {(int) length, (char *) data}};
}

static JsonbValue
number_value(Numeric number)
{
	return (JsonbValue){.type = jbvNumeric, .val.numeric = number};
}

/* May point into the input. */
JsonbValue
jsonb_string_value(Converter *converter, const void *utf8, size_t length)
{
	Utf8 string = to_server_text(
		converter, charset_decode(converter->charset, utf8, length));

	return string_value(string.data, string.length);
}

/* The number that MySQL prints for a double. */
static Numeric
printed_double(const Converter *converter, double value)
{
	char digits[DOUBLE_SHORTEST_DECIMAL_LEN + 2];
	int length = double_to_shortest_decimal_buf(value, digits);

	if (fabs(value) >= EXACT_INTEGER_LIMIT)
	{
		/* MySQL prints 1e23 where PostgreSQL prints 9.999999999999999e22. */
		for (int precision = DBL_DIG; precision <= DBL_DIG + 1; precision++)
		{
			char shorter[sizeof(digits)];

			snprintf(shorter, sizeof(shorter), "%.*g", precision, value);
			if (strtod(shorter, NULL) == value)
				return numeric_from_string(shorter);
		}
	}
	else if (converter->doubles_have_point &&
			 fabs(value) < PLAIN_DOUBLE_LIMIT && value == rint(value))
		strlcpy(digits + length, ".0", sizeof(digits) - length);
	return numeric_from_string(digits);
}

static JsonbValue
temporal_string(const JsonItem *item)
{
	char *written = palloc(TEMPORAL_TEXT_SIZE);

	return string_value(written, temporal_format(&item->temporal, item->type,
												 TEMPORAL_SCALE, written));
}

/* MySQL breaks base64 into lines as encode() does, but never at its end. */
static JsonbValue
opaque_string(const JsonItem *item)
{
	char *encoded = TextDatumGetCString(DirectFunctionCall2(
		binary_encode, make_varlena(item->data, item->length),
		CStringGetTextDatum("base64")));
	char *written = psprintf("base64:type%d:%s", (int) item->type, encoded);
	size_t length = strlen(written);

	return string_value(written, length - (written[length - 1] == '\n'));
}

int
json_key_compare(const JsonbValue *a, const JsonbValue *b)
{
	if (a->val.string.len != b->val.string.len)
		return a->val.string.len < b->val.string.len ? -1 : 1;
	return memcmp(a->val.string.val, b->val.string.val, a->val.string.len);
}

static int
compare_pairs(const void *a, const void *b)
{
	return json_key_compare(&((const JsonbPair *) a)->key,
							&((const JsonbPair *) b)->key);
}

static bool
keys_ascend(const JsonbPair *pairs, int count)
{
	for (int i = 1; i < count; i++)
		if (compare_pairs(&pairs[i - 1], &pairs[i]) >= 0)
			return false;
	return true;
}

static void
raise_merged_keys(const Converter *converter)
{
	ereport(ERROR, errcode(ERRCODE_DUPLICATE_JSON_OBJECT_KEY_VALUE),
			errmsg("two keys of a JSON object in column \"%s\" become one",
				   printable(converter->column->name)),
			errdetail("A NUL in a key becomes U+2400."),
			errhint("Rename one of the keys in MySQL."));
}

static void
next_item(Decoder *decoder, JsonItem *item)
{
	Failure failure;
	Failure named;

	if (json_walk_next(&decoder->walk, item, &failure))
		return;
	fail(&named, failure.kind, "%s in column \"%s\"", failure.message,
		 decoder->converter->column->name);
	raise_failure(&named);
}

static JsonbValue decode_value(Decoder *decoder);

static JsonbValue
decode_object(Decoder *decoder, int count)
{
	JsonbPair *pairs = palloc(count * sizeof(JsonbPair));
	JsonItem item;

	for (int i = 0; i < count; i++)
	{
		pairs[i].key = decode_value(decoder);
		pairs[i].value = decode_value(decoder);
		pairs[i].order = i;
	}
	next_item(decoder, &item);

	/* MySQL sorts keys as jsonb does, unless converting them changed them. */
	if (!keys_ascend(pairs, count))
	{
		qsort(pairs, count, sizeof(JsonbPair), compare_pairs);
		if (!keys_ascend(pairs, count))
			raise_merged_keys(decoder->converter);
	}
	return (JsonbValue){.type = jbvObject, .val.object = {count, pairs}};
}

static JsonbValue
decode_array(Decoder *decoder, int count)
{
	JsonbValue *elements = palloc(count * sizeof(JsonbValue));
	JsonItem item;

	for (int i = 0; i < count; i++)
		elements[i] = decode_value(decoder);
	next_item(decoder, &item);
	return (JsonbValue){.type = jbvArray,
						.val.array = {count, elements, false}};
}

static JsonbValue
decode_scalar(Converter *converter, const JsonItem *item)
{
	switch (item->kind)
	{
		case JSON_ITEM_KEY:
		case JSON_ITEM_STRING:
			return jsonb_string_value(converter, item->data, item->length);
		case JSON_ITEM_NULL:
			return (JsonbValue){.type = jbvNull};
		case JSON_ITEM_BOOLEAN:
			return (JsonbValue){.type = jbvBool, .val.boolean = item->boolean};
		case JSON_ITEM_SIGNED:
			return number_value(int64_to_numeric(item->signed_value));
		case JSON_ITEM_UNSIGNED:
			return number_value(
				numeric_from_integer(item->unsigned_value, false));
		case JSON_ITEM_DOUBLE:
			return number_value(printed_double(converter, item->double_value));
		case JSON_ITEM_DECIMAL:
			return number_value(numeric_from_decimal(&item->decimal));
		case JSON_ITEM_TEMPORAL:
			return temporal_string(item);
		case JSON_ITEM_OPAQUE:
			return opaque_string(item);
		default:
			raise_damaged(converter);
	}
}

/* The walk limits the depth of this recursion. */
static JsonbValue
decode_value(Decoder *decoder)
{
	JsonItem item;

	CHECK_FOR_INTERRUPTS();
	next_item(decoder, &item);
	if (item.kind == JSON_ITEM_BEGIN_OBJECT)
		return decode_object(decoder, (int) item.count);
	if (item.kind == JSON_ITEM_BEGIN_ARRAY)
		return decode_array(decoder, (int) item.count);
	return decode_scalar(decoder->converter, &item);
}

/* The tree's strings may point into the document. */
void
json_decode(Converter *converter, const uint8 *data, size_t length,
			JsonbValue *tree)
{
	uint64 *replaced = &converter->context->replaced;
	uint64 replaced_before = *replaced;
	Decoder decoder;

	decoder.converter = converter;
	json_walk_begin(&decoder.walk, data, length);
	*tree = decode_value(&decoder);

	/* Count one replacement for a document, as json_parse() does. */
	*replaced = Min(*replaced, replaced_before + 1);
}

static int
count_keys(Jsonb *jsonb)
{
	JsonbIterator *iterator = JsonbIteratorInit(&jsonb->root);
	JsonbIteratorToken token;
	JsonbValue value;
	int count = 0;

	while ((token = JsonbIteratorNext(&iterator, &value, false)) != WJB_DONE)
		count += token == WJB_KEY;
	return count;
}

/* JSON text, rewritten so that jsonb_in() accepts it. */
typedef struct SanitizedText
{
	StringInfoData text;
	bool had_nul;
	int nkeys;
} SanitizedText;

static SanitizedText
sanitize_text(const char *data, size_t length)
{
	static const char escaped_nul[] = "\\u0000";
	const size_t escape_length = strlen(escaped_nul);
	SanitizedText sanitized = {0};
	bool in_string = false;

	initStringInfo(&sanitized.text);
	for (size_t i = 0; i < length; i++)
	{
		if (data[i] == '\\' && length - i >= escape_length &&
			memcmp(data + i, escaped_nul, escape_length) == 0)
		{
			appendStringInfoString(&sanitized.text, "\\u2400");
			sanitized.had_nul = true;
			i += escape_length - 1;
		}
		else if (data[i] == '\\' && i + 1 < length)
			appendBinaryStringInfo(&sanitized.text, data + i++, 2);
		else if ((unsigned char) data[i] < ' ' && in_string)
			/* MySQL 5.7 escapes neither U+001F nor the line ends of base64. */
			appendStringInfo(&sanitized.text, "\\u%04x", data[i]);
		else
		{
			in_string ^= data[i] == '"';
			sanitized.nkeys += data[i] == ':' && !in_string;
			appendStringInfoCharMacro(&sanitized.text, data[i]);
		}
	}
	return sanitized;
}

/* Parses text that is in the database's encoding. */
Jsonb *
json_parse(Converter *converter, const char *data, size_t length)
{
	ErrorContextCallback callback = {error_context_stack,
									 conversion_error_callback, converter};
	SanitizedText sanitized = {0};
	Jsonb *result = NULL;

	/* A coercion that calls us has named the column already. */
	if (converter->column->type == COLUMN_JSON)
		error_context_stack = &callback;
	if (length >= LARGE_DOCUMENT_BYTES)
		result = json_parse_large(data, length);
	if (result == NULL)
	{
		sanitized = sanitize_text(data, length);
		result = DatumGetJsonbP(DirectFunctionCall1(
			jsonb_in, CStringGetDatum(sanitized.text.data)));
	}
	error_context_stack = callback.previous;
	if (!sanitized.had_nul)
		return result;
	count_replacement(converter, ERRCODE_UNTRANSLATABLE_CHARACTER,
					  "a NUL character");
	if (count_keys(result) != sanitized.nkeys)
		raise_merged_keys(converter);
	return result;
}

typedef struct LoggedDocument
{
	Converter *converter;
	const Cell *cell;
} LoggedDocument;

static bool
produce_from_log(JsonbBuilder *builder, void *arg)
{
	const LoggedDocument *document = arg;
	Decoder decoder;
	JsonItem item;

	decoder.converter = document->converter;
	json_walk_begin(&decoder.walk, document->cell->data,
					document->cell->length);
	for (next_item(&decoder, &item); item.kind != JSON_ITEM_END;
		 next_item(&decoder, &item))
	{
		if (item.kind == JSON_ITEM_BEGIN_OBJECT ||
			item.kind == JSON_ITEM_BEGIN_ARRAY)
			builder_open(builder, item.kind == JSON_ITEM_BEGIN_OBJECT);
		else if (item.kind == JSON_ITEM_END_OBJECT ||
				 item.kind == JSON_ITEM_END_ARRAY)
			builder_close(builder);
		else
		{
			JsonbValue scalar = decode_scalar(decoder.converter, &item);

			builder_add(builder, &scalar);
		}
	}
	return true;
}

/* NULL if converting its keys has changed their order. */
static Jsonb *
decode_large(Converter *converter, const Cell *cell)
{
	uint64 *replaced = &converter->context->replaced;
	uint64 replaced_before = *replaced;
	Jsonb *result =
		jsonb_build(produce_from_log, &(LoggedDocument){converter, cell});

	*replaced = Min(*replaced, replaced_before + (result != NULL));
	return result;
}

static Datum
read_logged_json(Converter *converter, const Cell *cell, bool *isnull)
{
	Jsonb *large = cell->length >= LARGE_DOCUMENT_BYTES
					   ? decode_large(converter, cell)
					   : NULL;
	JsonbValue tree;

	if (large != NULL)
		return JsonbPGetDatum(large);
	json_decode(converter, cell->data, cell->length, &tree);
	return JsonbPGetDatum(JsonbValueToJsonb(&tree));
}

static Datum
read_printed_json(Converter *converter, const Cell *cell, bool *isnull)
{
	JsonbValue printed =
		cell->length > 0
			? jsonb_string_value(converter, cell->data, cell->length)
			: string_value("null", strlen("null"));

	return JsonbPGetDatum(
		json_parse(converter, printed.val.string.val, printed.val.string.len));
}

void
plan_json(Converter *converter)
{
	Source *source = converter->context->source;
	bool logged = converter->format == FORMAT_LOG;

	converter->charset = charset_lookup(source, "utf8mb4");
	converter->doubles_have_point =
		logged && source_info(source)->version >= 80000;
	converter->read = logged ? read_logged_json : read_printed_json;
	converter->read_type = (PgType){JSONBOID, -1};
}
