/*
 * patterns.h
 *		Sets of tables written as database.table, with *, ! and backticks.
 */
#ifndef COMMON_PATTERNS_H
#define COMMON_PATTERNS_H

#include "nodes/pg_list.h"
#include "utils/array.h"

#include "schema/table.h"

typedef struct Patterns Patterns;

/* From a text[]; NULL means every table outside the system databases. */
extern Patterns *patterns_from_array(ArrayType *array);
extern Patterns *patterns_from_string(const char *pattern);

/* From the two halves, in which a dot or a "!" is an ordinary character. */
extern Patterns *patterns_from_names(const char *database, const char *table);

/* For a source with lower_case_table_names. */
extern void patterns_ignore_case(Patterns *patterns);

extern bool patterns_match(const Patterns *patterns, TableName name);

/*
 * For a helper table of gh-ost, pt-online-schema-change or Spirit, the part of
 * its name between the first "_" and the suffix.  Otherwise NULL.
 */
extern char *helper_stem(const char *name);

/* Whether some table of the database could match. */
extern bool patterns_match_database(const Patterns *patterns,
									const char *database);

/* The TableNames that are included by name, without a wildcard. */
extern List *patterns_exact_names(const Patterns *patterns);

/* Whether a wildcard includes tables beyond those. */
extern bool patterns_have_wildcards(const Patterns *patterns);

/* The pattern that matches just that table. */
extern char *pattern_for_name(TableName name);

/*
 * Raises an error if a pattern matches none of those TableNames, but would in
 * another letter case.
 */
extern void patterns_check_case(const Patterns *patterns, List *names);

/* Each pattern that includes tables by a wildcard, as Patterns of its own. */
extern List *patterns_split_wildcards(const Patterns *patterns);

/* How the only pattern of a set was written. */
extern const char *patterns_text(const Patterns *single);

/* Whether they are written alike, apart from order and quoting. */
extern bool patterns_equal(const Patterns *a, const Patterns *b);

/* Each pattern, exclusions too, as Patterns of its own, for the next three. */
extern List *patterns_split(const Patterns *patterns);
extern bool pattern_excludes(const Patterns *single);

/* Whether "a" names all that "b" does, or any of it.  A "!" is disregarded. */
extern bool pattern_covers(const Patterns *a, const Patterns *b);
extern bool patterns_overlap(const Patterns *a, const Patterns *b);

#endif
