/*
 * citus.c
 *		What the catalogs of Citus tell, where that extension is installed.
 */
#include "postgres.h"

#include "catalog/pg_namespace.h"
#include "commands/extension.h"
#include "utils/lsyscache.h"

#include "catalog/access.h"
#include "catalog/citus.h"

static bool
is_installed(void)
{
	return OidIsValid(
		get_relname_relid("pg_dist_partition", PG_CATALOG_NAMESPACE));
}

bool
citus_has_table(Oid relid, char **column)
{
	char **row;

	if (!is_installed())
		return false;
	row = catalog_row(
		"SELECT column_to_column_name(logicalrelid, partkey) FROM pg_dist_partition "
		"WHERE logicalrelid = $1::oid",
		1, int64_text(relid));
	if (row != NULL && column != NULL)
		*column = row[0];
	return row != NULL;
}

bool
citus_has_target_of(const char *subscription)
{
	return is_installed() && OidIsValid(get_extension_oid("mysql_cdc", true)) &&
		   catalog_row(
			   "SELECT FROM mysql_cdc.subscription_tables JOIN pg_dist_partition ON logicalrelid = target_oid "
			   "WHERE subscription = $1 LIMIT 1",
			   1, subscription) != NULL;
}

char *
citus_decided_transactions(void)
{
	return catalog_row("SELECT array_agg(gid) FROM pg_dist_transaction", 0)[0];
}

char *
citus_recover(const char *decided)
{
	char **row;

	if (decided == NULL)
		return NULL;

	/* It only warns of a node that it cannot reach, and keeps the records. */
	catalog_run("SELECT recover_prepared_transactions()", 0);
	row = catalog_row(
		"SELECT nodename || ':' || nodeport FROM pg_dist_transaction JOIN pg_dist_node USING (groupid) "
		"WHERE gid = ANY ($1) AND noderole = 'primary' AND isactive LIMIT 1",
		1, decided);
	return row ? row[0] : NULL;
}

char *
citus_recover_all(void)
{
	char **row = catalog_row(
		"SELECT nodename || ':' || nodeport FROM run_command_on_workers('SELECT 1') "
		"WHERE NOT success LIMIT 1",
		0);

	if (row != NULL)
		return row[0];
	catalog_run("SELECT recover_prepared_transactions()", 0);
	return NULL;
}

/* Each batch that writes rows also stores the offset, or a copy's progress. */
bool
citus_is_committing(const char *subscription)
{
	return is_installed() &&
		   catalog_row(
			   "SELECT FROM pg_dist_transaction WHERE xmin IN ("
			   "SELECT xmin FROM mysql_cdc.offsets WHERE kind = 'subscription' AND name = $1 UNION ALL "
			   "SELECT xmin FROM mysql_cdc.subscription_tables WHERE subscription = $1) LIMIT 1",
			   1, subscription) != NULL;
}
