/*
 * as_of.c
 *		The options that make a foreign table show its rows at a past moment.
 */
#include "postgres.h"

#include "utils/fmgrprotos.h"
#include "utils/timestamp.h"

#include "common/compat.h"
#include "fdw/as_of.h"

const OptionSpec as_of_specs[] = {
	{.name = "as_of"}, {.name = "as_of_file"}, {.name = "as_of_pos"}, {0}};

static void
reject_others(List *options, const char *given)
{
	static const OptionSpec changelog_specs[] = {
		{.name = "slot"}, {.name = "wait"}, {.name = "on_ddl"}, {0}};

	foreach_ptr(DefElem, option, options)
		if (option_is_among(option, start_option_specs) ||
			option_is_among(option, changelog_specs) ||
			(strcmp(option->defname, "on_cascade") == 0 &&
			 strcmp(strVal(option->arg), "mark") == 0) ||
			(strcmp(given, "as_of") == 0 &&
			 option_is_among(option, as_of_specs) &&
			 strcmp(option->defname, given) != 0))
			ereport(
				ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("option \"%s\" cannot be given with %s '%s'", given,
					   option->defname, strVal(option->arg)),
				errhint(
					"A foreign table shows either its changes, or its rows at one moment."));
}

Start
as_of_from_options(List *options)
{
	const char *time = option_text(options, "as_of");
	const char *file = option_text(options, "as_of_file");
	const char *pos = option_text(options, "as_of_pos");

	if (time == NULL && file == NULL && pos == NULL)
		return (Start){.kind = START_UNSPECIFIED};
	reject_others(options, time ? "as_of" : "as_of_file");
	if (time != NULL)
		return (Start){.kind = START_TIME,
					   .time = DatumGetTimestampTz(
						   option_input("as_of", time, timestamptz_in))};
	if (file == NULL || pos == NULL)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg(
				"options \"as_of_file\" and \"as_of_pos\" must be given together"),
			errhint("mysql_cdc.transactions() lists the positions."));
	option_input("as_of_pos", pos, int8in);
	return start_from_options(
		list_make2(text_option("source_offset_file", file),
				   text_option("source_offset_pos", pos)));
}

/* A start may lie before a log that lacks no file, but a moment may not. */
static void
check_log_had_begun(LogSource *source, TimestampTz time)
{
	RetainedLog log = retained_log(source);
	TimestampTz begun = binlog_started_at(source, log.files[0].name);

	if (time < begun)
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_FILE),
			errmsg("the binary log of server \"%s\" does not reach back to %s",
				   source->name, timestamptz_to_str(time)),
			errhint("The earliest moment that can be shown is as_of '%s'.",
					timestamptz_to_str(begun)));
}

SourceOffset *
as_of_resolve(Source *source, const Start *moment)
{
	if (moment->kind == START_TIME && moment->time > GetCurrentTimestamp())
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("option \"as_of\" is in the future: %s",
				   timestamptz_to_str(moment->time)),
			errhint(
				"A time without a zone is read in the session's TimeZone."));
	if (moment->kind == START_TIME)
		check_log_had_begun(source_log(source), moment->time);
	return start_resolve(source_log(source), moment);
}
