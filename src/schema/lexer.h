/*
 * lexer.h
 *		Cuts a statement into tokens, in the client's charset.
 */
#ifndef SCHEMA_LEXER_H
#define SCHEMA_LEXER_H

#include "schema/ddl.h"

typedef enum TokenKind
{
	TOKEN_END,
	TOKEN_UNCLOSED, /* a quote or a comment that runs to the end */
	TOKEN_WORD,
	TOKEN_QUOTED_NAME,
	TOKEN_STRING,
	TOKEN_NUMBER,
	TOKEN_HEX,	/* 0x41 or x'41' */
	TOKEN_BITS, /* 0b01 or b'01' */
	TOKEN_SYMBOL
} TokenKind;

typedef struct Token
{
	TokenKind kind;
	const char *start; /* with any quotes */
	size_t length;
} Token;

/* Holds no memory of its own: copy it to look ahead. */
typedef struct Lexer
{
	const DdlContext *context;
	const char *next;
	const char *end;
	bool in_executable_comment;
	Token token;
} Lexer;

/* Both leave the current token in lexer->token. */
extern void lexer_start(Lexer *lexer, const DdlContext *context,
						const char *text, size_t length);
extern void lexer_advance(Lexer *lexer);

/*
 * Writes what the current token stands for, without quotes or escapes, and
 * returns its length, which is at most the token's.
 */
extern size_t lexer_decode(const Lexer *lexer, char *out);

#endif
