/*
 * staging.h
 *		Staging tables, which hold rows on their way into a target.
 */
#ifndef TARGET_STAGING_H
#define TARGET_STAGING_H

#include "target/target.h"

/* An empty table of the layout's columns, in schema mysql_cdc. */
extern Oid staging_create(const Layout *layout, Oid owner);

/* A new staging table with the live rows of the table's target. */
extern Oid staging_from_target(SyncTable *table);

/*
 * While a journal is copied again, the stream writes the journal and not the
 * staging table.  This brings those changes there, once all chunks are loaded.
 */
extern void staging_catch_up(SyncTable *table, Oid staging);

/*
 * Whether a crash or a failover may have emptied the table's staging table.  A
 * worker must ask before it writes there.
 */
extern bool staging_may_be_lost(const SyncTable *table);

extern void staging_drop(Oid relid);

/*
 * The role that may create an index on plain columns of a target or a staging
 * table.  The owner of a staging table may create nothing in its schema.
 */
extern Oid index_creator(Target table);

#endif
