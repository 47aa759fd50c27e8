/*
 * prepared.h
 *		Taking back what prepare_cutover() has done to a target.
 */
#ifndef TARGET_PREPARED_H
#define TARGET_PREPARED_H

#include "catalog/prepared_actions.h"
#include "target/target.h"

/* The trigger that notes which rows may have broken a foreign key. */
#define WATCH_TRIGGER "mysql_cdc_watch"

/* The kind of the action that gives a column another collation. */
#define COLLATION_ACTION "collation"

/* Call this before the table is altered, renamed or dropped. */
extern void prepared_withdraw(const SyncTable *table, const char *reason);

/* The same for a table that leaves its subscription. */
extern void prepared_release(const SyncTable *table);

/* The same for all tables, of a subscription that is being dropped. */
extern void prepared_release_all(const char *subscription);

/* Withdraws what was prepared for an earlier definition of a source table. */
extern void prepared_withdraw_stale(const char *subscription);

/* False if the kind of error rules that out. */
extern bool prepared_may_cause(const ErrorData *error);

/* The PreparedActions that may have caused an error on that table. */
extern List *prepared_to_blame(const SyncTable *table, const ErrorData *error);
extern void prepared_withdraw_actions(List *actions, const char *reason);

/* The "undo" of SET NOT NULL, by which a violation finds its action. */
extern char *drop_not_null_sql(const char *column);

/* Whether the indexes and constraints that it made are still there. */
extern bool prepared_is_intact(const PreparedAction *action);

/* Drops the target's WATCH_TRIGGER, if it has one. */
extern void prepared_stop_watching(Oid relid);

#endif
