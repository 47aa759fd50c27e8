/*
 * watched_keys.h
 *		The local foreign keys that have been checked, and what may have broken
 *		them since.  A key is given by the OID of its constraint.
 */
#ifndef CATALOG_WATCHED_KEYS_H
#define CATALOG_WATCHED_KEYS_H

#include "nodes/pg_list.h"

/* The values of a key that may have orphans: a jsonb[] of arrays, or NULL. */
typedef struct DoubtedValues
{
	const char *of_children; /* as the child's columns print them */
	const char *of_parents;
} DoubtedValues;

/* Notes that no row breaks the key now. */
extern void watched_key_reset(Oid key);

/* Does nothing unless the key is watched. */
extern void watched_key_doubt(Oid key, bool of_parent, List *values);

/* False if the key is not watched, or has more doubts than the limit. */
extern bool watched_key_doubts(Oid key, int limit, DoubtedValues *doubts);

/* The OIDs of the subscription's targets that have a trigger of that name. */
extern List *watched_targets(const char *subscription, const char *trigger);

/* Forgets the keys from and to that table, and those that are gone. */
extern void watched_keys_forget(Oid relid);

#endif
