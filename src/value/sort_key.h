/*
 * sort_key.h
 *		Which strings a collation of the source takes for equal.
 *
 * Strings are in the database's encoding.
 */
#ifndef VALUE_SORT_KEY_H
#define VALUE_SORT_KEY_H

#include "nodes/pg_list.h"

#include "client/source.h"
#include "schema/table.h"

typedef struct Collator Collator;

/* That of a string column.  It lasts for the life of the process. */
extern Collator *collator_lookup(Source *source, const TableColumn *column);
extern const char *collator_name(const Collator *collator);

/*
 * A hash of the string's sort key, less padding, so that equal strings share
 * it.  Returns false if only the server can tell.
 */
extern bool sort_key_hash(Collator *collator, Source *source,
						  const char *string, int64 *hash);

/* The same hashes for any strings, by one query. */
extern int64 *ask_for_sort_key_hashes(Collator *collator, Source *source,
									  List *strings);

/* As the server's "=".  Asks it only if that cannot be worked out here. */
extern bool collator_equal(Collator *collator, Source *source, const char *a,
						   const char *b);

#endif
