/*
 * translate.h
 *		From MySQL's expressions and views to PostgreSQL's.
 *
 * A translation gives MySQL's result for any row, not only for likely ones.
 * What cannot be said exactly is refused with a reason.  Where MySQL raises an
 * error, as on an overflow, a translation may give a value.
 *
 * All text is UTF-8.  Only table definitions are needed, and no server.
 */
#ifndef TRANSLATE_TRANSLATE_H
#define TRANSLATE_TRANSLATE_H

#include "schema/syntax.h"

/* Of all the SQL that is built for one translation. */
#define TRANSLATION_MAX_BYTES ((size_t) 32 * 1024 * 1024)

typedef enum ValueKind
{
	VALUE_NULL,
	VALUE_BOOLEAN, /* an integer to MySQL */
	VALUE_INTEGER,
	VALUE_DECIMAL,
	VALUE_DOUBLE,
	VALUE_TEXT,
	VALUE_BYTES,
	VALUE_DATE,
	VALUE_DATETIME,
	VALUE_TIMESTAMP,
	VALUE_JSON,
	VALUE_OTHER /* a column that can only be selected, or tested for NULL */
} ValueKind;

/* An expression for PostgreSQL, and the type that MySQL gives it. */
typedef struct SqlValue
{
	const char *sql; /* needs no parentheses around it */
	ValueKind kind;
	const Term *literal;	   /* if it is a constant */
	const TableColumn *column; /* if it is just a column */

	double limit;	   /* no exact number is farther from 0 */
	bool is_unsigned;  /* never negative */
	int scale;		   /* the digits after the point that MySQL shows */
	int held_scale;	   /* those that it computes with: more in a quotient */
	bool scale_varies; /* it may hold fewer in some rows */
	bool odd_text; /* MySQL may print it in another way than its type says */

	const char *collation; /* MySQL's; NULL if it is in doubt */
	int coercibility;	   /* as COERCIBILITY(): the lowest one decides */

	/* What MySQL leaves open, so that a comparison must too. */
	bool is_random;
	bool any_spelling;	   /* it is one of several that compare as equal */
	const char *separator; /* between pieces that come in any order */
} SqlValue;

typedef struct InputColumn
{
	const char *name;	  /* MySQL's */
	SqlValue value;		  /* its "sql" has no qualifier */
	const char *obstacle; /* why it cannot be used, or NULL */
	bool only_selectable; /* MySQL may compute with more digits than it shows */
	bool is_used;		  /* set by a translation */
} InputColumn;

/* A table, or the result of a query. */
typedef struct Input
{
	const char *sql;
	const TableDef *def; /* of a table, whose columns are in the same order */
	int ncolumns;
	InputColumn *columns;
} Input;

/* Objects that translations call, made in PostgreSQL for a MySQL collation. */
typedef enum HelperKind
{
	HELPER_COLLATION, /* an ICU collation that is like it */
	HELPER_WEIGHTS,	  /* a function from text to what it is compared as */
	HELPER_UPPER,	  /* UPPER() and LOWER() by its own tables */
	HELPER_LOWER,
	HELPER_LIKE, /* LIKE under any collation */
	HELPER_WORDS /* prepares text for to_tsvector() */
} HelperKind;

typedef struct TranslateContext
{
	DdlContext ddl;
	const char *literal_collation; /* of a view's strings; else NULL */

	/* The qualified name of a helper, or NULL if there can be none. */
	const char *(*helper)(void *arg, HelperKind kind, const char *collation);

	/* The local name for an alias, quoted. */
	const char *(*identifier)(void *arg, const char *name);

	/* For views: a table or another view, or else NULL and the reason. */
	Input *(*find_input)(void *arg, TableName name, const char **obstacle);
	void *arg;
} TranslateContext;

typedef enum Purpose
{
	PURPOSE_CHECK,
	PURPOSE_GENERATED, /* for a trigger: columns are those of "new" */
	PURPOSE_DEFAULT,
	PURPOSE_INDEX,
	PURPOSE_DOCUMENT /* a column of a full-text index */
} Purpose;

/* The value of a column whose local type is the mapped one. */
extern SqlValue column_value(const TableColumn *column, const char *sql);

/*
 * Translates an Excerpt of a table.  "target" is the column that a generated
 * value or a default is stored in.
 */
extern bool translate_expression(const TranslateContext *context, Input *table,
								 Bytes text, Purpose purpose,
								 const TableColumn *target, SqlValue *result,
								 Failure *failure);

/* The result's "sql" is a query, and its columns are the view's. */
extern Input *translate_view(const TranslateContext *context,
							 const ViewDef *view, Failure *failure);

#endif
