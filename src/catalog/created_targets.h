/*
 * created_targets.h
 *		Which local tables a subscription has created, and which it has found.
 */
#ifndef CATALOG_CREATED_TARGETS_H
#define CATALOG_CREATED_TARGETS_H

/* Of a table that was found, an earlier note stays. */
extern void target_note_creation(Oid relid, bool created);
extern void target_forget_creation(Oid relid);

extern bool target_was_created(Oid relid);

/* After a restore: finds the tables that have come from a dump by name. */
extern void created_targets_relocate(void);

/* Forgets the tables that have been dropped. */
extern void created_targets_prune(void);

/* Whether a subscription created the index while it attached a table. */
extern bool index_dates_from_attachment(Oid index);

#endif
