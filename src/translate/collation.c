/*
 * collation.c
 *		How a MySQL collation compares, as its name tells.
 */
#include "translate/collation.h"

#include <string.h>

#include "base/array.h"
#include "schema/charsets.h"

/*
 * By what follows the charset in the name.  Languages in which two letters sort
 * as one, such as Czech, are not here: a prefix would not be a range.
 */
static const char *const locales[][2] = {{"_general_", "und"},
										 {"_unicode_", "und"},
										 {"_0900_", "und"},
										 {"_uca1400_a", "und"},
										 {"_uca1400_nopad_", "und"},
										 {"_german1_", "und"},
										 {"_chinese_", "und"},
										 {"_japanese_", "und"},
										 {"_korean_", "und"},
										 {"_swedish_", "sv"},
										 {"_sv_", "sv"},
										 {"_spanish_", "es"},
										 {"_es_0900_", "es"},
										 {"_polish_", "pl"},
										 {"_pl_", "pl"},
										 {"_romanian_", "ro"},
										 {"_ro_", "ro"},
										 {"_ru_", "ru"}};

static bool
ends_with(const char *name, const char *end)
{
	return strlen(name) >= strlen(end) &&
		   strcmp(name + strlen(name) - strlen(end), end) == 0;
}

CollationTraits
collation_traits(const char *name)
{
	const char *rest = name + strcspn(name, "_");
	CollationTraits traits = {.charset = charset_find(name, rest - name),
							  .method = COMPARES_OTHERWISE,
							  .pads = !strstr(rest, "_0900_") &&
									  !strstr(rest, "_nopad_"),
							  .ignores_case = ends_with(rest, "_ci")};
	bool is_unicode;

	if (traits.charset == NULL)
		return traits;
	is_unicode = strncmp(name, "utf", 3) == 0 || strncmp(name, "ucs", 3) == 0;
	for (size_t i = 0; i < COUNT_OF(locales); i++)
		if (strncmp(rest, locales[i][0], strlen(locales[i][0])) == 0)
			traits.locale = locales[i][1];
	traits.ignores_accents =
		traits.ignores_case && !strstr(rest, "_as_") &&
		(is_unicode ||
		 (charset_is(traits.charset, "latin1") && !strstr(rest, "_general_")));

	if (ends_with(rest, "_bin"))
		traits.method = COMPARES_CODES;
	else if (is_unicode ? strstr(rest, "_general_") != NULL
						: charset_width(traits.charset) == 1)
		traits.method = COMPARES_WEIGHTS;
	else if (is_unicode && traits.ignores_case && traits.locale != NULL)
		traits.method = COMPARES_BY_UCA;
	return traits;
}
