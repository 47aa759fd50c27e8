/*
 * parse_literal.c
 *		Constants, defaults, comments and charset options.
 */
#include "schema/parser.h"

#include <string.h>

#include "schema/charsets.h"

#define NOW_WORDS "CURRENT_TIMESTAMP|NOW|LOCALTIME|LOCALTIMESTAMP"

static Bytes
take_token(Parser *parser, const char *prefix)
{
	char *out = arena_alloc(parser->context->arena,
							strlen(prefix) + parser->lexer.token.length + 1);
	size_t length =
		strlen(prefix) + lexer_decode(&parser->lexer, stpcpy(out, prefix));

	lexer_advance(&parser->lexer);
	return (Bytes){out, length};
}

/* Adjacent strings are concatenated. */
static Bytes
take_strings(Parser *parser)
{
	size_t room = 1;
	size_t length = 0;
	char *out;

	for (Lexer lexer = parser->lexer; lexer.token.kind == TOKEN_STRING;
		 lexer_advance(&lexer))
		room += lexer.token.length;
	out = arena_alloc(parser->context->arena, room);
	for (; parser_at_kind(parser, TOKEN_STRING); lexer_advance(&parser->lexer))
		length += lexer_decode(&parser->lexer, out + length);
	return (Bytes){out, length};
}

/* The charset of a prefix such as _latin1 or N, or NULL if there is none. */
static const char *
take_introducer(Parser *parser)
{
	const Token *token = &parser->lexer.token;
	const char *charset = NULL;

	if (parser_at(parser, "N"))
		charset = "utf8mb3";
	else if (token->kind == TOKEN_WORD && token->start[0] == '_')
		charset = charset_find(token->start + 1, token->length - 1);
	if (charset != NULL)
		lexer_advance(&parser->lexer);
	return charset;
}

static bool
take_string(Parser *parser, Literal *literal)
{
	const char *introducer = take_introducer(parser);

	literal->kind = LITERAL_STRING;
	literal->introduced = true;
	if (parser_at_kind(parser, TOKEN_HEX) || parser_at_kind(parser, TOKEN_BITS))
	{
		/* To MariaDB, x'41' is never a number, though 0x41 can be. */
		bool only_string = parser->context->mariadb &&
						   parser_at_kind(parser, TOKEN_HEX) &&
						   parser->lexer.token.start[0] != '0';

		if (introducer == NULL && !only_string)
			literal->kind = LITERAL_BITS;
		literal->charset = introducer ? introducer : "binary";
		literal->bytes = take_token(parser, "");
		return true;
	}
	if (!parser_at_kind(parser, TOKEN_STRING))
		return false;
	literal->introduced = introducer != NULL;
	literal->charset =
		introducer ? introducer : parser->context->client_charset;
	literal->bytes = take_strings(parser);
	return true;
}

static bool
take_number(Parser *parser, Literal *literal)
{
	bool negative = parser_take(parser, "-");

	literal->kind = LITERAL_NUMBER;
	if (!negative)
		parser_take(parser, "+");
	if (parser_at_kind(parser, TOKEN_NUMBER))
		literal->bytes = take_token(parser, negative ? "-" : "");
	else if (!negative && parser_take(parser, "TRUE"))
		literal->bytes = (Bytes){"1", 1};
	else if (parser_take(parser, "FALSE"))
		literal->bytes = (Bytes){"0", 1};
	else
		return false;
	return true;
}

static bool
take_now_precision(Parser *parser, Literal *literal)
{
	literal->kind = LITERAL_NOW;
	if (!parser_take(parser, "("))
		return true;
	if (parser_at_kind(parser, TOKEN_NUMBER))
		literal->scale = (uint8_t) parse_count(parser);
	return parser_take(parser, ")");
}

/* Even if this returns false, it may have consumed some tokens. */
static bool
take_constant(Parser *parser, Literal *literal)
{
	if (parser_take(parser, "NULL") || parser_take(parser, "\\ N"))
	{
		literal->kind = LITERAL_NULL;
		return true;
	}
	if (parser_take(parser, NOW_WORDS))
		return take_now_precision(parser, literal);
	if (parser_at(parser, "-|+|TRUE|FALSE") ||
		parser_at_kind(parser, TOKEN_NUMBER))
		return take_number(parser, literal);
	return take_string(parser, literal);
}

Literal
parse_literal(Parser *parser)
{
	Literal literal = {0};

	if (!take_string(parser, &literal))
	{
		parser_unexpected(parser);
		return (Literal){
			.kind = LITERAL_STRING, .bytes = {"", 0}, .charset = "binary"};
	}
	return literal;
}

static void
skip_case(Parser *parser)
{
	int depth = 0;

	do
	{
		depth += parser_at(parser, "CASE") - parser_at(parser, "END");
		parser_skip(parser);
	} while (depth > 0 && !parser->failed);
}

/* MariaDB allows a call, a column or a variable without parentheses. */
static void
skip_operand(Parser *parser)
{
	while (parser_take(parser, "-|+|@"))
		;
	if (parser_at(parser, "CASE"))
		skip_case(parser);
	else if (parser_at(parser, "("))
		parser_skip(parser);
	else
	{
		parser_take(parser, "NEXT|PREVIOUS VALUE FOR");
		do
			parser_skip(parser);
		while (parser_take(parser, "."));
		if (parser_at(parser, "(") || parser_at_kind(parser, TOKEN_STRING))
			parser_skip(parser);
	}
}

Literal
parse_default(Parser *parser)
{
	Lexer start = parser->lexer;
	Literal literal = {.parenthesized = parser_take(parser, "(")};

	literal.temporal = parser_take(parser, "DATE|TIME|TIMESTAMP");
	if (take_constant(parser, &literal) &&
		(!literal.parenthesized || parser_take(parser, ")")))
		return literal;
	if (!parser->failed)
	{
		parser->lexer = start;
		skip_operand(parser);
	}
	return (Literal){.kind = LITERAL_EXPRESSION};
}

/* NULL if it is empty or cannot be converted: no row depends on it. */
const char *
parse_comment(Parser *parser)
{
	Literal literal = parse_literal(parser);
	Bytes text;

	/* The servers convert it straight from the client's charset. */
	literal.introduced = true;
	if (!literal_text(parser->context, &literal, "utf8mb3", &text) ||
		text.data[0] == '\0')
		return NULL;
	return text.data;
}

/* Takes CHARACTER SET or COLLATE with its value, if one of them comes. */
bool
parse_charset_option(Parser *parser, CharsetSpec *charset)
{
	Parser lookahead;
	const char *name;

	if (parser_take(parser, "COLLATE"))
	{
		parser_take(parser, "=");
		charset->collation = collation_spelling(parser->context->arena,
												parse_lowercase_name(parser));
		return true;
	}
	if (!parser_take(parser, "CHARSET") &&
		!parser_take(parser, "CHARACTER|CHAR SET"))
		return false;
	parser_take(parser, "=");
	if (parser_take(parser, "DEFAULT"))
		return true;
	lookahead = *parser;
	name = parse_lowercase_name(&lookahead);
	charset->charset = charset_find(name, strlen(name));
	if (charset->charset == NULL)
		parser_fail(parser, FAILURE_UNSUPPORTED, "unknown character set");
	parser_skip(parser);
	return true;
}
