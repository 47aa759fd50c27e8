/*
 * read_options.h
 *		The options that every reader of changes takes.
 */
#ifndef FEED_READ_OPTIONS_H
#define FEED_READ_OPTIONS_H

#include "datatype/timestamp.h"

#include "common/options.h"

/* options_check(), with the groups of specs as arguments. */
#define CHECK_OPTIONS(options, ...)                                            \
	options_check(options, (const OptionSpec *const[]){__VA_ARGS__, NULL})

/* on_invalid_value, on_statement, on_ddl and on_cascade. */
extern const OptionSpec reading_specs[];

/* source_time_zone, for foreign tables. */
extern const OptionSpec time_zone_specs[];

/* The checked list for the "options" argument of a function. */
extern List *function_options(Jsonb *object);

/* The same for what a slot has stored. */
extern List *stored_slot_options(Jsonb *object);

/* The same for a function that reads a slot, and so takes no start. */
extern List *slot_read_options(Jsonb *object);

/* The options that a slot stores: those that do not describe its start. */
extern List *lasting_options(List *options);

extern bool invalid_values_are_errors(List *options);

/* ERROR or WARNING, for the option on_statement or on_ddl. */
extern int option_report_level(List *options, const char *name, int otherwise);

typedef enum OnCascade
{
	ON_CASCADE_ERROR,
	ON_CASCADE_MARK,
	ON_CASCADE_IGNORE
} OnCascade;

extern OnCascade on_cascade_option(List *options, OnCascade otherwise);

extern int wait_milliseconds(const Interval *wait);

#endif
