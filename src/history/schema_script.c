/*
 * schema_script.c
 *		The tables that a script creates, such as the output of mysqldump.
 *
 * The script is cut into statements as the mysql client would cut it.  Those
 * that bear on no table's definition are ignored.
 *
 * In table_definitions, a table that the statement gives without a database
 * applies to that name in every database.  A schema file describes a server, so
 * there it must be in the database of the last USE, or of the dump's header.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "common/options.h"
#include "history/schema_script.h"
#include "schema/charsets.h"
#include "schema/lexer.h"

/* No real name is a space. */
#define ANY_DATABASE " "

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

typedef struct ScriptTable
{
	TableName name;
	const DdlStatement *statement; /* NULL if it was dropped, or is ambiguous */
	bool is_fallback; /* for other databases than the one that it was in */
} ScriptTable;

typedef struct ScriptDatabase
{
	TableName name; /* with "" for the table */
	CharsetSpec charset;
} ScriptDatabase;

struct SchemaScript
{
	Source *source;
	const char *path;
	HTAB *tables;
	HTAB *databases;
	int line;	  /* of the statement being added, or 0 */
	bool is_dump; /* it has mysqldump's header */
};

/* The state of the client that runs the script. */
typedef struct Client
{
	DdlContext context;
	const char *next;
	const char *end;
	const char *delimiter;
	uint64 saved_mode; /* the sql_mode before the last that was spelled out */
} Client;

SchemaScript *
schema_script_create(Source *source, const char *path)
{
	SchemaScript *script = palloc0(sizeof(SchemaScript));

	script->source = source;
	script->path = path;
	script->tables = table_hash_create("mysql_cdc script", sizeof(ScriptTable));
	script->databases =
		table_hash_create("mysql_cdc script", sizeof(ScriptDatabase));
	return script;
}

void
schema_script_reject(const SchemaScript *script, const char *cause)
{
	ereport(
		ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		script->path ? errmsg("invalid schema file \"%s\"", script->path)
					 : errmsg("invalid value for option \"table_definitions\""),
		script->line > 1 ? errdetail("The cause, at line %d: %s.", script->line,
									 printable(cause))
						 : errdetail("The cause: %s.", printable(cause)),
		script->path
			? errhint(
				  "Give the output of \"mysqldump --no-data --databases ...\", uncompressed.")
			: errhint(
				  "Give CREATE TABLE statements with semicolons between them, or a JSON array of such statements."));
}

static ScriptDatabase *
enter_database(SchemaScript *script, const char *name)
{
	bool found;
	ScriptDatabase *database = hash_search(
		script->databases, &(TableName){name, ""}, HASH_ENTER, &found);

	if (!found)
		database->charset = (CharsetSpec){NULL, NULL};
	return database;
}

static ScriptTable *
find_table(const SchemaScript *script, TableName name)
{
	return hash_search(script->tables, &name, HASH_FIND, NULL);
}

static void
enter_table(SchemaScript *script, ScriptTable table)
{
	*(ScriptTable *) hash_search(script->tables, &table.name, HASH_ENTER,
								 NULL) = table;
}

static void
add_table(SchemaScript *script, const DdlStatement *statement)
{
	TableName name = statement->tables[0];
	TableName anywhere = {ANY_DATABASE, name.table};
	const ScriptTable *other = find_table(script, name);
	bool has_database = strcmp(name.database, ANY_DATABASE) != 0;
	Failure failure;

	if (table_create(statement, (CharsetSpec){NULL, NULL}, &failure) == NULL)
		schema_script_reject(script, failure.message);
	if (other != NULL && other->statement != NULL && !other->is_fallback)
		schema_script_reject(
			script, psprintf("table \"%s\" is given twice", name.table));
	if (script->path != NULL && !has_database)
		schema_script_reject(
			script,
			psprintf("no USE statement names the database of table \"%s\"",
					 name.table));
	enter_table(script, (ScriptTable){name, statement, false});
	enter_database(script, name.database);

	if (script->path != NULL || !has_database ||
		strcmp(name.database, statement->context.database) != 0)
		return;
	other = find_table(script, anywhere);
	if (other == NULL || other->is_fallback)
		enter_table(script,
					(ScriptTable){anywhere, other ? NULL : statement, true});
}

/* Old dumps create a table for each view, and drop it at their end. */
static void
drop_tables(SchemaScript *script, const DdlStatement *statement)
{
	for (int i = 0; script->path != NULL && i < statement->ntables; i++)
		hash_search(script->tables, &statement->tables[i], HASH_REMOVE, NULL);
}

static bool
token_is(const Lexer *lexer, const char *word)
{
	return lexer->token.kind == TOKEN_WORD &&
		   lexer->token.length == strlen(word) &&
		   pg_strncasecmp(lexer->token.start, word, strlen(word)) == 0;
}

static char *
token_text(const Lexer *lexer)
{
	char *text = palloc(lexer->token.length + 1);

	text[lexer_decode(lexer, text)] = '\0';
	return text;
}

static void
use_database(Client *client, char *name)
{
	for (char *c = name; client->context.lowercase_names && *c != '\0'; c++)
		*c = (char) pg_ascii_tolower((unsigned char) *c);
	client->context.database = name;
}

/*
 * A dump sets the mode that each trigger and routine was written in, and then
 * restores its own from a variable.
 */
static void
set_sql_mode(Client *client, const Lexer *value)
{
	const char *modes = token_text(value);

	if (value->token.kind != TOKEN_STRING)
	{
		client->context.sql_mode = client->saved_mode;
		return;
	}
	client->saved_mode = client->context.sql_mode;
	client->context.sql_mode =
		(strcasestr(modes, "NO_BACKSLASH_ESCAPES")
			 ? SQL_MODE_NO_BACKSLASH_ESCAPES
			 : 0) |
		(strcasestr(modes, "ANSI") ? SQL_MODE_ANSI_QUOTES : 0);
}

/* Looks through a statement that is no DDL, for what it does to the session. */
static void
run_other(SchemaScript *script, Client *client, const char *text, size_t length)
{
	Lexer lexer;
	bool is_set;

	lexer_start(&lexer, &client->context, text, length);
	is_set = token_is(&lexer, "SET");
	while (lexer.token.kind != TOKEN_END)
	{
		bool creates = token_is(&lexer, "CREATE");
		bool is_mode = is_set && token_is(&lexer, "SQL_MODE");

		lexer_advance(&lexer);
		if (creates && token_is(&lexer, "TABLE"))
			schema_script_reject(script,
								 "other text comes before a CREATE TABLE, "
								 "with no semicolon between them");
		if (is_mode && lexer.token.length == 1 && lexer.token.start[0] == '=')
		{
			lexer_advance(&lexer);
			set_sql_mode(client, &lexer);
		}
	}
}

static void
run_statement(SchemaScript *script, Client *client, const char *text,
			  size_t length)
{
	DdlStatement *statement = palloc(sizeof(DdlStatement));
	Failure failure;
	bool parsed =
		ddl_parse(&client->context, text, length, statement, &failure);

	switch (statement->kind)
	{
		case DDL_CREATE_TABLE:
			if (!parsed)
				schema_script_reject(script, failure.message);
			add_table(script, statement);
			break;
		case DDL_ALTER_TABLE:
			/* A dump with rows has ALTER TABLE ... DISABLE KEYS. */
			if (parsed && statement->nclauses == 0 &&
				statement->new_name.table == NULL)
				break;
			/* FALLTHROUGH */
		case DDL_CREATE_LIKE:
		case DDL_CREATE_SELECT:
		case DDL_RENAME_TABLES:
			schema_script_reject(script,
								 "a table must be given whole, by a CREATE "
								 "TABLE that lists its columns");
		case DDL_DROP_TABLES:
			drop_tables(script, statement);
			break;
		case DDL_CREATE_DATABASE:
		case DDL_ALTER_DATABASE:
			if (parsed && statement->database != NULL)
				enter_database(script, statement->database)->charset =
					charset_resolve(&statement->context, statement->charset,
									schema_script_database_charset(
										script, statement->database));
			break;
		case DDL_WRITE:
			run_other(script, client, text, length);
			break;
		default:
			break;
	}
}

static const char *
line_end(const Client *client, const char *from)
{
	const char *newline = memchr(from, '\n', client->end - from);

	return newline ? newline : client->end;
}

static bool
starts_with(const Client *client, const char *at, const char *text)
{
	return (size_t) (client->end - at) >= strlen(text) &&
		   memcmp(at, text, strlen(text)) == 0;
}

static char *
trimmed_rest_of_line(const Client *client, const char *from)
{
	return trim_spaces(pnstrdup(from, line_end(client, from) - from));
}

/* A dump of one database has no USE, but names it in a comment. */
static void
read_header(SchemaScript *script, Client *client, const char *end)
{
	const char *label = "Database: ";

	for (const char *at = client->next; at < end; at = line_end(client, at) + 1)
	{
		char *line = starts_with(client, at, "-- Host: ")
						 ? trimmed_rest_of_line(client, at)
						 : "";
		char *name = strstr(line, label);

		script->is_dump |= line[0] != '\0';
		if (name != NULL)
			use_database(client, name + strlen(label));
	}
}

/*
 * Runs a command that ends with its line, if the lexer is at one.  A warning
 * that mysqldump has printed among its output counts too.
 */
static bool
run_command(SchemaScript *script, Client *client, Lexer lexer)
{
	const char *start = lexer.token.start;
	const char *rest = start + lexer.token.length;

	if (token_is(&lexer, "USE"))
	{
		lexer_advance(&lexer);
		use_database(client, token_text(&lexer));
		client->next = lexer.next;
		return true;
	}
	if (token_is(&lexer, "DELIMITER"))
	{
		char *delimiter = trimmed_rest_of_line(client, rest);

		delimiter[strcspn(delimiter, " \t")] = '\0';
		if (delimiter[0] == '\0')
			schema_script_reject(script, "DELIMITER has nothing after it");
		client->delimiter = delimiter;
	}
	else if (!starts_with(client, start, "mysqldump: ") &&
			 !starts_with(client, start, "mariadb-dump: ") &&
			 !starts_with(client, start, "Warning: ") &&
			 !starts_with(client, start, "In order to ensure a consistent ") &&
			 !starts_with(client, start, "Enter password:"))
		return false;
	client->next = line_end(client, rest);
	return true;
}

/* Finds the delimiter outside strings and comments, as in "END$$" too. */
static const char *
statement_end(SchemaScript *script, const Client *client, Lexer *lexer)
{
	for (; lexer->token.kind != TOKEN_END; lexer_advance(lexer))
	{
		const Token *token = &lexer->token;

		if (token->kind == TOKEN_UNCLOSED)
			schema_script_reject(script,
								 "a string or a comment is never closed");
		if (token->kind == TOKEN_STRING || token->kind == TOKEN_QUOTED_NAME)
			continue;
		for (size_t i = 0; i < token->length; i++)
			if (starts_with(client, token->start + i, client->delimiter))
				return token->start + i;
	}
	return client->end;
}

void
schema_script_add(SchemaScript *script, const char *text, size_t length)
{
	Client client = {catalog_ddl_context(script->source, ANY_DATABASE), text,
					 text + length, ";", 0};
	const char *counted = text;

	/* In the option a label is as the user wrote it, question marks and all. */
	client.context.from_catalog = script->path != NULL;
	client.context.time_zone = "+00:00";
	for (script->line = 1; client.next < client.end;)
	{
		const char *end;
		Lexer lexer;

		CHECK_FOR_INTERRUPTS();
		lexer_start(&lexer, &client.context, client.next,
					client.end - client.next);
		for (; counted < lexer.token.start; counted++)
			script->line += *counted == '\n';
		read_header(script, &client, lexer.token.start);

		/* Files that are joined can each have the mark. */
		if (starts_with(&client, lexer.token.start, BYTE_ORDER_MARK))
			client.next = lexer.token.start + strlen(BYTE_ORDER_MARK);
		else if (!run_command(script, &client, lexer))
		{
			end = statement_end(script, &client, &lexer);
			run_statement(script, &client, client.next, end - client.next);
			client.next =
				end < client.end ? end + strlen(client.delimiter) : end;
		}
	}
	script->line = 0;
}

const DdlStatement *
schema_script_statement(const SchemaScript *script, TableName name)
{
	const ScriptTable *table = find_table(script, name);

	if (table == NULL)
		table = find_table(script, (TableName){ANY_DATABASE, name.table});
	return table ? table->statement : NULL;
}

TableDef *
schema_script_definition(const SchemaScript *script, TableName name,
						 CharsetSpec database)
{
	DdlStatement statement = *schema_script_statement(script, name);
	const char *own = statement.tables[0].database;
	Failure failure;
	TableDef *table;

	/* --skip-opt and --compatible leave out a table's own character set. */
	if (script->is_dump)
		database = (CharsetSpec){NULL, NULL};
	statement.context.arena = current_arena();
	table = table_create(&statement, database, &failure);
	if (table == NULL)
		schema_script_reject(script, failure.message);

	/* Expressions get sent to the server, so take them only from the server. */
	for (int i = 0; source_has_server(script->source) && i < table->ncolumns;
		 i++)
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

		if (strcmp(key->parent.database, own) == 0 ||
			strcmp(key->parent.database, ANY_DATABASE) == 0)
			key->parent.database = name.database;
	}
	return table;
}

List *
schema_script_tables(const SchemaScript *script)
{
	HASH_SEQ_STATUS status;
	ScriptTable *table;
	List *names = NIL;

	hash_seq_init(&status, script->tables);
	while ((table = hash_seq_search(&status)) != NULL)
		names = lappend(names, &table->name);
	return names;
}

static const ScriptDatabase *
find_database(const SchemaScript *script, const char *name)
{
	return hash_search(script->databases, &(TableName){name, ""}, HASH_FIND,
					   NULL);
}

bool
schema_script_is_empty(const SchemaScript *script)
{
	return hash_get_num_entries(script->databases) == 0;
}

bool
schema_script_has_database(const SchemaScript *script, const char *database)
{
	return find_database(script, database) != NULL;
}

CharsetSpec
schema_script_database_charset(const SchemaScript *script, const char *database)
{
	const ScriptDatabase *found = find_database(script, database);

	return found ? found->charset : (CharsetSpec){NULL, NULL};
}
