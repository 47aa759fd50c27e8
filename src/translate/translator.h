/*
 * translator.h
 *		What the files of the translator share.
 *
 * As in the parser, the first refusal stands and the work runs out harmlessly:
 * from then on all SQL is "", and all terms are NULL.
 *
 * PostgreSQL rejects an operation on two different explicit collations.  So
 * text has either the collation of its column or "C", and whatever compares it
 * names the collation to do that by.
 */
#ifndef TRANSLATE_TRANSLATOR_H
#define TRANSLATE_TRANSLATOR_H

#include <string.h>

#include "base/text.h"
#include "translate/collation.h"
#include "translate/translate.h"

#define INT4_LIMIT 2147483648.0
#define INT8_LIMIT 9223372036854775808.0

#define COERCIBLE_NEVER 0
#define COERCIBLE_COLUMN 2
#define COERCIBLE_LITERAL 4
#define COERCIBLE_NUMBER 5

/* A list of SQL that grows. */
typedef struct SqlList
{
	int count;
	const char **items;
} SqlList;

/* An item of FROM. */
typedef struct Range
{
	const char *alias;
	const char *qualifier; /* with its dot, or "" */
	Input *input;
	bool *is_determined; /* by the groups, for each column */
} Range;

/* The names that are visible in one query. */
typedef struct Scope
{
	struct Scope *outer;
	const Select *select; /* NULL for an expression of a table */
	int nranges;
	Range *ranges;
	Input **with; /* those of select->with that are translated so far */

	bool sees_aliases; /* those of the select list */
	bool sees_groups;  /* the term at hand has one value for each group */
	TermList keys;	   /* of the groups */
	SqlList group_by;
} Scope;

typedef struct Translator
{
	const TranslateContext *context;
	Scope *scope;
	bool in_view;
	bool in_check;
	int depth;
	size_t bytes;
	Failure *failure;
	bool failed;
} Translator;

/* A function or an operator. */
typedef struct Function Function;

typedef struct Call
{
	const Function *function;
	const Term *term;
	int count;
	SqlValue *arguments;
} Call;

#define ANY_COUNT INT32_MAX

struct Function
{
	const char *name;
	int fewest;
	int most;
	SqlValue (*translate)(Translator *t, const Call *call);
	const char *sql; /* what "translate" needs to tell its functions apart */
};

/* Each list ends with an entry that has no name. */
extern const Function condition_functions[];
extern const Function number_functions[];
extern const Function string_functions[];
extern const Function date_functions[];
extern const Function json_functions[];
extern const Function aggregate_functions[];

/* Or a later one.  It differs in many details from both 5.7 and MariaDB. */
static inline bool
is_mysql_8(const Translator *t)
{
	return !t->context->ddl.mariadb && t->context->ddl.version >= 80000;
}

/* translator.c */
extern SqlValue refuse(Translator *t, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
extern const char *sql_format(Translator *t, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
extern void *translator_alloc(Translator *t, size_t size);
extern void sql_append(Translator *t, SqlList *list, const char *item);
extern const char *sql_join(Translator *t, SqlList list, const char *separator);
extern const char *sql_join_values(Translator *t, const SqlValue *values,
								   int count, const char *separator);
extern const char *sql_string(Translator *t, Bytes text);
extern const char *need_helper(Translator *t, HelperKind kind,
							   const char *collation);

/* term.c */
extern SqlValue translate_term(Translator *t, const Term *term);
extern SqlValue translate_item(Translator *t, const Term *term);
extern SqlValue call_function(Translator *t, const Term *term,
							  const Function *function);
extern const Function *find_function(const Function *list, const char *name);

/* values.c: conversions, which refuse a value that has no exact one. */
extern SqlValue boolean_value(const char *sql);
extern SqlValue integer_value(const char *sql, double limit, bool is_unsigned);
extern SqlValue with_sql(SqlValue value, const char *sql);
extern SqlValue text_value(Translator *t, const char *sql);
extern bool is_number(SqlValue value);
extern bool is_moment(SqlValue value);
extern bool is_quotient(SqlValue value);
extern bool constant_integer(SqlValue value, int *number);
extern const char *as_condition(Translator *t, SqlValue value);
extern const char *as_count(Translator *t, SqlValue value);
extern SqlValue as_number(Translator *t, SqlValue value);
extern SqlValue as_double(Translator *t, SqlValue value);
extern SqlValue as_text(Translator *t, SqlValue value);
extern SqlValue as_moment(Translator *t, SqlValue value);
extern SqlValue as_shown(Translator *t, SqlValue value);
extern void merge_collation(SqlValue *into, SqlValue other);
extern SqlValue unify(Translator *t, SqlValue *values, int count);

/* compare.c: these rewrite values so that PostgreSQL compares as MySQL does. */
extern CollationTraits need_traits(Translator *t, const char *collation);
extern const char *collated(Translator *t, SqlValue text);
extern bool needs_comparison_key(Translator *t, SqlValue value);
extern const char *comparison_key(Translator *t, SqlValue value, bool ordered);
extern void make_comparable(Translator *t, SqlValue *values, int count,
							bool ordered);
extern const char *translate_ordering(Translator *t, TermList order);

/* patterns.c */
extern SqlValue translate_like(Translator *t, const Call *call);
extern SqlValue translate_regexp(Translator *t, const Call *call);

/* numbers.c, strings.c and dates.c: the casts to their types */
extern SqlValue cast_to_number(Translator *t, const Call *call);
extern SqlValue cast_to_text(Translator *t, const Call *call);
extern SqlValue cast_to_moment(Translator *t, SqlValue value, bool to_date,
							   int scale);
extern SqlValue divide_exactly(Translator *t, SqlValue a, SqlValue b);
extern SqlValue unquote_json(Translator *t, SqlValue value);

/* query.c */
extern SqlValue translate_subquery(Translator *t, const Term *term);

/* scope.c */
extern void scope_add_range(Translator *t, const char *alias,
							const char *qualifier, Input *input);
extern InputColumn *scope_find_column(const Scope *scope, const Term *term,
									  Range **range);
extern const Term *scope_find_alias(const Scope *scope, const Term *term);
extern SqlValue translate_column(Translator *t, const Term *term, bool is_item);

/* groups.c */
extern bool has_aggregate(const Term *term);
extern void begin_groups(Translator *t, TermList keys);
extern bool translate_group_key(Translator *t, const Term *term,
								SqlValue *value);
extern SqlValue one_of_group(Translator *t, Scope *scope, SqlValue value);

/* aggregates.c */
extern SqlValue translate_aggregate(Translator *t, const Term *term);

#endif
