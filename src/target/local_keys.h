/*
 * local_keys.h
 *		The foreign keys that PostgreSQL has between local tables.
 */
#ifndef TARGET_LOCAL_KEYS_H
#define TARGET_LOCAL_KEYS_H

#include "access/attnum.h"
#include "nodes/pg_list.h"

typedef struct LocalKey
{
	Oid oid;
	const char *name;
	Oid child;
	Oid parent;
	Oid index; /* the parent's */
	bool validated;
	bool match_full;
	int ncolumns;
	AttrNumber child_columns[INDEX_MAX_KEYS];
	AttrNumber parent_columns[INDEX_MAX_KEYS];
	Oid parent_equals_child[INDEX_MAX_KEYS]; /* operators */
	Oid child_equals_child[INDEX_MAX_KEYS];
} LocalKey;

/*
 * The LocalKeys from and to a table; NIL if it is gone.  The key of a partition
 * is given as that of its partitioned table.
 */
extern List *local_keys_of(Oid relid);

#endif
