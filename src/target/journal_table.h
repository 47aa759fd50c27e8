/*
 * journal_table.h
 *		The serial number of a journal's records.
 */
#ifndef TARGET_JOURNAL_TABLE_H
#define TARGET_JOURNAL_TABLE_H

#include "target/target.h"

/*
 * Adds _id and _found_by to a journal that lacks them, and fills them in its
 * records.  The journal is shaped for "def".  Other targets are left alone.
 */
extern void journal_table_complete(SyncTable *table, const TableDef *def);

/* The highest _id, or 0. */
extern int64 journal_table_last_id(Target target);

#endif
