/*
 * expression.c
 *		The expressions of generated columns.
 *
 * An expression in the log is as its author typed it, and DDL must be followed
 * whatever it holds.  So it is kept as text in one spelling, whatever the
 * sql_mode and the character set were: in UTF-8, without comments, with
 * backticks around names and single quotes around strings.  That text is only
 * searched for words.  The parser of expressions is in parse_term.c.
 */
#include "schema/expression.h"

#include <string.h>

#include "schema/charsets.h"
#include "schema/parser.h"

/* No server accepts these in a generated column.  We would never send them. */
#define FORBIDDEN_TOKENS "SELECT|TABLE|VALUES|WITH|INTO|;|@"

#define ZONED_FUNCTIONS "FROM_UNIXTIME|UNIX_TIMESTAMP"

/* Only MariaDB allows these, and only in a virtual column. */
#define VOLATILE_FUNCTIONS                                                     \
	"NOW|SYSDATE|CURDATE|CURTIME|CURRENT_TIMESTAMP|CURRENT_DATE|CURRENT_TIME|" \
	"LOCALTIME|LOCALTIMESTAMP|UTC_TIMESTAMP|UTC_DATE|UTC_TIME|RAND|UUID|"      \
	"UUID_SHORT|SYS_GUID|USER|CURRENT_USER|CONNECTION_ID|@"

static char *
append_quoted(char *out, const char *text, size_t length, char quote)
{
	*out++ = quote;
	for (size_t i = 0; i < length; i++)
	{
		if (text[i] == quote || (text[i] == '\\' && quote == '\''))
			*out++ = text[i];
		*out++ = text[i];
	}
	*out++ = quote;
	return out;
}

/*
 * Only the ASCII of a string is kept, with "?" for the rest.  The catalog does
 * the same to some characters, so any "?" makes the expression inexact.
 */
static char *
append_string(Parser *parser, char *out, bool *exact)
{
	char *text =
		arena_alloc(parser->context->arena, parser->lexer.token.length + 1);
	size_t length = lexer_decode(&parser->lexer, text);

	for (size_t i = 0; i < length; i++)
		if (text[i] == '\0' || (text[i] & 0x80))
			text[i] = '?';
	*exact &= memchr(text, '?', length) == NULL;
	lexer_advance(&parser->lexer);
	return append_quoted(out, text, length, '\'');
}

/* Copies the current token, in our spelling, and moves on. */
static char *
append_token(Parser *parser, char *out, bool *exact)
{
	Token token = parser->lexer.token;
	const char *name;

	*exact &= !parser_at(parser, FORBIDDEN_TOKENS) &&
			  !(token.start[0] == '|' &&
				(parser->context->sql_mode & SQL_MODE_PIPES_AS_CONCAT));
	if (token.kind == TOKEN_STRING)
		return append_string(parser, out, exact);
	if (token.kind != TOKEN_WORD && token.kind != TOKEN_QUOTED_NAME)
	{
		lexer_advance(&parser->lexer);
		return (char *) memcpy(out, token.start, token.length) + token.length;
	}
	name = parse_name(parser);
	return token.kind == TOKEN_WORD
			   ? stpcpy(out, name)
			   : append_quoted(out, name, strlen(name), '`');
}

void
keep_expression(Parser *parser, TableColumn *column)
{
	Parser scan = *parser;
	const char *previous_end = scan.lexer.token.start;
	bool exact = !(parser->context->sql_mode & SQL_MODE_ORACLE);
	const char *end;
	char *text;
	char *out;

	parser_skip(parser);
	if (parser->failed)
		return;

	/* In UTF-8, a byte of a name becomes at most three. */
	end = parser_at_kind(parser, TOKEN_END) ? parser->lexer.end
											: parser->lexer.token.start;
	out = text =
		arena_alloc(parser->context->arena, 3 * (end - previous_end) + 1);
	while (!parser_at_kind(&scan, TOKEN_END) && scan.lexer.token.start < end)
	{
		if (scan.lexer.token.start != previous_end)
			*out++ = ' ';
		previous_end = scan.lexer.token.start + scan.lexer.token.length;
		out = append_token(&scan, out, &exact);
	}
	column->expression = scan.failed ? NULL : text;
	column->expression_exact = exact && !scan.failed;
}

void
keep_excerpt(Parser *parser, Excerpt excerpt, const char *start)
{
	DdlStatement *statement = parser->statement;
	Arena arena = parser->context->arena;
	size_t length = parser->lexer.token.start - start;

	if (!parser->from_show_create || parser->failed || excerpt.name == NULL)
		return;
	while (length > 0 &&
		   (start[length - 1] == ' ' || start[length - 1] == '\n'))
		length--;
	excerpt.text = (Bytes){arena_copy(arena, start, length), length};
	parser->excerpts = arena_extend(arena, parser->excerpts,
									statement->nexcerpts, sizeof(Excerpt));
	parser->excerpts[statement->nexcerpts++] = excerpt;
	statement->excerpts = parser->excerpts;
}

/* Starts a parser on a column's expression. */
static Parser
scan_expression(const TableColumn *column)
{
	static const DdlContext context = {.client_charset = "utf8mb4"};
	Parser parser = {.context = &context};

	lexer_start(&parser.lexer, &context, column->expression,
				strlen(column->expression));
	return parser;
}

/* With "for_value", a use that only tests for NULL does not count. */
static bool
uses_column(const TableColumn *column, const char *name, bool for_value)
{
	Parser parser;

	if (!column->generated || column->hidden || name_equal(column->name, name))
		return false;
	if (column->expression == NULL)
		return true;
	parser = scan_expression(column);
	while (!parser_at_kind(&parser, TOKEN_END))
	{
		bool tested = parser_take(&parser, "ISNULL (");
		bool named = parser_at_name(&parser, name);

		lexer_advance(&parser.lexer);
		tested = (tested && parser_at(&parser, ")")) ||
				 parser_at(&parser, "IS NULL") ||
				 parser_at(&parser, "IS NOT NULL");
		if (named && !parser_at(&parser, "(") && !(for_value && tested))
			return true;
	}
	return false;
}

bool
expression_may_use(const TableColumn *column, const char *name)
{
	return uses_column(column, name, false);
}

bool
expression_has_word(const TableColumn *column, const char *words)
{
	if (column->expression == NULL)
		return false;
	for (Parser parser = scan_expression(column);
		 !parser_at_kind(&parser, TOKEN_END); lexer_advance(&parser.lexer))
		if (parser_at(&parser, words))
			return true;
	return false;
}

bool
column_is_virtual(const TableColumn *column)
{
	return column->generated && !column->stored && !column->hidden;
}

bool
column_is_volatile(const TableColumn *column)
{
	return column_is_virtual(column) &&
		   expression_has_word(column, VOLATILE_FUNCTIONS);
}

bool
column_is_logged_unreliably(const TableDef *table, int index, bool mariadb)
{
	const TableColumn *column = &table->columns[index];

	if (!column_is_virtual(column) || (mariadb && column_is_volatile(column)))
		return false;
	if (column->type == COLUMN_TIMESTAMP ||
		expression_has_word(column, ZONED_FUNCTIONS))
		return true;
	for (int i = 0; i < table->ncolumns; i++)
	{
		const TableColumn *base = &table->columns[i];

		if ((base->type == COLUMN_TIMESTAMP &&
			 uses_column(column, base->name, true)) ||
			((base->recomputed || (mariadb && base->auto_increment)) &&
			 uses_column(column, base->name, false)))
			return true;
	}
	return false;
}

void
expression_forget_name(TableColumn *column, const char *name)
{
	if (!expression_may_use(column, name))
		return;
	column->expression = NULL;
	column->expression_exact = false;
}

bool
table_lacks_expressions(const TableDef *table)
{
	for (int i = 0; i < table->ncolumns; i++)
		if (column_is_virtual(&table->columns[i]) &&
			table->columns[i].expression == NULL)
			return true;
	return false;
}
