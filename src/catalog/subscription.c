/*
 * subscription.c
 *		A subscription's definition and options.
 */
#include "postgres.h"

#include "catalog/pg_extension.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/fmgrprotos.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "catalog/access.h"
#include "catalog/subscription.h"
#include "catalog/table_options.h"
#include "catalog/type_rules.h"
#include "catalog/version.h"
#include "common/glue.h"
#include "common/time_zone.h"

/* Sets our lock apart from PostgreSQL's own locks on extensions. */
#define SUBSCRIPTION_LOCK_SUBID 0x6364

#define DEFAULT_COPY_WORKERS 4

static const char *const new_tables_words[] = {NULL, "copy", "follow"};
static const char *const ddl_policies[] = {"follow", "keep", "stop", NULL};
static const char *const statement_policies[] = {"copy", "stop", "warn", NULL};
static const char *const conflict_actions[] = {"converge", "stop", NULL};
static const char *const error_actions[] = {"stop", "set_aside", "reject_row",
											NULL};
static const char *const purge_actions[] = {"stop", "copy", NULL};
static const char *const invalid_value_actions[] = {"replace", "error", NULL};
static const char *const difference_actions[] = {"report", "repair", NULL};

const OptionSpec subscription_option_specs[] = {
	{.name = "on_ddl",
	 .type = OPTION_CHOICE,
	 .choices = ddl_policies,
	 .aliases = (const char *const[]){"ddl_policy", NULL}},
	{.name = "on_statement",
	 .type = OPTION_CHOICE,
	 .choices = statement_policies},
	{.name = "on_conflict", .type = OPTION_CHOICE, .choices = conflict_actions},
	{.name = "on_error", .type = OPTION_CHOICE, .choices = error_actions},
	{.name = "on_purged", .type = OPTION_CHOICE, .choices = purge_actions},
	{.name = "on_invalid_value",
	 .type = OPTION_CHOICE,
	 .choices = invalid_value_actions},
	{.name = "replace_existing_rows", .type = OPTION_BOOLEAN},
	{.name = "create_tables", .type = OPTION_BOOLEAN},
	{.name = "type_rules", .type = OPTION_JSON},
	{.name = TIME_ZONE_OPTION, .type = OPTION_TEXT},
	{.name = "lowercase_names", .type = OPTION_BOOLEAN},
	{.name = "tinyint1_as_boolean", .type = OPTION_BOOLEAN},
	{.name = "build_indexes", .type = OPTION_BOOLEAN},
	{.name = "carry_collations", .type = OPTION_BOOLEAN},
	{.name = "copy_rate_limit",
	 .type = OPTION_INTEGER,
	 .maximum = PG_INT32_MAX},
	{.name = "copy_chunk_rows",
	 .type = OPTION_INTEGER,
	 .maximum = PG_INT32_MAX,
	 .aliases =
		 (const char *const[]){"scan_incremental_snapshot_chunk_size", NULL}},
	{.name = "copy_workers",
	 .type = OPTION_INTEGER,
	 .maximum = MAX_COPY_WORKERS},
	{.name = "copy_server", .type = OPTION_TEXT},
	{.name = "verify_interval", .type = OPTION_TEXT},
	{.name = "on_difference",
	 .type = OPTION_CHOICE,
	 .choices = difference_actions},
	{.name = "table_options", .type = OPTION_JSON},
	{.name = NULL}};

/* In microseconds.  A bare number counts seconds. */
static int64
parse_verify_interval(const char *text)
{
	const Interval *interval;
	double length;

	if (text == NULL)
		return USECS_PER_DAY;
	if (pg_strcasecmp(trim_spaces(text), "off") == 0)
		return 0;
	interval =
		DatumGetIntervalP(option_input("verify_interval", text, interval_in));
	length = (double) interval->time +
			 ((double) interval->month * DAYS_PER_MONTH + interval->day) *
				 USECS_PER_DAY;
	if (length < 0 || length > 100 * DAYS_PER_YEAR * USECS_PER_DAY)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid value for option \"verify_interval\": \"%s\"",
				   text),
			errhint(
				"Give an interval of up to 100 years, such as \"6 hours\", or 0 for no checks."));
	return (int64) length;
}

void
subscription_set_options(Subscription *subscription, List *options)
{
	subscription->options = options;
	subscription->table_options =
		table_options_parse(option_text(options, "table_options"));
	subscription->ddl_policy = option_choice(options, "on_ddl", ddl_policies);
	subscription->statement_policy =
		option_choice(options, "on_statement", statement_policies);
	subscription->stop_on_conflict =
		option_choice(options, "on_conflict", conflict_actions) != 0;
	subscription->set_failed_tables_aside =
		option_choice(options, "on_error", error_actions) == 1;
	subscription->reject_failed_rows =
		option_choice(options, "on_error", error_actions) == 2;
	subscription->copy_when_purged =
		option_choice(options, "on_purged", purge_actions) != 0;
	subscription->invalid_is_error =
		option_choice(options, "on_invalid_value", invalid_value_actions) != 0;
	subscription->replace_existing_rows =
		option_boolean(options, "replace_existing_rows", false);
	subscription->create_tables =
		option_boolean(options, "create_tables", true);
	subscription->type_rules =
		type_rules_parse(option_text(options, "type_rules"));
	subscription->time_zone = time_zone_option(options);
	subscription->lowercase_names =
		option_boolean(options, "lowercase_names", false);
	subscription->tinyint1_as_boolean =
		option_boolean(options, "tinyint1_as_boolean", false);
	subscription->verify_interval =
		parse_verify_interval(option_text(options, "verify_interval"));
	subscription->repair_differences =
		option_choice(options, "on_difference", difference_actions) != 0;
	subscription->build_indexes =
		option_boolean(options, "build_indexes", false);
	subscription->carry_collations =
		option_boolean(options, "carry_collations", true);
	subscription->copy_rate_limit =
		option_integer(options, "copy_rate_limit", 0);
	subscription->copy_chunk_rows =
		option_integer(options, "copy_chunk_rows", 0);
	subscription->copy_workers = (int) Max(
		option_integer(options, "copy_workers", DEFAULT_COPY_WORKERS), 1);
	subscription->copy_server = option_text(options, "copy_server");
}

const char *
subscription_time_zone(const Subscription *subscription)
{
	return subscription->time_zone == NULL && subscription->assumes_utc
			   ? ZONE_UTC
			   : subscription->time_zone;
}

void
subscription_match_case(Subscription *subscription, Source *source)
{
	if (source_info(source)->lower_case_table_names == 0)
		return;
	patterns_ignore_case(subscription->tables);
	table_options_ignore_case(subscription->table_options);
}

void
subscription_insert(const Subscription *subscription, ArrayType *tables)
{
	catalog_run(
		"INSERT INTO mysql_cdc.subscriptions (name, server, owner, tables, target_schema, options, new_tables, assumes_utc) "
		"VALUES ($1, $2, $3::oid, $4, $5, $6, $7, false)",
		7, subscription->name, subscription->server,
		int64_text(subscription->owner), array_text(tables),
		subscription->target_schema,
		jsonb_text(options_to_jsonb(subscription->options)),
		new_tables_words[subscription->new_tables]);
}

void
subscription_update(const Subscription *subscription, ArrayType *tables)
{
	/* A check's key or error may show a value that is masked from now on. */
	catalog_run(
		"UPDATE mysql_cdc.table_checks SET resume_key = NULL, began_at = NULL, last_error = NULL FROM mysql_cdc.subscriptions "
		"WHERE subscription = $1 AND name = $1 AND (resume_key IS NOT NULL OR last_error IS NOT NULL) "
		"AND options -> 'table_options' IS DISTINCT FROM $2::jsonb -> 'table_options'",
		2, subscription->name,
		jsonb_text(options_to_jsonb(subscription->options)));
	catalog_run(
		"UPDATE mysql_cdc.subscriptions SET options = $2, tables = coalesce($3, tables) WHERE name = $1",
		3, subscription->name,
		jsonb_text(options_to_jsonb(subscription->options)),
		tables ? array_text(tables) : NULL);
}

void
subscription_delete(const char *name)
{
	catalog_run("DELETE FROM mysql_cdc.table_checks WHERE subscription = $1", 1,
				name);
	catalog_run("DELETE FROM mysql_cdc.activations WHERE name = $1", 1, name);
	catalog_run("DELETE FROM mysql_cdc.subscriptions WHERE name = $1", 1, name);
}

Subscription *
subscription_find(const char *name)
{
	enum
	{
		SERVER,
		OWNER,
		TABLES,
		TARGET_SCHEMA,
		OPTIONS,
		NEW_TABLES,
		SKIP_FILE,
		SKIP_POS,
		PAUSED,
		REVISION,
		ASSUMES_UTC,
		ROW_VERSION
	};
	char **row = catalog_row(
		"SELECT server, owner::oid, tables, target_schema, options, "
		"new_tables, skip_file, skip_pos, paused, revision, assumes_utc, s.xmin "
		"FROM mysql_cdc.subscriptions s LEFT JOIN mysql_cdc.activations a "
		"ON a.name = s.name AND a.database = $2 WHERE s.name = $1",
		2, name, int64_text(MyDatabaseId));
	Subscription *subscription;

	if (row == NULL)
		return NULL;
	subscription = palloc0(sizeof(Subscription));
	subscription->name = pstrdup(name);
	subscription->reader = (ReaderId){"subscription", subscription->name};
	subscription->server = row[SERVER];
	subscription->owner = atooid(row[OWNER]);
	subscription->tables = patterns_from_array(text_array(row[TABLES]));
	subscription->target_schema = row[TARGET_SCHEMA];
	subscription_set_options(subscription,
							 options_from_jsonb(text_jsonb(row[OPTIONS])));
	if (row[NEW_TABLES] != NULL)
		subscription->new_tables = strcmp(row[NEW_TABLES], "copy") == 0
									   ? NEW_TABLES_COPY
									   : NEW_TABLES_FOLLOW;
	if (row[SKIP_FILE] != NULL)
	{
		strlcpy(subscription->skip.file, to_utf8(row[SKIP_FILE]),
				BINLOG_NAME_SIZE);
		subscription->skip.pos = text_int64(row[SKIP_POS]);
	}
	if (row[PAUSED] != NULL)
		subscription->activation =
			row[PAUSED][0] == 't' ? ACTIVATION_PAUSED : ACTIVATION_RUNNING;
	subscription->revision = row[REVISION];
	subscription->row_version = row[ROW_VERSION];
	subscription->assumes_utc = row[ASSUMES_UTC][0] == 't';
	return subscription;
}

Subscription *
subscription_get_owned(const char *name)
{
	Subscription *subscription;

	catalog_check_version();
	subscription = subscription_find(name);
	if (subscription == NULL)
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("subscription \"%s\" does not exist", name),
			errhint(
				"The view mysql_cdc.subscription_status lists the subscriptions."));
	if (!has_privs_of_role(GetUserId(), subscription->owner))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be owner of subscription \"%s\"", name));
	return subscription;
}

void
subscription_lock(const char *name, LOCKMODE mode)
{
	LockDatabaseObject(
		ExtensionRelationId,
		hash_bytes((const unsigned char *) name, (int) strlen(name)),
		SUBSCRIPTION_LOCK_SUBID, mode);
}

void
subscription_set_activation(const char *name, Activation activation)
{
	catalog_run(
		"INSERT INTO mysql_cdc.activations (name, database, paused, revision) "
		"SELECT name, $2, $3, pg_current_xact_id() FROM mysql_cdc.subscriptions WHERE name = $1 "
		"ON CONFLICT (name) DO UPDATE SET database = $2, paused = $3, revision = excluded.revision",
		3, name,
		int64_text(activation == ACTIVATION_STOPPED ? InvalidOid
													: MyDatabaseId),
		activation == ACTIVATION_PAUSED ? "t" : "f");
}

bool
subscription_is_newly_restored(const char *name)
{
	return catalog_row("SELECT FROM mysql_cdc.activations WHERE name = $1", 1,
					   name) == NULL;
}

bool
subscription_is_at_revision(const Subscription *subscription)
{
	return catalog_row(
			   "SELECT FROM mysql_cdc.activations WHERE name = $1 AND revision = $2",
			   2, subscription->name, subscription->revision) != NULL;
}

bool
subscription_refresh_table_options(Subscription *subscription)
{
	MemoryContext old;
	Subscription *now;

	if (catalog_row(
			"SELECT FROM mysql_cdc.subscriptions WHERE name = $1 AND xmin::text <> $2",
			2, subscription->name, subscription->row_version) == NULL)
		return false;
	old = MemoryContextSwitchTo(GetMemoryChunkContext(subscription));
	now = subscription_find(subscription->name);
	MemoryContextSwitchTo(old);
	if (now == NULL)
		return false;
	subscription->table_options = now->table_options;
	subscription->row_version = now->row_version;
	return true;
}

void
subscription_store_table_options(const Subscription *subscription)
{
	catalog_run(
		"UPDATE mysql_cdc.subscriptions SET options = jsonb_set(options, '{table_options}', $2) WHERE name = $1",
		2, subscription->name,
		table_options_to_json(subscription->table_options));
}

void
subscription_set_new_tables(const char *name, NewTables new_tables)
{

	catalog_run(
		"UPDATE mysql_cdc.subscriptions SET new_tables = $2 WHERE name = $1", 2,
		name, new_tables_words[new_tables]);
}

void
subscription_set_skip(const char *name, const Position *skip)
{
	catalog_run(
		"UPDATE mysql_cdc.subscriptions SET skip_file = $2, skip_pos = $3 WHERE name = $1",
		3, name, skip ? from_utf8(skip->file) : NULL,
		skip ? int64_text((int64) skip->pos) : NULL);
}

SourceOffset *
subscription_recorded(const char *name)
{
	char **row = catalog_row(
		"SELECT recorded_offset FROM mysql_cdc.subscriptions WHERE name = $1 AND recorded_offset IS NOT NULL",
		1, name);

	return row ? offset_from_json(row[0]) : NULL;
}

void
subscription_set_recorded(const char *name, const SourceOffset *offset)
{
	catalog_run(
		"UPDATE mysql_cdc.subscriptions SET recorded_offset = $2 WHERE name = $1",
		2, name, offset ? offset_to_json(offset, name) : NULL);
}

bool
subscription_set_has_gap(const char *name, bool has_gap)
{
	bool changed =
		catalog_row(
			"UPDATE mysql_cdc.subscriptions SET has_gap = $2 WHERE name = $1 AND has_gap <> $2 RETURNING name",
			2, name, has_gap ? "t" : "f") != NULL;

	return changed != has_gap;
}

SourceOffset *
subscription_synced_offset(const char *name, bool needs_every_table)
{
	char **row = catalog_row(
		"SELECT source_offset FROM mysql_cdc.offsets JOIN mysql_cdc.subscriptions USING (name) "
		"WHERE kind = 'subscription' AND name = $1 AND new_tables IS NULL AND NOT EXISTS "
		"(SELECT FROM mysql_cdc.subscription_tables WHERE subscription = $1 "
		"AND state NOT IN ('streaming', 'unsupported') AND (state <> 'error' OR $2))",
		2, name, needs_every_table ? "t" : "f");

	return row ? offset_from_json(row[0]) : NULL;
}

List *
running_subscriptions(void)
{
	return first_column(catalog_run(
		"SELECT name FROM mysql_cdc.activations WHERE database = $1 AND NOT paused",
		1, int64_text(MyDatabaseId)));
}
