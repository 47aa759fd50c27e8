/*
 * parse_table.c
 *		CREATE TABLE, and the table options that ALTER TABLE shares with it.
 */
#include "schema/parser.h"

#include <string.h>

/* Options that take a value and have no bearing on a TableDef. */
#define IGNORED_OPTIONS                                                        \
	"AUTO_INCREMENT|ROW_FORMAT|AUTOEXTEND_SIZE|AVG_ROW_LENGTH|CHECKSUM|"       \
	"COMPRESSION|CONNECTION|DELAY_KEY_WRITE|ENCRYPTION|ENGINE_ATTRIBUTE|"      \
	"INSERT_METHOD|KEY_BLOCK_SIZE|MAX_ROWS|MIN_ROWS|PACK_KEYS|PAGE_CHECKSUM|"  \
	"PASSWORD|SECONDARY_ENGINE|SECONDARY_ENGINE_ATTRIBUTE|STATS_AUTO_RECALC|"  \
	"STATS_PERSISTENT|STATS_SAMPLE_PAGES|STORAGE|TABLESPACE|TABLE_CHECKSUM|"   \
	"TRANSACTIONAL|UNION|ALGORITHM|LOCK"

#define QUERY_WORDS "SELECT|WITH|VALUES|TABLE|AS|IGNORE|REPLACE"

/* MariaDB's engines define options of their own, as name = value. */
bool
parse_engine_option(Parser *parser)
{
	Parser lookahead = *parser;

	if (!parser->context->mariadb ||
		(!parser_at_kind(parser, TOKEN_WORD) &&
		 !parser_at_kind(parser, TOKEN_QUOTED_NAME)))
		return false;
	lexer_advance(&lookahead.lexer);
	if (!parser_take(&lookahead, "="))
		return false;
	parser->lexer = lookahead.lexer;
	parser_skip(parser);
	return true;
}

/* CHARSET and COLLATE make one clause, wherever they stand. */
static bool
parse_default_charset(Parser *parser)
{
	CharsetSpec given = {0};
	AlterClause *clause = NULL;

	if (parser_at(parser, "DEFAULT CHARSET|CHARACTER|CHAR|COLLATE"))
		parser_skip(parser);
	if (!parse_charset_option(parser, &given))
		return false;
	for (int i = parser->statement->nclauses - 1; i >= 0 && !clause; i--)
		if (parser->clauses[i].kind == CLAUSE_DEFAULT_CHARSET)
			clause = &parser->clauses[i];
	if (clause == NULL)
		clause = parser_add_clause(parser, CLAUSE_DEFAULT_CHARSET);
	/* Before MySQL 8.0, a charset undoes a collation that came before it. */
	if (given.charset && parser->context->version < 80000)
		clause->charset.collation = NULL;
	if (given.charset)
		clause->charset.charset = given.charset;
	if (given.collation)
		clause->charset.collation = given.collation;
	return true;
}

static const char *
parse_engine(Parser *parser)
{
	const char *name = parse_lowercase_name(parser);

	if (strcmp(name, "heap") == 0)
		return "memory";
	if (strcmp(name, "merge") == 0)
		return "mrg_myisam";
	if (strcmp(name, "innobase") == 0)
		return "innodb";
	return name;
}

bool
parse_table_option(Parser *parser)
{
	if (parser_take(parser, "ENGINE"))
	{
		parser_take(parser, "=");
		parser_add_clause(parser, CLAUSE_ENGINE)->name = parse_engine(parser);
	}
	else if (parser_take(parser, "COMMENT"))
	{
		parser_take(parser, "=");
		parser_add_clause(parser, CLAUSE_COMMENT)->name = parse_comment(parser);
	}
	else if (parser_take(parser, "WITH SYSTEM VERSIONING"))
		parser_add_clause(parser, CLAUSE_ADD_VERSIONING);
	else if (parser_take(parser, IGNORED_OPTIONS) ||
			 parser_take(parser, "DATA|INDEX DIRECTORY"))
	{
		parser_take(parser, "=");
		parser_skip(parser);
	}
	else if (parser_take(parser, "SEQUENCE"))
	{
		parser_take(parser, "=");
		if (parser_at(parser, "1") &&
			parser->statement->kind == DDL_CREATE_TABLE)
			parser->statement->kind = DDL_CREATE_SEQUENCE;
		parser_skip(parser);
	}
	else
		return parser_take(parser, "START TRANSACTION") ||
			   parse_default_charset(parser) || parse_engine_option(parser);
	return true;
}

/* Columns and constraints, in parentheses. */
void
parse_elements(Parser *parser, bool conditional)
{
	AlterClause clause = {.kind = CLAUSE_ADD_COLUMN,
						  .conditional = conditional};

	parser_need(parser, "(");
	do
	{
		if (!parse_constraint(parser))
			parse_column(parser, clause, parse_column_name(parser));
	} while (parser_take(parser, ","));
	parser_need(parser, ")");
}

static bool
at_query(const Parser *parser)
{
	return parser_at(parser, QUERY_WORDS) ||
		   parser_at(parser, "( SELECT|WITH|VALUES|TABLE|(");
}

static void
skip_partitioning(Parser *parser)
{
	while (!parser_at_end(parser) && !at_query(parser))
	{
		/* What follows these may open with two parentheses, as a query may. */
		parser_take(parser, "HASH|RANGE|LIST");
		parser_skip(parser);
	}
}

void
parse_create_table(Parser *parser)
{
	DdlStatement *statement = parser->statement;

	statement->kind = DDL_CREATE_TABLE;
	statement->conditional = parser_take(parser, "IF NOT EXISTS");
	parse_named_table(parser);
	if (parser_take(parser, "LIKE") || parser_take(parser, "( LIKE"))
	{
		statement->kind = DDL_CREATE_LIKE;
		parse_named_table(parser);
		parser_take(parser, ")");
		return;
	}

	if (parser_at(parser, "(") && !at_query(parser))
		parse_elements(parser, false);
	while (parse_table_option(parser))
		parser_take(parser, ",");
	if (parser_take(parser, "PARTITION BY"))
		skip_partitioning(parser);
	if (at_query(parser))
	{
		statement->kind = DDL_CREATE_SELECT;
		parser_skip_rest(parser);
	}
}
