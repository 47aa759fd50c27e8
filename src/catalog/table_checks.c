/*
 * table_checks.c
 *		What the comparisons of each table have found, and when the next is due.
 *
 * A row speaks of one target with one number of copies.  So a new copy, which
 * mends the table, also voids the row, and the worker need never touch it.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "catalog/access.h"
#include "catalog/table_checks.h"
#include "codec/definition.h"
#include "common/glue.h"

#define THIS_TABLE "(subscription, database_name, table_name) = ($1, $2, $3) "
#define THIS_TABLE_ARGS(subscription, name)                                    \
	subscription, from_utf8((name).database), from_utf8((name).table)

/* Tables that are gone, or whose targets are other ones now. */
static void
delete_void_rows(const char *subscription)
{
	catalog_run(
		"DELETE FROM mysql_cdc.table_checks c WHERE subscription = $1 AND NOT EXISTS "
		"(SELECT FROM mysql_cdc.subscription_tables t WHERE t.subscription = $1 "
		"AND (t.database_name, t.table_name, t.target_oid, t.copies) = (c.database_name, c.table_name, c.relid, c.copies))",
		1, subscription);
}

/*
 * A table that began without a copy has a row only once verify() has found it
 * whole.  Rejected rows are a difference that the status shows already.  A
 * second copy has compared all rows, and so counts as a check.
 */
List *
table_checks_due(const Subscription *subscription, TimestampTz *next)
{
	List *names = NIL;
	List *rows;
	ListCell *cell;

	delete_void_rows(subscription->name);
	rows = catalog_run(
		"SELECT database_name, table_name, (extract(epoch FROM CASE "
		"WHEN failed_at IS NOT NULL THEN failed_at + $3::interval "
		"WHEN finished THEN began_at + $2::interval "
		"WHEN began_at IS NULL AND t.copies > 1 AND state_since IS NOT NULL THEN state_since + $2::interval "
		"ELSE coalesce(began_at, 'epoch') END - clock_timestamp()) * 1e6)::bigint "
		"FROM mysql_cdc.subscription_tables t LEFT JOIN mysql_cdc.table_checks c "
		"USING (subscription, database_name, table_name) "
		"WHERE subscription = $1 AND state = 'streaming' AND rejected_rows = 0 "
		"AND (NOT attached_as_is OR t.copies > 0 OR verified_at IS NOT NULL) "
		"AND EXISTS (SELECT FROM pg_class WHERE oid = target_oid) ORDER BY 3, 1, 2",
		3, subscription->name,
		psprintf(INT64_FORMAT " us", subscription->verify_interval),
		psprintf(INT64_FORMAT " us", check_delay(subscription)));
	foreach(cell, rows)
	{
		char **row = lfirst(cell);
		TableName *name = palloc(sizeof(TableName));
		int64 wait = text_int64(row[2]);

		if (wait > 0)
		{
			*next = Min(*next, GetCurrentTimestamp() + wait);
			break;
		}
		*name = (TableName){to_utf8(row[0]), to_utf8(row[1])};
		names = lappend(names, name);
	}
	return names;
}

/* Makes sure that the table has a row that is not void. */
static void
ensure_row(const char *subscription, const TableState *state)
{
	char *relid = int64_text(state->target_oid);
	char *copies = int64_text(state->copy.completed);

	catalog_run("DELETE FROM mysql_cdc.table_checks WHERE " THIS_TABLE
				"AND (relid, copies) <> ($4::oid, $5::bigint)",
				5, THIS_TABLE_ARGS(subscription, state->name), relid, copies);
	catalog_run(
		"INSERT INTO mysql_cdc.table_checks (subscription, database_name, table_name, relid, copies) "
		"VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING",
		5, THIS_TABLE_ARGS(subscription, state->name), relid, copies);
}

TableCheck
table_check_begin(const char *subscription, const TableState *state)
{
	char **row;

	ensure_row(subscription, state);
	catalog_run(
		"UPDATE mysql_cdc.table_checks SET began_at = clock_timestamp(), finished = false, "
		"found = 0, resume_key = NULL, resume_shape = sha256(textsend($4)) WHERE " THIS_TABLE
		"AND (resume_key IS NULL OR resume_shape <> sha256(textsend($4)))",
		4, THIS_TABLE_ARGS(subscription, state->name),
		definition_to_json(state->shape));
	row = catalog_row(
		"SELECT began_at, resume_key, found FROM mysql_cdc.table_checks WHERE " THIS_TABLE,
		3, THIS_TABLE_ARGS(subscription, state->name));
	if (row == NULL)
		return (TableCheck){.subscription = subscription, .name = state->name};
	return (TableCheck){subscription, state->name, row[0],
						array_text_to_strings(row[1]), text_int64(row[2])};
}

bool
table_check_store(const TableCheck *check)
{
	char *found = int64_text(check->found);

	if (check->resume_key == NIL)
		return catalog_row(
				   "UPDATE mysql_cdc.table_checks SET finished = true, verified_at = clock_timestamp(), "
				   "differences = $5, found = 0, resume_key = NULL, failed_at = NULL, last_error = NULL "
				   "WHERE " THIS_TABLE "AND began_at = $4 RETURNING true",
				   5, THIS_TABLE_ARGS(check->subscription, check->name),
				   check->began_at, found) != NULL;
	return catalog_row(
			   "UPDATE mysql_cdc.table_checks SET found = $5, resume_key = $6, failed_at = NULL, last_error = NULL "
			   "WHERE " THIS_TABLE "AND began_at = $4 RETURNING true",
			   6, THIS_TABLE_ARGS(check->subscription, check->name),
			   check->began_at, found,
			   strings_to_array_text(check->resume_key)) != NULL;
}

void
table_check_raise(const TableCheck *check, int64 differences)
{
	catalog_run(
		"UPDATE mysql_cdc.table_checks SET differences = greatest(differences, $5) "
		"WHERE " THIS_TABLE "AND began_at = $4",
		5, THIS_TABLE_ARGS(check->subscription, check->name), check->began_at,
		int64_text(differences));
}

void
table_check_fail(const char *subscription, TableName name, const char *error)
{
	catalog_run(
		"UPDATE mysql_cdc.table_checks SET failed_at = clock_timestamp(), "
		"last_error = CASE WHEN failed_at IS NOT NULL THEN coalesce($4, last_error) END WHERE " THIS_TABLE,
		4, THIS_TABLE_ARGS(subscription, name), error);
}

void
table_check_replace(const char *subscription, const TableState *state,
					int64 differences)
{
	if (differences == 0 || !state->attached_as_is || state->copy.completed > 0)
		ensure_row(subscription, state);
	catalog_run(
		"UPDATE mysql_cdc.table_checks SET began_at = clock_timestamp(), finished = true, "
		"verified_at = clock_timestamp(), differences = $4, found = 0, resume_key = NULL, "
		"failed_at = NULL, last_error = NULL WHERE " THIS_TABLE,
		4, THIS_TABLE_ARGS(subscription, state->name), int64_text(differences));
}
