/*
 * differences.h
 *		The keys under which a full staging table may differ from its target.
 *
 * These functions work on table->differences.  Where they take the layout of
 * the copy, NULL says that the merge will change the target's columns.
 */
#ifndef TARGET_DIFFERENCES_H
#define TARGET_DIFFERENCES_H

#include "target/target.h"

/* Returns false if the table is too small for a search, or allows none. */
extern bool differences_begin(SyncTable *table, const Layout *layout);

/* Searches for about that long.  Returns true when the merge can follow. */
extern bool differences_search(SyncTable *table, const Layout *layout, int ms);

/* Whoever changes a row of the staging table meanwhile must note its key. */
extern void differences_note(SyncTable *table, const Datum *key);

/* Or else have the merge look at all rows. */
extern void differences_give_up(SyncTable *table);

/* A select list for such a key, from the row with that alias. */
extern char *differences_key_sql(const Binding *binding, const char *alias);

/*
 * A condition that all rows "t" of the target, or of the staging table, meet if
 * they differ.  Without a finished search it is "true".
 */
extern const char *differences_sql(const SyncTable *table, const Layout *layout,
								   Oid relid);

extern void differences_forget(SyncTable *table);

#endif
