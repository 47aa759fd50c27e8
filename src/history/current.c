/*
 * current.c
 *		Reads current definitions from the server's catalog.
 *
 * SHOW CREATE TABLE is the only source that the three documented grants open on
 * every server.  Its output is inexact: it prints "?" for characters outside
 * utf8mb3, and rounds FLOAT defaults.  Further queries recover those values.
 */
#include "postgres.h"

#include "base/text.h"
#include "history/trace.h"

#define MYSQL_NO_SUCH_DATABASE 1049
#define MYSQL_NO_SUCH_TABLE 1146

#define IS_BASE_TABLE "table_type IN ('BASE TABLE', 'SYSTEM VERSIONED')"

/* Limits how long the server may search a table for the labels in use. */
#define LABEL_SEARCH_HINT "/*+ MAX_EXECUTION_TIME(3000) */"

/* Which errors make a read of the catalog return nothing. */
typedef enum Tolerance
{
	TOLERATE_MISSING,
	TOLERATE_UNREADABLE, /* also a table that the server cannot open */
	TOLERATE_ALL
} Tolerance;

/*
 * Parses the output of SHOW CREATE.  Returns false if the object is a view, or
 * after an error that is tolerated.
 */
static bool
show_create(Source *source, const char *object, const char *database,
			Tolerance tolerance, DdlStatement *statement)
{
	Connection *connection = source_connection(source);
	DdlContext context = catalog_ddl_context(source, database);
	int error =
		connection_try_query(connection, psprintf("SHOW CREATE %s", object));
	const Cell *row;
	Failure failure;
	size_t length;
	char *create;

	if (error == MYSQL_NO_SUCH_TABLE || error == MYSQL_NO_SUCH_DATABASE ||
		(error != 0 && tolerance == TOLERATE_ALL) ||
		(error_is_unreadable_table(error) && tolerance == TOLERATE_UNREADABLE))
		return false;
	if (error != 0)
		connection_raise(connection);
	if ((row = connection_fetch(connection, 2)) == NULL)
		return false;
	create = cell_to_string(&row[1]);
	length = row[1].length;
	connection_discard_rows(connection);

	if (ddl_parse(&context, create, length, statement, &failure))
		return statement->kind != DDL_NONE;
	if (tolerance != TOLERATE_ALL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("could not understand the output of SHOW CREATE %s",
					   printable(object)),
				errdetail("The cause: %s.", printable(failure.message)),
				errhint("Leave the table out, and report its definition."));
	return false;
}

/* Fills in missing labels from a value, given both as a number and as text. */
static void
note_labels(const TableColumn *column, Label *labels, uint64 number,
			const Cell *value)
{
	const char *text = cell_to_string(value);
	const char *end = text + value->length;

	for (int i = 0; i < column->nlabels && text <= end; i++)
	{
		const char *comma = NULL;
		Label label;

		if (column->type == COLUMN_ENUM ? number != (uint64) i + 1
										: ((number >> i) & 1) == 0)
			continue;
		if (column->type == COLUMN_SET)
			comma = memchr(text, ',', end - text);
		label = (Label){text, (comma ? comma : end) - text};
		text += label.length + 1;

		/* A server that lost the ENUM type gives the number back. */
		if (labels[i].text == NULL &&
			strspn(label.text, "0123456789") < label.length)
			labels[i] = label;
	}
}

/* Fills in missing labels from a query that returns (number, text) rows. */
static void
ask_for_labels(Source *source, TableColumn *column, const char *query)
{
	Connection *connection = source_connection(source);
	Label *labels = arena_copy(current_arena(), column->labels,
							   column->nlabels * sizeof(Label));
	const Cell *row;

	if (connection_try_query(connection, query) != 0)
		return;
	while ((row = connection_fetch(connection, 2)) != NULL)
		if (row[0].state == CELL_VALUE && row[1].state == CELL_VALUE)
			note_labels(column, labels, cell_to_uint64(&row[0]), &row[1]);
	column->labels = labels;
}

static char *
in_utf8(const TableColumn *column, const char *expression)
{
	if (column->charset != NULL && strcmp(column->charset, "binary") == 0)
		return pstrdup(expression);
	return psprintf("CONVERT(%s USING utf8mb4)", expression);
}

/*
 * The columns of a recursive query take their types from its first part.  So
 * the numbers that the second part puts in "v" come out as labels, on servers
 * that keep the ENUM type there.
 */
static char *
labels_by_type_query(TableName table, const TableColumn *column)
{
	const char *number = column->type == COLUMN_ENUM ? "n + 1" : "1 << n";

	return psprintf("WITH RECURSIVE c (n, number, v) AS ("
					"SELECT CAST(0 AS UNSIGNED), ~0, t.%s "
					"FROM (SELECT 1) o LEFT JOIN %s t ON FALSE "
					"UNION ALL SELECT n + 1, %s, %s FROM c WHERE n < %d) "
					"SELECT number, %s FROM c",
					mysql_identifier(column->name), mysql_table_name(table),
					number, number, Min(column->nlabels, 999),
					in_utf8(column, "v"));
}

static char *
labels_in_use_query(TableName table, const TableColumn *column)
{
	const char *name = mysql_identifier(column->name);
	StringInfoData wanted;
	uint64 bits = 0;
	int missing = 0;

	initStringInfo(&wanted);
	for (int i = 0; i < column->nlabels; i++)
	{
		if (column->labels[i].text != NULL)
			continue;
		appendStringInfo(&wanted, "%s%d", missing++ ? "," : "", i + 1);
		bits |= UINT64CONST(1) << (i % 64);
	}
	return psprintf(
		"SELECT " LABEL_SEARCH_HINT " * FROM ("
		"SELECT DISTINCT CAST(%s AS UNSIGNED), %s FROM %s WHERE %s LIMIT %d) v",
		name, in_utf8(column, name), mysql_table_name(table),
		column->type == COLUMN_ENUM
			? psprintf("%s + 0 IN (%s)", name, wanted.data)
			: psprintf("%s & " UINT64_FORMAT, name, bits),
		column->type == COLUMN_ENUM ? missing : 10000);
}

static void
recover_labels(Source *source, TableName table, TableColumn *column)
{
	ask_for_labels(source, column, labels_by_type_query(table, column));
	if (column_lacks_labels(column))
		ask_for_labels(source, column, labels_in_use_query(table, column));
	if (!column_lacks_labels(column))
		column->unknown &= ~UNKNOWN_LABELS;
}

/*
 * A query for a column's default, or NULL.  An outer join finds it even in an
 * empty table, but that works only for numbers that may be NULL.
 */
static char *
default_query(TableName table, const TableColumn *column)
{
	char *value = psprintf("DEFAULT(t.%s)", mysql_identifier(column->name));

	switch (column->type)
	{
		case COLUMN_FLOAT:
		case COLUMN_DOUBLE:
			return psprintf(
				"(SELECT %s + 0e0 FROM (SELECT 1) o LEFT JOIN %s t ON FALSE) "
				"UNION ALL (SELECT %s + 0e0 FROM %s t LIMIT 1)",
				value, mysql_table_name(table), value, mysql_table_name(table));
		case COLUMN_ENUM:
		case COLUMN_SET:
			value = psprintf("CAST(%s AS UNSIGNED)", value);
			break;
		case COLUMN_CHAR:
		case COLUMN_VARCHAR:
			value = in_utf8(column, value);
			break;
		default:
			return NULL;
	}
	return psprintf("SELECT %s FROM %s t LIMIT 1", value,
					mysql_table_name(table));
}

/* Whether the column has a constant default that was not printed exactly. */
static bool
default_is_inexact(const DdlStatement *statement, const TableColumn *column)
{
	if (column->default_kind == DEFAULT_CONSTANT &&
		!(column->unknown & UNKNOWN_DEFAULT))
		return false;
	for (int i = 0; i < statement->nclauses; i++)
	{
		const ColumnSpec *spec = statement->clauses[i].column;

		if (statement->clauses[i].kind == CLAUSE_ADD_COLUMN &&
			strcmp(spec->column.name, column->name) == 0)
			return !spec->default_value.parenthesized &&
				   (spec->default_value.kind == LITERAL_NUMBER ||
					spec->default_value.kind == LITERAL_STRING ||
					spec->default_value.kind == LITERAL_BITS);
	}
	return false;
}

static void
recover_default(Source *source, TableName table, TableColumn *column)
{
	Connection *connection = source_connection(source);
	char *query = default_query(table, column);
	const Cell *row;

	if (query == NULL || connection_try_query(connection, query) != 0)
		return;
	while ((row = connection_fetch(connection, 1)) != NULL)
	{
		if (row[0].state != CELL_VALUE)
			continue;
		column->default_kind = DEFAULT_CONSTANT;
		column->default_value = (Cell){(uint8 *) cell_to_string(&row[0]),
									   row[0].length, CELL_VALUE};
		column->unknown &= ~UNKNOWN_DEFAULT;
	}
}

/* An expression on the table's row of information_schema.tables, or NULL. */
char *
current_table_field(Source *source, TableName name, const char *field)
{
	StringInfoData sql;

	if (!source_has_server(source))
		return NULL;
	initStringInfo(&sql);
	appendStringInfo(
		&sql, "SELECT %s FROM information_schema.tables WHERE table_schema = ",
		field);
	append_mysql_string(&sql, "utf8", name.database, strlen(name.database));
	appendStringInfoString(&sql, " AND table_name = ");
	append_mysql_string(&sql, "utf8", name.table, strlen(name.table));
	return connection_value(source_connection(source), sql.data);
}

static bool
is_view(Source *source, TableName name)
{
	return same_string(current_table_field(source, name, "table_type"), "VIEW");
}

bool
current_is_base_table(Source *source, TableName name)
{
	return same_string(current_table_field(source, name, IS_BASE_TABLE), "1");
}

static TableDef *
read_definition(Source *source, TableName name, Tolerance tolerance)
{
	DdlStatement statement;
	TableColumn *columns;
	Failure failure;
	TableDef *table;

	/* On a view, SHOW CREATE TABLE needs a further grant, and can crash 5.7. */
	if (is_view(source, name))
		return NULL;
	if (!show_create(source, psprintf("TABLE %s", mysql_table_name(name)),
					 name.database, tolerance, &statement) ||
		statement.kind != DDL_CREATE_TABLE)
		return NULL;
	table = table_create(&statement, (CharsetSpec){NULL, NULL}, &failure);
	if (tolerance == TOLERATE_ALL && !table_is_readable(table))
		return NULL;
	if (table == NULL)
		raise_failure(&failure);
	table->name = table_name_copy(name);

	table->columns = columns =
		arena_copy(statement.context.arena, table->columns,
				   table->ncolumns * sizeof(TableColumn));
	for (int i = 0; i < table->ncolumns; i++)
	{
		if (column_lacks_labels(&columns[i]))
			recover_labels(source, name, &columns[i]);
		if (default_is_inexact(&statement, &columns[i]))
			recover_default(source, name, &columns[i]);
	}
	return table_blame_unknown(table, "the catalog printed them with \"?\" for "
									  "characters that utf8mb3 lacks");
}

/*
 * Makes the server show the invisible primary keys that it generates.  Returns
 * whether it was hiding them.
 */
static bool
reveal_generated_keys(Source *source)
{
	const ServerInfo *info = source_info(source);
	Connection *connection = source_connection(source);

	if (info->is_mariadb || info->version < 80030 ||
		strcmp(connection_value(
				   connection,
				   "SELECT @@show_gipk_in_create_table_and_information_schema"),
			   "0") != 0)
		return false;
	connection_execute(
		connection,
		"SET SESSION show_gipk_in_create_table_and_information_schema = ON");
	return true;
}

void
reject_if_view(Source *source, TableName name)
{
	if (is_view(source, name))
		ereport(
			ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg("\"%s\" is a view on server \"%s\"", table_name_label(name),
				   source_name(source)),
			errdetail("The binary log has the changes of base tables only."),
			errhint("Name the tables that the view reads."));
}

static TableDef *
read_whole_definition(Source *source, TableName name, Tolerance tolerance)
{
	TableDef *table = read_definition(source, name, tolerance);

	if (table != NULL &&
		(table->nkeys == 0 || table->keys[0].kind != KEY_PRIMARY) &&
		reveal_generated_keys(source))
		table = read_definition(source, name, tolerance);
	return table;
}

TableDef *
current_definition(Source *source, TableName name)
{
	if (!source_has_server(source))
		return files_last_definition(source, name);
	return read_whole_definition(source, name, TOLERATE_MISSING);
}

/* Also returns NULL for a table that the server cannot open. */
TableDef *
current_definition_if_readable(Source *source, TableName name)
{
	return read_whole_definition(source, name, TOLERATE_UNREADABLE);
}

bool
current_is_unreadable(Source *source, TableName name)
{
	Connection *connection = source_connection(source);
	int error = connection_try_query(
		connection, psprintf("SHOW CREATE TABLE %s", mysql_table_name(name)));

	if (error == 0)
		connection_discard_rows(connection);
	return error_is_unreadable_table(error);
}

/* Returns NULL where current_definition() would fail or search for labels. */
TableDef *
current_definition_quick(Source *source, TableName name)
{
	return read_definition(source, name, TOLERATE_ALL);
}

/* The TableNames of all base tables that the account can see. */
List *
current_tables(Source *source)
{
	Connection *connection;
	List *names = NIL;
	const Cell *row;

	if (!source_has_server(source))
		return files_last_tables(source);
	connection = source_connection(source);
	connection_query(connection, "SELECT table_schema, table_name "
								 "FROM information_schema.tables "
								 "WHERE " IS_BASE_TABLE);
	while ((row = connection_fetch(connection, 2)) != NULL)
	{
		TableName *name = palloc(sizeof(TableName));

		*name = (TableName){cell_to_string(&row[0]), cell_to_string(&row[1])};
		names = lappend(names, name);
	}
	return names;
}

/* Returns an empty spec if there is no such database. */
CharsetSpec
current_database_charset(Source *source, const char *database)
{
	DdlStatement statement;

	if (!source_has_server(source) ||
		!show_create(source,
					 psprintf("DATABASE %s", mysql_identifier(database)),
					 database, TOLERATE_MISSING, &statement))
		return (CharsetSpec){NULL, NULL};
	return statement.charset;
}
