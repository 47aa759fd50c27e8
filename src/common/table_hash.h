/*
 * table_hash.h
 *		Hash tables keyed by the names of MySQL tables.
 */
#ifndef COMMON_TABLE_HASH_H
#define COMMON_TABLE_HASH_H

#include "nodes/pg_list.h"
#include "utils/hsearch.h"

#include "schema/table.h"

/*
 * In the current memory context.  An entry begins with its TableName, whose
 * strings the caller must keep alive.
 */
extern HTAB *table_hash_create(const char *label, Size entry_size);

/* Such a hash table, of a list of TableNames. */
extern HTAB *table_name_set(List *names);

/* In the current memory context. */
extern TableName table_name_copy(TableName name);
extern void table_name_free(TableName copy);

/* Whether a list of TableNames has the name. */
extern bool table_name_is_among(TableName name, List *names);

/* database.table, safe in a message. */
extern char *table_name_label(TableName name);

#endif
