/*
 * created_targets.c
 *		Which local tables a subscription has created, and which it has found.
 *
 * The note belongs to the local table, so it outlives renames on either side,
 * and the subscription itself.  A dump has the table's name in place of its
 * OID.
 *
 * Release 1.0 kept no notes.  What it created has the transaction ID of a row
 * of the schema history, unless both have been restored from a dump.
 */
#include "postgres.h"

#include "catalog/access.h"
#include "catalog/created_targets.h"

void
target_note_creation(Oid relid, bool created)
{
	catalog_run(
		"INSERT INTO mysql_cdc.created_targets AS t (relid, created) VALUES ($1, $2) "
		"ON CONFLICT (relid) DO UPDATE SET created = true WHERE $2 AND NOT t.created",
		2, int64_text(relid), created ? "t" : "f");
}

void
target_forget_creation(Oid relid)
{
	catalog_run("DELETE FROM mysql_cdc.created_targets WHERE relid = $1", 1,
				int64_text(relid));
}

/*
 * A table of 1.0's making has its fillfactor.  If its age does not prove the
 * rest, it must lack all that an application's schema would have.
 */
static bool
looks_created(Oid relid)
{
	return catalog_row(
			   "SELECT true FROM pg_class c JOIN pg_type r ON r.oid = reltype "
			   "WHERE c.oid = $1 AND 'fillfactor=90' = ANY (reloptions) AND ("
			   "EXISTS (SELECT FROM mysql_cdc.schema_history h WHERE h.xmin = r.xmin AND NOT h.xmin = "
			   "(SELECT xmin FROM pg_extension WHERE extname = 'mysql_cdc')) OR "
			   "NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND (atthasdef OR attidentity <> '')) AND "
			   "NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = c.oid AND contype NOT IN ('p', 'n')))",
			   1, int64_text(relid)) != NULL;
}

bool
target_was_created(Oid relid)
{
	char **row = catalog_row(
		"SELECT created FROM mysql_cdc.created_targets WHERE relid = $1 UNION ALL "
		"SELECT created FROM mysql_cdc.created_targets, pg_class c JOIN pg_namespace n ON n.oid = relnamespace "
		"WHERE relid IS NULL AND c.oid = $1 AND (dumped_schema, dumped_table) = (nspname::text, relname::text) LIMIT 1",
		1, int64_text(relid));

	return row ? row[0][0] == 't' : looks_created(relid);
}

void
created_targets_relocate(void)
{
	catalog_run(
		"WITH dumped AS (DELETE FROM mysql_cdc.created_targets WHERE relid IS NULL RETURNING *) "
		"INSERT INTO mysql_cdc.created_targets (relid, created) SELECT c.oid, created "
		"FROM dumped JOIN pg_namespace n ON nspname = dumped_schema::name "
		"JOIN pg_class c ON relnamespace = n.oid AND relname = dumped_table::name ON CONFLICT DO NOTHING",
		0);
}

void
created_targets_prune(void)
{
	catalog_run("DELETE FROM mysql_cdc.created_targets WHERE relid IS NOT NULL "
				"AND NOT EXISTS (SELECT FROM pg_class WHERE oid = relid)",
				0);
}

/* A restore in one transaction gives the table the same ID. */
bool
index_dates_from_attachment(Oid index)
{
	return catalog_row(
			   "SELECT true FROM pg_index i JOIN pg_class c ON c.oid = indrelid JOIN pg_type r ON r.oid = reltype "
			   "WHERE indexrelid = $1 AND NOT i.xmin = r.xmin "
			   "AND EXISTS (SELECT FROM mysql_cdc.schema_history h WHERE h.xmin = i.xmin)",
			   1, int64_text(index)) != NULL;
}
