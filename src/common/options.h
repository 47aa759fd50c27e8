/*
 * options.h
 *		Options as people type them, checked against tables of valid ones.
 *
 * A list of options holds DefElems with String values.  An object or an array
 * in jsonb options arrives as its JSON text, and a null without a value, which
 * options_check() takes as leaving the option out.
 */
#ifndef COMMON_OPTIONS_H
#define COMMON_OPTIONS_H

#include "fmgr.h"
#include "nodes/parsenodes.h"
#include "utils/jsonb.h"

typedef enum OptionType
{
	OPTION_TEXT,
	OPTION_BOOLEAN,
	OPTION_INTEGER, /* from 0 to "maximum" */
	OPTION_CHOICE,
	OPTION_JSON
} OptionType;

/* An array of these ends with a NULL name. */
typedef struct OptionSpec
{
	const char *name;
	OptionType type;
	const char *const *choices; /* ends with NULL */
	int64 maximum;
	const char *const *aliases; /* ends with NULL */
} OptionSpec;

extern DefElem *text_option(const char *name, const char *value);
extern List *options_from_jsonb(Jsonb *object);
extern Jsonb *options_to_jsonb(List *options);

/*
 * The options under their proper names and values, by the NULL-terminated
 * groups of specs.  An unknown, repeated or malformed one is an error.
 */
extern List *options_check(List *options, const OptionSpec *const *groups);

/* Whether an unchecked list sets the option, or leaves it out by a null. */
extern bool options_mention(List *options, const char *name,
							const OptionSpec *const *groups);

/* These read a checked list.  A choice defaults to its first, index 0. */
extern const char *option_text(List *options, const char *name);
extern bool option_boolean(List *options, const char *name, bool otherwise);
extern int64 option_integer(List *options, const char *name, int64 otherwise);
extern int option_choice(List *options, const char *name,
						 const char *const *choices);

/* Whether a checked option is one of those specs. */
extern bool option_is_among(const DefElem *option, const OptionSpec *specs);

/* Calls a type's input function, so that an error names the option. */
extern Datum option_input(const char *name, const char *value,
						  PGFunction input);

/* A copy without the spaces around it. */
extern char *trim_spaces(const char *text);

#endif
