/*
 * access.h
 *		SQL on the extension's own tables, which only its owner may write.
 */
#ifndef CATALOG_ACCESS_H
#define CATALOG_ACCESS_H

#include "nodes/pg_list.h"
#include "utils/array.h"
#include "utils/jsonb.h"
#include "utils/snapshot.h"

/*
 * Runs a statement as the extension's owner, with a safe search_path and a
 * fresh snapshot.  The nargs parameters are C strings or NULL, and take their
 * types from the statement.  Returns a list of rows, each an array of C
 * strings or NULLs.  The plan is kept, so "sql" must be a string constant.
 */
#define catalog_run(...) catalog_run_in_snapshot(NULL, __VA_ARGS__)

/*
 * The same.  With a snapshot, the statement must only read, and uses that one.
 */
extern List *catalog_run_in_snapshot(Snapshot snapshot, const char *sql,
									 int nargs, ...);

/* The first row of the same, or NULL. */
#define catalog_row(...) first_row(catalog_run(__VA_ARGS__))

static inline char **
first_row(List *rows)
{
	return rows ? linitial(rows) : NULL;
}

/* Turns a list of rows into a list of their first values. */
extern List *first_column(List *rows);

extern Oid catalog_owner(void);

/* The OIDs of the extension's functions. */
extern List *catalog_function_oids(void);

/* Conversions to a parameter, and from a column of a result. */
extern char *int64_text(int64 value);
extern int64 text_int64(const char *text);
extern char *jsonb_text(Jsonb *value);
extern Jsonb *text_jsonb(const char *text);
extern char *array_text(ArrayType *value); /* of a text[] */
extern ArrayType *text_array(const char *text);
extern char *strings_to_array_text(List *strings);
extern List *array_text_to_strings(const char *literal);

#endif
