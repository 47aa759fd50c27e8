/*
 * logged_value_test.c
 *		The shape of a Decimal, and values that are damaged or past a limit.
 */
#include "value_text.h"

#define DAMAGED_JSON "a JSON value is cut short or damaged"

static Arena arena;

/* The value as text, or the failure's message. */
static const char *
text_of(LoggedColumn column, CellState state, Reader bytes)
{
	Output out;
	const char *text;

	output_open(&out);
	if (put_cell(&out, &column, (Cell){bytes.next, bytes.left, state}))
		text = arena_strdup(arena, output_text(&out));
	else
		text = arena_strdup(arena, out.failure.message);
	output_close(&out);
	return text;
}

#define VALUE(hex, ...)                                                        \
	text_of((LoggedColumn){.type = __VA_ARGS__}, CELL_VALUE,                   \
			from_hex(arena, hex))
#define JSON(hex) VALUE(hex, LOGGED_JSON)
#define CHECK_DAMAGED(text) CHECK_CONTAINS(text, "damaged")

static Decimal
decimal_of(const char *hex, int precision, int scale)
{
	Reader bytes = from_hex(arena, hex);
	Decimal decimal;

	CHECK(decimal_decode(bytes.next, bytes.left, precision, scale, &decimal));
	return decimal;
}

static void
test_decimals(void)
{
	Decimal decimal = decimal_of("81 0dfb38d2 04d2", 14, 4);

	/* 12 3456 7890.1234 */
	CHECK(!decimal.negative && decimal.weight == 2 && decimal.ndigits == 4);
	CHECK_BYTES(decimal.digits, ((int16_t[]){12, 3456, 7890, 1234}), 8);

	/* -0.0000 1 */
	decimal = decimal_of("7fffff fffffe", 10, 5);
	CHECK(decimal.negative && decimal.weight == -2 && decimal.ndigits == 1);
	CHECK_INT(decimal.digits[0], 1000);

	/* A negative zero. */
	decimal = decimal_of("7fffff ffffff", 10, 5);
	CHECK(!decimal.negative && decimal.weight == 0 && decimal.ndigits == 0);

	CHECK_DAMAGED(VALUE("8a", LOGGED_DECIMAL, .length = 1));
	CHECK_DAMAGED(VALUE("bb9aca00", LOGGED_DECIMAL, .length = 9));
	CHECK_DAMAGED(VALUE("8000", LOGGED_DECIMAL, .length = 9));
}

/* Packs a word of up to nine nines, as a negative number has it. */
static uint8_t *
put_nines(uint8_t *out, int ndigits)
{
	uint32_t word = 0;

	for (int i = 0; i < ndigits; i++)
		word = word * 10 + 9;
	for (int i = (int) decimal_size(ndigits, 0) - 1; i >= 0; i--)
		*out++ = (uint8_t) ~(word >> 8 * i);
	return out;
}

static void
check_nines(int whole, int scale)
{
	char nines[DECIMAL_MAX_DIGITS];
	char expected[DECIMAL_MAX_DIGITS + sizeof("-0.")];
	uint8_t bytes[40];
	uint8_t *end = put_nines(bytes, whole % 9);

	for (int i = 0; i < whole / 9 + scale / 9; i++)
		end = put_nines(end, 9);
	end = put_nines(end, scale % 9);
	bytes[0] ^= 0x80;

	memset(nines, '9', sizeof(nines));
	snprintf(expected, sizeof(expected), "-%s%.*s%s%.*s", whole == 0 ? "0" : "",
			 whole, nines, scale > 0 ? "." : "", scale, nines);
	CHECK_STR(text_of((LoggedColumn){.type = LOGGED_DECIMAL,
									 .length = whole + scale,
									 .scale = scale},
					  CELL_VALUE, reader_over(bytes, end - bytes)),
			  expected);
}

static void
test_every_precision(void)
{
	for (int precision = 1; precision <= DECIMAL_MAX_DIGITS; precision++)
	{
		for (int scale = 0; scale <= precision; scale++)
			check_nines(precision - scale, scale);
	}
	CHECK_INT(decimal_size(DECIMAL_MAX_DIGITS + 1, 0), 0);
}

static void
test_temporals(void)
{
	CHECK_DAMAGED(VALUE("a1c90f", LOGGED_DATE));		 /* month 13 */
	CHECK_DAMAGED(VALUE("21204e", LOGGED_DATE));		 /* year 10000 */
	CHECK_DAMAGED(VALUE("80003c", LOGGED_TIME));		 /* second 60 */
	CHECK_DAMAGED(VALUE("b47000", LOGGED_TIME));		 /* hour 839 */
	CHECK_DAMAGED(VALUE("8000018000", LOGGED_DATETIME)); /* hour 24 */
	CHECK_DAMAGED(VALUE("7fffffffff", LOGGED_DATETIME)); /* negative */
	CHECK_DAMAGED(VALUE("80000064", LOGGED_TIME, .scale = 2));
	CHECK_DAMAGED(VALUE("000000010f4240", LOGGED_TIMESTAMP, .scale = 6));
	CHECK_DAMAGED(VALUE("000000010a", LOGGED_OLD_TIMESTAMP, .scale = 1));
	CHECK_DAMAGED(VALUE("800000", LOGGED_TIME, .scale = 6));
}

static void
test_compressed_columns(void)
{
	LoggedColumn column = {
		.type = LOGGED_BLOB, .length = 1, .compressed = true};

	CHECK_STR(text_of(column, CELL_VALUE, from_hex(arena, "8901 010100feff61")),
			  "'a'");
	CHECK_DAMAGED(
		text_of(column, CELL_VALUE, from_hex(arena, "8901 010100fe")));
	CHECK_DAMAGED(text_of(column, CELL_VALUE, from_hex(arena, "00 6162")));
}

/* Arrays within arrays, where all of an array's elements are the same bytes. */
static const char *
text_of_nest(int depth, int width)
{
	size_t header_size = 4 + 3 * width;
	size_t size = 1 + (depth - 1) * header_size + 4;
	uint8_t *document = arena_alloc(arena, size);
	uint8_t *out = document;

	*out++ = 2;
	for (int level = 1; level <= depth; level++)
	{
		int count = level < depth ? width : 0;
		size_t left = document + size - out;

		out[0] = count;
		out[2] = left % 256;
		out[3] = left / 256;
		out += 4;
		for (int i = 0; i < count; i++, out += 3)
			memcpy(out, (uint8_t[]){2, header_size, 0}, 3);
	}
	return text_of((LoggedColumn){.type = LOGGED_JSON}, CELL_VALUE,
				   reader_over(document, size));
}

static void
test_json(void)
{
	CHECK_INT(strspn(text_of_nest(BINARY_JSON_MAX_DEPTH, 1), "'[]"),
			  2 + 2 * BINARY_JSON_MAX_DEPTH);
	CHECK_STR(text_of_nest(BINARY_JSON_MAX_DEPTH + 1, 1),
			  "a JSON value is nested deeper than the limit of 150 levels");

	/* Under 1 kB that would read as 2^89 arrays. */
	CHECK_STR(text_of_nest(90, 2), DAMAGED_JSON);

	CHECK_STR(JSON("02 0100 0700 040100"), "'[true]'");
	CHECK_STR(JSON("02 0100 0700 040300"), DAMAGED_JSON); /* no literal */
	CHECK_STR(JSON("02 0100 0800 040100"), DAMAGED_JSON); /* too long */
	CHECK_STR(JSON("02 0200 0700 040100"), DAMAGED_JSON); /* too many */
	CHECK_STR(JSON("02 0100 0700 020000"), DAMAGED_JSON); /* holds itself */
	CHECK_STR(JSON("02 0100 0800 0c0700 0161"), DAMAGED_JSON); /* spills out */
	CHECK_STR(JSON("03 ffffffff 08000000"), DAMAGED_JSON);
	CHECK_STR(JSON("0b 000000000000f07f"), DAMAGED_JSON); /* infinity */
	CHECK_STR(JSON("0c 808080808000"), DAMAGED_JSON);
	CHECK_STR(JSON("0f f6 03 0100 8a"), DAMAGED_JSON);
	CHECK_STR(JSON("0f 0a 01 00"), DAMAGED_JSON);
	CHECK_STR(JSON("0d"), DAMAGED_JSON);
}

static const char *
text_of_removal(const char *path)
{
	size_t length = strlen(path);
	uint8_t *edit = arena_alloc(arena, 4 + length);

	memcpy(edit, (uint8_t[]){JSON_EDIT_REMOVE, 252, length % 256, length / 256},
		   4);
	memcpy(edit + 4, path, length);
	return text_of((LoggedColumn){.type = LOGGED_JSON}, CELL_JSON_DIFF,
				   reader_over(edit, 4 + length));
}

static void
test_json_paths(void)
{
	static const char *const malformed[] = {
		"",		"a",	 "$.",		  "$[",			 "$[]",			 "$[1",
		"$[*]", "$.*",	 "$**.a",	  "$.\"a",		 "$.\"\\x\"",	 "$[last1]",
		"$a",	"$[-1]", "$[0 to 1]", "$.\"\\u00\"", "$[4294967296]"};
	char deep[2 * BINARY_JSON_MAX_DEPTH + 4] = "$";

	for (size_t i = 0; i < sizeof(malformed) / sizeof(malformed[0]); i++)
		CHECK_STR(text_of_removal(malformed[i]),
				  "a partial JSON update has a malformed path");

	CHECK_STR(text_of_removal("$"), "EDITS(REMOVE $)");
	CHECK_STR(text_of_removal("$.a$[4294967295].\"\".\"[.\\u0000\""),
			  "EDITS(REMOVE $.\"a$\"[4294967295].\"\".x'5b2e00')");

	for (int i = 0; i <= BINARY_JSON_MAX_DEPTH; i++)
		memcpy(deep + 1 + 2 * i, ".a", 2);
	CHECK_CONTAINS(text_of_removal(deep), "limit of 150 steps");
}

int
main(void)
{
	arena = test_arena_create();
	test_decimals();
	test_every_precision();
	test_temporals();
	test_compressed_columns();
	test_json();
	test_json_paths();
	test_arena_destroy(arena);
	return 0;
}
