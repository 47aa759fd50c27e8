/*
 * syntax.h
 *		Expressions and queries as trees.
 *
 * The input is what SHOW CREATE TABLE and SHOW CREATE VIEW print, in UTF-8.
 * The servers print one spelling for each construct, with every "*" and USING
 * expanded, so the grammar is far smaller than the one that they accept.
 */
#ifndef SCHEMA_SYNTAX_H
#define SCHEMA_SYNTAX_H

#include "schema/ddl.h"

/* No tree is deeper, so code that walks one can recurse. */
#define SYNTAX_MAX_DEPTH 200

typedef struct Term Term;
typedef struct Select Select;

typedef struct TermList
{
	int count;
	Term **items;
} TermList;

typedef enum TermKind
{
	TERM_NULL,
	TERM_NUMBER,
	TERM_STRING,
	TERM_COLUMN,
	TERM_CALL
} TermKind;

typedef struct WindowSpec
{
	const char *name; /* that it is defined with, or that it refers to */
	TermList partition;
	TermList order;
	const char *frame; /* keywords and numbers only; "" if there is none */
} WindowSpec;

/*
 * Operators and special forms are calls too.  Their names are their symbols or
 * keywords, and these:
 *
 *		negate			-a
 *		case			condition, result, ..., the ELSE or NULL
 *		case of			value, candidate, result, ..., the ELSE or NULL
 *		add interval	date, amount; "word" is the unit.  Also sub interval.
 *		cast			value, and the type's numbers; "word" is the type
 *		any, all		value, with a query; "word" is the comparison
 *		subquery		with a query, as is exists
 *
 * NOT IN, IS NOT NULL and the like are a "not" around the plain form.
 */
struct Term
{
	TermKind kind;
	const char *name;	 /* a column; a function in lower case; the digits */
	TableName table;	 /* the qualifiers of a column, as far as it has any */
	Bytes string;		 /* also the separator of GROUP_CONCAT */
	const char *charset; /* of a string or a cast, if one is named */
	const char *word;	 /* a unit, a type, a collation or a side to trim */
	TermList arguments;
	Select *query;
	bool distinct;
	TermList order;
	WindowSpec *window;
	int depth;

	const char *alias; /* in a select list */
	bool descending;   /* in ORDER BY */
};

typedef enum JoinKind
{
	JOINED_INNER,
	JOINED_LEFT,
	JOINED_RIGHT
} JoinKind;

/* A table, a query with a name, or a join of two others. */
typedef struct TableRef
{
	TableName name; /* without a database, it may be a query of WITH */
	Select *query;
	const char *alias;
	TermList columns; /* new names for those of the query */

	JoinKind join;
	struct TableRef *left;
	struct TableRef *right;
	Term *on;
} TableRef;

struct Select
{
	int nwith;
	TableRef *with;

	/* Either two queries and what combines them, such as "UNION ALL" ... */
	const char *combination;
	Select *left;
	Select *right;

	/* ... or one SELECT. */
	bool distinct;
	TermList items;
	TableRef *from;
	Term *where;
	TermList group;
	Term *having;
	int nwindows;
	WindowSpec *windows;

	TermList order;
	const char *limit; /* digits, or NULL */
	const char *offset;
};

typedef struct ViewDef
{
	TermList columns; /* empty if the query names them */
	Select *query;
	bool runs_as_invoker;
	const char *check_option; /* "LOCAL", "CASCADED" or NULL */
} ViewDef;

/* These return NULL on failure. */
extern Term *syntax_parse_expression(const DdlContext *context, Bytes text,
									 Failure *failure);
extern ViewDef *syntax_parse_view(const DdlContext *context, Bytes text,
								  Failure *failure);

/* Whether they are written alike.  Subqueries and windows never are. */
extern bool term_equal(const Term *a, const Term *b);

extern bool term_is_call(const Term *term, const char *name);

#endif
