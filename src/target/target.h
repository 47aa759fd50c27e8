/*
 * target.h
 *		The local table of a source table: finding, locking and emptying it.
 */
#ifndef TARGET_TARGET_H
#define TARGET_TARGET_H

#include "target/binding.h"
#include "target/copy_state.h"

typedef struct Target
{
	Oid relid;
	Oid owner;
	const char *name; /* qualified and quoted */
} Target;

extern Target target_describe(Oid relid);

/* The name that was chosen for the target, and the table that has it now. */
extern char *target_chosen_name(const SyncTable *table);
extern Oid target_find_by_name(const SyncTable *table);

/* Raises unless the subscription may use that local table as a target. */
extern void target_check_writable(const SyncTable *table, Target target);

/* Locks the table's target for writing, and checks it as above. */
extern Target target_lock(SyncTable *table);

/*
 * These concern the live rows of this source table, in a target "t".  A
 * journal counts as holding rows if it has records that were not voided, and
 * cannot have some of them deleted.
 */
extern bool target_holds_rows(const SyncTable *table, Target target);
extern void target_empty(SyncTable *table);
extern void target_delete_where(SyncTable *table, const char *condition);

#endif
