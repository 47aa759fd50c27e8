/*
 * charset.h
 *		MySQL's character sets and collations.
 *
 * What has to be asked of the server is asked on a connection of its own, and
 * remembered for the life of the process.
 */
#ifndef VALUE_CHARSET_H
#define VALUE_CHARSET_H

#include "client/source.h"

typedef struct Collation
{
	uint32 id;
	const char *name;	 /* "utf8mb3_bin", never "utf8_bin" */
	const char *charset; /* "utf8mb3", never "utf8" */
	int max_bytes;		 /* of a character */
	bool is_default;	 /* of its charset */
} Collation;

/* These give NULL if the server has no such collation or charset. */
extern const Collation *collation_by_id(Source *source, uint32 id);
extern const Collation *default_collation(Source *source, const char *charset);

typedef struct Charset Charset;

/* Always valid UTF-8, which may hold NULs and may point into the input. */
typedef struct Utf8
{
	const char *data;
	size_t length;
	bool has_nul;
	bool malformed; /* U+FFFD stands for a surrogate or for broken bytes */
	bool ambiguous; /* it has a character with several codes in the charset */
	bool is_copy;	/* palloc'd for this string alone, with VARHDRSZ to spare */
} Utf8;

/* An unknown name is an error.  "binary" is read as UTF-8, as MySQL does. */
extern const Charset *charset_lookup(Source *source, const char *name);

/* Converts as the server converts to utf8mb4. */
extern Utf8 charset_decode(const Charset *charset, const uint8 *bytes,
						   size_t length);

/*
 * Looks up and decodes.  The result is palloc'd and NUL-terminated.
 * utf8_length may be NULL.
 */
extern char *charset_to_utf8(Source *source, const char *charset,
							 const void *bytes, size_t length,
							 size_t *utf8_length);

/*
 * Appends UTF-8 as the server converts it to one of the charsets that it has a
 * table for.  False means that only the server can tell.
 */
extern bool charset_encode(const Charset *charset, Utf8 string, StringInfo out);

/* Decodes text again, whose bytes were in that charset but read as latin1. */
extern Utf8 charset_recode(const Charset *charset, Utf8 string);

/* True if it is known to read plain ASCII as just that. */
extern bool charset_extends_ascii(const Charset *charset);

/* True if every byte is 1 to 127. */
extern bool is_plain_ascii(const uint8 *bytes, size_t length);

#endif
