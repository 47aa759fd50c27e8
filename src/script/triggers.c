/*
 * triggers.c
 *		Which triggers a script would fire.  Only the server can tell.
 */
#include "postgres.h"

#include "client/privileges.h"
#include "common/compat.h"
#include "common/glue.h"
#include "common/table_hash.h"
#include "script/script.h"

static int
event_bit(const char *event)
{
	return strcmp(event, "INSERT") == 0	  ? SCRIPT_INSERTS
		   : strcmp(event, "UPDATE") == 0 ? SCRIPT_UPDATES
										  : SCRIPT_DELETES;
}

/* Returns whether the account sees any trigger on the table. */
static bool
warn_for_table(Connection *connection, const WrittenTable *table)
{
	StringInfo sql = makeStringInfo();
	bool found = false;
	const Cell *row;

	appendStringInfoString(
		sql,
		"SELECT trigger_name, event_manipulation FROM information_schema.triggers WHERE event_object_schema = ");
	append_mysql_string(sql, "utf8", table->name.database,
						strlen(table->name.database));
	appendStringInfoString(sql, " AND event_object_table = ");
	append_mysql_string(sql, "utf8", table->name.table,
						strlen(table->name.table));
	connection_query(connection, sql->data);
	while ((row = connection_fetch(connection, 2)) != NULL)
	{
		found = true;
		if (table->writes & event_bit(cell_to_string(&row[1])))
			ereport(
				WARNING,
				errmsg("the statements on %s would fire its trigger \"%s\"",
					   table_name_label(table->name),
					   printable(cell_to_string(&row[0]))),
				errhint(
					"Drop the trigger while they run, unless you want what it does."));
	}
	return found;
}

void
warn_of_triggers(Source *source, List *written_tables)
{
	bool may_be_hidden = false;

	if (!source_has_server(source))
	{
		if (written_tables != NIL)
			ereport(
				NOTICE,
				errmsg(
					"the statements may fire triggers, which the files of server \"%s\" do not show",
					source_name(source)),
				errhint("Run SHOW TRIGGERS where the statements are to run."));
		return;
	}
	foreach_ptr(WrittenTable, table, written_tables)
	{
		Connection *connection = source_connection(source);

		if (!warn_for_table(connection, table) && !may_be_hidden)
			may_be_hidden =
				!account_has(connection, "TRIGGER", table->name.database);
	}
	if (may_be_hidden)
		ereport(
			NOTICE,
			errmsg(
				"the statements may fire triggers that the account on server \"%s\" cannot see",
				source_name(source)),
			errhint(
				"Run SHOW TRIGGERS there, or grant the account the privilege TRIGGER."));
}
