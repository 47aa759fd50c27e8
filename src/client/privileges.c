/*
 * privileges.c
 *		What the account on a MySQL server may see.
 */
#include "postgres.h"

#include "client/privileges.h"

/* Routines show by a global SELECT; the others by a database's grant too. */
bool
account_has(Connection *connection, const char *privilege, const char *database)
{
	const char *own =
		"grantee = CONCAT('''', REPLACE(CURRENT_USER(), '@', '''@'''), '''')";
	StringInfoData sql;

	initStringInfo(&sql);
	appendStringInfo(
		&sql,
		"SELECT 1 FROM information_schema.user_privileges WHERE %s AND privilege_type = '%s' "
		"UNION SELECT 1 FROM information_schema.schema_privileges WHERE %s "
		"AND privilege_type = '%s' AND privilege_type <> 'SELECT' AND table_schema = ",
		own, privilege, own, privilege);
	append_mysql_string(&sql, "utf8", database, strlen(database));
	return connection_value(connection, sql.data) != NULL;
}
