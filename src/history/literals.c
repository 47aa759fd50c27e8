/*
 * literals.c
 *		A statement's text, without the values of any column.
 *
 * Statements are quoted in errors, in the log and in the catalog.  Which column
 * a literal is meant for cannot be told without running it, so a write loses
 * them all, and its comments too.  DDL loses those of its defaults and of its
 * query, and keeps lengths and labels.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"

#include "history/literals.h"
#include "schema/lexer.h"

static bool
is_word(const Token *token, const char *word)
{
	return token->kind == TOKEN_WORD && token->length == strlen(word) &&
		   pg_strncasecmp(token->start, word, token->length) == 0;
}

static bool
is_symbol(const Token *token, char symbol)
{
	return token->kind == TOKEN_SYMBOL && token->start[0] == symbol;
}

static bool
is_literal(const Token *token)
{
	return token->kind != TOKEN_WORD && token->kind != TOKEN_QUOTED_NAME &&
		   token->kind != TOKEN_SYMBOL;
}

static Token
next_token(Lexer lexer)
{
	lexer_advance(&lexer);
	return lexer.token;
}

/* Whether a query or a table of values begins here, and not a partition's. */
static bool
begins_rows(const Lexer *lexer)
{
	Token next = next_token(*lexer);

	return is_word(&lexer->token, "SELECT") ||
		   (is_word(&lexer->token, "VALUES") && !is_word(&next, "LESS") &&
			!is_word(&next, "IN"));
}

static bool
begins_default(const Lexer *lexer)
{
	Token next = next_token(*lexer);

	return is_word(&lexer->token, "DEFAULT") && !is_word(&next, "CHARSET") &&
		   !is_word(&next, "CHARACTER") && !is_word(&next, "COLLATE");
}

/* The depth in parentheses within a default after the token, or -1 outside. */
static int
depth_in_default(const Lexer *lexer, int depth)
{
	const Token *token = &lexer->token;

	if (depth < 0)
		return begins_default(lexer) ? 0 : -1;
	if (depth == 0 && (is_symbol(token, ',') || is_word(token, "COMMENT")))
		return -1;
	return depth + is_symbol(token, '(') - is_symbol(token, ')');
}

static char *
hide(const char *text, uint64 sql_mode, bool everywhere)
{
	/* The latest version takes every executable comment for code. */
	DdlContext context = {.version = PG_INT32_MAX, .sql_mode = sql_mode};
	StringInfo result = makeStringInfo();
	const char *rest = text;
	int depth = -1;
	bool in_rows;
	Lexer lexer;
	const Token *token = &lexer.token;

	lexer_start(&lexer, &context, text, strlen(text));
	in_rows =
		everywhere || (!is_word(token, "CREATE") && !is_word(token, "ALTER"));
	for (; token->kind != TOKEN_END; lexer_advance(&lexer))
	{
		if (!in_rows)
			appendBinaryStringInfo(result, rest, (int) (token->start - rest));
		else if (token->start > rest && result->len > 0)
			appendStringInfoChar(result, ' ');
		in_rows |= begins_rows(&lexer);
		depth = depth_in_default(&lexer, depth);
		if (is_literal(token) && (in_rows || depth >= 0))
			appendStringInfoChar(result, '?');
		else
			appendBinaryStringInfo(result, token->start, (int) token->length);
		rest = token->start + token->length;
		if (token->kind == TOKEN_UNCLOSED)
			break;
	}
	if (!in_rows)
		appendStringInfoString(result, rest);
	return result->data;
}

char *
hide_literals(const char *text, uint64 sql_mode)
{
	return hide(text, sql_mode, false);
}

/*
 * Where a string ends depends on the sql_mode once it has a backslash, and on
 * the charset once it has bytes that are not UTF-8.  So the text ends there.
 */
char *
hide_all_literals(const char *text)
{
	int sure =
		pg_encoding_verifymbstr(PG_UTF8, text, (int) strcspn(text, "\\"));
	char *hidden = hide(pnstrdup(text, sure), 0, true);

	return text[sure] == '\0' ? hidden : psprintf("%s...", hidden);
}
