/*
 * character_map.c
 *		A MySQL collation's weights and letter cases, as the server gives them.
 *
 * The server maps one string of all the characters that matter.  A weight is
 * then taken for a code point, so that weights compare under "C".
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "port/pg_bswap.h"
#include "utils/builtins.h"

#include "cutover/character_map.h"
#include "schema/unicode.h"
#include "translate/collation.h"

/* The blocks that have letters with a case or an accent. */
static const uint32 blocks[][2] = {
	{0x20, 0x2DFF}, {0xA640, 0xABFF}, {0xFF00, 0xFFEF}};

/* MySQL's UPPER() and LOWER() stop at a letter that grows in UTF-8. */
static bool
grows(uint32 code)
{
	static const uint32 letters[] = {
		0x23A, 0x23E, 0x23F, 0x240, 0x250, 0x251, 0x252, 0x25C, 0x261, 0x265,
		0x266, 0x26A, 0x26B, 0x26C, 0x271, 0x27D, 0x282, 0x287, 0x29D, 0x29E};

	for (size_t i = 0; i < lengthof(letters); i++)
	{
		if (code == letters[i])
			return true;
	}
	return false;
}

static void
append_characters(StringInfo utf32)
{
	for (size_t i = 0; i < lengthof(blocks); i++)
	{
		for (uint32 code = blocks[i][0]; code <= blocks[i][1]; code++)
		{
			uint32 bytes = pg_hton32(code);

			if (!grows(code))
				appendBinaryStringInfo(utf32, (char *) &bytes, sizeof(bytes));
		}
	}
}

static uint32
code_at(const void *codes, size_t width, int index)
{
	uint32 code = 0;

	for (size_t i = 0; i < width; i++)
		code = code << 8 | ((const uint8 *) codes)[index * width + i];
	return code;
}

static void
append_character(StringInfo text, uint32 code)
{
	char bytes[MAX_MULTIBYTE_CHAR_LEN];

	appendBinaryStringInfo(text, bytes, (int) unicode_write(bytes, code));
}

/* "row" has the characters as the charset holds them, and then mapped. */
static char *
translate_sql(const Cell *row, const StringInfoData *asked, HelperKind kind)
{
	int count = asked->len / 4;
	size_t width = kind == HELPER_WEIGHTS ? row[1].length / count : 4;
	StringInfo from = makeStringInfo();
	StringInfo to = makeStringInfo();

	if (row[0].length != (size_t) asked->len || width == 0 ||
		row[1].length != width * count)
		return NULL;
	for (int i = 0; i < count; i++)
	{
		uint32 code = code_at(asked->data, 4, i);
		uint32 mapped = code_at(row[1].data, width, i);
		bool is_ascii = code < 0x7F;

		if (code_at(row[0].data, 4, i) != code)
			continue;
		if (mapped == 0 || mapped > 0xFFFF ||
			(is_ascii &&
			 mapped != (kind == HELPER_LOWER ? pg_ascii_tolower(code)
											 : pg_ascii_toupper(code))))
			return NULL;

		/* translate() searches from the start, so all of ASCII comes first. */
		if (mapped == code && !is_ascii)
			continue;
		append_character(from, code);
		append_character(to, mapped);
	}
	return psprintf("translate($1, %s, %s)", quote_literal_cstr(from->data),
					quote_literal_cstr(to->data));
}

char *
character_map_sql(Source *source, HelperKind kind, const char *collation)
{
	const char *charset = collation_traits(collation).charset;
	Connection *connection = source_connection(source);
	StringInfo characters = makeStringInfo();
	StringInfo text = makeStringInfo();
	char *sql = NULL;
	const Cell *row;

	if (charset == NULL)
		return NULL;
	append_characters(characters);
	appendStringInfoString(text, "CONVERT(");
	append_mysql_string(text, "utf32", characters->data, characters->len);
	appendStringInfo(text, " USING %s) COLLATE %s", charset, collation);
	if (connection_try_query(
			connection,
			psprintf("SELECT CONVERT(%s USING utf32), %s(%s)%s", text->data,
					 kind == HELPER_WEIGHTS ? "WEIGHT_STRING"
					 : kind == HELPER_UPPER ? "CONVERT(UPPER"
											: "CONVERT(LOWER",
					 text->data,
					 kind == HELPER_WEIGHTS ? "" : " USING utf32)")))
		return NULL;
	while ((row = connection_fetch(connection, 2)) != NULL)
		sql = translate_sql(row, characters, kind);
	if (sql == NULL)
		return NULL;

	/* To utf8mb4_general_ci all emoji, and all else past U+FFFF, are alike. */
	if (kind == HELPER_WEIGHTS)
		sql = psprintf(
			"regexp_replace(%s COLLATE \"C\", E'[^\\\\u0001-\\\\uFFFF]', chr(65533), 'g')",
			sql);
	return psprintf(
		"CASE WHEN octet_length($1) = length($1) THEN %s($1 COLLATE \"C\") ELSE %s END",
		kind == HELPER_LOWER ? "lower" : "upper", sql);
}
