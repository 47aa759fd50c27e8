/*
 * rename.h
 *		Following the table renames of one statement.
 */
#ifndef RESHAPE_RENAME_H
#define RESHAPE_RENAME_H

#include "target/table_set.h"

/* The TableChanges happen at once.  The writers must be closed. */
extern void follow_renames(TableSet *tables, List *changes);

#endif
