/*
 * leftovers.c
 *		What the source has, and a cutover does not carry over.
 */
#include "postgres.h"

#include "common/glue.h"
#include "cutover/action.h"

/* A kind of object that belongs to a database. */
typedef struct ObjectKind
{
	const char *kind;
	const char *query;	   /* for their names; a database's name follows */
	const char *privilege; /* without which they do not show */
} ObjectKind;

static const ObjectKind object_kinds[] = {
	{"view",
	 "SELECT table_name FROM information_schema.tables WHERE table_type = 'VIEW' AND table_schema = ",
	 NULL},
	{"sequence",
	 "SELECT table_name FROM information_schema.tables WHERE table_type = 'SEQUENCE' AND table_schema = ",
	 NULL},
	{"routine",
	 "SELECT routine_name FROM information_schema.routines WHERE routine_schema = ",
	 "SELECT"},
	{"trigger",
	 "SELECT trigger_name FROM information_schema.triggers WHERE trigger_schema = ",
	 "TRIGGER"},
	{"event",
	 "SELECT event_name FROM information_schema.events WHERE event_schema = ",
	 "EVENT"}};

/* Routines show by a global SELECT; the others by a database's grant too. */
static bool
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

static void
list_objects(Cutover *cutover, const ObjectKind *kind, const char *database)
{
	Connection *connection = source_connection(cutover->tables->source);
	StringInfoData sql;
	const Cell *row;

	initStringInfo(&sql);
	appendStringInfoString(&sql, kind->query);
	append_mysql_string(&sql, "utf8", database, strlen(database));
	appendStringInfoString(&sql, " ORDER BY 1");
	if (connection_try_query(connection, sql.data) == 0)
	{
		while ((row = connection_fetch(connection, 1)) != NULL)
			cutover_leave(cutover, NULL,
						  psprintf("%s.%s", database, cell_to_string(row)),
						  kind->kind, "Write it anew for PostgreSQL.");
	}
	if (kind->privilege != NULL &&
		!account_has(connection, kind->privilege, database))
		cutover_leave(
			cutover, NULL, psprintf("%s.*", database), kind->kind,
			psprintf(
				"The MySQL account cannot see whether there are any: it lacks the %s privilege.",
				kind->privilege));
}

void
list_database_leftovers(Cutover *cutover, const char *database)
{
	for (size_t i = 0; i < lengthof(object_kinds); i++)
		list_objects(cutover, &object_kinds[i], database);
}

/* MariaDB shows checks to this account nowhere else; each is on one line. */
static void
list_clauses(Cutover *cutover, const CutTable *table)
{
	Connection *connection = source_connection(cutover->tables->source);
	TableName name = table->table->state.name;
	char *text = NULL;
	char *rest;
	StringInfoData sql;
	const Cell *row;

	initStringInfo(&sql);
	appendStringInfoString(&sql, "SHOW CREATE TABLE ");
	append_mysql_identifier(&sql, name.database);
	appendStringInfoChar(&sql, '.');
	append_mysql_identifier(&sql, name.table);
	connection_query(connection, sql.data);
	while ((row = connection_fetch(connection, 2)) != NULL)
		text = cell_to_string(&row[1]);
	for (char *line = text ? strtok_r(text, "\n", &rest) : NULL; line != NULL;
		 line = strtok_r(NULL, "\n", &rest))
	{
		if (line[strlen(line) - 1] == ',')
			line[strlen(line) - 1] = '\0';
		if (strstr(line, " CHECK (") != NULL)
			cutover_leave(cutover, table, NULL, "check",
						  printable(line + strspn(line, " ")));
		else if (strstr(line, " PARTITION BY ") != NULL && line[1] != ' ')
			cutover_leave(cutover, table, NULL, "partitioning",
						  printable(strstr(line, "PARTITION")));
	}
}

static bool
ignores_case(const TableColumn *column)
{
	return column->collation != NULL && column->type != COLUMN_ENUM &&
		   column->type != COLUMN_SET &&
		   strstr(column->collation, "_ci") != NULL;
}

void
list_table_leftovers(Cutover *cutover, const CutTable *table)
{
	for (int i = 0; i < table->binding->def->ncolumns; i++)
	{
		const TableColumn *column = &table->binding->def->columns[i];

		if (column->hidden)
			continue;
		if (table->binding->columns[i].local == NULL)
		{
			cutover_leave(cutover, table, column->name, "column",
						  "It is excluded.");
			continue;
		}
		if (table->binding->columns[i].transform != NULL)
		{
			cutover_leave(
				cutover, table, column->name, "column",
				"It holds the results of its transform, and nothing computes new ones.");
			continue;
		}
		if (column->generated)
			cutover_leave(
				cutover, table, column->name, "generated column",
				"It has the values so far, and nothing computes new ones.");
		if (column->type == COLUMN_ENUM || column->type == COLUMN_SET)
			cutover_leave(
				cutover, table, column->name, "labels",
				"Nothing holds the column to the labels of its ENUM or SET.");
		if (ignores_case(column))
			cutover_leave(
				cutover, table, column->name, "collation",
				psprintf(
					"%s ignores letter case; comparisons and unique indexes here do not.",
					printable(column->collation)));
	}
	if (table->def->system_versioned)
		cutover_leave(cutover, table, NULL, "system versioning",
					  "Only the current rows are here.");
	list_clauses(cutover, table);
}
