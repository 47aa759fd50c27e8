/*
 * read_options.c
 *		The options that every reader of changes takes.
 */
#include "postgres.h"

#include <math.h>

#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "feed/read_options.h"
#include "history/history.h"
#include "logread/start.h"

static const char *const invalid_value_actions[] = {"replace", "error", NULL};
static const char *const statement_write_actions[] = {"error", "warn", NULL};

const OptionSpec reading_specs[] = {{.name = "on_invalid_value",
									 .type = OPTION_CHOICE,
									 .choices = invalid_value_actions},
									{.name = "on_statement",
									 .type = OPTION_CHOICE,
									 .choices = statement_write_actions},
									{.name = NULL}};

bool
invalid_values_are_errors(List *options)
{
	return option_choice(options, "on_invalid_value", invalid_value_actions) !=
		   0;
}

bool
statement_writes_are_errors(List *options)
{
	return option_choice(options, "on_statement", statement_write_actions) == 0;
}

char *
required_text_argument(FunctionCallInfo fcinfo, int number, const char *name)
{
	if (PG_ARGISNULL(number))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("argument \"%s\" must not be null", name));
	return text_to_cstring(PG_GETARG_TEXT_PP(number));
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
						 start_option_specs, history_option_specs);
}

List *
slot_read_options(Jsonb *object)
{
	return CHECK_OPTIONS(options_from_jsonb(object), reading_specs,
						 history_option_specs);
}

List *
lasting_options(List *options)
{
	List *lasting = NIL;
	ListCell *cell;

	foreach(cell, options)
		if (option_is_among(lfirst(cell), reading_specs))
			lasting = lappend(lasting, lfirst(cell));
	return lasting;
}
