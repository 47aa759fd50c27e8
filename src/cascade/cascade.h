/*
 * cascade.h
 *		Foreign key actions, on servers that do not log them.
 */
#ifndef CASCADE_CASCADE_H
#define CASCADE_CASCADE_H

#include "target/sync.h"

/*
 * Works out which tables lead to the subscription's, and adds them to the
 * sync's ancestors.  Call it when a definition, or where a table's rows go,
 * has changed.
 */
extern void cascades_refresh(Sync *sync);

extern bool cascades_start_at(const Sync *sync, TableName parent);

/* For an update or delete, if sync->cascades is set. */
extern void cascade_change(Sync *sync, const Change *change);

/* Whether the table's copy had better wait for that of a table above it. */
extern bool cascade_awaits_parent(Sync *sync, const SyncTable *table);

#endif
