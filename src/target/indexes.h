/*
 * indexes.h
 *		The local counterparts of a source table's indexes.
 */
#ifndef TARGET_INDEXES_H
#define TARGET_INDEXES_H

#include "target/target.h"

typedef struct IndexPlan
{
	const char *sql;	  /* NULL if the target has it, or cannot have it */
	const char *obstacle; /* why it cannot */
	List *unique_parts;	  /* of a unique index that is to be made, as SQL */
} IndexPlan;

extern IndexPlan index_plan(const SyncTable *table, Target target,
							const Binding *binding, const KeyDef *key);

/* Whether a row that should be gone could keep out one with another key. */
extern bool indexes_constrain_values(SyncTable *table);

/* With the option build_indexes: those that are not unique, and are lacking. */
extern void indexes_build_plain(SyncTable *table);

/* The statement for the first such key from *next_key on, or NULL. */
extern const char *indexes_next_lacking(SyncTable *table, int *next_key);

#endif
