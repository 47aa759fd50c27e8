/*
 * read_options.c
 *		The options that every reader of changes takes.
 */
#include "postgres.h"

#include <math.h>

#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "common/time_zone.h"
#include "feed/column_lists.h"
#include "feed/numbered.h"
#include "feed/read_options.h"
#include "logread/start.h"

static const char *const invalid_value_actions[] = {"replace", "error", NULL};
static const char *const error_or_warn[] = {"error", "warn", NULL};
static const char *const cascade_actions[] = {[ON_CASCADE_ERROR] = "error",
											  [ON_CASCADE_MARK] = "mark",
											  [ON_CASCADE_IGNORE] = "ignore",
											  NULL};

const OptionSpec reading_specs[] = {
	{"on_invalid_value", OPTION_CHOICE, .choices = invalid_value_actions},
	{"on_statement", OPTION_CHOICE, .choices = error_or_warn},
	{"on_ddl", OPTION_CHOICE, .choices = error_or_warn},
	{"on_cascade", OPTION_CHOICE, .choices = cascade_actions},
	{0}};

const OptionSpec time_zone_specs[] = {{.name = TIME_ZONE_OPTION}, {0}};

bool
invalid_values_are_errors(List *options)
{
	return option_choice(options, "on_invalid_value", invalid_value_actions) !=
		   0;
}

int
option_report_level(List *options, const char *name, int otherwise)
{
	if (option_text(options, name) == NULL)
		return otherwise;
	return option_choice(options, name, error_or_warn) == 0 ? ERROR : WARNING;
}

OnCascade
on_cascade_option(List *options, OnCascade otherwise)
{
	return option_text(options, "on_cascade")
			   ? (OnCascade) option_choice(options, "on_cascade",
										   cascade_actions)
			   : otherwise;
}

int
wait_milliseconds(const Interval *wait)
{
	double days = (double) wait->month * DAYS_PER_MONTH + wait->day;
	double milliseconds = (days * USECS_PER_DAY + (double) wait->time) / 1000;

	if (milliseconds < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("\"wait\" must not be negative"));
	return (int) Min(ceil(milliseconds), PG_INT32_MAX);
}

List *
function_options(Jsonb *object)
{
	return CHECK_OPTIONS(options_from_jsonb(object), reading_specs,
						 numbering_specs, column_list_specs, start_option_specs,
						 history_option_specs);
}

List *
stored_slot_options(Jsonb *object)
{
	return CHECK_OPTIONS(options_from_jsonb(object), reading_specs,
						 numbering_specs, column_list_specs,
						 inherited_list_specs);
}

List *
slot_read_options(Jsonb *object)
{
	return CHECK_OPTIONS(options_from_jsonb(object), reading_specs,
						 numbering_specs, history_option_specs);
}

List *
lasting_options(List *options)
{
	List *lasting = NIL;
	ListCell *cell;

	foreach(cell, options)
		if (option_is_among(lfirst(cell), reading_specs) ||
			option_is_among(lfirst(cell), numbering_specs) ||
			option_is_among(lfirst(cell), column_list_specs))
			lasting = lappend(lasting, lfirst(cell));
	return lasting;
}
