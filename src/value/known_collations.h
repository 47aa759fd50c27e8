/*
 * known_collations.h
 *		The collations that servers are built with, for when none can be asked.
 */
#ifndef VALUE_KNOWN_COLLATIONS_H
#define VALUE_KNOWN_COLLATIONS_H

#include "nodes/pg_list.h"

#include "value/charset.h"

/* Collations, in the current memory context.  Some may be unused ids. */
extern List *known_collations(const ServerInfo *info);

#endif
