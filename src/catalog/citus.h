/*
 * citus.h
 *		What the catalogs of Citus tell, where that extension is installed.
 */
#ifndef CATALOG_CITUS_H
#define CATALOG_CITUS_H

/* Sets "column", if given, to the distribution column's name, or to NULL. */
extern bool citus_has_table(Oid relid, char **column);
extern bool citus_has_target_of(const char *subscription);

/*
 * An array of the names of the prepared transactions that have been committed
 * here, and are not yet known to be committed on their nodes.
 */
extern char *citus_decided_transactions(void);

/* Has Citus commit those.  Returns a node on which one is left, or NULL. */
extern char *citus_recover(const char *decided);

/* Also rolls back the undecided.  Returns a node that is down, or NULL. */
extern char *citus_recover_all(void);

/* Whether the subscription's latest commit is among the decided ones. */
extern bool citus_is_committing(const char *subscription);

#endif
