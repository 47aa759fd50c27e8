/*
 * unicode.c
 *		UTF-8, and letter case in names.
 */
#include "schema/unicode.h"

#include "base/array.h"

typedef struct CaseRange
{
	uint16_t first;
	uint16_t last;
	int16_t shift; /* 1 where capitals and small letters alternate */
} CaseRange;

/* towlower() will not do: it depends on the locale of the process. */
static const CaseRange case_ranges[] = {
	{0x0041, 0x005A, 32}, {0x00C0, 0x00D6, 32},	  {0x00D8, 0x00DE, 32},
	{0x0100, 0x012E, 1},  {0x0130, 0x0130, -199}, {0x0132, 0x0136, 1},
	{0x0139, 0x0147, 1},  {0x014A, 0x0176, 1},	  {0x0178, 0x0178, -121},
	{0x0179, 0x017D, 1},  {0x018F, 0x018F, 202},  {0x01A0, 0x01A4, 1},
	{0x01AF, 0x01AF, 1},  {0x01CD, 0x01DB, 1},	  {0x01DE, 0x01EE, 1},
	{0x01F8, 0x021E, 1},  {0x0222, 0x0232, 1},	  {0x0386, 0x0386, 38},
	{0x0388, 0x038A, 37}, {0x038C, 0x038C, 64},	  {0x038E, 0x038F, 63},
	{0x0391, 0x03AB, 32}, {0x0400, 0x040F, 80},	  {0x0410, 0x042F, 32},
	{0x0460, 0x0480, 1},  {0x048C, 0x04BE, 1},	  {0x04C1, 0x04C3, 1},
	{0x04D0, 0x04F8, 1},  {0x0531, 0x0556, 48},	  {0x1E00, 0x1E94, 1},
	{0x1EA0, 0x1EF8, 1},  {0x2160, 0x216F, 16},	  {0x24B6, 0x24CF, 26},
	{0xFF21, 0xFF3A, 32}};

uint32_t
unicode_read(const char **text, const char *end)
{
	static const uint32_t smallest[] = {0, 0x80, 0x800, 0x10000};
	const char *next = *text + 1;
	uint32_t code = (uint8_t) * *text;
	int more = code >= 0xF0 ? 3 : code >= 0xE0 ? 2 : 1;

	*text = next;
	if (code < 0x80)
		return code;
	if (code < 0xC0 || code > 0xF4 || end - next < more)
		return UNICODE_INVALID;
	code &= 0x3F >> more;
	for (int i = 0; i < more; i++)
	{
		if ((next[i] & 0xC0) != 0x80)
			return UNICODE_INVALID;
		code = code << 6 | (next[i] & 0x3F);
	}
	if (code < smallest[more] || code > 0x10FFFF ||
		(code >= 0xD800 && code <= 0xDFFF))
		return UNICODE_INVALID;
	*text = next + more;
	return code;
}

size_t
unicode_write(char *out, uint32_t code)
{
	static const uint8_t lead[] = {0, 0xC0, 0xE0, 0xF0};
	int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

	for (int i = more; i > 0; i--, code >>= 6)
		out[i] = (char) (0x80 | (code & 0x3F));
	out[0] = (char) (lead[more] | code);
	return more + 1;
}

size_t
unicode_count(const char *text, size_t length)
{
	size_t count = 0;

	for (size_t i = 0; i < length; i++)
		count += (text[i] & 0xC0) != 0x80;
	return count;
}

uint32_t
unicode_lower(uint32_t code)
{
	for (size_t i = 0; i < COUNT_OF(case_ranges); i++)
	{
		const CaseRange *range = &case_ranges[i];

		if (code < range->first)
			break;
		if (code <= range->last &&
			(range->shift != 1 || (code - range->first) % 2 == 0))
			return code + range->shift;
	}
	return code;
}
