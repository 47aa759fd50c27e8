/*
 * key.h
 *		A parent's key, as the values by which its local children are found.
 */
#ifndef CASCADE_KEY_H
#define CASCADE_KEY_H

#include "cascade/link.h"

/* The place of one of the child's columns in the link's key, or -1. */
extern int link_place(const Link *link, int column);

extern bool cell_changes(const Change *change, int column);

/*
 * Fills the key from those columns of a logged parent row.  Returns NULL, or
 * why the local children cannot be found or updated by it.
 */
extern const char *key_from_parent(const Link *link, LinkAction action,
								   const Change *change, const int *columns,
								   KeyValue *key);

/*
 * Fills the key by which "next" refers to a child row that "link" has acted on.
 * False if that key refers to nothing, or has not changed.
 */
extern bool key_from_child(const Link *link, LinkAction action,
						   const KeyValue *key, TupleTableSlot *child,
						   const Link *next, KeyValue *result);

/* For such a key: NULL, or why it is of no use, as above. */
extern const char *key_check_onward(const Link *link, const Link *next,
									LinkAction action, const KeyValue *key);

#endif
