/*
 * start_options.c
 *		A start from the options or arguments that give it.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "common/glue.h"
#include "logread/cursor.h"
#include "logread/start.h"

/* The end of the year 9999. */
#define MAX_MILLIS INT64CONST(253402300799999)

typedef enum StartupMode
{
	MODE_INITIAL,
	MODE_EARLIEST,
	MODE_LATEST,
	MODE_SCHEMA_ONLY,
	MODE_EARLIEST_OFFSET,
	MODE_LATEST_OFFSET,
	MODE_SPECIFIC_OFFSET,
	MODE_TIMESTAMP
} StartupMode;

static const char *const startup_modes[] = {
	[MODE_INITIAL] = "initial",
	[MODE_EARLIEST] = "earliest",
	[MODE_LATEST] = "latest",
	[MODE_SCHEMA_ONLY] = "schema_only",
	[MODE_EARLIEST_OFFSET] = "earliest-offset",
	[MODE_LATEST_OFFSET] = "latest-offset",
	[MODE_SPECIFIC_OFFSET] = "specific-offset",
	[MODE_TIMESTAMP] = "timestamp",
	NULL,
};

#define ALIAS(name) .aliases = ((const char *const[]){name, NULL})

const OptionSpec start_option_specs[] = {
	{"startup_mode", OPTION_CHOICE, startup_modes, ALIAS("scan.startup.mode")},
	{"source_offset", .type = OPTION_JSON},
	{"source_offset_file", OPTION_TEXT,
	 ALIAS("scan.startup.specific-offset.file")},
	{"source_offset_pos", OPTION_TEXT,
	 ALIAS("scan.startup.specific-offset.pos")},
	{"source_offset_gtid_set", OPTION_TEXT,
	 ALIAS("scan.startup.specific-offset.gtid-set")},
	{"source_offset_time", .type = OPTION_TEXT},
	{"source_offset_millis", OPTION_INTEGER, .maximum = MAX_MILLIS,
	 ALIAS("scan.startup.timestamp-millis")},
	{0},
};

/* A start, and the option or argument that gave it. */
typedef struct GivenStart
{
	Start start;
	const char *by;
} GivenStart;

static Start *
give(GivenStart *given, const char *by, StartKind kind)
{
	if (given->by != NULL)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg(
				"only one start can be given, but \"%s\" and \"%s\" each give one",
				given->by, by),
			errhint("Leave out one of them."));
	given->by = by;
	given->start.kind = kind;
	return &given->start;
}

static void
give_position(GivenStart *given, const char *by, const char *file, int64 pos)
{
	Position *position = &give(given, by, START_POSITION)->offset.position;

	if (strlcpy(position->file, to_utf8(trim_spaces(file)), BINLOG_NAME_SIZE) >=
		BINLOG_NAME_SIZE)
		ereport(ERROR, errcode(ERRCODE_NAME_TOO_LONG),
				errmsg("the binlog file name in \"%s\" is longer than %d bytes",
					   by, BINLOG_NAME_SIZE - 1));
	position->pos = Max(pos, BINLOG_FIRST_EVENT);
}

static void
reject_lone_pos(const char *pos, const char *file)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("\"%s\" is given without \"%s\"", pos, file),
			errhint("mysql_cdc.binlogs() lists the files."));
}

static void
read_position_options(GivenStart *given, List *options)
{
	const char *file = option_text(options, "source_offset_file");
	const char *pos = option_text(options, "source_offset_pos");

	if (file != NULL)
		give_position(
			given, "source_offset_file", file,
			pos ? DatumGetInt64(option_input("source_offset_pos", pos, int8in))
				: 0);
	else if (pos != NULL)
		reject_lone_pos("source_offset_pos", "source_offset_file");
}

static void
read_json_option(GivenStart *given, const char *json)
{
	SourceOffset *offset = offset_from_json(json);
	bool has_file = offset->position.file[0] != '\0';

	offset->position.pos = Max(offset->position.pos, BINLOG_FIRST_EVENT);
	give(given, "source_offset",
		 has_file || !offset->gtid_set ? START_POSITION : START_GTID_SET)
		->offset = *offset;
}

static void
require_start(bool is_given, List *options, const char *needed)
{
	if (!is_given)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("startup_mode \"%s\" needs %s",
					   option_text(options, "startup_mode"), needed));
}

static void
read_mode(GivenStart *given, List *options)
{
	StartKind kind = given->start.kind;

	switch ((StartupMode) option_choice(options, "startup_mode", startup_modes))
	{
		case MODE_INITIAL:
			give(given, "startup_mode", START_INITIAL);
			break;
		case MODE_EARLIEST:
		case MODE_EARLIEST_OFFSET:
			give(given, "startup_mode", START_EARLIEST);
			break;
		case MODE_LATEST:
		case MODE_LATEST_OFFSET:
		case MODE_SCHEMA_ONLY:
			give(given, "startup_mode", START_LATEST);
			break;
		case MODE_SPECIFIC_OFFSET:
			require_start(
				kind == START_POSITION || kind == START_GTID_SET, options,
				"source_offset_file, source_offset_gtid_set or source_offset");
			break;
		case MODE_TIMESTAMP:
			require_start(kind == START_TIME, options,
						  "source_offset_time or source_offset_millis");
			break;
	}
}

static Start
read_options(GivenStart *given, List *options)
{
	const char *json = option_text(options, "source_offset");
	const char *gtid_set = option_text(options, "source_offset_gtid_set");
	const char *time = option_text(options, "source_offset_time");
	int64 millis = option_integer(options, "source_offset_millis", -1);

	read_position_options(given, options);
	if (json != NULL)
		read_json_option(given, json);
	if (gtid_set != NULL)
		give(given, "source_offset_gtid_set", START_GTID_SET)->offset.gtid_set =
			gtid_set;
	if (time != NULL)
		give(given, "source_offset_time", START_TIME)->time =
			DatumGetTimestampTz(
				option_input("source_offset_time", time, timestamptz_in));
	if (millis >= 0)
		give(given, "source_offset_millis", START_TIME)->time =
			timestamp_from_unix(millis * 1000);
	if (option_text(options, "startup_mode") != NULL)
		read_mode(given, options);
	return given->start;
}

Start
start_from_options(List *options)
{
	GivenStart given = {0};

	return read_options(&given, options);
}

Start
start_from_call(FunctionCallInfo fcinfo, int first, List *options)
{
	const NullableDatum *file = &fcinfo->args[first];
	const NullableDatum *pos = file + 1;
	const NullableDatum *gtid_set = file + 2;
	const NullableDatum *since = file + 3;
	int64 byte = pos->isnull ? BINLOG_FIRST_EVENT : DatumGetInt64(pos->value);
	GivenStart given = {0};

	if (!file->isnull)
		give_position(&given, "file", TextDatumGetCString(file->value), byte);
	else if (byte > BINLOG_FIRST_EVENT)
		reject_lone_pos("pos", "file");
	if (!gtid_set->isnull)
		give(&given, "gtid_set", START_GTID_SET)->offset.gtid_set =
			TextDatumGetCString(gtid_set->value);
	if (!since->isnull)
		give(&given, "since", START_TIME)->time =
			DatumGetTimestampTz(since->value);
	return read_options(&given, options);
}
