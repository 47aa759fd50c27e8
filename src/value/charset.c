/*
 * charset.c
 *		Text in any of MySQL's character sets, as UTF-8.
 *
 * The Unicode encodings, ascii and latin1 are converted here.  For the others
 * the server supplies a table.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "utils/memutils.h"

#include "base/reader.h"
#include "common/glue.h"
#include "value/charset.h"
#include "value/code_table.h"

#define REPLACEMENT_CHARACTER 0xFFFD

typedef enum Scheme
{
	SCHEME_UTF8,
	SCHEME_ASCII,
	SCHEME_LATIN1,
	SCHEME_UCS2,
	SCHEME_UTF16,
	SCHEME_UTF16LE,
	SCHEME_UTF32,
	SCHEME_TABLE
} Scheme;

struct Charset
{
	const char *name;
	Scheme scheme;

	/* of SCHEME_TABLE */
	const CodeTable *table;
	const Collation
		*collation; /* its default one, which also identifies the server */
	const Charset *next;
};

static const Charset built_in[] = {
	{.name = "utf8mb4", .scheme = SCHEME_UTF8},
	{.name = "utf8mb3", .scheme = SCHEME_UTF8},
	{.name = "utf8", .scheme = SCHEME_UTF8},
	{.name = "binary", .scheme = SCHEME_UTF8},
	{.name = "ascii", .scheme = SCHEME_ASCII},
	{.name = "latin1", .scheme = SCHEME_LATIN1},
	{.name = "ucs2", .scheme = SCHEME_UCS2},
	{.name = "utf16", .scheme = SCHEME_UTF16},
	{.name = "utf16le", .scheme = SCHEME_UTF16LE},
	{.name = "utf32", .scheme = SCHEME_UTF32}};

/* MySQL's latin1 is Windows-1252, with its five gaps left as in ISO 8859-1. */
static const uint16 latin1_from_0x80[32] = {
	0x20AC, 0x0081, 0x201A, 0x0192, 0x201E, 0x2026, 0x2020, 0x2021,
	0x02C6, 0x2030, 0x0160, 0x2039, 0x0152, 0x008D, 0x017D, 0x008F,
	0x0090, 0x2018, 0x2019, 0x201C, 0x201D, 0x2022, 0x2013, 0x2014,
	0x02DC, 0x2122, 0x0161, 0x203A, 0x0153, 0x009D, 0x017E, 0x0178};

static const Charset *fetched;

static const Charset *
fetch_charset(Source *source, const Collation *collation)
{
	/* Move it to the long-lived context only when nothing can fail any more. */
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc charset", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Charset *charset = palloc(sizeof(Charset));

	*charset = (Charset){.name = collation->charset,
						 .scheme = SCHEME_TABLE,
						 .table = code_table_fetch(source, collation->charset,
												   collation->max_bytes),
						 .collation = collation,
						 .next = fetched};
	MemoryContextSwitchTo(caller);
	MemoryContextSetParent(context, TopMemoryContext);
	fetched = charset;
	return charset;
}

const Charset *
charset_lookup(Source *source, const char *name)
{
	const Collation *collation;

	for (size_t i = 0; i < lengthof(built_in); i++)
		if (pg_strcasecmp(built_in[i].name, name) == 0)
			return &built_in[i];

	collation = default_collation(source, name);
	if (collation == NULL || collation->max_bytes < 1 ||
		collation->max_bytes > 4 ||
		strspn(collation->charset, "abcdefghijklmnopqrstuvwxyz0123456789_") !=
			strlen(collation->charset))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("server \"%s\" has no character set \"%s\"",
					   source_name(source), printable(name)));

	for (const Charset *known = fetched; known != NULL; known = known->next)
		if (known->collation == collation)
			return known;
	return fetch_charset(source, collation);
}

bool
charset_extends_ascii(const Charset *charset)
{
	return charset->scheme == SCHEME_UTF8 || charset->scheme == SCHEME_LATIN1;
}

/* As signed bytes, the plain ones are those above zero. */
bool
is_plain_ascii(const uint8 *bytes, size_t length)
{
	typedef int8 Block __attribute__((vector_size(16)));
	Block flawed = {0};
	Block block;
	uint64 halves[2];

	if (length < sizeof(Block))
	{
		bool is_plain = true;

		for (size_t i = 0; i < length; i++)
			is_plain &= (int8) bytes[i] > 0;
		return is_plain;
	}
	for (size_t i = 0; i < length - sizeof(Block); i += sizeof(Block))
	{
		memcpy(&block, bytes + i, sizeof(Block));
		flawed |= block <= 0;
	}

	/* The last block may overlap the one before. */
	memcpy(&block, bytes + length - sizeof(Block), sizeof(Block));
	flawed |= block <= 0;
	memcpy(halves, &flawed, sizeof(halves));
	return (halves[0] | halves[1]) == 0;
}

/*
 * These read one character, as an entry of a code table.
 */

static uint32
unicode_entry(uint64 point)
{
	if (point > 0x10FFFF || (point >= 0xD800 && point <= 0xDFFF))
		return 0;
	return CODE_VALID | (uint32) point;
}

static uint32
read_utf8(const uint8 *bytes, size_t left, int *size)
{
	*size = pg_utf_mblen(bytes);
	if ((size_t) *size <= left && pg_utf8_islegal(bytes, *size))
		return CODE_VALID | utf8_to_unicode(bytes);

	/* A surrogate, which some servers store, is one character. */
	*size = 1;
	while ((size_t) *size < left && (bytes[*size] & 0xC0) == 0x80 && *size < 4)
		++*size;
	return 0;
}

static uint32
read_unit(const uint8 *bytes, size_t left, size_t unit, int *size)
{
	*size = (int) Min(left, unit);
	return left < unit ? 0 : unicode_entry(load_be(bytes, unit));
}

static uint32
read_utf16(const uint8 *bytes, size_t left, bool little_endian, int *size)
{
	pg_wchar units[2] = {0, 0};

	*size = (int) Min(left, 2);
	if (left < 2)
		return 0;
	for (size_t i = 0; i < 2 && 2 * i + 2 <= left; i++)
		units[i] = little_endian ? load_le(bytes + 2 * i, 2)
								 : load_be(bytes + 2 * i, 2);
	if (!is_utf16_surrogate_first(units[0]) ||
		!is_utf16_surrogate_second(units[1]))
		return unicode_entry(units[0]);
	*size = 4;
	return CODE_VALID | surrogate_pair_to_codepoint(units[0], units[1]);
}

static inline uint32
read_character(const Charset *charset, const uint8 *bytes, size_t left,
			   int *size)
{
	uint8 byte = bytes[0];

	*size = 1;
	switch (charset->scheme)
	{
		case SCHEME_UTF8:
			return read_utf8(bytes, left, size);
		case SCHEME_ASCII:
			return byte < 0x80 && byte != '?'
					   ? CODE_VALID | byte
					   : CODE_VALID | CODE_AMBIGUOUS | '?';
		case SCHEME_LATIN1:
			return CODE_VALID |
				   (byte >= 0x80 && byte < 0xA0 ? latin1_from_0x80[byte - 0x80]
												: byte);
		case SCHEME_UCS2:
			return read_unit(bytes, left, 2, size);
		case SCHEME_UTF16:
			return read_utf16(bytes, left, false, size);
		case SCHEME_UTF16LE:
			return read_utf16(bytes, left, true, size);
		case SCHEME_UTF32:
			return read_unit(bytes, left, 4, size);
		case SCHEME_TABLE:
			return code_table_read(charset->table, bytes, left, size);
	}
	pg_unreachable();
}

/* True if the bytes are valid UTF-8 as they are, and set no flag. */
static bool
needs_no_conversion(const Charset *charset, const uint8 *bytes, size_t length)
{
	switch (charset->scheme)
	{
		case SCHEME_UTF8:
			return is_plain_ascii(bytes, length) ||
				   (length < MaxAllocSize &&
					(size_t) pg_encoding_verifymbstr(
						PG_UTF8, (const char *) bytes, (int) length) == length);
		case SCHEME_ASCII:
			return is_plain_ascii(bytes, length) &&
				   (length == 0 || memchr(bytes, '?', length) == NULL);
		case SCHEME_LATIN1:
			return is_plain_ascii(bytes, length);
		default:
			return length == 0;
	}
}

Utf8
charset_decode(const Charset *charset, const uint8 *bytes, size_t length)
{
	Utf8 result = {.data = (const char *) bytes, .length = length};
	unsigned char *out;
	int size;

	if (needs_no_conversion(charset, bytes, length))
		return result;

	/* No byte becomes more than three. */
	out = palloc_extended(3 * length + VARHDRSZ, MCXT_ALLOC_HUGE);
	result.is_copy = true;
	result.data = (const char *) out;
	for (size_t at = 0; at < length; at += size)
	{
		uint32 entry = read_character(charset, bytes + at, length - at, &size);
		pg_wchar point =
			entry != 0 ? entry & CODE_POINT_MASK : REPLACEMENT_CHARACTER;

		result.has_nul |= point == 0;
		result.malformed |= entry == 0;
		result.ambiguous |= (entry & CODE_AMBIGUOUS) != 0;
		if (point < 0x80)
			*out++ = (unsigned char) point;
		else
			out += pg_utf_mblen(unicode_to_utf8(point, out));
	}
	result.length = (const char *) out - result.data;
	return result;
}

char *
charset_to_utf8(Source *source, const char *charset, const void *bytes,
				size_t length, size_t *utf8_length)
{
	Utf8 decoded =
		charset_decode(charset_lookup(source, charset), bytes, length);

	if (utf8_length != NULL)
		*utf8_length = decoded.length;
	return arena_copy(context_arena(CurrentMemoryContext), decoded.data,
					  decoded.length);
}

bool
charset_encode(const Charset *charset, Utf8 string, StringInfo out)
{
	const uint8 *bytes = (const uint8 *) string.data;

	if (charset->scheme != SCHEME_TABLE || string.malformed)
		return false;
	for (size_t at = 0; at < string.length; at += pg_utf_mblen(bytes + at))
		if (!code_table_write(charset->table, utf8_to_unicode(bytes + at), out))
			return false;
	return true;
}

/* -1 if latin1 lacks the character. */
static int
latin1_byte(pg_wchar point)
{
	if (point < 0x80)
		return (int) point;
	for (size_t i = 0; i < lengthof(latin1_from_0x80); i++)
		if (latin1_from_0x80[i] == point)
			return 0x80 + (int) i;
	return point <= 0xFF ? (int) point : -1;
}

Utf8
charset_recode(const Charset *charset, Utf8 string)
{
	const uint8 *utf8 = (const uint8 *) string.data;
	uint8 *bytes = palloc(string.length);
	size_t length = 0;

	for (size_t at = 0; at < string.length; at += pg_utf_mblen(utf8 + at))
	{
		int byte = latin1_byte(utf8_to_unicode(utf8 + at));

		if (byte < 0)
		{
			string.malformed = true;
			return string;
		}
		bytes[length++] = (uint8) byte;
	}
	return charset_decode(charset, bytes, length);
}
