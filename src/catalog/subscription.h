/*
 * subscription.h
 *		A subscription's definition and options.
 */
#ifndef CATALOG_SUBSCRIPTION_H
#define CATALOG_SUBSCRIPTION_H

#include "storage/lockdefs.h"

#include "catalog/offsets.h"
#include "client/source.h"
#include "common/options.h"
#include "common/patterns.h"

#define MAX_COPY_WORKERS 32

typedef enum Activation
{
	ACTIVATION_STOPPED,
	ACTIVATION_PAUSED,
	ACTIVATION_RUNNING
} Activation;

typedef enum DdlPolicy
{
	DDL_FOLLOW,
	DDL_KEEP,
	DDL_STOP
} DdlPolicy;

/* What to do about a write that was logged as a statement. */
typedef enum StatementPolicy
{
	STATEMENT_COPY,
	STATEMENT_STOP,
	STATEMENT_WARN
} StatementPolicy;

/* What to do with matching tables that have no target yet. */
typedef enum NewTables
{
	NEW_TABLES_NONE,
	NEW_TABLES_COPY,
	NEW_TABLES_FOLLOW
} NewTables;

typedef struct Subscription
{
	const char *name;
	ReaderId reader;
	const char *server;
	Oid owner;
	Patterns *tables;
	const char *target_schema; /* NULL for the MySQL database's name */
	NewTables new_tables;
	Position skip; /* of the transaction to leave out */
	Activation activation;
	const char *revision; /* NULL if stopped */
	const char *row_version;

	List *options;
	List *table_options; /* see table_options.h */
	DdlPolicy ddl_policy;
	StatementPolicy statement_policy;
	bool stop_on_conflict;
	bool set_failed_tables_aside;
	bool reject_failed_rows;
	bool copy_when_purged;
	bool invalid_is_error;
	bool replace_existing_rows;
	bool lowercase_names;
	bool tinyint1_as_boolean;
	bool create_tables;
	List *type_rules;	   /* see type_rules.h */
	const char *time_zone; /* see time_zone_option() */
	bool assumes_utc;	   /* without a time_zone, as release 1.0 did */
	bool build_indexes;
	bool carry_collations;
	int64 copy_rate_limit; /* rows a second, or 0 */
	int64 copy_chunk_rows; /* or 0, to size chunks by time */
	int copy_workers;
	const char *copy_server; /* NULL to copy from "server" */
	int64 verify_interval;	 /* in microseconds, or 0 */
	bool repair_differences;
} Subscription;

extern const OptionSpec subscription_option_specs[];

/* Sets the fields that follow from a checked list of options. */
extern void subscription_set_options(Subscription *subscription, List *options);

/* The zone of the source's DATETIME values; NULL if it is not known. */
extern const char *subscription_time_zone(const Subscription *subscription);

/* Makes the table patterns ignore letter case, if the source does. */
extern void subscription_match_case(Subscription *subscription, Source *source);

/* "tables" is the text[] that the subscription's patterns were parsed from. */
extern void subscription_insert(const Subscription *subscription,
								ArrayType *tables);

/* Stores the subscription's options, and "tables" unless that is NULL. */
extern void subscription_update(const Subscription *subscription,
								ArrayType *tables);
extern void subscription_delete(const char *name);

/* NULL if there is no subscription of that name. */
extern Subscription *subscription_find(const char *name);

/* Raises unless it exists and the current user owns it. */
extern Subscription *subscription_get_owned(const char *name);

/*
 * Locks the subscription until the transaction ends.  The worker holds
 * ShareLock while it applies, so ExclusiveLock stops it between two source
 * transactions.
 */
extern void subscription_lock(const char *name, LOCKMODE mode);

/* Also gives the subscription a new revision, which restarts its worker. */
extern void subscription_set_activation(const char *name,
										Activation activation);
extern bool subscription_is_at_revision(const Subscription *subscription);

/* Reads them again if they may have changed, and returns whether it has. */
extern bool subscription_refresh_table_options(Subscription *subscription);

/* Whether it has come from a dump, and has not been given an activation yet. */
extern bool subscription_is_newly_restored(const char *name);

/* Stores just the entries of subscription->table_options. */
extern void subscription_store_table_options(const Subscription *subscription);

extern void subscription_set_new_tables(const char *name, NewTables new_tables);
extern void subscription_set_skip(const char *name, const Position *skip);

/* How far its journals have recorded, while it is behind that; else NULL. */
extern SourceOffset *subscription_recorded(const char *name);
extern void subscription_set_recorded(const char *name,
									  const SourceOffset *offset);

/* Notes whether a part of the log was left out, and returns the former note. */
extern bool subscription_set_has_gap(const char *name, bool has_gap);

/*
 * The subscription's offset, or NULL while a table has yet to be copied.  A
 * table that is set aside counts as such only with needs_every_table.
 */
extern SourceOffset *subscription_synced_offset(const char *name,
												bool needs_every_table);

/* The names of this database's subscriptions that should have a worker. */
extern List *running_subscriptions(void);

#endif
