/*
 * helper_index.h
 *		The indexes that a target gets only for the worker's sake.
 */
#ifndef TARGET_HELPER_INDEX_H
#define TARGET_HELPER_INDEX_H

#include "target/target.h"

/* Creates a btree on that list of columns or expressions, as that role. */
extern void helper_index_create(Oid role, Target target, const char *columns);

extern bool is_helper_index(Oid index);

/* The OIDs of a table's indexes. */
extern List *index_oids(Oid relid);

#endif
