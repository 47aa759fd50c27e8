/*
 * status.c
 *		What the status views say of a subscription, for messages.
 */
#include "postgres.h"

#include "catalog/access.h"
#include "catalog/status.h"

SyncStatus *
sync_status(const char *subscription)
{
	char **row = catalog_row(
		"SELECT state, last_error, nullif(array_to_string(blocked_by, ', '), ''), "
		"(SELECT min(database_name || '.' || table_name) FROM mysql_cdc.subscription_tables t "
		"WHERE t.subscription = s.name AND t.state = 'error'), percent_copied, file || ':' || pos "
		"FROM mysql_cdc.subscription_status s WHERE name = $1",
		1, subscription);
	SyncStatus *status;

	if (row == NULL)
		return NULL;
	status = palloc(sizeof(SyncStatus));
	*status = (SyncStatus){row[0], row[1], row[2], row[3], row[4], row[5]};
	return status;
}
