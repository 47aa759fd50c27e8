/*
 * query_text.h
 *		The text of a logged statement, as readers return it.
 */
#ifndef FEED_QUERY_TEXT_H
#define FEED_QUERY_TEXT_H

#include "client/source.h"

/* The bytes of a statement that each of its rows repeats. */
#define QUERY_TEXT_LIMIT 1000

/* From UTF-8 that may hold other bytes too. */
extern text *query_to_text(const char *utf8);

/*
 * The text that a server logged with a statement's rows, cut after about
 * "limit" bytes.  "collation" is the id of the client's, or 0.
 */
extern text *query_of_rows(Source *source, const char *bytes, size_t length,
						   uint32 collation, size_t limit);

#endif
