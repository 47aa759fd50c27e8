/*
 * watched_keys.c
 *		The local foreign keys that have been checked, and what may have broken
 *		them since.
 *
 * None of this is dumped, so a restored database has its keys checked in full.
 */
#include "postgres.h"

#include "catalog/access.h"
#include "catalog/watched_keys.h"
#include "common/compat.h"

void
watched_key_reset(Oid key)
{
	catalog_run(
		"WITH cleared AS (DELETE FROM mysql_cdc.doubted_values WHERE key = $1) "
		"INSERT INTO mysql_cdc.watched_keys (key) VALUES ($1) ON CONFLICT DO NOTHING",
		1, int64_text(key));
}

void
watched_key_doubt(Oid key, bool of_parent, List *values)
{
	catalog_run("INSERT INTO mysql_cdc.doubted_values (key, of_parent, value) "
				"SELECT key, $2, $3 FROM mysql_cdc.watched_keys WHERE key = $1",
				3, int64_text(key), of_parent ? "t" : "f",
				strings_to_array_text(values));
}

bool
watched_key_doubts(Oid key, int limit, DoubtedValues *doubts)
{
	char **row = catalog_row(
		"SELECT array_agg(to_jsonb(value)) FILTER (WHERE NOT of_parent), "
		"array_agg(to_jsonb(value)) FILTER (WHERE of_parent) "
		"FROM (SELECT of_parent, value FROM mysql_cdc.doubted_values WHERE key = $1 LIMIT $2::integer + 1) doubts "
		"HAVING count(*) <= $2 AND EXISTS (SELECT FROM mysql_cdc.watched_keys WHERE key = $1)",
		2, int64_text(key), int64_text(limit));

	if (row != NULL)
		*doubts = (DoubtedValues){row[0], row[1]};
	return row != NULL;
}

List *
watched_targets(const char *subscription, const char *trigger)
{
	List *rows = catalog_run(
		"SELECT tgrelid FROM mysql_cdc.subscription_tables JOIN pg_trigger ON tgrelid = target_oid "
		"WHERE subscription = $1 AND tgname = $2",
		2, subscription, trigger);
	List *targets = NIL;

	foreach_ptr(char, relid, first_column(rows))
		targets = lappend_oid(targets, atooid(relid));
	return targets;
}

void
watched_keys_forget(Oid relid)
{
	catalog_run(
		"WITH forgotten AS (DELETE FROM mysql_cdc.watched_keys WHERE NOT EXISTS "
		"(SELECT FROM pg_constraint WHERE oid = key AND $1::oid NOT IN (conrelid, confrelid)) RETURNING key) "
		"DELETE FROM mysql_cdc.doubted_values WHERE key IN (SELECT key FROM forgotten)",
		1, int64_text(relid));
}
