/*
 * helpers.h
 *		The collations and functions that translations call.
 */
#ifndef CUTOVER_HELPERS_H
#define CUTOVER_HELPERS_H

#include "nodes/pg_list.h"

#include "client/source.h"
#include "translate/translate.h"

/* An object that is made in a target's schema.  It needs no extension. */
typedef struct Helper
{
	const char *name; /* qualified and quoted */
	const char *kind; /* as the result of a cutover names it */
	const char *sql;  /* NULL if it exists already */
	bool is_possible;
	bool is_planned;
} Helper;

/* What translations into one schema share. */
typedef struct HelperSet
{
	Source *source;
	const char *schema;
	Oid owner; /* whose objects are reused; InvalidOid for anyone's */
	bool lowercase_names;
	List **known; /* all Helpers so far, of any schema */
	List *needed; /* those that were asked for; the caller may reset it */
	void *arg;	  /* for the caller's find_input() */
} HelperSet;

/* A context that finds its helpers in the set, and no tables. */
extern TranslateContext helpers_context(HelperSet *set, const char *database);

/* As TranslateContext.helper; "arg" is a HelperSet. */
extern const char *helper_name(void *arg, HelperKind kind,
							   const char *collation);

/* The operators by which LIKE works on a varchar that ignores case. */
extern void need_like_operators(HelperSet *set);

#endif
