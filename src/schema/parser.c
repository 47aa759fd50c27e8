/*
 * parser.c
 *		The DDL parser's small steps: phrases, names and failures.
 */
#include "schema/parser.h"

#include <stdio.h>
#include <string.h>

#include "schema/charsets.h"
#include "schema/unicode.h"

#define QUOTED_BYTES 40

/* Not strncasecmp(), for which "i" is not "I" in a Turkish locale. */
static bool
token_is(const Token *token, const char *word, size_t length)
{
	if (token->length != length)
		return false;
	for (size_t i = 0; i < length; i++)
	{
		char c = token->start[i];

		if ((c >= 'a' && c <= 'z' ? c - 'a' + 'A' : c) != word[i])
			return false;
	}
	return true;
}

/* Whether the token is one of the choices; moves on to the phrase's next. */
static bool
match_choices(const Token *token, const char **phrase)
{
	bool found = false;
	char separator;

	do
	{
		size_t length = strcspn(*phrase, " |");

		found = found || token_is(token, *phrase, length);
		separator = (*phrase)[length];
		*phrase += length + (separator != '\0');
	} while (separator == '|');
	return found;
}

static bool
match_phrase(Lexer *lexer, const char *phrase)
{
	while (*phrase != '\0')
	{
		if (!match_choices(&lexer->token, &phrase))
			return false;
		lexer_advance(lexer);
	}
	return true;
}

bool
parser_at(const Parser *parser, const char *phrase)
{
	Lexer lexer = parser->lexer;

	return match_phrase(&lexer, phrase);
}

bool
parser_take(Parser *parser, const char *phrase)
{
	Lexer lexer = parser->lexer;

	if (!match_phrase(&lexer, phrase))
		return false;
	parser->lexer = lexer;
	return true;
}

void
parser_need(Parser *parser, const char *phrase)
{
	if (!parser_take(parser, phrase))
		parser_unexpected(parser);
}

bool
parser_at_kind(const Parser *parser, TokenKind kind)
{
	return parser->lexer.token.kind == kind;
}

bool
parser_at_name(const Parser *parser, const char *name)
{
	const Token *token = &parser->lexer.token;
	char decoded[DDL_MAX_NAME_BYTES * 3 + 1];

	if ((token->kind != TOKEN_WORD && token->kind != TOKEN_QUOTED_NAME) ||
		token->length >= sizeof(decoded))
		return false;
	decoded[lexer_decode(&parser->lexer, decoded)] = '\0';
	return name_equal(decoded, name);
}

bool
parser_at_end(const Parser *parser)
{
	return parser_at_kind(parser, TOKEN_END) || parser_at(parser, ";");
}

void
parser_fail(Parser *parser, FailureKind kind, const char *problem)
{
	Lexer *lexer = &parser->lexer;
	char near[QUOTED_BYTES + 1] = "";

	if (parser->failed)
		return;
	for (int i = 0; i < QUOTED_BYTES && i < lexer->end - lexer->token.start;
		 i++)
	{
		uint8_t c = lexer->token.start[i];

		near[i] = (char) (c < ' ' ? ' ' : c > '~' ? '?' : c);
	}
	if (near[0] == '\0')
		fail(parser->failure, kind, "%s at the end of the statement", problem);
	else
		fail(parser->failure, kind, "%s at \"%s\"", problem, near);
	parser->failed = true;
	lexer->next = lexer->end;
	lexer_advance(lexer);
}

void
parser_unexpected(Parser *parser)
{
	parser_fail(parser, FAILURE_SYNTAX,
				parser_at_kind(parser, TOKEN_UNCLOSED)
					? "unterminated quote or comment"
					: "unrecognized syntax");
}

void
parser_over_limit(Parser *parser, const char *what, int limit)
{
	char problem[100];

	(void) snprintf(problem, sizeof(problem), "more than %d %s", limit, what);
	parser_fail(parser, FAILURE_LIMIT, problem);
}

void
parser_skip(Parser *parser)
{
	int depth = 0;

	do
	{
		depth += parser_at(parser, "(") - parser_at(parser, ")");
		if (depth > DDL_MAX_NESTING)
			parser_over_limit(parser, "nested parentheses", DDL_MAX_NESTING);
		if (depth < 0 || parser_at_kind(parser, TOKEN_END) ||
			parser_at_kind(parser, TOKEN_UNCLOSED))
		{
			parser_unexpected(parser);
			return;
		}
		lexer_advance(&parser->lexer);
	} while (depth > 0);
}

void
parser_skip_rest(Parser *parser)
{
	while (!parser_at_end(parser))
		parser_skip(parser);
}

/* MySQL keeps names in utf8mb3, with "?" for each character that it lacks. */
static const char *
in_utf8mb3(Arena arena, Bytes name)
{
	const char *end = name.data + name.length;
	char *result = arena_alloc(arena, name.length + 1);

	for (char *out = result; name.data < end;)
	{
		uint32_t code = unicode_read(&name.data, end);

		out += unicode_write(out, code > 0xFFFF ? '?' : code);
	}
	return result;
}

/* The current token in UTF-8, whatever its kind. */
static const char *
take_as_name(Parser *parser)
{
	const DdlContext *context = parser->context;
	const char *charset = context->client_charset;
	char *decoded;
	Bytes name;

	if (parser->lexer.token.length > DDL_MAX_NAME_BYTES)
	{
		parser_over_limit(parser, "bytes in a name", DDL_MAX_NAME_BYTES);
		return "";
	}
	decoded = arena_alloc(context->arena, parser->lexer.token.length + 1);
	name = (Bytes){decoded, lexer_decode(&parser->lexer, decoded)};
	if (charset_is(charset, "binary"))
		charset = "utf8mb4";
	if (!charset_convert(context, charset, "utf8mb4", name, &name) ||
		memchr(name.data, '\0', name.length) != NULL)
	{
		parser_fail(parser, FAILURE_UNSUPPORTED,
					"name that could not be converted to UTF-8");
		return "";
	}
	lexer_advance(&parser->lexer);
	return in_utf8mb3(context->arena, name);
}

const char *
parse_name(Parser *parser)
{
	if (parser_at_kind(parser, TOKEN_WORD) ||
		parser_at_kind(parser, TOKEN_QUOTED_NAME))
		return take_as_name(parser);
	parser_unexpected(parser);
	return "";
}

static const char *
lowercase(Arena arena, const char *name)
{
	const char *end = name + strlen(name);
	char *result = arena_alloc(arena, end - name + 1);

	for (char *out = result; name < end;)
	{
		uint32_t code = unicode_read(&name, end);

		out += unicode_write(
			out, code == UNICODE_INVALID ? '?' : unicode_lower(code));
	}
	return result;
}

/* Of an engine, a charset or a collation, which may be written as a string. */
const char *
parse_lowercase_name(Parser *parser)
{
	const DdlContext *context = parser->context;
	const char *name =
		lowercase(context->arena, parser_at_kind(parser, TOKEN_STRING)
									  ? take_as_name(parser)
									  : parse_name(parser));

	if (context->mariadb && context->version >= 100601 &&
		(strcmp(name, "utf8") == 0 || strncmp(name, "utf8_", 5) == 0))
		parser->statement->has_ambiguous_charset = true;
	return name;
}

const char *
parse_database_name(Parser *parser)
{
	const char *name = parse_name(parser);

	return parser->context->lowercase_names
			   ? lowercase(parser->context->arena, name)
			   : name;
}

/* Older servers allow "database.table.column". */
const char *
parse_column_name(Parser *parser)
{
	const char *name;

	parser_take(parser, ".");
	do
		name = parse_name(parser);
	while (parser_take(parser, "."));
	return name;
}

TableName
parse_table_name(Parser *parser, const char *database)
{
	TableName name = {database, NULL};

	parser_take(parser, ".");
	name.table = parse_database_name(parser);
	if (parser_take(parser, "."))
	{
		name.database = name.table;
		name.table = parse_database_name(parser);
	}
	return name;
}

void
parse_named_table(Parser *parser)
{
	DdlStatement *statement = parser->statement;
	TableName name = parse_table_name(parser, parser->context->database);

	if (parser->failed)
		return;
	parser->tables = arena_extend(parser->context->arena, parser->tables,
								  statement->ntables, sizeof(TableName));
	parser->tables[statement->ntables++] = name;
	statement->tables = parser->tables;
}

/* The servers ignore a fraction here. */
uint32_t
parse_count(Parser *parser)
{
	const Token *token = &parser->lexer.token;
	uint64_t count = 0;

	if (token->kind != TOKEN_NUMBER)
		parser_unexpected(parser);
	for (size_t i = 0; i < token->length && count <= UINT32_MAX &&
					   token->start[i] >= '0' && token->start[i] <= '9';
		 i++)
		count = count * 10 + (token->start[i] - '0');
	if (count > UINT32_MAX)
	{
		parser_fail(parser, FAILURE_SYNTAX, "number out of range");
		return 0;
	}
	lexer_advance(&parser->lexer);
	return (uint32_t) count;
}

AlterClause *
parser_add_clause(Parser *parser, ClauseKind kind)
{
	DdlStatement *statement = parser->statement;
	AlterClause *clause;

	if (statement->nclauses == DDL_MAX_CLAUSES)
		parser_over_limit(parser, "clauses", DDL_MAX_CLAUSES);
	parser->clauses = arena_extend(parser->context->arena, parser->clauses,
								   statement->nclauses, sizeof(AlterClause));
	statement->clauses = parser->clauses;
	clause = &parser->clauses[statement->nclauses++];
	*clause = (AlterClause){.kind = kind};
	return clause;
}
