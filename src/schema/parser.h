/*
 * parser.h
 *		What the files of the DDL parser share.
 *
 * The first failure ends the input: from then on nothing matches, every loop
 * stops, and names come out as "".  So callers need not check after each step.
 */
#ifndef SCHEMA_PARSER_H
#define SCHEMA_PARSER_H

#include "schema/lexer.h"
#include "schema/syntax.h"

typedef struct Parser
{
	Lexer lexer;
	const DdlContext *context;
	DdlStatement *statement;
	AlterClause *clauses;
	TableName *tables;
	Excerpt *excerpts;
	int nkey_parts;
	int depth;			   /* of expressions and queries */
	bool from_show_create; /* not merely laid out like its output */
	Failure *failure;
	bool failed;
} Parser;

/*
 * A phrase is keywords in capitals, or symbols, with a space between them and
 * "|" between choices: "DROP KEY|INDEX".  It matches whole or not at all.
 */
extern bool parser_at(const Parser *parser, const char *phrase);
extern bool parser_take(Parser *parser, const char *phrase);
extern void parser_need(Parser *parser, const char *phrase);

extern bool parser_at_kind(const Parser *parser, TokenKind kind);
extern bool parser_at_name(const Parser *parser, const char *name);
extern bool parser_at_end(const Parser *parser);

/* Fails with a message that quotes the text from the current token on. */
extern void parser_unexpected(Parser *parser);
extern void parser_fail(Parser *parser, FailureKind kind, const char *problem);
extern void parser_over_limit(Parser *parser, const char *what, int limit);

/* Passes one token, or all from a parenthesis to its match. */
extern void parser_skip(Parser *parser);
extern void parser_skip_rest(Parser *parser);

extern const char *parse_name(Parser *parser);
extern const char *parse_lowercase_name(Parser *parser);
extern const char *parse_database_name(Parser *parser);
extern const char *parse_column_name(Parser *parser);
extern TableName parse_table_name(Parser *parser, const char *database);
extern uint32_t parse_count(Parser *parser);

/* Reads a table's name, and adds it to the statement's. */
extern void parse_named_table(Parser *parser);

/* The clause may move when the next one is added. */
extern AlterClause *parser_add_clause(Parser *parser, ClauseKind kind);

/* parse_literal.c */
extern Literal parse_literal(Parser *parser);
extern Literal parse_default(Parser *parser);
extern const char *parse_comment(Parser *parser);
extern bool parse_charset_option(Parser *parser, CharsetSpec *charset);

/* parse_type.c */
extern void parse_type(Parser *parser, ColumnSpec *spec, bool *serial);

/* parse_column.c: adds the clause, then those of the column's own keys. */
extern void parse_column(Parser *parser, AlterClause clause, const char *name);

/* expression.c: keeps the text from the opening parenthesis to its match. */
extern void keep_expression(Parser *parser, TableColumn *column);

/* expression.c: adds an excerpt, from "start" up to the current token. */
extern void keep_excerpt(Parser *parser, Excerpt excerpt, const char *start);

/* parse_term.c */
extern Parser parser_on_catalog_text(const DdlContext *context, Bytes text,
									 Failure *failure);
extern Term *parse_term(Parser *parser);
extern Term *parse_column_term(Parser *parser);
extern Term *parse_parenthesized(Parser *parser);
extern const char *parse_digits(Parser *parser);
extern void parser_append_term(Parser *parser, TermList *list, Term *term);
extern void parser_descend(Parser *parser);

/* parse_select.c */
extern Select *parse_select(Parser *parser);
extern TermList parse_ordering(Parser *parser);
extern WindowSpec *parse_window(Parser *parser);

/* parse_key.c */
extern bool parse_constraint(Parser *parser);
extern void parse_references(Parser *parser, ForeignKeySpec *spec);
extern void parse_index_type(Parser *parser);
extern void parse_key_body(Parser *parser, KeySpec *key);
extern void parser_add_key(Parser *parser, const KeySpec *key,
						   bool conditional);
extern void parser_add_foreign_key(Parser *parser, const ForeignKeySpec *key,
								   const char *index_name, bool conditional);

/* parse_table.c */
extern void parse_create_table(Parser *parser);
extern void parse_elements(Parser *parser, bool conditional);
extern bool parse_table_option(Parser *parser);
extern bool parse_engine_option(Parser *parser);

/* parse_alter.c */
extern void parse_alter_table(Parser *parser);
extern void parse_lock_wait(Parser *parser);

#endif
