/*
 * lexer.c
 *		Cuts a statement into tokens, in the client's charset.
 *
 * The text is not converted first, since a string may hold bytes that are
 * meant for a binary column.  So the lexer steps over whole characters: in
 * Shift JIS and its kin, a second byte can look like a backslash or a backtick.
 */
#include "schema/lexer.h"

#include <string.h>

#include "schema/charsets.h"

#define DIGITS "0123456789"

/* The byte that far ahead, or NUL past the end. */
static char
ahead(const Lexer *lexer, size_t distance)
{
	if (distance >= (size_t) (lexer->end - lexer->next))
		return '\0';
	return lexer->next[distance];
}

static bool
is_among(char c, const char *set)
{
	return c != '\0' && strchr(set, c) != NULL;
}

/* The distance to the first byte from "distance" on that is not in the set. */
static size_t
span(const Lexer *lexer, size_t distance, const char *set)
{
	while (is_among(ahead(lexer, distance), set))
		distance++;
	return distance;
}

static bool
is_space(char c)
{
	return c == ' ' || (c >= '\t' && c <= '\r');
}

static bool
is_word_byte(char c)
{
	return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
		   (c >= '0' && c <= '9') || c == '_' || c == '$' || (c & 0x80);
}

static bool
has_mode(const Lexer *lexer, uint64_t mode)
{
	return (lexer->context->sql_mode & mode) != 0;
}

static int
step(const Lexer *lexer, const char *at)
{
	return charset_step(lexer->context->client_charset, at, lexer->end);
}

/* The length of the opening of a comment that the server runs, or else 0. */
static size_t
executable_opening(const Lexer *lexer)
{
	const DdlContext *context = lexer->context;
	bool own = context->mariadb && ahead(lexer, 2) == 'M';
	size_t start = own ? 4 : 3;
	size_t ndigits = span(lexer, start, DIGITS) - start;
	int version = 0;

	if (ahead(lexer, start - 1) != '!')
		return 0;
	if (ndigits < 5)
		return start;
	if (ndigits > 5 &&
		(context->mariadb ||
		 (context->version >= 80034 && is_space(ahead(lexer, start + 6)))))
		ndigits = 6;
	else
		ndigits = 5;
	for (size_t i = 0; i < ndigits; i++)
		version = version * 10 + (ahead(lexer, start + i) - '0');

	/* MariaDB takes these versions to mean features that only MySQL has. */
	if (context->mariadb && !own && version >= 50700 && version <= 99999)
		return 0;
	return version <= context->version ? start + ndigits : 0;
}

/* False if the comment has no end. */
static bool
skip_block_comment(Lexer *lexer)
{
	size_t opening = executable_opening(lexer);

	if (opening > 0)
	{
		lexer->in_executable_comment = true;
		lexer->next += opening;
		return true;
	}
	for (const char *at = lexer->next + 2; lexer->end - at >= 2; at++)
		if (at[0] == '*' && at[1] == '/')
		{
			lexer->next = at + 2;
			return true;
		}
	return false;
}

static bool
skip_blanks(Lexer *lexer)
{
	while (lexer->next < lexer->end)
	{
		char c = ahead(lexer, 0);
		char second = ahead(lexer, 1);

		if (is_space(c))
			lexer->next++;
		else if (c == '#' || (c == '-' && second == '-' &&
							  (uint8_t) ahead(lexer, 2) <= ' '))
		{
			while (lexer->next < lexer->end && *lexer->next != '\n')
				lexer->next++;
		}
		else if (c == '*' && second == '/' && lexer->in_executable_comment)
		{
			lexer->in_executable_comment = false;
			lexer->next += 2;
		}
		else if (c != '/' || second != '*')
			break;
		else if (!skip_block_comment(lexer))
			return false;
	}
	return true;
}

static char
closing_quote(char opening)
{
	return (char) (opening == '[' ? ']' : opening);
}

static bool
has_escapes(const Lexer *lexer, TokenKind kind)
{
	return kind == TOKEN_STRING &&
		   !has_mode(lexer, SQL_MODE_NO_BACKSLASH_ESCAPES);
}

static TokenKind
scan_quoted(Lexer *lexer, TokenKind kind)
{
	char quote = closing_quote(*lexer->next++);

	while (lexer->next < lexer->end)
	{
		char c = *lexer->next;

		if (c == quote && ahead(lexer, 1) != quote)
		{
			lexer->next++;
			return kind;
		}
		if (c == quote || (c == '\\' && has_escapes(lexer, kind) &&
						   lexer->end - lexer->next > 1))
			lexer->next += 2;
		else
			lexer->next += step(lexer, lexer->next);
	}
	return TOKEN_UNCLOSED;
}

static TokenKind
scan_word(Lexer *lexer)
{
	while (is_word_byte(ahead(lexer, 0)))
		lexer->next += step(lexer, lexer->next);
	return TOKEN_WORD;
}

/* Takes 0x41 or x'41', or the same with "b", if that is what comes. */
static bool
scan_binary(Lexer *lexer, const char letters[2], const char *digits)
{
	size_t length;

	if (ahead(lexer, 0) == '0' && ahead(lexer, 1) == letters[0])
	{
		length = span(lexer, 2, digits);
		if (length == 2 || is_word_byte(ahead(lexer, length)))
			return false;
	}
	else if (is_among(ahead(lexer, 0), letters) && ahead(lexer, 1) == '\'')
	{
		length = span(lexer, 2, digits);
		if (ahead(lexer, length++) != '\'')
			return false;
	}
	else
		return false;
	lexer->next += length;
	return true;
}

/* A name may begin with digits, as "1st" does. */
static TokenKind
scan_number(Lexer *lexer)
{
	size_t length = span(lexer, 0, DIGITS);
	bool whole = ahead(lexer, length) != '.';
	size_t exponent;

	if (!whole)
		length = span(lexer, length + 1, DIGITS);
	exponent = length + 1 + is_among(ahead(lexer, length + 1), "+-");
	if (is_among(ahead(lexer, length), "eE") &&
		is_among(ahead(lexer, exponent), DIGITS))
		length = span(lexer, exponent, DIGITS);
	else if (whole && is_word_byte(ahead(lexer, length)))
		return scan_word(lexer);
	lexer->next += length;
	return TOKEN_NUMBER;
}

static TokenKind
scan_token(Lexer *lexer, Token last)
{
	char c = *lexer->next;
	bool adjoins = last.start + last.length == lexer->next;
	bool after_name =
		adjoins && (last.kind == TOKEN_WORD || last.kind == TOKEN_QUOTED_NAME);
	bool after_dot = adjoins && last.kind == TOKEN_SYMBOL && *last.start == '.';

	if (c == '`' || (c == '"' && has_mode(lexer, SQL_MODE_ANSI_QUOTES)) ||
		(c == '[' && lexer->context->mariadb &&
		 has_mode(lexer, SQL_MODE_MSSQL)))
		return scan_quoted(lexer, TOKEN_QUOTED_NAME);
	if (c == '\'' || c == '"')
		return scan_quoted(lexer, TOKEN_STRING);
	if (after_dot && is_word_byte(c))
		return scan_word(lexer);
	if (scan_binary(lexer, "xX", DIGITS "abcdefABCDEF"))
		return TOKEN_HEX;
	if (scan_binary(lexer, "bB", "01"))
		return TOKEN_BITS;
	if (is_among(c, DIGITS) ||
		(c == '.' && !after_name && is_among(ahead(lexer, 1), DIGITS)))
		return scan_number(lexer);
	if (is_word_byte(c))
		return scan_word(lexer);
	lexer->next++;
	return TOKEN_SYMBOL;
}

void
lexer_advance(Lexer *lexer)
{
	bool closed = skip_blanks(lexer);
	Token token = {TOKEN_END, lexer->next, 0};

	if (!closed)
	{
		token.kind = TOKEN_UNCLOSED;
		lexer->next = lexer->end;
	}
	else if (lexer->next < lexer->end)
		token.kind = scan_token(lexer, lexer->token);
	token.length = lexer->next - token.start;
	lexer->token = token;
}

void
lexer_start(Lexer *lexer, const DdlContext *context, const char *text,
			size_t length)
{
	*lexer = (Lexer){context, text, text + length, false, {TOKEN_END, text, 0}};
	lexer_advance(lexer);
}

static char
unescape(char c)
{
	static const char letters[] = "0bnrtZ";
	static const char meanings[] = "\0\b\n\r\t\032";

	if (!is_among(c, letters))
		return c;
	return meanings[strchr(letters, c) - letters];
}

static size_t
decode_quoted(const Lexer *lexer, char *out)
{
	const Token *token = &lexer->token;
	const char *end = token->start + token->length - 1;
	size_t length = 0;

	for (const char *at = token->start + 1; at < end; at++)
	{
		if (*at == *end)
			out[length++] = *at++;
		else if (*at == '\\' && has_escapes(lexer, token->kind))
		{
			/* These two keep their backslash, for the sake of LIKE. */
			if (is_among(*++at, "%_"))
				out[length++] = '\\';
			out[length++] = unescape(*at);
		}
		else
		{
			if (step(lexer, at) == 2)
				out[length++] = *at++;
			out[length++] = *at;
		}
	}
	return length;
}

static size_t
decode_binary(const Token *token, int digit_bits, char *out)
{
	size_t ndigits = token->length - (token->start[0] == '0' ? 2 : 3);
	size_t length = (ndigits * digit_bits + 7) / 8;

	memset(out, 0, length);
	for (size_t i = 0; i < ndigits; i++)
	{
		char c = token->start[2 + i];
		int digit = c <= '9' ? c - '0' : (c | 0x20) - 'a' + 10;
		size_t bit = (ndigits - 1 - i) * digit_bits;

		((uint8_t *) out)[length - 1 - bit / 8] |= digit << (bit % 8);
	}
	return length;
}

size_t
lexer_decode(const Lexer *lexer, char *out)
{
	const Token *token = &lexer->token;

	switch (token->kind)
	{
		case TOKEN_QUOTED_NAME:
		case TOKEN_STRING:
			return decode_quoted(lexer, out);
		case TOKEN_HEX:
			return decode_binary(token, 4, out);
		case TOKEN_BITS:
			return decode_binary(token, 1, out);
		default:
			memcpy(out, token->start, token->length);
			return token->length;
	}
}
