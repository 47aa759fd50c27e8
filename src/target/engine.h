/*
 * engine.h
 *		Extensions that keep a table's rows elsewhere: Citus and TimescaleDB.
 */
#ifndef TARGET_ENGINE_H
#define TARGET_ENGINE_H

#include "nodes/bitmapset.h"

/*
 * Whether Citus keeps the table's rows.  Their system columns then tell
 * nothing: each server has its own TIDs and transaction ids.
 */
extern bool engine_is_distributed(Oid relid);

/*
 * The attributes by which an engine chooses a row's shard or chunk.  An UPDATE
 * may not set them.
 */
extern Bitmapset *engine_placing_columns(Oid relid);

/* Within an owner's scope, before that statement runs. */
extern void engine_enable_triggers(const char *sql);

/*
 * Makes what this transaction writes to the table commit or fail together with
 * its local writes.  A worker calls it before it writes.
 */
extern void engine_join_transaction(Oid relid);

/*
 * Between transactions.  If the last one has joined, waits until all its rows
 * are visible, and raises a transient error if a server keeps that from us.
 */
extern void engine_finish_commit(void);

/* The same for what the subscription's earlier workers have committed. */
extern void engine_finish_earlier_commits(const char *subscription);

#endif
