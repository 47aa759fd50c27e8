/*
 * replaced_targets.h
 *		Keeps older snapshots from reading a target as empty.
 */
#ifndef CATALOG_REPLACED_TARGETS_H
#define CATALOG_REPLACED_TARGETS_H

#include "access/tupdesc.h"

/* Where a table keeps its rows, and under which names. */
typedef struct TargetStorage
{
	Oid relid;
	List *files; /* the relfilenodes of the table and its partitions */
	TupleDesc columns;
} TargetStorage;

extern void replaced_targets_install(void);

/*
 * Call this in the transaction that creates, renames or truncates a target.
 * It covers the target's partitions too.
 */
extern void replaced_target_note(Oid relid);

/*
 * Call these before and after ALTER TABLE.  The target counts as replaced if it
 * has been rewritten, or if a column's name has passed to another column.
 */
extern TargetStorage target_storage(Oid relid);
extern void replaced_target_note_if_changed(const TargetStorage *before);

#endif
