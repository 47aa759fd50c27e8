/*
 * parse_alter.c
 *		ALTER TABLE.
 */
#include "schema/parser.h"

void
parse_lock_wait(Parser *parser)
{
	if (parser_take(parser, "WAIT"))
		parser_skip(parser);
	else
		parser_take(parser, "NOWAIT");
}

/* A clause of the form "[IF EXISTS] name". */
static AlterClause *
parse_named_clause(Parser *parser, ClauseKind kind)
{
	AlterClause *clause = parser_add_clause(parser, kind);

	clause->conditional = parser_take(parser, "IF EXISTS");
	clause->name = parse_column_name(parser);
	return clause;
}

static void
replace_rows(Parser *parser, const char *reason)
{
	parser_add_clause(parser, CLAUSE_REPLACE_ROWS)->name = reason;
}

static void
parse_add(Parser *parser)
{
	AlterClause clause = {.kind = CLAUSE_ADD_COLUMN};

	if (parser_take(parser, "SYSTEM VERSIONING"))
	{
		parser_add_clause(parser, CLAUSE_ADD_VERSIONING);
		return;
	}
	if (!parser_take(parser, "COLUMN") && parse_constraint(parser))
		return;
	clause.conditional = parser_take(parser, "IF NOT EXISTS");
	if (parser_at(parser, "("))
		parse_elements(parser, clause.conditional);
	else
		parse_column(parser, clause, parse_column_name(parser));
}

static void
parse_change(Parser *parser, bool renames)
{
	AlterClause clause = {.kind = CLAUSE_CHANGE_COLUMN};

	parser_take(parser, "COLUMN");
	clause.conditional = parser_take(parser, "IF EXISTS");
	clause.name = parse_column_name(parser);
	parse_column(parser, clause,
				 renames ? parse_column_name(parser) : clause.name);
}

static void
parse_drop(Parser *parser)
{
	if (parser_take(parser, "PRIMARY KEY") ||
		parser_take(parser, "CONSTRAINT PRIMARY KEY"))
		parser_add_clause(parser, CLAUSE_DROP_KEY)->name = "PRIMARY";
	else if (parser_take(parser, "KEY|INDEX"))
		parse_named_clause(parser, CLAUSE_DROP_KEY);
	else if (parser_take(parser, "FOREIGN KEY"))
		parse_named_clause(parser, CLAUSE_DROP_FOREIGN_KEY);
	else if (parser_take(parser, "CONSTRAINT"))
		parse_named_clause(parser, CLAUSE_DROP_CONSTRAINT);
	else if (parser_take(parser, "SYSTEM VERSIONING"))
		parser_add_clause(parser, CLAUSE_DROP_VERSIONING);
	else if (parser_take(parser, "CHECK") ||
			 parser_take(parser, "PERIOD FOR") ||
			 parser_take(parser, "PERIOD IF EXISTS FOR"))
		parse_name(parser);
	else
	{
		parser_take(parser, "COLUMN");
		parse_named_clause(parser, CLAUSE_DROP_COLUMN);
		parser_take(parser, "RESTRICT|CASCADE");
	}
}

/* The clause that itself begins with ALTER. */
static void
parse_inner_alter(Parser *parser)
{
	AlterClause clause = {.kind = CLAUSE_SET_DEFAULT};
	bool of_column = !parser_take(parser, "INDEX|KEY|CHECK|CONSTRAINT");

	parser_take(parser, "COLUMN");
	clause.conditional = parser_take(parser, "IF EXISTS");
	clause.name = parse_column_name(parser);
	if (!of_column)
	{
		parser_take(parser, "NOT");
		parser_need(parser, "VISIBLE|INVISIBLE|ENFORCED|IGNORED");
	}
	else if (!parser_take(parser, "SET VISIBLE|INVISIBLE"))
	{
		if (parser_take(parser, "SET DEFAULT"))
			clause.default_value = parse_default(parser);
		else
			parser_need(parser, "DROP DEFAULT");
		*parser_add_clause(parser, clause.kind) = clause;
	}
}

static void
parse_rename(Parser *parser)
{
	bool of_column = parser_at(parser, "COLUMN");

	if (parser_take(parser, "COLUMN|INDEX|KEY"))
	{
		AlterClause *clause = parse_named_clause(
			parser, of_column ? CLAUSE_RENAME_COLUMN : CLAUSE_RENAME_KEY);

		parser_need(parser, "TO");
		clause->new_name = parse_name(parser);
	}
	else
	{
		TableName name;

		parser_take(parser, "TO|AS|=");
		name = parse_table_name(parser, parser->context->database);
		if (!parser->failed)
			parser->statement->new_name = name;
	}
}

static void
parse_conversion(Parser *parser)
{
	CharsetSpec charset = {0};

	while (parse_charset_option(parser, &charset))
		;
	parser_add_clause(parser, CLAUSE_CONVERT_CHARSET)->charset = charset;
}

static void
parse_partner(Parser *parser, PartnerEffect effect, const char *phrase)
{
	if (effect != PARTNER_DROPPED)
		parse_name(parser);
	parser_need(parser, phrase);
	parse_named_table(parser);
	if (!parser->failed)
		parser->statement->partner = effect;
	replace_rows(parser, "a partition traded rows with another table");
}

/* The server silently deletes rows that are in none of the new lists. */
static void
parse_reorganization(Parser *parser)
{
	for (Parser scan = *parser; !parser_at_end(&scan);
		 lexer_advance(&scan.lexer))
		if (parser_at(&scan, "VALUES IN"))
		{
			replace_rows(parser, "list partitions were reorganized");
			return;
		}
}

/* No other clause can follow one of these. */
static bool
parse_last_clause(Parser *parser)
{
	parser->statement->discards_tablespace |=
		parser_at(parser, "DISCARD TABLESPACE|PARTITION");
	if (parser_take(parser, "DROP|TRUNCATE PARTITION"))
		replace_rows(parser, "a partition was dropped or truncated");
	else if (parser_take(parser, "DISCARD|IMPORT TABLESPACE|PARTITION"))
		replace_rows(parser, "a tablespace was discarded or imported");
	else if (parser_take(parser, "EXCHANGE PARTITION"))
		parse_partner(parser, PARTNER_EXCHANGED, "WITH TABLE");
	else if (parser_take(parser, "CONVERT PARTITION"))
		parse_partner(parser, PARTNER_CREATED, "TO TABLE");
	else if (parser_at(parser, "CONVERT TABLE"))
		parse_partner(parser, PARTNER_DROPPED, "CONVERT TABLE");
	else if (parser_take(parser, "REORGANIZE PARTITION"))
		parse_reorganization(parser);
	else if (!parser_take(parser, "ADD|COALESCE|REBUILD|ANALYZE|CHECK|"
								  "OPTIMIZE|REPAIR PARTITION") &&
			 !parser_take(parser, "PARTITION BY") &&
			 !parser_take(parser, "REMOVE|UPGRADE PARTITIONING") &&
			 !parser_take(parser, "SECONDARY_LOAD|SECONDARY_UNLOAD"))
		return false;
	parser_skip_rest(parser);
	return true;
}

static void
skip_ordering(Parser *parser)
{
	do
	{
		parse_column_name(parser);
		parser_take(parser, "ASC|DESC");
	} while (parser_take(parser, ","));
}

static bool
parse_clause(Parser *parser)
{
	if (parse_last_clause(parser))
		return true;
	if (parser_take(parser, "ADD"))
		parse_add(parser);
	else if (parser_take(parser, "CHANGE"))
		parse_change(parser, true);
	else if (parser_take(parser, "MODIFY"))
		parse_change(parser, false);
	else if (parser_take(parser, "DROP"))
		parse_drop(parser);
	else if (parser_take(parser, "ALTER"))
		parse_inner_alter(parser);
	else if (parser_take(parser, "RENAME"))
		parse_rename(parser);
	else if (parser_take(parser, "CONVERT TO"))
		parse_conversion(parser);
	else if (parser_take(parser, "ORDER BY"))
		skip_ordering(parser);
	else
		return parser_take(parser, "FORCE") ||
			   parser_take(parser, "DISABLE|ENABLE KEYS") ||
			   parser_take(parser, "WITH|WITHOUT VALIDATION") ||
			   parse_table_option(parser);
	return true;
}

/* Finds a RENAME after a syntax error, so that we keep track of the table. */
static void
recover_new_name(Parser *parser, Lexer start)
{
	Failure unused;
	Parser scan = *parser;

	scan.lexer = start;
	scan.failure = &unused;
	scan.failed = false;
	while (!parser_at_end(&scan))
	{
		if (!parser_at(&scan, "RENAME COLUMN|INDEX|KEY") &&
			parser_take(&scan, "RENAME"))
			parse_rename(&scan);
		else
			lexer_advance(&scan.lexer);
	}
}

void
parse_alter_table(Parser *parser)
{
	Lexer start;

	parser->statement->kind = DDL_ALTER_TABLE;
	parser->statement->conditional = parser_take(parser, "IF EXISTS");
	parse_named_table(parser);
	parse_lock_wait(parser);
	start = parser->lexer;
	while (parse_clause(parser))
		parser_take(parser, ",");
	if (!parser_at_end(parser))
		parser_unexpected(parser);
	if (parser->failed && parser->failure->kind != FAILURE_LIMIT)
		recover_new_name(parser, start);
}
