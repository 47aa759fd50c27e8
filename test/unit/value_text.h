/*
 * value_text.h
 *		Logged values as text, for the unit tests and the fuzz targets.
 *
 * Values are written as they would be in SQL, so that a test can expect the
 * literal that it inserted.
 */
#ifndef TEST_VALUE_TEXT_H
#define TEST_VALUE_TEXT_H

#include <inttypes.h>

#include "binlog/compressed.h"
#include "binlog/json.h"
#include "binlog/json_diff.h"
#include "check.h"

/* Longer runs of one byte are written as REPEAT(). */
#define LONGEST_LITERAL_RUN 40

typedef struct Output
{
	FILE *stream;
	char *text; /* complete after output_text() */
	size_t length;
	Arena arena;
	Failure failure;
} Output;

static inline void
output_open(Output *out)
{
	*out = (Output){.arena = test_arena_create()};
	out->stream = open_memstream(&out->text, &out->length);
	CHECK(out->stream != NULL);
}

static inline const char *
output_text(Output *out)
{
	fflush(out->stream);
	return out->text;
}

static inline void
output_close(Output *out)
{
	fclose(out->stream);
	free(out->text);
	test_arena_destroy(out->arena);
}

#define put(out, ...) fprintf((out)->stream, __VA_ARGS__)

/* Bytes of their exact size, so that ASan sees a read past them. */
static inline Reader
from_hex(Arena arena, const char *hex)
{
	size_t ndigits = 0;
	uint8_t *bytes;

	for (const char *c = hex; *c != '\0'; c++)
		ndigits += *c != ' ';
	CHECK(ndigits % 2 == 0);
	bytes = arena_alloc(arena, ndigits / 2);
	for (size_t i = 0; i < ndigits / 2; i++, hex += 2)
	{
		hex += strspn(hex, " ");
		bytes[i] = strtoul((char[]){hex[0], hex[1], '\0'}, NULL, 16);
	}
	return reader_over(bytes, ndigits / 2);
}

static inline void
put_hex(Output *out, const uint8_t *data, size_t length)
{
	for (size_t i = 0; i < length; i++)
	{
		fputc("0123456789abcdef"[data[i] >> 4], out -> stream);
		fputc("0123456789abcdef"[data[i] & 15], out -> stream);
	}
}

static inline void
put_string(Output *out, const void *bytes, size_t length, char quote)
{
	const uint8_t *data = bytes;
	size_t plain = 0;

	if (length > LONGEST_LITERAL_RUN && memcmp(data, data + 1, length - 1) == 0)
	{
		put(out, "REPEAT('%c', %zu)", data[0], length);
		return;
	}

	while (plain < length && data[plain] >= ' ' && data[plain] <= '~')
		plain++;
	if (plain == length)
	{
		fputc(quote, out->stream);
		fwrite(data, 1, length, out->stream);
		fputc(quote, out->stream);
		return;
	}
	put(out, "x'");
	put_hex(out, data, length);
	put(out, "'");
}

/* The digit that counts 10^exponent. */
static inline int
digit_at(const Decimal *decimal, int exponent)
{
	static const int powers[] = {1, 10, 100, 1000};
	int place = (exponent % 4 + 4) % 4;
	int group = decimal->weight - (exponent - place) / 4;

	if (group < 0 || group >= decimal->ndigits)
		return 0;
	return decimal->digits[group] / powers[place] % 10;
}

static inline void
put_decimal(Output *out, const Decimal *decimal)
{
	int exponent = decimal->weight < 0 ? 0 : 4 * decimal->weight + 3;

	while (exponent > 0 && digit_at(decimal, exponent) == 0)
		exponent--;
	put(out, decimal->negative ? "-" : "");
	for (; exponent >= -decimal->scale; exponent--)
		put(out, "%s%d", exponent == -1 ? "." : "",
			digit_at(decimal, exponent));
}

static inline void
put_temporal(Output *out, const Temporal *value, LoggedType type, int scale,
			 char quote)
{
	char text[TEMPORAL_TEXT_SIZE];
	size_t length = temporal_format(value, type, scale, text);

	put_string(out, text, length, quote);
}

static inline void
put_json_item(Output *out, const JsonItem *item)
{
	static const char *const fixed[] = {
		[JSON_ITEM_END] = "",		  [JSON_ITEM_BEGIN_OBJECT] = "{",
		[JSON_ITEM_END_OBJECT] = "}", [JSON_ITEM_BEGIN_ARRAY] = "[",
		[JSON_ITEM_END_ARRAY] = "]",  [JSON_ITEM_NULL] = "null"};

	switch (item->kind)
	{
		case JSON_ITEM_BOOLEAN:
			put(out, item->boolean ? "true" : "false");
			break;
		case JSON_ITEM_SIGNED:
			put(out, "%" PRId64, item->signed_value);
			break;
		case JSON_ITEM_UNSIGNED:
			put(out, "%" PRIu64, item->unsigned_value);
			break;
		case JSON_ITEM_DOUBLE:
			put(out, "%.17g", item->double_value);
			break;
		case JSON_ITEM_KEY:
		case JSON_ITEM_STRING:
			put_string(out, item->data, item->length, '"');
			break;
		case JSON_ITEM_DECIMAL:
			put_decimal(out, &item->decimal);
			break;
		case JSON_ITEM_TEMPORAL:
			put_temporal(out, &item->temporal, item->type, 6, '"');
			break;
		case JSON_ITEM_OPAQUE:
			put(out, "type%d:", item->type);
			put_hex(out, item->data, item->length);
			break;
		default:
			put(out, "%s", fixed[item->kind]);
			break;
	}
}

static inline const char *
json_separator(JsonItemKind previous, JsonItemKind next)
{
	if (previous == JSON_ITEM_KEY)
		return ": ";
	if (previous == JSON_ITEM_BEGIN_OBJECT ||
		previous == JSON_ITEM_BEGIN_ARRAY || next == JSON_ITEM_END_OBJECT ||
		next == JSON_ITEM_END_ARRAY || next == JSON_ITEM_END)
		return "";
	return ", ";
}

static inline bool
put_json(Output *out, const uint8_t *data, size_t length)
{
	JsonWalk walk;
	JsonItem item;

	json_walk_begin(&walk, data, length);
	for (JsonItemKind previous = JSON_ITEM_BEGIN_ARRAY;
		 previous != JSON_ITEM_END; previous = item.kind)
	{
		if (!json_walk_next(&walk, &item, &out->failure))
			return false;
		put(out, "%s", json_separator(previous, item.kind));
		put_json_item(out, &item);
	}
	return true;
}

static inline bool
put_json_path(Output *out, const JsonEdit *edit)
{
	JsonPathStep *steps;
	int nsteps;

	if (!json_edit_path(edit, out->arena, &steps, &nsteps, &out->failure))
		return false;
	put(out, "$");
	for (int i = 0; i < nsteps; i++)
	{
		if (steps[i].key == NULL)
			put(out, "[%s%u]", steps[i].from_end ? "last-" : "",
				steps[i].index);
		else
		{
			put(out, ".");
			put_string(out, steps[i].key, steps[i].key_length, '"');
		}
	}
	return true;
}

static inline bool
put_json_edits(Output *out, const uint8_t *data, size_t length)
{
	static const char *const verbs[] = {"REPLACE", "INSERT", "REMOVE"};
	Reader edits = reader_over(data, length);
	JsonEdit edit;

	put(out, "EDITS(");
	while (edits.left > 0)
	{
		if (!json_edit_read(&edits, &edit, &out->failure))
			return false;
		put(out, "%s ", verbs[edit.kind]);
		if (!put_json_path(out, &edit))
			return false;
		if (edit.value != NULL)
		{
			put(out, " ");
			if (!put_json(out, edit.value, edit.value_length))
				return false;
		}
		put(out, edits.left > 0 ? "; " : "");
	}
	put(out, ")");
	return true;
}

static inline void
put_integer(Output *out, const LoggedColumn *column, const Cell *cell)
{
	uint64_t bits = load_le(cell->data, cell->length);

	if (column->signedness == SIGNEDNESS_UNSIGNED)
		put(out, "%" PRIu64, bits);
	else
		put(out, "%" PRId64, sign_extend(bits, cell->length));
}

static inline void
put_float(Output *out, const Cell *cell)
{
	union
	{
		float narrow;
		double wide;
	} value;

	memcpy(&value, cell->data, cell->length);
	put(out, "%.17g", cell->length == 4 ? value.narrow : value.wide);
}

static inline bool
put_timestamp(Output *out, const LoggedColumn *column, const Cell *cell)
{
	int64_t time;

	if (!timestamp_decode(column, cell->data, cell->length, &time))
		return false;
	if (time == 0)
		put(out, "0");
	else
		put(out, "FROM_UNIXTIME(%" PRId64 ".%06" PRId64 ")", time / 1000000,
			time % 1000000);
	return true;
}

/* For the types that have no Failure of their own to give. */
static inline bool
put_scalar(Output *out, const LoggedColumn *column, const Cell *cell)
{
	Decimal decimal;
	Temporal temporal;

	switch (column->type)
	{
		case LOGGED_TINYINT:
		case LOGGED_SMALLINT:
		case LOGGED_MEDIUMINT:
		case LOGGED_INT:
		case LOGGED_BIGINT:
			put_integer(out, column, cell);
			return true;
		case LOGGED_FLOAT:
		case LOGGED_DOUBLE:
			put_float(out, cell);
			return true;
		case LOGGED_ENUM:
		case LOGGED_SET:
			put(out, "%" PRIu64, load_le(cell->data, cell->length));
			return true;
		case LOGGED_BIT:
			put(out, "%" PRIu64, load_be(cell->data, cell->length));
			return true;
		case LOGGED_YEAR:
			put(out, "%d", year_decode(cell->data[0]));
			return true;
		case LOGGED_DECIMAL:
			if (!decimal_decode(cell->data, cell->length, (int) column->length,
								column->scale, &decimal))
				return false;
			put_decimal(out, &decimal);
			return true;
		case LOGGED_DATE:
		case LOGGED_TIME:
		case LOGGED_OLD_TIME:
		case LOGGED_DATETIME:
		case LOGGED_OLD_DATETIME:
			if (!temporal_decode(column, cell->data, cell->length, &temporal))
				return false;
			put_temporal(out, &temporal, column->type, column->scale, '\'');
			return true;
		case LOGGED_TIMESTAMP:
		case LOGGED_OLD_TIMESTAMP:
			return put_timestamp(out, column, cell);
		default:
			put_string(out, cell->data, cell->length, '\'');
			return true;
	}
}

static inline bool
put_cell(Output *out, const LoggedColumn *column, Cell cell)
{
	if (cell.state == CELL_NULL || cell.state == CELL_ABSENT)
		return put(out, cell.state == CELL_NULL ? "NULL" : "ABSENT") > 0;
	if (cell.state == CELL_JSON_DIFF)
		return put_json_edits(out, cell.data, cell.length);

	if (column->type == LOGGED_JSON)
		return put(out, "'") > 0 && put_json(out, cell.data, cell.length) &&
			   put(out, "'") > 0;
	if (column->compressed &&
		!column_decompress(column, &cell, out->arena, &cell, &out->failure))
		return false;
	return put_scalar(out, column, &cell) ||
		   fail(&out->failure, FAILURE_CORRUPT, "a value is damaged");
}

#endif
