/*
 * index_builder.h
 *		Building a target's indexes in another process, beside the copy.
 */
#ifndef TARGET_INDEX_BUILDER_H
#define TARGET_INDEX_BUILDER_H

#include "target/table_set.h"

/* The table's next CREATE INDEX, if a builder can take it now; or NULL. */
extern const char *index_builder_work(SyncTable *table);

/* The caller commits at once, since the builder needs the target's lock. */
extern void index_builder_start(const SyncTable *table, const char *sql);

/* The target that the builder is working on, or InvalidOid. */
extern Oid index_builder_target(void);

/* Returns once the builder is not working on that target. */
extern void index_builder_await(Oid relid);

extern PGDLLEXPORT void mysql_cdc_index_builder_main(Datum segment_handle);

#endif
