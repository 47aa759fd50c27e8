/*
 * charsets.c
 *		What DDL needs to know of charsets and collations.
 */
#include "schema/charsets.h"

#include <string.h>
#include <strings.h>

#include "base/array.h"
#include "schema/unicode.h"

typedef struct KnownCharset
{
	const char *name;
	int width;
	const char *collation; /* the default one's suffix, if not "_general_ci" */
} KnownCharset;

static const KnownCharset known_charsets[] = {{"utf8mb4", 4, NULL},
											  {"utf8mb3", 3, NULL},
											  {"latin1", 1, "_swedish_ci"},
											  {"binary", 1, ""},
											  {"armscii8", 1, NULL},
											  {"ascii", 1, NULL},
											  {"big5", 2, "_chinese_ci"},
											  {"cp1250", 1, NULL},
											  {"cp1251", 1, NULL},
											  {"cp1256", 1, NULL},
											  {"cp1257", 1, NULL},
											  {"cp850", 1, NULL},
											  {"cp852", 1, NULL},
											  {"cp866", 1, NULL},
											  {"cp932", 2, "_japanese_ci"},
											  {"dec8", 1, "_swedish_ci"},
											  {"eucjpms", 3, "_japanese_ci"},
											  {"euckr", 2, "_korean_ci"},
											  {"gb18030", 4, "_chinese_ci"},
											  {"gb2312", 2, "_chinese_ci"},
											  {"gbk", 2, "_chinese_ci"},
											  {"geostd8", 1, NULL},
											  {"greek", 1, NULL},
											  {"hebrew", 1, NULL},
											  {"hp8", 1, "_english_ci"},
											  {"keybcs2", 1, NULL},
											  {"koi8r", 1, NULL},
											  {"koi8u", 1, NULL},
											  {"latin2", 1, NULL},
											  {"latin5", 1, "_turkish_ci"},
											  {"latin7", 1, NULL},
											  {"macce", 1, NULL},
											  {"macroman", 1, NULL},
											  {"sjis", 2, "_japanese_ci"},
											  {"swe7", 1, "_swedish_ci"},
											  {"tis620", 1, "_thai_ci"},
											  {"ucs2", 2, NULL},
											  {"ujis", 3, "_japanese_ci"},
											  {"utf16", 4, NULL},
											  {"utf16le", 4, NULL},
											  {"utf32", 4, NULL}};

/* MySQL's latin1 is Windows-1252: these are its bytes from 0x80 to 0x9F. */
static const uint16_t latin1_specials[] = {
	0x20AC, 0x0081, 0x201A, 0x0192, 0x201E, 0x2026, 0x2020, 0x2021,
	0x02C6, 0x2030, 0x0160, 0x2039, 0x0152, 0x008D, 0x017D, 0x008F,
	0x0090, 0x2018, 0x2019, 0x201C, 0x201D, 0x2022, 0x2013, 0x2014,
	0x02DC, 0x2122, 0x0161, 0x203A, 0x0153, 0x009D, 0x017E, 0x0178};

bool
charset_is(const char *charset, const char *name)
{
	return charset != NULL && strcmp(charset, name) == 0;
}

static const KnownCharset *
find_known(const char *name, size_t length)
{
	if (length == 4 && strncasecmp(name, "utf8", 4) == 0)
		return find_known("utf8mb3", 7);
	for (size_t i = 0; i < COUNT_OF(known_charsets); i++)
		if (strlen(known_charsets[i].name) == length &&
			strncasecmp(known_charsets[i].name, name, length) == 0)
			return &known_charsets[i];
	return NULL;
}

const char *
charset_find(const char *name, size_t length)
{
	const KnownCharset *known = find_known(name, length);

	return known ? known->name : NULL;
}

static const char *
join(Arena arena, const char *left, const char *right)
{
	char *result = arena_alloc(arena, strlen(left) + strlen(right) + 1);

	stpcpy(stpcpy(result, left), right);
	return result;
}

const char *
collation_spelling(Arena arena, const char *name)
{
	return strncmp(name, "utf8_", 5) == 0 ? join(arena, "utf8mb3", name + 4)
										  : name;
}

int
charset_width(const char *charset)
{
	const KnownCharset *known =
		charset ? find_known(charset, strlen(charset)) : NULL;

	return known ? known->width : 4;
}

bool
charset_has_all_unicode(const char *charset)
{
	return charset_width(charset) == 4;
}

bool
charset_is_wide(const char *charset)
{
	return charset_is(charset, "ucs2") || charset_is(charset, "utf16") ||
		   charset_is(charset, "utf16le") || charset_is(charset, "utf32");
}

int
charset_step(const char *charset, const char *text, const char *end)
{
	uint8_t lead = text[0];

	if (lead < 0x81 || lead == 0xFF || end - text < 2 ||
		(uint8_t) text[1] < 0x40 || charset_is(charset, "utf8mb4"))
		return 1;
	if (charset_is(charset, "sjis") || charset_is(charset, "cp932"))
		return lead <= 0x9F || (lead >= 0xE0 && lead <= 0xFC) ? 2 : 1;
	if (charset_is(charset, "big5"))
		return lead >= 0xA1 && lead <= 0xF9 ? 2 : 1;
	if (charset_is(charset, "gbk") || charset_is(charset, "gb18030"))
		return 2;
	return 1;
}

static const char *
default_collation(const DdlContext *context, const char *charset)
{
	const KnownCharset *known = find_known(charset, strlen(charset));

	if (charset_is(charset, "utf8mb4") && context->utf8mb4_collation)
		return context->utf8mb4_collation;
	if (charset_is(charset, "utf8mb4") && !context->mariadb &&
		context->version >= 80000)
		return "utf8mb4_0900_ai_ci";
	return join(context->arena, charset,
				known && known->collation ? known->collation : "_general_ci");
}

CharsetSpec
charset_resolve(const DdlContext *context, CharsetSpec given,
				CharsetSpec inherited)
{
	const char *charset = given.charset ? given.charset : inherited.charset;
	const char *collation = given.collation;

	if (collation == NULL && given.charset == NULL)
		collation = inherited.collation;
	if (collation != NULL)
	{
		const char *own = charset_find(collation, strcspn(collation, "_"));

		if (own != NULL)
			return (CharsetSpec){own, collation};
	}
	if (charset == NULL)
		return (CharsetSpec){NULL, NULL};
	if (collation == NULL || strcmp(collation, "default") == 0)
		return (CharsetSpec){charset, default_collation(context, charset)};

	/* MariaDB has collations, such as uca1400_ai_ci, for several charsets. */
	return (CharsetSpec){
		charset,
		join(context->arena, join(context->arena, charset, "_"), collation)};
}

const char *
charset_binary_collation(Arena arena, const char *charset)
{
	return charset_is(charset, "binary") ? charset
										 : join(arena, charset, "_bin");
}

bool
text_is_ascii(Bytes text)
{
	for (size_t i = 0; i < text.length; i++)
		if (text.data[i] & 0x80)
			return false;
	return true;
}

static bool
extends_ascii(const char *charset)
{
	return !charset_is_wide(charset) && !charset_is(charset, "swe7");
}

bool
text_is_portable(Bytes text, const char *from, const char *to)
{
	if (charset_is(from, "utf8mb3") && charset_is(to, "utf8mb4"))
		return true;
	return text_is_ascii(text) && extends_ascii(from) && extends_ascii(to);
}

static bool
is_built_in(const char *charset)
{
	return charset_is(charset, "utf8mb4") || charset_is(charset, "utf8mb3") ||
		   charset_is(charset, "latin1") || charset_is(charset, "ascii");
}

static uint32_t
read_built_in(const char *charset, const char **text, const char *end)
{
	uint32_t code;

	if (charset_is(charset, "latin1"))
	{
		code = (uint8_t) * (*text)++;
		return code >= 0x80 && code < 0xA0 ? latin1_specials[code - 0x80]
										   : code;
	}
	code = unicode_read(text, end);
	if ((code > 0x7F && charset_is(charset, "ascii")) ||
		(code > 0xFFFF && charset_is(charset, "utf8mb3")))
		return UNICODE_INVALID;
	return code;
}

static char
latin1_byte(uint32_t code)
{
	for (size_t i = 0; i < COUNT_OF(latin1_specials); i++)
		if (latin1_specials[i] == code)
			return (char) (0x80 + i);
	return (char) (code < 0x80 || (code >= 0xA0 && code <= 0xFF) ? code : '?');
}

static bool
convert_built_in(Arena arena, const char *from, const char *to, Bytes text,
				 Bytes *result)
{
	const char *end = text.data + text.length;
	uint32_t largest = charset_is(to, "ascii")	   ? 0x7F
					   : charset_is(to, "utf8mb3") ? 0xFFFF
												   : 0x10FFFF;
	char *out = arena_alloc(arena, 3 * text.length + 1);
	size_t length = 0;

	while (text.data < end)
	{
		uint32_t code = read_built_in(from, &text.data, end);

		if (code == UNICODE_INVALID)
			return false;
		if (charset_is(to, "latin1"))
			out[length++] = latin1_byte(code);
		else
			length += unicode_write(out + length, code > largest ? '?' : code);
	}
	*result = (Bytes){out, length};
	return true;
}

bool
charset_convert(const DdlContext *context, const char *from, const char *to,
				Bytes text, Bytes *result)
{
	if (charset_is(from, "binary") || charset_is(to, "binary") ||
		text.length == 0 ||
		(text_is_ascii(text) && extends_ascii(from) && extends_ascii(to)))
	{
		*result = text;
		return true;
	}
	if (is_built_in(from) && is_built_in(to))
		return convert_built_in(context->arena, from, to, text, result);
	if (charset_is(from, to))
	{
		*result = text;
		return true;
	}
	return context->convert_text != NULL &&
		   context->convert_text(context->arg, from, to, text, result);
}

bool
literal_text(const DdlContext *context, const Literal *literal,
			 const char *charset, Bytes *result)
{
	const char *from = literal->charset;
	Bytes text = literal->bytes;

	/* The server converts a string to the connection's charset first. */
	if (!literal->introduced && context->connection_charset != NULL)
	{
		if (!charset_convert(context, from, context->connection_charset, text,
							 &text))
			return false;
		if (!charset_is(from, "binary"))
			from = context->connection_charset;
	}
	if (charset_is(charset, "binary"))
	{
		*result = text;
		return true;
	}
	if (charset == NULL)
		return text_is_ascii(text) && !charset_is(from, "binary") &&
			   charset_convert(context, from, "utf8mb4", text, result);

	/* Converting to the column's charset and back would change nothing. */
	if (!charset_is(from, "binary") &&
		(charset_has_all_unicode(charset) || context->from_catalog ||
		 (text_is_ascii(text) && extends_ascii(from) &&
		  !charset_is(charset, "swe7"))))
		return charset_convert(context, from, "utf8mb4", text, result);

	return charset_convert(context, from, charset, text, &text) &&
		   charset_convert(context, charset, "utf8mb4", text, result);
}

bool
literal_is_inexact(const DdlContext *context, const Literal *literal,
				   const char *charset)
{
	if (!context->from_catalog || charset_is(literal->charset, "binary"))
		return false;
	if (charset_is(charset, "binary") && !text_is_ascii(literal->bytes))
		return true;
	return (charset_is(charset, "binary") ||
			charset_has_all_unicode(charset)) &&
		   memchr(literal->bytes.data, '?', literal->bytes.length) != NULL;
}
