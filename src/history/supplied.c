/*
 * supplied.c
 *		The option table_definitions: CREATE TABLE statements from the user.
 *
 * They say what the tables were where reading starts.  The value is a script,
 * such as the output of "mysqldump --no-data", or a JSON array of scripts.
 */
#include "postgres.h"

#include "utils/fmgrprotos.h"
#include "utils/jsonb.h"

#include "schema/lexer.h"
#include "history/internal.h"

/*
 * The database of a table that is given without one.  No real name is a space.
 */
#define ANY_DATABASE " "

static void
reject(const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid value for option \"table_definitions\""),
			errdetail("The cause: %s.", printable(detail)),
			errhint("Give CREATE TABLE statements with semicolons between "
					"them, or a JSON array of such statements."));
}

static List *
add_statement(List *statements, const DdlContext *context, const char *text,
			  size_t length)
{
	DdlStatement *statement = palloc(sizeof(DdlStatement));
	Failure failure;
	bool parsed = ddl_parse(context, text, length, statement, &failure);

	if (statement->kind == DDL_CREATE_LIKE ||
		statement->kind == DDL_CREATE_SELECT ||
		statement->kind == DDL_ALTER_TABLE ||
		statement->kind == DDL_RENAME_TABLES)
		reject("a table must be given whole, by a CREATE TABLE that lists its "
			   "columns");
	if (statement->kind != DDL_CREATE_TABLE)
		return statements;
	if (!parsed ||
		table_create(statement, (CharsetSpec){NULL, NULL}, &failure) == NULL)
		reject(failure.message);

	foreach_ptr(DdlStatement, other, statements)
		if (table_name_equal(other->tables[0], statement->tables[0]))
			reject(psprintf("table \"%s\" is given twice",
							statement->tables[0].table));
	return lappend(statements, statement);
}

/* The length up to the first semicolon outside strings and comments. */
static size_t
statement_length(const DdlContext *context, const char *script, size_t length)
{
	Lexer lexer;

	lexer_start(&lexer, context, script, length);
	for (; lexer.token.kind != TOKEN_END && lexer.token.kind != TOKEN_UNCLOSED;
		 lexer_advance(&lexer))
		if (lexer.token.kind == TOKEN_SYMBOL && lexer.token.start[0] == ';')
			return lexer.token.start - script;
	return length;
}

static List *
add_script(List *statements, Source *source, const char *script)
{
	DdlContext context = catalog_ddl_context(source, ANY_DATABASE);
	size_t left = strlen(script);

	/* A label is taken as the user wrote it, question marks and all. */
	context.from_catalog = false;
	context.time_zone = "+00:00";
	while (left > 0)
	{
		size_t length = statement_length(&context, script, left);

		statements = add_statement(statements, &context, script, length);
		length = Min(length + 1, left);
		script += length;
		left -= length;
	}
	return statements;
}

static List *
add_json_array(Source *source, const char *json)
{
	Jsonb *array =
		DatumGetJsonbP(option_input("table_definitions", json, jsonb_in));
	List *statements = NIL;

	for (uint32 i = 0; i < JB_ROOT_COUNT(array); i++)
	{
		JsonbValue *item = getIthJsonbValueFromContainer(&array->root, i);

		if (item->type != jbvString)
			reject("an element of the array is no string");
		statements = add_script(
			statements, source,
			to_utf8(pnstrdup(item->val.string.val, item->val.string.len)));
	}
	return statements;
}

List *
supplied_parse(Source *source, const char *option)
{
	char *text = trim_spaces(option);
	List *statements = text[0] == '[' ? add_json_array(source, text)
									  : add_script(NIL, source, to_utf8(text));

	if (statements == NIL && text[0] != '\0')
		reject("it has no CREATE TABLE statement");
	return statements;
}

/*
 * The user's CREATE TABLE for the name, or NULL.  One that names the database
 * wins over one that does not.
 */
const DdlStatement *
supplied_statement(const SchemaHistory *history, TableName name)
{
	const DdlStatement *found = NULL;

	foreach_ptr(DdlStatement, statement, history->supplied)
	{
		if (table_name_equal(statement->tables[0], name))
			return statement;
		if (table_name_equal(statement->tables[0],
							 (TableName){ANY_DATABASE, name.table}))
			found = statement;
	}
	return found;
}

TableDef *
supplied_definition(SchemaHistory *history, TableName name, const Position *at)
{
	DdlStatement statement = *supplied_statement(history, name);
	CharsetSpec database = {NULL, NULL};
	Failure failure;
	TableDef *table;

	statement.context.arena = current_arena();
	if (inherits_charset(&statement))
		database = learn_database_charset(history, name.database, at);
	table = table_create(&statement, database, &failure);
	if (table == NULL)
		reject(failure.message);

	/* Expressions get sent to the server, so take them only from the server. */
	for (int i = 0; i < table->ncolumns; i++)
	{
		TableColumn *column = unconstify(TableColumn *, &table->columns[i]);

		column->expression = NULL;
		column->expression_exact = false;
	}
	table->name = name;
	for (int k = 0; k < table->nforeign_keys; k++)
	{
		ForeignKeyDef *key =
			unconstify(ForeignKeyDef *, &table->foreign_keys[k]);

		if (strcmp(key->parent.database, ANY_DATABASE) == 0)
			key->parent.database = name.database;
	}
	return table_blame_unknown(table,
							   "its database's default character set changed");
}
