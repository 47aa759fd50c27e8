/*
 * patterns.h
 *		Sets of tables written as database.table, with *, ! and backticks.
 */
#ifndef CATALOG_PATTERNS_H
#define CATALOG_PATTERNS_H

#include "nodes/pg_list.h"
#include "utils/array.h"

#include "schema/table.h"

typedef struct Patterns Patterns;

/* From a text[]; NULL means every table outside the system databases. */
extern Patterns *patterns_from_array(ArrayType *array);
extern Patterns *patterns_from_string(const char *pattern);

/* For a source with lower_case_table_names. */
extern void patterns_ignore_case(Patterns *patterns);

extern bool patterns_match(const Patterns *patterns, TableName name);

/* The TableNames that are included by name, without a wildcard. */
extern List *patterns_exact_names(const Patterns *patterns);

#endif
