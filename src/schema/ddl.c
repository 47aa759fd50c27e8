/*
 * ddl.c
 *		Tells statements apart by their first words, and parses the short ones.
 */
#include "schema/ddl.h"

#include <string.h>

#include "schema/parser.h"
#include "schema/unicode.h"

/* Statements that change no rows.  Any unknown verb counts as a write. */
#define HARMLESS_VERBS                                                         \
	"GRANT|REVOKE|FLUSH|ANALYZE|OPTIMIZE|REPAIR|CHECK|INSTALL|UNINSTALL|"      \
	"BEGIN|START|COMMIT|ROLLBACK|SAVEPOINT|RELEASE|XA|LOCK|UNLOCK|USE|"        \
	"RENAME"

static void
parse_database_options(Parser *parser)
{
	while (!parser_at_end(parser))
		if (!parse_charset_option(parser, &parser->statement->charset))
			parser_skip(parser);
}

/* ALTER DATABASE may leave the name out, and a name may look like an option. */
static bool
at_database_option(const Parser *parser)
{
	if (parser_at(parser, "CHARSET|ENCRYPTION|COMMENT"))
		return !parser_at(parser, "CHARSET|ENCRYPTION|COMMENT "
								  "DEFAULT|CHARACTER|CHAR|CHARSET|COLLATE");
	return parser_at(parser, "DEFAULT|CHARACTER|CHAR|COLLATE|READ");
}

static void
parse_database(Parser *parser, DdlKind kind)
{
	DdlStatement *statement = parser->statement;
	bool unnamed = kind == DDL_ALTER_DATABASE && at_database_option(parser);

	statement->kind = kind;
	statement->conditional = parser_take(parser, "IF EXISTS") ||
							 parser_take(parser, "IF NOT EXISTS");
	statement->database =
		unnamed ? parser->context->database : parse_database_name(parser);
	parse_database_options(parser);
}

static void
parse_create_index(Parser *parser, KeyKind kind)
{
	DdlStatement *statement = parser->statement;
	bool conditional;
	KeySpec key = {.kind = kind};

	statement->kind = DDL_ALTER_TABLE;
	parser_need(parser, "INDEX");
	conditional = parser_take(parser, "IF NOT EXISTS");
	key.name = parse_name(parser);
	parse_index_type(parser);
	parser_need(parser, "ON");
	parse_named_table(parser);
	parse_key_body(parser, &key);
	parser_skip_rest(parser);

	if (statement->or_replace)
	{
		AlterClause *drop = parser_add_clause(parser, CLAUSE_DROP_KEY);

		drop->name = key.name;
		drop->conditional = true;
		statement->or_replace = false;
	}
	parser_add_key(parser, &key, conditional);
}

static void
parse_drop_index(Parser *parser)
{
	AlterClause *clause = parser_add_clause(parser, CLAUSE_DROP_KEY);

	parser->statement->kind = DDL_ALTER_TABLE;
	clause->conditional = parser_take(parser, "IF EXISTS");
	clause->name = parse_name(parser);
	parser_need(parser, "ON");
	parse_named_table(parser);
	parser_skip_rest(parser);
}

static void
parse_create(Parser *parser)
{
	DdlStatement *statement = parser->statement;

	statement->or_replace = parser_take(parser, "OR REPLACE");
	statement->temporary = parser_take(parser, "TEMPORARY");
	if (parser_take(parser, "TABLE"))
		parse_create_table(parser);
	else if (parser_take(parser, "DATABASE|SCHEMA"))
		parse_database(parser, DDL_CREATE_DATABASE);
	else if (parser_take(parser, "SEQUENCE"))
	{
		statement->kind = DDL_CREATE_SEQUENCE;
		statement->conditional = parser_take(parser, "IF NOT EXISTS");
		parse_named_table(parser);
		parser_skip_rest(parser);
	}
	else if (parser_take(parser, "UNIQUE"))
		parse_create_index(parser, KEY_UNIQUE);
	else if (parser_take(parser, "FULLTEXT"))
		parse_create_index(parser, KEY_FULLTEXT);
	else if (!parser_at(parser, "SPATIAL REFERENCE") &&
			 parser_take(parser, "SPATIAL"))
		parse_create_index(parser, KEY_SPATIAL);
	else if (parser_take(parser, "VECTOR") || parser_at(parser, "INDEX"))
		parse_create_index(parser, KEY_PLAIN);
}

static void
parse_alter(Parser *parser)
{
	parser_take(parser, "ONLINE");
	parser->statement->ignore = parser_take(parser, "IGNORE");
	parser_take(parser, "ONLINE");
	if (parser_take(parser, "TABLE"))
		parse_alter_table(parser);
	else if (parser_take(parser, "DATABASE|SCHEMA"))
		parse_database(parser, DDL_ALTER_DATABASE);
}

static void
parse_drop(Parser *parser)
{
	DdlStatement *statement = parser->statement;

	statement->temporary = parser_take(parser, "TEMPORARY");

	/* MariaDB logs this also for the name of a table, which it leaves alone. */
	if (parser_at(parser, "SEQUENCE IF EXISTS"))
		return;
	if (parser_take(parser, "TABLE|TABLES|SEQUENCE"))
	{
		statement->kind = DDL_DROP_TABLES;
		statement->conditional = parser_take(parser, "IF EXISTS");
		do
			parse_named_table(parser);
		while (parser_take(parser, ","));
		parse_lock_wait(parser);
		parser_take(parser, "RESTRICT|CASCADE");
	}
	else if (parser_take(parser, "DATABASE|SCHEMA"))
		parse_database(parser, DDL_DROP_DATABASE);
	else if (parser_take(parser, "INDEX"))
		parse_drop_index(parser);
}

static void
parse_rename_tables(Parser *parser)
{
	DdlStatement *statement = parser->statement;

	statement->kind = DDL_RENAME_TABLES;
	statement->conditional = parser_take(parser, "IF EXISTS");
	do
	{
		parse_named_table(parser);
		parse_lock_wait(parser);
		parser_need(parser, "TO");
		parse_named_table(parser);
	} while (parser_take(parser, ","));
}

static void
parse_truncate(Parser *parser)
{
	parser->statement->kind = DDL_TRUNCATE;
	parser_take(parser, "TABLE");
	parse_named_table(parser);
	parse_lock_wait(parser);
	parser_take(parser, "DROP|REUSE STORAGE");
}

static void
parse_repair(Parser *parser)
{
	parser->statement->kind = DDL_REPAIR;
	do
		parse_named_table(parser);
	while (parser_take(parser, ","));
	parser_skip_rest(parser);
}

/* Passes MariaDB's SET STATEMENT ... FOR; true if it sets sql_mode. */
static bool
skip_settings(Parser *parser)
{
	bool sets_mode = false;

	while (parser_take(parser, "SET STATEMENT"))
		while (!parser_at_end(parser) && !parser_take(parser, "FOR"))
		{
			sets_mode |= parser_at(parser, "SQL_MODE");
			lexer_advance(&parser->lexer);
		}
	return sets_mode;
}

/*
 * Amazon RDS and pt-table-checksum keep tables of their own, and always log
 * their writes as statements.  We take those to have no triggers.
 */
static bool
is_housekeeping(const Parser *parser)
{
	Parser lookahead = *parser;
	TableName name;

	if (!parser_take(&lookahead, "INSERT|REPLACE INTO") &&
		!parser_take(&lookahead, "DELETE FROM") &&
		!parser_take(&lookahead, "UPDATE"))
		return false;
	name = parse_table_name(&lookahead, parser->context->database);

	/* Anything else could bring in a second table to be written. */
	if (!parser_at_end(&lookahead) &&
		!parser_at(&lookahead, "(|SET|VALUES|SELECT|WHERE"))
		return false;
	return (strcmp(name.database, "mysql") == 0 &&
			strncmp(name.table, "rds_", 4) == 0) ||
		   (strcmp(name.database, "percona") == 0 &&
			strcmp(name.table, "checksums") == 0);
}

/*
 * After a restart, MySQL 5.7 logs that a MEMORY table is empty as a bare
 * DELETE.  A client's DELETE, which might fire triggers, lists its databases.
 */
static bool
empties_memory_table(const Parser *parser)
{
	Parser lookahead = *parser;

	if (!parser->context->made_by_server ||
		!parser_take(&lookahead, "DELETE FROM"))
		return false;
	parse_table_name(&lookahead, parser->context->database);
	return !lookahead.failed && parser_at_end(&lookahead);
}

static bool
may_change_rows(const Parser *parser)
{
	if (parser_at(parser, "BEGIN NOT ATOMIC") ||
		parser_at(parser, "ANALYZE FORMAT|UPDATE|DELETE|INSERT|REPLACE"))
		return true;
	return !parser_at_end(parser) && !parser_at(parser, HARMLESS_VERBS) &&
		   !parser_at(parser, "SET PASSWORD|DEFAULT|ROLE") &&
		   !is_housekeeping(parser);
}

static void
parse_statement(Parser *parser)
{
	if (parser_take(parser, "CREATE"))
		parse_create(parser);
	else if (parser_take(parser, "ALTER"))
		parse_alter(parser);
	else if (parser_take(parser, "DROP"))
		parse_drop(parser);
	else if (parser_take(parser, "RENAME TABLE|TABLES"))
		parse_rename_tables(parser);
	else if (parser_take(parser, "TRUNCATE") ||
			 (empties_memory_table(parser) &&
			  parser_take(parser, "DELETE FROM")))
		parse_truncate(parser);
	else if (parser_take(parser, "REPAIR TABLE|TABLES"))
		parse_repair(parser);
	else if (may_change_rows(parser))
		parser->statement->kind = DDL_WRITE;
}

bool
statement_updates_table(const char *text, const char *table)
{
	static const DdlContext context = {.client_charset = "utf8mb4"};
	Parser parser = {.context = &context};

	lexer_start(&parser.lexer, &context, text, strlen(text));
	if (!parser_take(&parser, "INSERT|UPDATE"))
		return false;
	while (!parser_at_end(&parser) &&
		   !parser_at(&parser, "SET|VALUES|VALUE|SELECT|("))
	{
		if (parser_at_name(&parser, table))
			return true;
		lexer_advance(&parser.lexer);
	}
	return false;
}

static bool
contains(const char *text, size_t length, const char *part)
{
	for (size_t i = 0; i + strlen(part) <= length; i++)
		if (memcmp(text + i, part, strlen(part)) == 0)
			return true;
	return false;
}

/*
 * For CREATE TABLE ... SELECT, the log has a statement that the server printed
 * as the catalog does, in UTF-8 whatever the client's charset.  It is told by
 * its layout.  A dump has the same layout, but always with both options.
 */
static bool
is_printed_by_server(const char *text, size_t length)
{
	const char *newline = memchr(text, '\n', length);
	const char *end = text + length;

	if (newline == NULL || newline - text < 16 || end - newline < 4 ||
		memcmp(text, "CREATE ", 7) != 0 ||
		(memcmp(newline - 3, "` (\n  `", 7) != 0 &&
		 memcmp(newline - 3, "\" (\n  \"", 7) != 0))
		return false;
	for (const char *at = text; at < end;)
		if (unicode_read(&at, end) == UNICODE_INVALID)
			return false;
	return contains(text, length, " START TRANSACTION") ||
		   !contains(text, length, "\n) ENGINE=") ||
		   !contains(text, length, " DEFAULT CHARSET=");
}

static void
complete_context(DdlContext *context, const char *text, size_t length)
{
	context->database = arena_strdup(
		context->arena, context->database ? context->database : "");
	if (context->from_catalog && context->time_zone == NULL)
		context->time_zone = "+00:00";
	if (is_printed_by_server(text, length))
	{
		context->from_catalog = true;
		context->client_charset = context->connection_charset = NULL;
	}
	if (context->client_charset == NULL)
		context->client_charset = "utf8mb4";

	/* The servers print backslashes doubled in any mode. */
	if (context->from_catalog)
		context->sql_mode &= ~SQL_MODE_NO_BACKSLASH_ESCAPES;
}

bool
ddl_parse(const DdlContext *context, const char *text, size_t length,
		  DdlStatement *statement, Failure *failure)
{
	DdlContext *own = &statement->context;
	Parser parser = {.context = own,
					 .statement = statement,
					 .failure = failure,
					 .from_show_create = context->from_catalog};
	bool sets_mode;

	*statement = (DdlStatement){.context = *context};
	complete_context(own, text, length);
	lexer_start(&parser.lexer, own, text, length);
	sets_mode = skip_settings(&parser);
	parse_statement(&parser);
	if (statement->kind == DDL_NONE || statement->kind == DDL_WRITE)
		return true;

	/* The log has the mode that was set, not the one that the text was in. */
	if (sets_mode && memchr(text, '\\', length) != NULL)
		parser_fail(
			&parser, FAILURE_UNSUPPORTED,
			"backslash of unknown meaning under SET STATEMENT sql_mode");
	while (parser_take(&parser, ";"))
		;
	if (!parser_at_kind(&parser, TOKEN_END))
		parser_unexpected(&parser);
	if (parser.failed)
		statement->nclauses = 0;
	return !parser.failed;
}
