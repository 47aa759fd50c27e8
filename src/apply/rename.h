/*
 * rename.h
 *		Following the table renames of one statement.
 */
#ifndef APPLY_RENAME_H
#define APPLY_RENAME_H

#include "apply/sync.h"

/* The TableChanges happen at once.  The writers must be closed. */
extern void follow_renames(Sync *sync, List *changes);

#endif
