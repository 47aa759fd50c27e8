/*
 * known_collations.c
 *		The collations that servers are built with, for when none can be asked.
 *
 * An id has the same character set in every version of MySQL and MariaDB.  Most
 * ids follow a pattern, so only the irregular ones are listed.
 */
#include "postgres.h"

#include "common/compat.h"
#include "common/glue.h"
#include "schema/charsets.h"
#include "value/known_collations.h"

/* What MariaDB adds to an id for the variant that does not pad with spaces. */
#define MARIADB_NO_PAD 1024

#define MARIADB_UCA1400 2048
#define UCA1400_IDS_PER_CHARSET 256

#define CROATIAN 21 /* in languages[] */
#define UNICODE_520 22

/* clang-format off */
static const char *const irregular[] = {
	[1] = "big5_chinese_ci", [2] = "latin2_czech_cs", [3] = "dec8_swedish_ci",
	[4] = "cp850_general_ci", [5] = "latin1_german1_ci", [6] = "hp8_english_ci",
	[7] = "koi8r_general_ci", [8] = "latin1_swedish_ci", [9] = "latin2_general_ci",
	[10] = "swe7_swedish_ci", [11] = "ascii_general_ci", [12] = "ujis_japanese_ci",
	[13] = "sjis_japanese_ci", [14] = "cp1251_bulgarian_ci", [15] = "latin1_danish_ci",
	[16] = "hebrew_general_ci", [18] = "tis620_thai_ci", [19] = "euckr_korean_ci",
	[20] = "latin7_estonian_cs", [21] = "latin2_hungarian_ci", [22] = "koi8u_general_ci",
	[23] = "cp1251_ukrainian_ci", [24] = "gb2312_chinese_ci", [25] = "greek_general_ci",
	[26] = "cp1250_general_ci", [27] = "latin2_croatian_ci", [28] = "gbk_chinese_ci",
	[29] = "cp1257_lithuanian_ci", [30] = "latin5_turkish_ci", [31] = "latin1_german2_ci",
	[32] = "armscii8_general_ci", [33] = "utf8mb3_general_ci", [34] = "cp1250_czech_cs",
	[35] = "ucs2_general_ci", [36] = "cp866_general_ci", [37] = "keybcs2_general_ci",
	[38] = "macce_general_ci", [39] = "macroman_general_ci", [40] = "cp852_general_ci",
	[41] = "latin7_general_ci", [42] = "latin7_general_cs", [43] = "macce_bin",
	[44] = "cp1250_croatian_ci", [45] = "utf8mb4_general_ci", [46] = "utf8mb4_bin",
	[47] = "latin1_bin", [48] = "latin1_general_ci", [49] = "latin1_general_cs",
	[50] = "cp1251_bin", [51] = "cp1251_general_ci", [52] = "cp1251_general_cs",
	[53] = "macroman_bin", [54] = "utf16_general_ci", [55] = "utf16_bin",
	[56] = "utf16le_general_ci", [57] = "cp1256_general_ci", [58] = "cp1257_bin",
	[59] = "cp1257_general_ci", [60] = "utf32_general_ci", [61] = "utf32_bin",
	[62] = "utf16le_bin", [63] = "binary", [64] = "armscii8_bin",
	[65] = "ascii_bin", [66] = "cp1250_bin", [67] = "cp1256_bin",
	[68] = "cp866_bin", [69] = "dec8_bin", [70] = "greek_bin",
	[71] = "hebrew_bin", [72] = "hp8_bin", [73] = "keybcs2_bin",
	[74] = "koi8r_bin", [75] = "koi8u_bin", [76] = "utf8mb3_tolower_ci",
	[77] = "latin2_bin", [78] = "latin5_bin", [79] = "latin7_bin",
	[80] = "cp850_bin", [81] = "cp852_bin", [82] = "swe7_bin",
	[83] = "utf8mb3_bin", [84] = "big5_bin", [85] = "euckr_bin",
	[86] = "gb2312_bin", [87] = "gbk_bin", [88] = "sjis_bin",
	[89] = "tis620_bin", [90] = "ucs2_bin", [91] = "ujis_bin",
	[92] = "geostd8_general_ci", [93] = "geostd8_bin", [94] = "latin1_spanish_ci",
	[95] = "cp932_japanese_ci", [96] = "cp932_bin", [97] = "eucjpms_japanese_ci",
	[98] = "eucjpms_bin", [99] = "cp1250_polish_ci", [159] = "ucs2_general_mysql500_ci",
	[223] = "utf8mb3_general_mysql500_ci", [248] = "gb18030_chinese_ci", [249] = "gb18030_bin",
	[250] = "gb18030_unicode_520_ci",
};

/* MySQL 8 has these for utf8mb4. */
static const char *const uca900[] = {
	[255] = "0900_ai_ci", [256] = "de_pb_0900_ai_ci", [257] = "is_0900_ai_ci",
	[258] = "lv_0900_ai_ci", [259] = "ro_0900_ai_ci", [260] = "sl_0900_ai_ci",
	[261] = "pl_0900_ai_ci", [262] = "et_0900_ai_ci", [263] = "es_0900_ai_ci",
	[264] = "sv_0900_ai_ci", [265] = "tr_0900_ai_ci", [266] = "cs_0900_ai_ci",
	[267] = "da_0900_ai_ci", [268] = "lt_0900_ai_ci", [269] = "sk_0900_ai_ci",
	[270] = "es_trad_0900_ai_ci", [271] = "la_0900_ai_ci", [273] = "eo_0900_ai_ci",
	[274] = "hu_0900_ai_ci", [275] = "hr_0900_ai_ci", [277] = "vi_0900_ai_ci",
	[278] = "0900_as_cs", [279] = "de_pb_0900_as_cs", [280] = "is_0900_as_cs",
	[281] = "lv_0900_as_cs", [282] = "ro_0900_as_cs", [283] = "sl_0900_as_cs",
	[284] = "pl_0900_as_cs", [285] = "et_0900_as_cs", [286] = "es_0900_as_cs",
	[287] = "sv_0900_as_cs", [288] = "tr_0900_as_cs", [289] = "cs_0900_as_cs",
	[290] = "da_0900_as_cs", [291] = "lt_0900_as_cs", [292] = "sk_0900_as_cs",
	[293] = "es_trad_0900_as_cs", [294] = "la_0900_as_cs", [296] = "eo_0900_as_cs",
	[297] = "hu_0900_as_cs", [298] = "hr_0900_as_cs", [300] = "vi_0900_as_cs",
	[303] = "ja_0900_as_cs", [304] = "ja_0900_as_cs_ks", [305] = "0900_as_ci",
	[306] = "ru_0900_ai_ci", [307] = "ru_0900_as_cs", [308] = "zh_0900_as_cs",
	[309] = "0900_bin", [310] = "nb_0900_ai_ci", [311] = "nb_0900_as_cs",
	[312] = "nn_0900_ai_ci", [313] = "nn_0900_as_cs", [314] = "sr_latn_0900_ai_ci",
	[315] = "sr_latn_0900_as_cs", [316] = "bs_0900_ai_ci", [317] = "bs_0900_as_cs",
	[318] = "bg_0900_ai_ci", [319] = "bg_0900_as_cs", [320] = "gl_0900_ai_ci",
	[321] = "gl_0900_as_cs", [322] = "mn_cyrl_0900_ai_ci", [323] = "mn_cyrl_0900_as_cs",
};

/* Each Unicode character set has consecutive ids for these. */
static const char *const languages[] = {
	"unicode", "icelandic", "latvian", "romanian", "slovenian", "polish",
	"estonian", "spanish", "swedish", "turkish", "czech", "danish",
	"lithuanian", "slovak", "spanish2", "roman", "persian", "esperanto",
	"hungarian", "sinhala", "german2", "croatian", "unicode_520", "vietnamese",
};
/* clang-format on */

static const char *const mariadb_languages[] = {"croatian_ci", "myanmar_ci",
												"thai_520_w2"};

/* In the order of their uca1400 ids. */
static const struct
{
	const char *charset;
	uint32 languages;
	uint32 mariadb_languages;
} unicode_charsets[] = {{"utf8mb3", 192, 576},
						{"utf8mb4", 224, 608},
						{"ucs2", 128, 640},
						{"utf16", 101, 672},
						{"utf32", 160, 736}};

static List *
add_collation(List *collations, uint32 id, const char *name)
{
	Collation *collation = palloc0(sizeof(Collation));

	collation->id = id;
	collation->name = name;
	collation->charset = charset_find(name, strcspn(name, "_"));
	collation->max_bytes = charset_width(collation->charset);
	return lappend(collations, collation);
}

/* The lowest three bits of these ids are the variant. */
static List *
add_uca1400(List *collations, const char *charset, uint32 first)
{
	for (uint32 i = 0; i < (lengthof(languages) + 1) * 8; i++)
	{
		uint32 number = i / 8;
		const char *language =
			languages[number < lengthof(languages) ? number : CROATIAN];

		if (number != CROATIAN && number != UNICODE_520)
			collations = add_collation(
				collations, first + i,
				psprintf("%s_uca1400%s%s%s_%s_%s", charset, number ? "_" : "",
						 number ? language : "", i & 4 ? "_nopad" : "",
						 i & 2 ? "as" : "ai", i & 1 ? "cs" : "ci"));
	}
	return collations;
}

static List *
add_mariadb_collations(List *collations)
{
	foreach_ptr(Collation, padded, list_copy(collations))
	{
		const char *suffix = strrchr(padded->name, '_');

		if (suffix != NULL)
			collations = add_collation(collations, padded->id + MARIADB_NO_PAD,
									   psprintf("%.*s_nopad%s",
												(int) (suffix - padded->name),
												padded->name, suffix));
	}
	for (uint32 c = 0; c < lengthof(unicode_charsets); c++)
	{
		const char *charset = unicode_charsets[c].charset;

		for (uint32 i = 0; i < lengthof(mariadb_languages); i++)
			collations = add_collation(
				collations, unicode_charsets[c].mariadb_languages + i,
				psprintf("%s_%s", charset, mariadb_languages[i]));
		collations = add_uca1400(collations, charset,
								 MARIADB_UCA1400 + c * UCA1400_IDS_PER_CHARSET);
	}
	return collations;
}

List *
known_collations(const ServerInfo *info)
{
	DdlContext context = {.arena = context_arena(CurrentMemoryContext),
						  .mariadb = info->is_mariadb,
						  .version = info->version};
	List *collations = NIL;

	for (uint32 id = 0; id < lengthof(irregular); id++)
		if (irregular[id] != NULL)
			collations = add_collation(collations, id, irregular[id]);
	for (uint32 c = 0; c < lengthof(unicode_charsets); c++)
		for (uint32 i = 0; i < lengthof(languages); i++)
			collations = add_collation(
				collations, unicode_charsets[c].languages + i,
				psprintf("%s_%s%s_ci", unicode_charsets[c].charset,
						 languages[i],
						 i == CROATIAN && info->is_mariadb ? "_mysql561" : ""));
	for (uint32 id = 0; id < lengthof(uca900) && !info->is_mariadb; id++)
		if (uca900[id] != NULL)
			collations = add_collation(collations, id,
									   psprintf("utf8mb4_%s", uca900[id]));
	if (info->is_mariadb)
		collations = add_mariadb_collations(collations);

	foreach_ptr(Collation, collation, collations)
	{
		CharsetSpec alone = {collation->charset, NULL};

		collation->is_default =
			strcmp(collation->name,
				   charset_resolve(&context, alone, alone).collation) == 0;
	}
	return collations;
}
