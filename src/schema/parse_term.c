/*
 * parse_term.c
 *		Expressions, by precedence climbing.
 *
 * MySQL prints parentheses around every operation, and MariaDB only where its
 * grammar needs them.
 */
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "schema/charsets.h"
#include "schema/parser.h"

typedef enum Precedence
{
	BINDS_OR,
	BINDS_XOR,
	BINDS_AND,
	BINDS_NOT,
	BINDS_COMPARISON,
	BINDS_PREDICATE,
	BINDS_BIT_OR,
	BINDS_BIT_AND,
	BINDS_SHIFT,
	BINDS_SUM,
	BINDS_PRODUCT,
	BINDS_BIT_XOR,
	BINDS_SIGN
} Precedence;

typedef struct Infix
{
	const char *spelling;
	const char *name;
	Precedence precedence;
} Infix;

/* A symbol comes before those that it begins with. */
static const Infix infixes[] = {
	{"OR", "or", BINDS_OR},			{"XOR", "xor", BINDS_XOR},
	{"AND", "and", BINDS_AND},		{"<=>", "<=>", BINDS_COMPARISON},
	{"<<", "<<", BINDS_SHIFT},		{">>", ">>", BINDS_SHIFT},
	{"<=", "<=", BINDS_COMPARISON}, {">=", ">=", BINDS_COMPARISON},
	{"<>", "<>", BINDS_COMPARISON}, {"=", "=", BINDS_COMPARISON},
	{"<", "<", BINDS_COMPARISON},	{">", ">", BINDS_COMPARISON},
	{"|", "|", BINDS_BIT_OR},		{"&", "&", BINDS_BIT_AND},
	{"+", "+", BINDS_SUM},			{"-", "-", BINDS_SUM},
	{"*", "*", BINDS_PRODUCT},		{"/", "/", BINDS_PRODUCT},
	{"%", "mod", BINDS_PRODUCT},	{"MOD", "mod", BINDS_PRODUCT},
	{"DIV", "div", BINDS_PRODUCT},	{"^", "^", BINDS_BIT_XOR}};

#define PREDICATES "IN|BETWEEN|LIKE|REGEXP"

static Term *parse_binding(Parser *parser, Precedence weakest);

static Term *
new_term(Parser *parser, TermKind kind, const char *name)
{
	Term *term = arena_alloc(parser->context->arena, sizeof(Term));

	term->kind = kind;
	term->name = name;
	return term;
}

void
parser_append_term(Parser *parser, TermList *list, Term *term)
{
	list->items = arena_extend(parser->context->arena, list->items, list->count,
							   sizeof(Term *));
	list->items[list->count++] = term;
}

void
parser_descend(Parser *parser)
{
	if (++parser->depth > SYNTAX_MAX_DEPTH)
		parser_over_limit(parser, "levels of nesting", SYNTAX_MAX_DEPTH);
}

/* A chain such as a + b + c deepens the tree with no recursion here. */
static Term *
add_argument(Parser *parser, Term *call, Term *argument)
{
	parser_append_term(parser, &call->arguments, argument);
	if (argument->depth >= call->depth)
		call->depth = argument->depth + 1;
	if (parser->depth + call->depth > SYNTAX_MAX_DEPTH)
		parser_over_limit(parser, "levels of nesting", SYNTAX_MAX_DEPTH);
	return call;
}

static Term *
call_on(Parser *parser, const char *name, Term *argument)
{
	return add_argument(parser, new_term(parser, TERM_CALL, name), argument);
}

static void
parse_arguments(Parser *parser, Term *call)
{
	do
		add_argument(parser, call, parse_term(parser));
	while (parser_take(parser, ","));
}

static Term *
with_query(Parser *parser, Term *call)
{
	parser_need(parser, "(");
	call->query = parse_select(parser);
	parser_need(parser, ")");
	return call;
}

const char *
parse_digits(Parser *parser)
{
	Token token = parser->lexer.token;

	if (token.kind != TOKEN_NUMBER)
	{
		parser_unexpected(parser);
		return "0";
	}
	lexer_advance(&parser->lexer);
	return arena_copy(parser->context->arena, token.start, token.length);
}

static Term *
parse_string(Parser *parser)
{
	Literal literal = parse_literal(parser);
	Term *term = new_term(parser, TERM_STRING, "");

	term->string = literal.bytes;
	term->charset = literal.introduced ? literal.charset : NULL;
	return term;
}

static Term *
parse_case(Parser *parser)
{
	Term *call = parser_at(parser, "WHEN")
					 ? new_term(parser, TERM_CALL, "case")
					 : call_on(parser, "case of", parse_term(parser));

	do
	{
		parser_need(parser, "WHEN");
		add_argument(parser, call, parse_term(parser));
		parser_need(parser, "THEN");
		add_argument(parser, call, parse_term(parser));
	} while (parser_at(parser, "WHEN"));
	add_argument(parser, call,
				 parser_take(parser, "ELSE") ? parse_term(parser)
											 : new_term(parser, TERM_NULL, ""));
	parser_need(parser, "END");
	return call;
}

static const char *
parse_charset_name(Parser *parser)
{
	const char *name = parse_lowercase_name(parser);
	const char *charset = charset_find(name, strlen(name));

	return charset != NULL ? charset : name;
}

/* CONVERT(a USING b) is a cast to CHAR. */
static void
parse_cast(Parser *parser, Term *call)
{
	call->name = "cast";
	add_argument(parser, call, parse_term(parser));
	if (parser_take(parser, "USING"))
	{
		call->word = "char";
		call->charset = parse_charset_name(parser);
		return;
	}
	parser_need(parser, "AS");
	call->word = parse_lowercase_name(parser);
	if (parser_take(parser, "("))
	{
		parse_arguments(parser, call);
		parser_need(parser, ")");
	}
	if (parser_take(parser, "CHARSET"))
		call->charset = parse_charset_name(parser);
	if (parser_take(parser, "ARRAY"))
		call->word = "array";
}

/* The arguments become the string, and then what is trimmed from it. */
static void
parse_trim(Parser *parser, Term *call)
{
	Term *first;

	call->word = parser_at(parser, "LEADING|TRAILING|BOTH")
					 ? parse_lowercase_name(parser)
					 : "both";
	first = parse_term(parser);
	if (parser_take(parser, "FROM"))
		add_argument(parser, call, parse_term(parser));
	add_argument(parser, call, first);
}

static void
parse_plain_call(Parser *parser, Term *call)
{
	call->distinct = parser_take(parser, "DISTINCT");
	if (!parser_at(parser, ")"))
		parse_arguments(parser, call);
	if (parser_take(parser, "ORDER BY"))
		call->order = parse_ordering(parser);
	call->string = parser_take(parser, "SEPARATOR")
					   ? parse_literal(parser).bytes
					   : (Bytes){",", 1};
}

static Term *
parse_call(Parser *parser)
{
	Term *call = new_term(parser, TERM_CALL, parse_lowercase_name(parser));

	parser_need(parser, "(");
	if (term_is_call(call, "cast") || term_is_call(call, "convert"))
		parse_cast(parser, call);
	else if (term_is_call(call, "trim"))
		parse_trim(parser, call);
	else if (term_is_call(call, "extract") ||
			 term_is_call(call, "timestampdiff"))
	{
		call->word = parse_lowercase_name(parser);
		parser_need(parser, "FROM|,");
		parse_arguments(parser, call);
	}
	else
		parse_plain_call(parser, call);
	parser_need(parser, ")");
	if (parser_take(parser, "OVER"))
		call->window = parse_window(parser);
	return call;
}

Term *
parse_column_term(Parser *parser)
{
	Term *term = new_term(parser, TERM_COLUMN, parse_name(parser));

	for (int i = 0; i < 2 && parser_take(parser, "."); i++)
	{
		term->table = (TableName){term->table.table, term->name};
		term->name = parse_name(parser);
	}
	if (parser_at(parser, "("))
		parser_fail(parser, FAILURE_UNSUPPORTED, "call of a stored function");
	return term;
}

Term *
parse_parenthesized(Parser *parser)
{
	Term *term;

	if (parser_at(parser, "( SELECT|WITH"))
		return with_query(parser, new_term(parser, TERM_CALL, "subquery"));
	parser_need(parser, "(");
	term = parse_term(parser);
	if (parser_take(parser, ","))
	{
		term = call_on(parser, "row", term);
		parse_arguments(parser, term);
	}
	parser_need(parser, ")");
	return term;
}

static Term *
parse_word(Parser *parser)
{
	Parser next = *parser;
	const char *word;
	Term *term;

	lexer_advance(&next.lexer);
	if (parser_take(parser, "NULL"))
		return new_term(parser, TERM_NULL, "");
	if (parser_take(parser, "TRUE"))
		return new_term(parser, TERM_NUMBER, "1");
	if (parser_take(parser, "FALSE"))
		return new_term(parser, TERM_NUMBER, "0");
	if (parser_take(parser, "CASE"))
		return parse_case(parser);
	if (parser_take(parser, "EXISTS"))
		return with_query(parser, new_term(parser, TERM_CALL, "exists"));
	if (parser_at(&next, "("))
		return parse_call(parser);
	if (parser->lexer.token.start[0] == '_' &&
		(parser_at_kind(&next, TOKEN_STRING) ||
		 parser_at_kind(&next, TOKEN_HEX)))
		return parse_string(parser);
	if (!parser_at_kind(&next, TOKEN_STRING))
		return parse_column_term(parser);

	/* DATE'2020-01-01' */
	word = parser_take(parser, "TIMESTAMP") ? "datetime"
											: parse_lowercase_name(parser);
	term = call_on(parser, "cast", parse_string(parser));
	term->word = word;
	return term;
}

static Term *
parse_primary(Parser *parser)
{
	switch (parser->lexer.token.kind)
	{
		case TOKEN_NUMBER:
			return new_term(parser, TERM_NUMBER, parse_digits(parser));
		case TOKEN_STRING:
		case TOKEN_HEX:
		case TOKEN_BITS:
			return parse_string(parser);
		case TOKEN_QUOTED_NAME:
			return parse_column_term(parser);
		case TOKEN_WORD:
			return parse_word(parser);
		default:
			return parse_parenthesized(parser);
	}
}

static Term *
parse_prefixed(Parser *parser)
{
	Term *term;

	if (parser_take(parser, "NOT"))
		return call_on(parser, "not", parse_binding(parser, BINDS_NOT));
	if (parser_take(parser, "!"))
		return call_on(parser, "not", parse_binding(parser, BINDS_SIGN));
	if (parser_take(parser, "-"))
		return call_on(parser, "negate", parse_binding(parser, BINDS_SIGN));
	if (parser_take(parser, "~"))
		return call_on(parser, "~", parse_binding(parser, BINDS_SIGN));
	term = parse_primary(parser);
	while (parser_take(parser, "COLLATE"))
	{
		term = call_on(parser, "collate", term);
		term->word = collation_spelling(parser->context->arena,
										parse_lowercase_name(parser));
	}
	return term;
}

static Term *
parse_is(Parser *parser, Term *left)
{
	bool negated = parser_take(parser, "NOT");
	const char *name = parser_at(parser, "TRUE")	? "is true"
					   : parser_at(parser, "FALSE") ? "is false"
													: "isnull";
	Term *test = call_on(parser, name, left);

	parser_need(parser, "TRUE|FALSE|NULL|UNKNOWN");
	return negated ? call_on(parser, "not", test) : test;
}

static Term *
parse_predicate(Parser *parser, Term *left)
{
	bool negated = parser_take(parser, "NOT");
	Term *call = call_on(parser, parse_lowercase_name(parser), left);

	if (term_is_call(call, "in") && parser_at(parser, "( SELECT|WITH"))
	{
		call->name = "any";
		call->word = "=";
		with_query(parser, call);
	}
	else if (term_is_call(call, "in"))
	{
		parser_need(parser, "(");
		parse_arguments(parser, call);
		parser_need(parser, ")");
	}
	else
		add_argument(parser, call, parse_binding(parser, BINDS_BIT_OR));
	if (term_is_call(call, "between"))
	{
		parser_need(parser, "AND");
		add_argument(parser, call, parse_binding(parser, BINDS_PREDICATE));
	}
	else if (term_is_call(call, "like") && parser_take(parser, "ESCAPE"))
		add_argument(parser, call, parse_binding(parser, BINDS_SIGN));
	return negated ? call_on(parser, "not", call) : call;
}

/* Takes the next operator, unless it binds more weakly than that. */
static const Infix *
take_infix(Parser *parser, Precedence weakest)
{
	const char *start = parser->lexer.token.start;
	bool symbol = parser_at_kind(parser, TOKEN_SYMBOL);

	for (const Infix *infix = infixes; infix < infixes + COUNT_OF(infixes);
		 infix++)
	{
		size_t length = strlen(infix->spelling);

		/* The lexer makes a token of each character of a symbol. */
		if (symbol ? (size_t) (parser->lexer.end - start) < length ||
						 memcmp(start, infix->spelling, length) != 0
				   : infix->spelling[0] == '|' ||
						 !parser_at(parser, infix->spelling))
			continue;
		if (infix->precedence < weakest)
			return NULL;
		for (size_t i = 0; i < (symbol ? length : 1); i++)
			lexer_advance(&parser->lexer);
		return infix;
	}
	return NULL;
}

static Term *
parse_right_side(Parser *parser, Term *left, const Infix *infix)
{
	Term *call;

	if (infix->precedence == BINDS_SUM && parser_take(parser, "INTERVAL"))
	{
		call = call_on(parser,
					   infix->name[0] == '+' ? "add interval" : "sub interval",
					   left);
		add_argument(parser, call, parse_term(parser));
		call->word = parse_lowercase_name(parser);
		return call;
	}
	if (infix->precedence == BINDS_COMPARISON && parser_at(parser, "ANY|ALL ("))
	{
		call = call_on(parser, parse_lowercase_name(parser), left);
		call->word = infix->name;
		return with_query(parser, call);
	}

	/* A long list of conditions stays flat. */
	call = (infix->precedence == BINDS_AND || infix->precedence == BINDS_OR) &&
				   term_is_call(left, infix->name)
			   ? left
			   : call_on(parser, infix->name, left);
	return add_argument(parser, call,
						parse_binding(parser, infix->precedence + 1));
}

static Term *
parse_binding(Parser *parser, Precedence weakest)
{
	const Infix *infix;
	Term *term;

	parser_descend(parser);
	if (parser->failed)
		return new_term(parser, TERM_NULL, "");
	term = parse_prefixed(parser);
	for (;;)
	{
		if (weakest <= BINDS_COMPARISON && parser_take(parser, "IS"))
			term = parse_is(parser, term);
		else if (weakest <= BINDS_PREDICATE &&
				 (parser_at(parser, PREDICATES) ||
				  parser_at(parser, "NOT " PREDICATES)))
			term = parse_predicate(parser, term);
		else if ((infix = take_infix(parser, weakest)) != NULL)
			term = parse_right_side(parser, term, infix);
		else
			break;
	}
	parser->depth--;
	return term;
}

Term *
parse_term(Parser *parser)
{
	return parse_binding(parser, BINDS_OR);
}

Parser
parser_on_catalog_text(const DdlContext *context, Bytes text, Failure *failure)
{
	DdlStatement *statement = arena_alloc(context->arena, sizeof(DdlStatement));
	Parser parser = {.context = &statement->context,
					 .statement = statement,
					 .failure = failure};

	statement->context = *context;
	statement->context.client_charset = "utf8mb4";
	lexer_start(&parser.lexer, parser.context, text.data, text.length);
	return parser;
}

Term *
syntax_parse_expression(const DdlContext *context, Bytes text, Failure *failure)
{
	Parser parser = parser_on_catalog_text(context, text, failure);
	Term *term;

	term = parse_term(&parser);
	if (!parser_at_kind(&parser, TOKEN_END))
		parser_unexpected(&parser);
	return parser.failed ? NULL : term;
}

bool
term_is_call(const Term *term, const char *name)
{
	return term->kind == TERM_CALL && strcmp(term->name, name) == 0;
}

bool
term_equal(const Term *a, const Term *b)
{
	if (a == b)
		return true;
	if (a->kind != b->kind || strcmp(a->name, b->name) != 0 ||
		!same_string(a->table.table, b->table.table) ||
		!same_string(a->table.database, b->table.database) ||
		!same_string(a->word, b->word) ||
		!same_string(a->charset, b->charset) || a->distinct != b->distinct ||
		a->query || b->query || a->window || b->window ||
		a->order.count + b->order.count > 0 ||
		a->arguments.count != b->arguments.count ||
		a->string.length != b->string.length ||
		(a->string.length > 0 &&
		 memcmp(a->string.data, b->string.data, a->string.length) != 0))
		return false;
	for (int i = 0; i < a->arguments.count; i++)
		if (!term_equal(a->arguments.items[i], b->arguments.items[i]))
			return false;
	return true;
}
