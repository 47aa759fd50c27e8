/*
 * merge.h
 *		Staging tables, and moving their rows into a target.
 */
#ifndef WRITE_MERGE_H
#define WRITE_MERGE_H

#include "target/target.h"

/* An empty table of the layout's columns in schema mysql_cdc. */
extern Oid staging_create(const Layout *layout, Oid owner);

/* A new staging table with the live rows of the table's target. */
extern Oid staging_from_target(Sync *sync, SyncTable *table);
extern void staging_drop(Oid relid);

/* Makes the target's live rows equal to those of another table. */
extern void merge_rows(Sync *sync, SyncTable *table, const Layout *layout,
					   Oid rows);

#endif
