/*
 * shards.h
 *		The columns of a target that several shards share.
 */
#ifndef RESHAPE_SHARDS_H
#define RESHAPE_SHARDS_H

#include "target/target.h"

extern bool another_shard_stores(SyncTable *table, const char *column);

/*
 * The type that a shared column needs so as to take this shard's values too.
 * "old" is what the shard had in it before, or NULL.  Raises if there is none.
 */
extern PgType shared_column_type(SyncTable *table, const Attribute *attribute,
								 const LocalColumn *old,
								 const LocalColumn *new);

/* Tells a new shard of the column renames that have yet to reach it. */
extern void shard_inherit_aliases(SyncTable *table, const TableDef *def);

/*
 * Indexes the origin column once many shards share the target, so that work on
 * one shard does not read the rows of all.  No writer may be open.
 */
extern void shards_ensure_index(const SyncTable *table, Target target);

#endif
