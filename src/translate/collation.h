/*
 * collation.h
 *		How a MySQL collation compares, as its name tells.
 */
#ifndef TRANSLATE_COLLATION_H
#define TRANSLATE_COLLATION_H

#include <stdbool.h>

typedef enum CollationMethod
{
	COMPARES_CODES,	  /* the _bin ones */
	COMPARES_WEIGHTS, /* one weight for each character */
	COMPARES_BY_UCA,  /* the Unicode Collation Algorithm, as ICU does */
	COMPARES_OTHERWISE
} CollationMethod;

typedef struct CollationTraits
{
	const char *charset;
	CollationMethod method;
	bool pads; /* spaces at the end do not count */
	bool ignores_case;
	bool ignores_accents;
	const char *locale; /* ICU's for its language; NULL if none will do */
} CollationTraits;

extern CollationTraits collation_traits(const char *name);

#endif
