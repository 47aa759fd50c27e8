/*
 * charsets.h
 *		What DDL needs to know of charsets and collations.
 */
#ifndef SCHEMA_CHARSETS_H
#define SCHEMA_CHARSETS_H

#include "schema/ddl.h"

/* Whether the charset, which may be NULL, is that one. */
extern bool charset_is(const char *charset, const char *name);

/* Our spelling of a charset's name in any case; NULL if there is none such. */
extern const char *charset_find(const char *name, size_t length);

/* Our spelling of a collation's name in lower case. */
extern const char *collation_spelling(Arena arena, const char *name);

/* The most bytes that a character takes. */
extern int charset_width(const char *charset);

extern bool charset_has_all_unicode(const char *charset);

/* Whether even ASCII takes more than one byte. */
extern bool charset_is_wide(const char *charset);

/* 2 if a character begins here whose second byte could pass for ASCII. */
extern int charset_step(const char *charset, const char *text, const char *end);

/* Fills the gaps in a given charset and collation from the inherited ones. */
extern CharsetSpec charset_resolve(const DdlContext *context, CharsetSpec given,
								   CharsetSpec inherited);

extern const char *charset_binary_collation(Arena arena, const char *charset);

extern bool text_is_ascii(Bytes text);

/* Whether the text surely has the same bytes in both charsets. */
extern bool text_is_portable(Bytes text, const char *from, const char *to);

/* As the server's CONVERT(); false if the result cannot be known. */
extern bool charset_convert(const DdlContext *context, const char *from,
							const char *to, Bytes text, Bytes *result);

/*
 * What a column of that charset would hold of a literal: in UTF-8, or its
 * bytes for "binary".  False if that cannot be known.
 */
extern bool literal_text(const DdlContext *context, const Literal *literal,
						 const char *charset, Bytes *result);

/* Whether a "?" in the literal may stand for another character. */
extern bool literal_is_inexact(const DdlContext *context,
							   const Literal *literal, const char *charset);

#endif
