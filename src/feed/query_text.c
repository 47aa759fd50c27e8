/*
 * query_text.c
 *		The text of a logged statement, as readers return it.
 *
 * The text that comes with rows is what the client sent, with nothing about its
 * session.  MySQL tells the charset in which the transaction began; MariaDB's
 * texts are taken for UTF-8.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"

#include "common/glue.h"
#include "feed/query_text.h"
#include "history/literals.h"
#include "value/charset.h"

/* Never fails: binary literals and foreign characters show as escapes. */
text *
query_to_text(const char *utf8)
{
	int length = (int) strlen(utf8);
	int encoding = GetDatabaseEncoding();
	Oid conversion;
	char *local;

	if (pg_encoding_verifymbstr(PG_UTF8, utf8, length) < length)
		return cstring_to_text(printable(utf8));
	if (encoding == PG_UTF8 || encoding == PG_SQL_ASCII)
		return cstring_to_text_with_len(utf8, length);
	conversion = FindDefaultConversionProc(PG_UTF8, encoding);
	local = palloc((Size) length * MAX_CONVERSION_GROWTH + 1);
	if (!OidIsValid(conversion) ||
		pg_do_encoding_conversion_buf(
			conversion, PG_UTF8, encoding,
			unconstify(uint8 *, (const uint8 *) utf8), length, (uint8 *) local,
			length * MAX_CONVERSION_GROWTH + 1, true) < length)
		local = printable(utf8);
	return cstring_to_text(local);
}

/* The length without a character that the limit would cut in two. */
static size_t
clip(const char *bytes, size_t length, size_t limit)
{
	size_t least = limit - Min(limit, MAX_MULTIBYTE_CHAR_LEN);

	if (length <= limit)
		return length;
	while (limit > least && (bytes[limit] & 0xc0) == 0x80)
		limit--;
	return limit;
}

text *
query_of_rows(Source *source, const char *bytes, size_t length,
			  uint32 collation, size_t limit)
{
	size_t kept = clip(bytes, length, limit);
	bool is_cut = kept < length;
	const Collation *client = NULL;
	StringInfoData query;

	/* A session may change its charset, so valid UTF-8 is taken for that. */
	if (collation != 0 &&
		(size_t) pg_encoding_verifymbstr(PG_UTF8, bytes, (int) kept) < kept)
		client = collation_by_id(source, collation);
	if (client != NULL && !source_hides_literals(source) &&
		strncmp(client->charset, "utf8", 4) != 0)
		bytes = charset_to_utf8(source, client->charset, bytes, kept, &kept);

	initStringInfo(&query);
	for (const char *end = bytes + kept; bytes < end; bytes++)
	{
		size_t run = strnlen(bytes, end - bytes);

		appendBinaryStringInfo(&query, bytes, (int) run);
		bytes += run;
		if (bytes < end)
			appendStringInfoString(&query, "\\0");
	}
	if (is_cut)
		appendStringInfoString(&query, "...");
	return query_to_text(source_hides_literals(source)
							 ? hide_all_literals(query.data)
							 : query.data);
}
