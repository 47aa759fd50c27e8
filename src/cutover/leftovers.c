/*
 * leftovers.c
 *		What the source has, and a cutover does not carry over.
 */
#include "postgres.h"

#include "client/privileges.h"
#include "common/glue.h"
#include "cutover/proof.h"

/* A kind of object that belongs to a database. */
typedef struct ObjectKind
{
	const char *kind;
	const char *query;	   /* for names and types; a database's name follows */
	int text_column;	   /* in the result of SHOW CREATE */
	const char *privilege; /* without which they do not show */
} ObjectKind;

static const ObjectKind object_kinds[] = {
	{"sequence",
	 "SELECT table_name, 'SEQUENCE' FROM information_schema.tables WHERE table_type = 'SEQUENCE' AND table_schema = ",
	 1, NULL},
	{"routine",
	 "SELECT routine_name, routine_type FROM information_schema.routines WHERE routine_schema = ",
	 2, "SELECT"},
	{"trigger",
	 "SELECT trigger_name, 'TRIGGER' FROM information_schema.triggers WHERE trigger_schema = ",
	 2, "TRIGGER"},
	{"event",
	 "SELECT event_name, 'EVENT' FROM information_schema.events WHERE event_schema = ",
	 3, "EVENT"}};

static void
leave(Cutover *cutover, const char *object, const char *kind, const char *text)
{
	claim_report(cutover, NULL,
				 &(Claim){.part = object,
						  .kind = kind,
						  .text = text,
						  .verdict = VERDICT_LEFT,
						  .finding = "Write it anew for PostgreSQL."});
}

/*
 * The first two columns of each row, one after the other.  The database's name
 * goes between the two pieces of the query.
 */
static List *
read_pairs(Connection *connection, const char *query, const char *database,
		   const char *rest)
{
	StringInfo sql = makeStringInfo();
	List *pairs = NIL;
	const Cell *row;

	appendStringInfoString(sql, query);
	append_mysql_string(sql, "utf8", database, strlen(database));
	if (connection_try_query(connection,
							 psprintf("%s%s ORDER BY 1, 2", sql->data, rest)))
		return NIL;
	while ((row = connection_fetch(connection, 2)) != NULL)
		pairs = lappend(lappend(pairs, cell_to_string(&row[0])),
						cell_to_string(&row[1]));
	return pairs;
}

static const char *
text_of(Connection *connection, const char *type, TableName name, int column)
{
	const char *text = "(not shown to this account)";
	const Cell *row;

	if (connection_try_query(connection, psprintf("SHOW CREATE %s %s", type,
												  mysql_table_name(name))))
		return text;
	while ((row = connection_fetch(connection, column + 1)) != NULL)
		text = row[column].length > 0 ? cell_to_string(&row[column]) : text;
	return text;
}

static void
list_objects(Cutover *cutover, const ObjectKind *kind, const char *database)
{
	Connection *connection = source_connection(cutover->tables->source);
	List *objects = read_pairs(connection, kind->query, database, "");

	for (int i = 0; i < list_length(objects); i += 2)
	{
		TableName name = {database, list_nth(objects, i)};

		leave(cutover, psprintf("%s.%s", database, name.table), kind->kind,
			  text_of(connection, list_nth(objects, i + 1), name,
					  kind->text_column));
	}
	if (kind->privilege != NULL &&
		!account_has(connection, kind->privilege, database))
		cutover_leave(
			cutover, NULL, psprintf("%s.*", database), kind->kind,
			psprintf(
				"The MySQL account cannot see whether there are any: it lacks the %s privilege.",
				kind->privilege));
}

/*
 * One row for each account that has privileges in the database, or in all.
 * SHOW GRANTS would print MariaDB's password hashes.
 */
static void
list_grants(Cutover *cutover, const char *database)
{
	List *grants = read_pairs(
		source_connection(cutover->tables->source),
		"SELECT grantee, CONCAT('GRANT ', list, ' ON ', object, ' TO ', grantee, ';') FROM ("
		"SELECT grantee, pattern, object, GROUP_CONCAT(privilege ORDER BY privilege SEPARATOR ', ') AS list FROM ("
		"SELECT grantee, '%' AS pattern, '*.*' AS object, privilege_type AS privilege "
		"FROM information_schema.user_privileges WHERE privilege_type IN ('SELECT', 'INSERT', 'UPDATE', 'DELETE') "
		"UNION ALL SELECT grantee, table_schema, CONCAT(table_schema, '.*'), privilege_type "
		"FROM information_schema.schema_privileges "
		"UNION ALL SELECT grantee, table_schema, CONCAT(table_schema, '.', table_name), privilege_type "
		"FROM information_schema.table_privileges "
		"UNION ALL SELECT grantee, table_schema, CONCAT(table_schema, '.', table_name), "
		"CONCAT(privilege_type, ' (', column_name, ')') FROM information_schema.column_privileges"
		") p WHERE grantee NOT LIKE '_mysql.%' GROUP BY grantee, pattern, object) g WHERE ",
		database, " LIKE pattern");
	StringInfo text = makeStringInfo();

	for (int i = 0; i < list_length(grants); i += 2)
	{
		const char *account = list_nth(grants, i);

		appendStringInfo(text, "%s%s", text->len ? " " : "",
						 (char *) list_nth(grants, i + 1));
		if (i + 2 < list_length(grants) &&
			strcmp(account, list_nth(grants, i + 2)) == 0)
			continue;
		leave(cutover, psprintf("%s.%s", database, account), "grant",
			  text->data);
		resetStringInfo(text);
	}
}

void
list_database_leftovers(Cutover *cutover, List *first_tables)
{
	foreach_ptr(CutTable, table, first_tables)
	{
		const char *database = table->table->state.name.database;

		for (size_t i = 0; i < lengthof(object_kinds); i++)
			list_objects(cutover, &object_kinds[i], database);
		list_grants(cutover, database);
	}
}

/* The clause starts a line, in a comment or after one space. */
static void
list_partitioning(Cutover *cutover, const CutTable *table, const char *create)
{
	char *rest;

	for (char *line = strtok_r(pstrdup(create), "\n", &rest); line != NULL;
		 line = strtok_r(NULL, "\n", &rest))
	{
		if (strstr(line, " PARTITION BY ") != NULL && line[1] != ' ')
			cutover_leave(cutover, table, NULL, "partitioning",
						  printable(strstr(line, "PARTITION")));
	}
}

/* Its columns, keys and checks, without what is named after the table. */
static char *
structure_of(const char *create)
{
	StringInfo structure = makeStringInfo();
	char *rest;

	for (char *line = strtok_r(pstrdup(create), "\n", &rest);
		 line != NULL && line[0] != ')'; line = strtok_r(NULL, "\n", &rest))
	{
		bool is_constraint =
			strncmp(line, "  CONSTRAINT ", strlen("  CONSTRAINT ")) == 0;
		char *kept = is_constraint ? strstr(line, " CHECK (") : line;

		if (line[0] == ' ' && kept != NULL)
			append_item(
				structure,
				pnstrdup(kept, strlen(kept) - (kept[strlen(kept) - 1] == ',')));
	}
	return structure->data;
}

/* Only the first shard of a target is planned for. */
static void
list_unlike_shards(Cutover *cutover, const CutTable *first, const char *create)
{
	foreach_ptr(CutTable, shard,
				cutover_tables_of(cutover, first->target.relid))
	{
		if (shard != first &&
			strcmp(structure_of(create), structure_of(show_create_table(
											 cutover->tables->source,
											 shard->table->state.name))) != 0)
			cutover_leave(
				cutover, shard, NULL, "shard",
				psprintf(
					"Its definition differs from that of %s, whose defaults, indexes and checks the target gets.",
					table_name_label(first->table->state.name)));
	}
}

void
list_table_leftovers(Cutover *cutover, const CutTable *table,
					 const char *create)
{
	for (int i = 0; i < table->binding->def->ncolumns; i++)
	{
		const TableColumn *column = &table->binding->def->columns[i];

		if (column->hidden)
			continue;
		if (table->binding->columns[i].local == NULL)
			cutover_leave(cutover, table, column->name, "column",
						  "It is excluded.");
		else if (table->binding->columns[i].transform != NULL)
			cutover_leave(
				cutover, table, column->name, "column",
				"It holds the results of its transform, and nothing computes new ones.");
	}
	if (table->def->system_versioned)
		cutover_leave(cutover, table, NULL, "system versioning",
					  "Only the current rows are here.");
	list_partitioning(cutover, table, create);
	if (OidIsValid(table->target.relid))
		list_unlike_shards(cutover, table, create);
}
