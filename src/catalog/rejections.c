/*
 * rejections.c
 *		The stored rows that do not fit their targets.
 */
#include "postgres.h"

#include "catalog/access.h"
#include "catalog/rejections.h"
#include "common/glue.h"

#define OF_TABLE "(subscription, database_name, table_name) = ($1, $2, $3) "
#define OF_TABLE_ARGS(subscription, name)                                      \
	subscription, from_utf8((name).database), from_utf8((name).table)

void
rejection_insert(const char *subscription, TableName table,
				 const Rejection *rejection)
{
	const Position *position = rejection->position;

	catalog_run(
		"INSERT INTO mysql_cdc.rejections (subscription, database_name, table_name, "
		"identity, before, after, file, pos, error, sqlstate, rejected_at) "
		"VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, clock_timestamp())",
		10, OF_TABLE_ARGS(subscription, table), rejection->identity,
		rejection->before, rejection->after,
		position ? printable(position->file) : NULL,
		position ? int64_text((int64) position->pos) : NULL, rejection->error,
		pstrdup(unpack_sql_state(rejection->sqlstate)));
}

bool
rejection_delete(const char *subscription, TableName table,
				 const char *identity)
{
	return catalog_row(
			   "DELETE FROM mysql_cdc.rejections WHERE ctid = (SELECT ctid FROM mysql_cdc.rejections "
			   "WHERE " OF_TABLE "AND identity = $4 LIMIT 1) RETURNING true",
			   4, OF_TABLE_ARGS(subscription, table), identity) != NULL;
}

void
rejections_delete(const char *subscription, const TableName *table)
{
	if (table == NULL)
		catalog_run("DELETE FROM mysql_cdc.rejections WHERE subscription = $1",
					1, subscription);
	else
		catalog_run("DELETE FROM mysql_cdc.rejections WHERE " OF_TABLE, 3,
					OF_TABLE_ARGS(subscription, *table));
}

List *
rejection_identities(const char *subscription, TableName table)
{
	return first_column(
		catalog_run("SELECT identity FROM mysql_cdc.rejections WHERE " OF_TABLE,
					3, OF_TABLE_ARGS(subscription, table)));
}
