/*
 * indexes.h
 *		The local counterparts of a source table's indexes.
 */
#ifndef APPLY_INDEXES_H
#define APPLY_INDEXES_H

#include "apply/target.h"

typedef struct IndexPlan
{
	const char *sql;	  /* NULL if the target has it, or cannot have it */
	const char *obstacle; /* why it cannot */
} IndexPlan;

extern IndexPlan index_plan(const SyncTable *table, Target target,
							const Layout *layout, const KeyDef *key);

/* Builds the indexes that are not unique, and that the target lacks. */
extern void indexes_build_plain(Sync *sync, SyncTable *table);

#endif
