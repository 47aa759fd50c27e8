/*
 * table_state.c
 *		What a subscription stores about each of its tables.
 */
#include "postgres.h"

#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "catalog/access.h"
#include "catalog/events.h"
#include "catalog/rejections.h"
#include "catalog/table_state.h"
#include "codec/definition.h"
#include "common/glue.h"

#define THIS_TABLE "(subscription, database_name, table_name) = ($1, $2, $3) "
#define THIS_TABLE_ARGS(subscription, name)                                    \
	subscription, from_utf8((name).database), from_utf8((name).table)

/*
 * The rows of the view "targets" that may have that relid.  No index serves
 * relid itself, which differs from target_oid in a restored subscription.
 *
 * The planner expects such a subscription to have all rows.  Given an OR in
 * place of the unions here, it would therefore read them all.
 */
#define MAY_HAVE_RELID(oid)                                                    \
	"(SELECT * FROM mysql_cdc.targets WHERE target_oid = " oid " UNION ALL "   \
	"SELECT * FROM mysql_cdc.targets WHERE target_oid IS DISTINCT FROM " oid   \
	" AND subscription = ANY (ARRAY("                                          \
	"SELECT name FROM mysql_cdc.subscriptions EXCEPT SELECT name FROM mysql_cdc.activations))) by_relid "

/* The other rows with this table's target, which the user may have renamed. */
#define SAME_TARGET_NAME "(target_schema, target_table) = ($4, $5)"
#define IS_SIBLING "(" SAME_TARGET_NAME " OR relid = $6) AND NOT " THIS_TABLE
#define FROM_SIBLINGS                                                          \
	"FROM (SELECT * FROM mysql_cdc.targets WHERE " SAME_TARGET_NAME            \
	" UNION ALL SELECT * FROM " MAY_HAVE_RELID(                                \
		"$6::oid") "WHERE (" SAME_TARGET_NAME                                  \
				   ") IS NOT TRUE) candidates WHERE " IS_SIBLING
#define SIBLING_ARGS(subscription, state)                                      \
	THIS_TABLE_ARGS(subscription, (state)->name), (state)->target_schema,      \
		(state)->target_table, target_oid_text(state)

#define STATE_COLUMNS                                                                                               \
	"target_schema, target_table, relid, shape, column_aliases, state, "                                            \
	"copy_started, copy_key, staging_table, copies, rows_copied, "                                                  \
	"rows_estimated, conflicts, replaced_values, database_name, table_name, last_error, copy_reason, last_record, " \
	"rejected_rows, attached_as_is "

/* The column "state".  The column copy_started tells the rest. */
static const char *
state_name(const TableCopy *copy)
{
	if (copy->state == COPY_UNSUPPORTED)
		return "unsupported";
	if (copy->state >= COPY_DONE)
		return copy->state == COPY_DONE ? "streaming" : "error";
	return copy->again ? "recopying" : "copying";
}

/* A chunk that was being read has ended with its worker. */
static CopyState
stored_state(const char *name, bool started)
{
	if (strcmp(name, "streaming") == 0)
		return COPY_DONE;
	if (strcmp(name, "error") == 0)
		return COPY_SET_ASIDE;
	if (strcmp(name, "unsupported") == 0)
		return COPY_UNSUPPORTED;
	return started ? COPY_BETWEEN_CHUNKS : COPY_PENDING;
}

static TableState *
state_from_row(char **row)
{
	TableState *state = palloc0(sizeof(TableState));

	state->target_schema = row[0];
	state->target_table = row[1];
	state->target_oid = row[2] ? atooid(row[2]) : InvalidOid;
	state->shape = definition_from_json(row[3]);
	state->column_aliases = array_text_to_strings(row[4]);
	state->copy =
		(TableCopy){.state = stored_state(row[5], row[6][0] == 't'),
					.again = strcmp(row[5], "recopying") == 0,
					.resume_key = array_text_to_strings(row[7]),
					.staging_table = row[8],
					.completed = text_int64(row[9]),
					.rows_copied = text_int64(row[10]),
					.rows_estimated = row[11] ? text_int64(row[11]) : -1,
					.error = row[16],
					.reason = row[17],
					.last_record = text_int64(row[18]),
					.stream_inserted = true};
	state->conflicts = text_int64(row[12]);
	state->replaced_values = text_int64(row[13]);
	state->rejected_rows = text_int64(row[19]);
	state->attached_as_is = row[20][0] == 't';
	state->name = (TableName){to_utf8(row[14]), to_utf8(row[15])};
	return state;
}

static List *
states_from_rows(List *rows)
{
	ListCell *cell;

	foreach(cell, rows)
		lfirst(cell) = state_from_row(lfirst(cell));
	return rows;
}

static List *
names_from_rows(List *rows)
{
	ListCell *cell;

	foreach(cell, rows)
	{
		char **row = lfirst(cell);
		TableName *name = palloc(sizeof(TableName));

		*name = (TableName){to_utf8(row[0]), to_utf8(row[1])};
		lfirst(cell) = name;
	}
	return rows;
}

List *
table_state_names(const char *subscription)
{
	return names_from_rows(catalog_run(
		"SELECT database_name, table_name FROM mysql_cdc.subscription_tables "
		"WHERE subscription = $1 ORDER BY 1, 2",
		1, subscription));
}

List *
table_state_names_with_hex(const char *subscription)
{
	return names_from_rows(catalog_run(
		"SELECT database_name, table_name FROM mysql_cdc.subscription_tables "
		"WHERE subscription = $1 AND may_hold_hex",
		1, subscription));
}

void
table_state_note_no_hex(const char *subscription, TableName name)
{
	catalog_run(
		"UPDATE mysql_cdc.subscription_tables SET may_hold_hex = false WHERE " THIS_TABLE,
		3, THIS_TABLE_ARGS(subscription, name));
}

TableState *
table_state_load(const char *subscription, TableName name)
{
	char **row = catalog_row("SELECT " STATE_COLUMNS
							 "FROM mysql_cdc.targets WHERE " THIS_TABLE,
							 3, THIS_TABLE_ARGS(subscription, name));

	return row ? state_from_row(row) : NULL;
}

void
table_state_store(const char *subscription, const TableState *state)
{
	catalog_run(
		"INSERT INTO mysql_cdc.subscription_tables (subscription, database_name, table_name, "
		"target_schema, target_table, target_oid, shape, column_aliases, state, state_since, stale_since, attached_as_is, may_hold_hex) "
		"VALUES ($1, $2, $3, $4, $5, $6, $7, $8, 'copying', clock_timestamp(), "
		"to_timestamp(nullif($9::bigint, 0) / 1e6), $10, false) "
		"ON CONFLICT (subscription, database_name, table_name) DO UPDATE "
		"SET target_schema = $4, target_table = $5, target_oid = $6, "
		"shape = $7, column_aliases = $8",
		10, THIS_TABLE_ARGS(subscription, state->name), state->target_schema,
		state->target_table,
		OidIsValid(state->target_oid) ? int64_text(state->target_oid) : NULL,
		definition_to_json(state->shape),
		strings_to_array_text(state->column_aliases),
		int64_text(state->stale_since), state->attached_as_is ? "t" : "f");
	table_state_store_progress(subscription, state);
}

/* Whoever loads a table that was in doubt copies it from its first row. */
static TableCopy
progress_to_store(const TableCopy *copy)
{
	TableCopy stored = *copy;

	if (copy->in_doubt && copy->state <= COPY_DONE)
	{
		stored.again |= copy->state == COPY_DONE;
		stored.state = COPY_PENDING;
		stored.resume_key = NIL;
	}
	if (copy->key_is_secret)
		stored.resume_key = NIL;
	return stored;
}

/* The last moment at which the subscription is known to have been current. */
#define CURRENT_AT                                                                        \
	"coalesce(greatest(mysql_cdc.worker_as_of($1), (SELECT as_of FROM mysql_cdc.offsets " \
	"WHERE kind = 'subscription' AND name = $1)), clock_timestamp())"

/* A new worker measures anew, so that a pause does not count as slowness. */
#define KEEPS_MEASURING                                                        \
	"$5 AND $9 >= rows_copied AND measured_at > to_timestamp($17)"

static void
record_new_state(const char *subscription, TableName name,
				 const TableCopy *copy)
{
	if (copy->state > COPY_DONE)
		event_record(subscription, RECORDED_SET_ASIDE, &name, NULL,
					 copy->error);
	else if (copy->again)
		event_record(subscription, RECORDED_COPY, &name, NULL,
					 copy->reason ? copy->reason : "its target has rows");
}

void
table_state_store_progress(const char *subscription, const TableState *state)
{
	TableCopy stored = progress_to_store(&state->copy);
	const TableCopy *copy = &stored;
	char **former = catalog_row(
		"UPDATE mysql_cdc.subscription_tables SET state = $4, copy_started = $5, "
		"copy_key = $6, staging_table = $7, copies = $8, rows_copied = $9, "
		"rows_estimated = $10, conflicts = $11, replaced_values = $12, "
		"last_error = $13, copy_reason = $14, last_record = $15, rejected_rows = $16, "
		"state_since = CASE WHEN state = $4 THEN state_since ELSE clock_timestamp() END, "
		"stale_since = CASE WHEN $4 = 'streaming' THEN NULL "
		"WHEN stale_since IS NULL AND (state = 'streaming' OR $4 IN ('recopying', 'error')) "
		"THEN " CURRENT_AT " ELSE stale_since END, "
		"measured_at = CASE WHEN " KEEPS_MEASURING
		" THEN measured_at WHEN $5 THEN clock_timestamp() END, "
		"measured_rows = CASE WHEN " KEEPS_MEASURING
		" THEN measured_rows WHEN $5 THEN $9 END "
		"WHERE " THIS_TABLE
		"RETURNING (SELECT state FROM mysql_cdc.subscription_tables WHERE " THIS_TABLE
		")",
		17, THIS_TABLE_ARGS(subscription, state->name), state_name(copy),
		copy->state > COPY_STARTING && copy->state < COPY_DONE ? "t" : "f",
		copy->resume_key ? strings_to_array_text(copy->resume_key) : NULL,
		copy->staging_table, int64_text(copy->completed),
		int64_text(copy->rows_copied),
		copy->rows_estimated >= 0 ? int64_text(copy->rows_estimated) : NULL,
		int64_text(state->conflicts), int64_text(state->replaced_values),
		copy->error, copy->reason, int64_text(copy->last_record),
		int64_text(state->rejected_rows), int64_text(MyStartTime));

	if (former != NULL && strcmp(former[0], state_name(copy)) != 0)
		record_new_state(subscription, state->name, copy);
}

void
table_state_delete(const char *subscription, TableState *state)
{
	char **row = catalog_row(
		"DELETE FROM mysql_cdc.subscription_tables WHERE " THIS_TABLE
		"RETURNING (extract(epoch FROM stale_since) * 1e6)::bigint",
		3, THIS_TABLE_ARGS(subscription, state->name));

	state->stale_since = row && row[0] ? text_int64(row[0]) : 0;
	table_state_drop_staging(state);
	if (state->rejected_rows > 0)
		rejections_delete(subscription, &state->name);
	state->rejected_rows = 0;
}

void
table_state_delete_all(const char *subscription)
{
	ListCell *cell;

	foreach(
		cell,
		catalog_run(
			"DELETE FROM mysql_cdc.subscription_tables WHERE subscription = $1 RETURNING staging_table",
			1, subscription))
	{
		TableState doomed = {.copy.staging_table = ((char **) lfirst(cell))[0]};

		table_state_drop_staging(&doomed);
	}
}

List *
table_state_without_rows(const char *subscription)
{
	/* A dump of version 1.0 has no dumped_targets. */
	List *rows = catalog_run(
		"SELECT " STATE_COLUMNS "FROM mysql_cdc.targets "
		"LEFT JOIN mysql_cdc.dumped_targets USING (subscription, database_name, table_name) "
		"WHERE subscription = $1 AND state <> 'error' AND NOT dropped "
		"AND coalesce(had_rows, rows_copied > 0) AND mysql_cdc.may_have_rows(relid) IS NOT TRUE",
		1, subscription);

	return states_from_rows(rows);
}

/* A dump may have left the staging tables out, so those copies start over. */
void
table_state_relocate_all(const char *subscription)
{
	catalog_run(
		"UPDATE mysql_cdc.subscription_tables s SET target_oid = t.relid, "
		"copy_key = CASE s.state WHEN 'copying' THEN s.copy_key END "
		"FROM mysql_cdc.targets t WHERE s.subscription = $1 AND t.subscription = $1 "
		"AND (s.database_name, s.table_name) = (t.database_name, t.table_name)",
		1, subscription);
	catalog_run("DELETE FROM mysql_cdc.dumped_targets WHERE subscription = $1",
				1, subscription);
}

/* The OID of the table's target, or of the table that would become it. */
static const char *
target_oid_text(const TableState *state)
{
	Oid relid = state->target_oid;

	if (!OidIsValid(relid))
		relid = get_relname_relid(
			state->target_table, get_namespace_oid(state->target_schema, true));
	return get_rel_name(relid) ? int64_text(relid) : NULL;
}

List *
table_state_siblings(const char *subscription, const TableState *state)
{
	return states_from_rows(catalog_run("SELECT " STATE_COLUMNS FROM_SIBLINGS,
										6, SIBLING_ARGS(subscription, state)));
}

List *
table_state_siblings_named(const char *subscription, const TableState *state,
						   TableName name)
{
	return states_from_rows(catalog_run(
		"SELECT " STATE_COLUMNS "FROM (SELECT * FROM mysql_cdc.targets "
		"WHERE subscription = ANY (ARRAY(SELECT name FROM mysql_cdc.subscriptions)) "
		"AND (database_name, table_name) = ($7, $8) OFFSET 0) named WHERE " IS_SIBLING,
		8, SIBLING_ARGS(subscription, state), from_utf8(name.database),
		from_utf8(name.table)));
}

List *
table_state_siblings_in_database(const char *subscription,
								 const TableState *state)
{
	return states_from_rows(catalog_run(
		"SELECT " STATE_COLUMNS "FROM (SELECT * FROM mysql_cdc.targets "
		"WHERE subscription = ANY (ARRAY(SELECT name FROM mysql_cdc.subscriptions)) "
		"AND database_name = $2 OFFSET 0) named WHERE " IS_SIBLING,
		6, SIBLING_ARGS(subscription, state)));
}

bool
table_state_has_siblings(const char *subscription, const TableState *state,
						 int count)
{
	/* A bitmap over both indexes would be built whole before its first row. */
	List *rows = catalog_run(
		"SELECT FROM mysql_cdc.subscription_tables WHERE " SAME_TARGET_NAME
		" AND NOT " THIS_TABLE "LIMIT $6",
		6, THIS_TABLE_ARGS(subscription, state->name), state->target_schema,
		state->target_table, int64_text(count));

	if (list_length(rows) < count)
		rows =
			catalog_run("SELECT " FROM_SIBLINGS "LIMIT $7", 7,
						SIBLING_ARGS(subscription, state), int64_text(count));
	return list_length(rows) == count;
}

List *
table_state_sibling_aliases(const char *subscription, const TableState *state)
{
	List *lists = first_column(catalog_run(
		"SELECT DISTINCT column_aliases FROM (SELECT subscription, database_name, table_name, "
		"target_schema, target_table, relid, column_aliases FROM mysql_cdc.targets "
		"WHERE column_aliases <> '{}' OFFSET 0) aliased WHERE " IS_SIBLING,
		6, SIBLING_ARGS(subscription, state)));
	ListCell *cell;

	foreach(cell, lists)
		lfirst(cell) = array_text_to_strings(lfirst(cell));
	return lists;
}

Oid
table_state_shared_target(const TableState *state)
{
	/* The view's column "dropped" could be planned as a hash of pg_class. */
	char **row = catalog_row(
		"SELECT relid FROM mysql_cdc.targets WHERE (target_schema, target_table) = ($1, $2) "
		"AND EXISTS (SELECT FROM pg_class c WHERE c.oid = relid OFFSET 0) LIMIT 1",
		2, state->target_schema, state->target_table);

	return row ? atooid(row[0]) : InvalidOid;
}

void
table_state_alias_column(const char *subscription, const TableState *state,
						 const char *old_name, const char *new_name)
{
	catalog_run(
		"UPDATE mysql_cdc.subscription_tables "
		"SET column_aliases = column_aliases || ARRAY[$6::text, $7::text] "
		"WHERE (subscription, database_name, table_name) IN ("
		"SELECT subscription, database_name, table_name FROM mysql_cdc.subscription_tables WHERE " SAME_TARGET_NAME
		" UNION "
		"SELECT subscription, database_name, table_name FROM mysql_cdc.subscription_tables WHERE target_oid = $8) "
		"AND NOT " THIS_TABLE,
		8, THIS_TABLE_ARGS(subscription, state->name), state->target_schema,
		state->target_table, old_name, new_name, target_oid_text(state));
}

bool
table_state_is_target(Oid relid)
{
	return catalog_row("SELECT FROM " MAY_HAVE_RELID(
						   "$1::oid") "WHERE relid = $1 LIMIT 1",
					   1, int64_text(relid)) != NULL;
}

List *
table_state_aliases(const char *subscription, TableName name)
{
	char **row = catalog_row(
		"SELECT column_aliases FROM mysql_cdc.subscription_tables WHERE " THIS_TABLE,
		3, THIS_TABLE_ARGS(subscription, name));

	return row ? array_text_to_strings(row[0]) : NIL;
}

Oid
table_state_staging(const TableState *state)
{
	if (state->copy.staging_table == NULL)
		return InvalidOid;
	return get_relname_relid(state->copy.staging_table,
							 get_namespace_oid("mysql_cdc", false));
}

void
table_state_drop_staging(TableState *state)
{
	ObjectAddress staging = {RelationRelationId, table_state_staging(state), 0};

	if (OidIsValid(staging.objectId))
		performDeletion(&staging, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
	state->copy.staging_table = NULL;
}
