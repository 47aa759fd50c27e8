/*
 * known_codes.c
 *		What the codes of a character set mean, for when no server can be asked.
 *
 * The C library's iconv() gives most of them.  The corrections below are where
 * the servers differ from glibc, or glibc's versions from each other.  Another
 * library may differ elsewhere, so the result must have the servers' digest.
 */
#include "postgres.h"

#include <iconv.h>

#include "base/reader.h"
#include "value/known_codes.h"

/* Some builds of PostgreSQL bring GNU libiconv, whose header hides glibc's. */
#if defined(__GLIBC__) && defined(_LIBICONV_VERSION)
#undef iconv_open
#undef iconv
#undef iconv_close
extern iconv_t iconv_open(const char *to, const char *from);
extern size_t iconv(iconv_t converter, char **in, size_t *in_left, char **out,
					size_t *out_left);
extern int iconv_close(iconv_t converter);
#endif

/* Codes that have consecutive code points, or else are all unassigned. */
typedef struct Correction
{
	uint32 first;
	uint32 last;
	uint32 point; /* of the first; 0 ends a list */
} Correction;

typedef struct KnownCharset
{
	const char *name;
	const char *iconv_name;
	uint32 digest;
	const Correction *corrections; /* in the order of their codes, or NULL */

	/* Of two-byte codes, as pairs of a range's first and last byte. */
	const char *leads;
	const char *trails;
	bool has_single_katakana;
} KnownCharset;

/* clang-format off */
static const Correction armscii8[] = {
	{0xA1, 0xA1, 0x2741}, {0xA2, 0xA2, 0x00A7}, {0xAD, 0xAD, 0x055F},
	{0xFE, 0xFE, 0x2019}, {0xFF, 0xFF, 0x0027}, {0},
};
static const Correction big5[] = {
	{0xA145, 0xA145, 0x2022}, {0xA14E, 0xA14E, 0xFF64}, {0xA15A, 0xA15A, 0xFFFD},
	{0xA1C2, 0xA1C2, 0x203E}, {0xA1C3, 0xA1C3, 0xFFFD}, {0xA1C5, 0xA1C5, 0xFFFD},
	{0xA1E3, 0xA1E3, 0x223C}, {0xA1F2, 0xA1F2, 0x2641}, {0xA1F3, 0xA1F3, 0x2609},
	{0xA1FE, 0xA1FE, 0xFFFD}, {0xA240, 0xA240, 0xFFFD}, {0xA241, 0xA241, 0xFF0F},
	{0xA242, 0xA242, 0xFF3C}, {0xA244, 0xA244, 0x00A5}, {0xA246, 0xA247, 0x00A2},
	{0xA2CC, 0xA2CC, 0xFFFD}, {0xA2CE, 0xA2CE, 0xFFFD}, {0xA3E1, 0xA3E1, '?'},
	{0xC6A1, 0xC6A1, 0x30FE}, {0xC6A2, 0xC6A3, 0x309D}, {0xC6A4, 0xC6A4, 0x3005},
	{0xC6A5, 0xC6F7, 0x3041}, {0xC6F8, 0xC7B0, 0x30A1}, {0xC7B1, 0xC7B2, 0x0414},
	{0xC7B3, 0xC7B3, 0x0401}, {0xC7B4, 0xC7BA, 0x0416}, {0xC7BB, 0xC7CD, 0x0423},
	{0xC7CE, 0xC7CE, 0x0451}, {0xC7CF, 0xC7E8, 0x0436}, {0xC7E9, 0xC7F2, 0x2460},
	{0xC7F3, 0xC7FC, 0x2474}, {0xC7FD, 0xC8FE, '?'}, {0xF9DD, 0xF9FE, '?'},
	{0},
};
static const Correction cp1256[] = {
	{0x8A, 0x8A, '?'}, {0x8F, 0x8F, '?'}, {0x98, 0x98, '?'},
	{0x9A, 0x9A, '?'}, {0x9F, 0x9F, '?'}, {0xAA, 0xAA, '?'},
	{0xC0, 0xC0, '?'}, {0xFF, 0xFF, '?'}, {0},
};
static const Correction cp866[] = {
	{0xFC, 0xFC, 0x207F}, {0xFD, 0xFD, 0x00B2}, {0},
};
static const Correction dec8[] = {
	{0xA0, 0xA0, 0x00A0}, {0},
};
static const Correction gb18030[] = {
	{0xA6D9, 0xA6DF, 0xE78D}, {0xA6EC, 0xA6ED, 0xE794}, {0xA6F3, 0xA6F3, 0xE796},
	{0xA8BC, 0xA8BC, 0x1E3F}, {0xFE51, 0xFE53, 0xE816}, {0xFE59, 0xFE59, 0xE81E},
	{0xFE61, 0xFE61, 0xE826}, {0xFE66, 0xFE67, 0xE82B}, {0xFE6C, 0xFE6D, 0xE831},
	{0xFE76, 0xFE76, 0xE83B}, {0xFE7E, 0xFE7E, 0xE843}, {0xFE90, 0xFE91, 0xE854},
	{0xFEA0, 0xFEA0, 0xE864}, {0x8135F437, 0x8135F437, 0xE7C7}, {0x82359037, 0x82359134, 0x9FB4},
	{0x84318236, 0x84318335, 0xFE10}, {0},
};
static const Correction geostd8[] = {
	{0x80, 0x80, 0x20AC}, {0x81, 0x81, '?'}, {0x83, 0x83, '?'},
	{0x88, 0x88, '?'}, {0x8A, 0x8A, '?'}, {0x8C, 0x90, '?'},
	{0x98, 0x9A, '?'}, {0x9C, 0x9F, '?'}, {0xE6, 0xFC, '?'},
	{0xFD, 0xFD, 0x2116}, {0xFE, 0xFF, '?'}, {0},
};
static const Correction greek[] = {
	{0xA1, 0xA1, 0x02BD}, {0xA2, 0xA2, 0x02BC}, {0xA4, 0xA5, '?'},
	{0xAA, 0xAA, '?'}, {0},
};
static const Correction hebrew[] = {
	{0xAF, 0xAF, 0x203E}, {0},
};
static const Correction keybcs2[] = {
	{0x80, 0x80, 0x010C}, {0x83, 0x83, 0x010F}, {0x85, 0x85, 0x010E},
	{0x86, 0x86, 0x0164}, {0x87, 0x87, 0x010D}, {0x88, 0x88, 0x011B},
	{0x89, 0x89, 0x011A}, {0x8A, 0x8A, 0x0139}, {0x8B, 0x8B, 0x00CD},
	{0x8C, 0x8C, 0x013E}, {0x8D, 0x8D, 0x013A}, {0x8F, 0x8F, 0x00C1},
	{0x91, 0x91, 0x017E}, {0x92, 0x92, 0x017D}, {0x95, 0x95, 0x00D3},
	{0x96, 0x96, 0x016F}, {0x97, 0x97, 0x00DA}, {0x98, 0x98, 0x00FD},
	{0x9B, 0x9B, 0x0160}, {0x9C, 0x9C, 0x013D}, {0x9D, 0x9D, 0x00DD},
	{0x9E, 0x9E, 0x0158}, {0x9F, 0x9F, 0x0165}, {0xA4, 0xA4, 0x0148},
	{0xA5, 0xA5, 0x0147}, {0xA6, 0xA6, 0x016E}, {0xA7, 0xA7, 0x00D4},
	{0xA8, 0xA8, 0x0161}, {0xA9, 0xA9, 0x0159}, {0xAA, 0xAA, 0x0155},
	{0xAB, 0xAB, 0x0154}, {0},
};
static const Correction koi8u[] = {
	{0x95, 0x95, 0x2022}, {0},
};
static const Correction macroman[] = {
	{0xC6, 0xC6, 0x2206}, {0xF0, 0xF0, 0xF8FF}, {0},
};
static const Correction sjis[] = {
	{0x5C, 0x7E, 0x005C}, {0x815F, 0x815F, 0x005C}, {0},
};
static const Correction swe7[] = {
	{0x24, 0x24, 0x0024}, {0x7F, 0x7F, '?'}, {0},
};
static const Correction tis620[] = {
	{0x80, 0x9F, 0x0080}, {0xA0, 0xA0, 0xFFFD}, {0xDB, 0xDB, 0xFFFD},
	{0xDC, 0xDC, 0xFFFD}, {0xDD, 0xDD, 0xFFFD}, {0xDE, 0xDE, 0xFFFD},
	{0xFC, 0xFC, 0xFFFD}, {0xFD, 0xFD, 0xFFFD}, {0xFE, 0xFE, 0xFFFD},
	{0xFF, 0xFF, 0xFFFD}, {0},
};
static const Correction ujis[] = {
	{0xA1C0, 0xA1C0, 0x005C}, {0xF5A1, 0xFEFE, 0xE000}, {0x8FA2B7, 0x8FA2B7, 0x007E},
	{0x8FF5A1, 0x8FFEFE, 0xE3AC}, {0},
};

static const KnownCharset known_charsets[] = {
	{"armscii8", "ARMSCII-8", .digest = 0x84B2A704, armscii8},
	{"big5", "BIG5", .digest = 0x2AA7D567, big5,
	 .leads = "\xA1\xF9", .trails = "\x40\x7E\xA1\xFE"},
	{"cp1250", "CP1250", .digest = 0x1CD6FC43},
	{"cp1251", "CP1251", .digest = 0x003B9D75},
	{"cp1256", "CP1256", .digest = 0x022246A5, cp1256},
	{"cp1257", "CP1257", .digest = 0x323FA5A8},
	{"cp850", "CP850", .digest = 0xAE2754E7},
	{"cp852", "CP852", .digest = 0x77D28CB4},
	{"cp866", "CP866", .digest = 0x9B8BAD7B, cp866},
	{"cp932", "CP932", .digest = 0xA208FFB6,
	 .leads = "\x81\x9F\xE0\xFC", .trails = "\x40\x7E\x80\xFC",
	 .has_single_katakana = true},
	{"dec8", "DEC-MCS", .digest = 0x5170782F, dec8},
	{"eucjpms", "EUC-JP-MS", .digest = 0xDCCF860E,
	 .leads = "\x8E\x8E\xA1\xFE", .trails = "\xA1\xFE"},
	{"euckr", "CP949", .digest = 0xA2D5CCBF,
	 .leads = "\x81\xFE", .trails = "\x41\x5A\x61\x7A\x81\xFE"},
	{"gb18030", "GB18030", .digest = 0x58E21C76, gb18030,
	 .leads = "\x81\xFE", .trails = "\x40\x7E\x80\xFE"},
	{"gb2312", "EUC-CN", .digest = 0xDC6E8BD5,
	 .leads = "\xA1\xF7", .trails = "\xA1\xFE"},
	{"gbk", "GBK", .digest = 0x0149F221,
	 .leads = "\x81\xFE", .trails = "\x40\x7E\x80\xFE"},
	{"geostd8", "GEORGIAN-PS", .digest = 0x069FC895, geostd8},
	{"greek", "ISO-8859-7", .digest = 0x2ECE5A64, greek},
	{"hebrew", "ISO-8859-8", .digest = 0x24D4759C, hebrew},
	{"hp8", "HP-ROMAN8", .digest = 0xB6850CAD},
	{"keybcs2", "CP437", .digest = 0x7460D376, keybcs2},
	{"koi8r", "KOI8-R", .digest = 0x9E73479C},
	{"koi8u", "KOI8-U", .digest = 0x06A2951C, koi8u},
	{"latin2", "ISO-8859-2", .digest = 0xE9ADF725},
	{"latin5", "ISO-8859-9", .digest = 0x08AD1869},
	{"latin7", "ISO-8859-13", .digest = 0x1F39E673},
	{"macce", "MAC-CENTRALEUROPE", .digest = 0xCF641323},
	{"macroman", "MACINTOSH", .digest = 0x0A6B5101, macroman},
	{"sjis", "SJIS", .digest = 0xF130B78B, sjis,
	 .leads = "\x81\x9F\xE0\xFC", .trails = "\x40\x7E\x80\xFC",
	 .has_single_katakana = true},
	{"swe7", "SEN_850200_C", .digest = 0x33CF7260, swe7},
	{"tis620", "TIS-620", .digest = 0x02B13E63, tis620},
	{"ujis", "EUC-JP", .digest = 0x2A739A0A, ujis,
	 .leads = "\x8E\x8E\xA1\xFE", .trails = "\xA1\xFE"},
};
/* clang-format on */

#define EUC_KATAKANA_SHIFT 0x8E

struct KnownCodes
{
	const KnownCharset *charset;
	iconv_t converter;
	MemoryContextCallback on_reset;
	const Correction *correction; /* the next that may apply */
	uint32 corrected;			  /* how many of its codes have been read */
	uint32 digest;
};

static void __attribute__((noreturn))
reject_charset(const char *name, const char *detail)
{
	ereport(
		ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		errmsg("cannot read character set \"%s\" without a MySQL server", name),
		errdetail_internal("%s", detail),
		errhint(
			"Install glibc's conversion modules, or leave such columns out."));
}

static void
close_converter(void *codes)
{
	iconv_close(((KnownCodes *) codes)->converter);
}

KnownCodes *
known_codes_begin(const char *charset)
{
	KnownCodes *codes = palloc0(sizeof(KnownCodes));

	for (size_t i = 0; i < lengthof(known_charsets); i++)
		if (strcmp(known_charsets[i].name, charset) == 0)
			codes->charset = &known_charsets[i];
	if (codes->charset == NULL)
		reject_charset(charset, "It is not one that servers are built with.");
	codes->converter = iconv_open("UTF-32BE", codes->charset->iconv_name);
	if ((intptr_t) codes->converter == -1)
		reject_charset(charset, "The C library cannot convert it.");
	codes->on_reset =
		(MemoryContextCallback){.func = close_converter, .arg = codes};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &codes->on_reset);
	codes->correction = codes->charset->corrections;
	return codes;
}

static bool
is_in_ranges(const char *ranges, uint8 byte)
{
	for (; *ranges != '\0'; ranges += 2)
		if (byte >= (uint8) ranges[0] && byte <= (uint8) ranges[1])
			return true;
	return false;
}

static bool
is_well_formed(const KnownCharset *charset, const uint8 *code, int size)
{
	if (size == 1)
		return charset->leads == NULL || code[0] < 0x80 ||
			   (charset->has_single_katakana &&
				is_in_ranges("\xA1\xDF", code[0]));
	if (size != 2)
		return size == (strcmp(charset->name, "gb18030") == 0 ? 4 : 3);

	/* In EUC-JP, where this byte stands apart from the other leads. */
	if (code[0] == EUC_KATAKANA_SHIFT && (uint8) charset->leads[0] == code[0])
		return is_in_ranges("\xA1\xDF", code[1]);
	return is_in_ranges(charset->leads, code[0]) &&
		   is_in_ranges(charset->trails, code[1]);
}

static uint32
convert_code(KnownCodes *codes, const uint8 *code, int size)
{
	const Correction *correction = codes->correction;
	uint32 number = load_be(code, size);
	uint8 point[sizeof(uint32)];
	char *in = (char *) code;
	char *out = (char *) point;
	size_t in_left = size;
	size_t out_left = sizeof(point);

	if (correction != NULL && correction->point != 0 &&
		number >= correction->first)
	{
		uint32 step = codes->corrected++;

		if (number == correction->last)
		{
			codes->correction++;
			codes->corrected = 0;
		}
		return correction->point == '?' ? '?' : correction->point + step;
	}
	if (iconv(codes->converter, &in, &in_left, &out, &out_left) ==
			(size_t) -1 ||
		out_left != 0)
		return '?';
	return load_be(point, sizeof(point));
}

bool
known_codes_read(KnownCodes *codes, const uint8 *code, int size, uint32 *point)
{
	if (!is_well_formed(codes->charset, code, size))
		return false;
	*point = convert_code(codes, code, size);
	codes->digest = codes->digest * 31 + *point;
	return true;
}

void
known_codes_check(const KnownCodes *codes)
{
	if (codes->digest != codes->charset->digest)
		reject_charset(codes->charset->name,
					   "The C library converts it differently from MySQL.");
}
