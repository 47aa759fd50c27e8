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

/* Ours, then Debezium's "schema_only", then Flink's. */
static const char *const startup_modes[] = {
	"initial",		   "earliest",		  "latest",
	"schema_only",	   "earliest-offset", "latest-offset",
	"specific-offset", "timestamp",		  NULL};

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

/* Notes the start that an option or argument gives.  A second is an error. */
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

/* mysqlbinlog and the server's index file give a file with its directory. */
static const char *
without_directory(const char *file)
{
	for (const char *c = file; *c != '\0'; c++)
		if (*c == '/' || *c == '\\')
			file = c + 1;
	return file;
}

static void
give_position(GivenStart *given, const char *by, const char *file, int64 pos)
{
	Position *position = &give(given, by, START_POSITION)->offset.position;

	if (strlcpy(position->file, without_directory(to_utf8(trim_spaces(file))),
				BINLOG_NAME_SIZE) >= BINLOG_NAME_SIZE)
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
	const char *file = without_directory(offset->position.file);
	bool has_file = file[0] != '\0';

	memmove(offset->position.file, file, strlen(file) + 1);
	offset->position.pos = Max(offset->position.pos, BINLOG_FIRST_EVENT);
	give(given, "source_offset",
		 has_file || !offset->gtid_set ? START_POSITION : START_GTID_SET)
		->offset = *offset;
}

static void
require_start(bool is_given, const char *mode, const char *needed)
{
	if (!is_given)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("startup_mode \"%s\" needs %s", mode, needed));
}

/* Two of Flink's modes only say that another option gives the start. */
static void
read_mode(GivenStart *given, const char *mode)
{
	StartKind kind = given->start.kind;

	if (strcmp(mode, "specific-offset") == 0)
		require_start(
			kind == START_POSITION || kind == START_GTID_SET, mode,
			"source_offset_file, source_offset_gtid_set or source_offset");
	else if (strcmp(mode, "timestamp") == 0)
		require_start(kind == START_TIME, mode,
					  "source_offset_time or source_offset_millis");
	else if (strcmp(mode, "initial") == 0)
		give(given, "startup_mode", START_INITIAL);
	else if (strcmp(mode, "earliest") == 0 ||
			 strcmp(mode, "earliest-offset") == 0)
		give(given, "startup_mode", START_EARLIEST);
	else
		give(given, "startup_mode", START_LATEST);
}

static Start
read_options(GivenStart *given, List *options)
{
	const char *json = option_text(options, "source_offset");
	const char *gtid_set = option_text(options, "source_offset_gtid_set");
	const char *time = option_text(options, "source_offset_time");
	const char *mode = option_text(options, "startup_mode");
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
	if (mode != NULL)
		read_mode(given, mode);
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

const TimestampTz *
until_from_call(FunctionCallInfo fcinfo, int argument, const Start *start)
{
	TimestampTz *until;

	if (PG_ARGISNULL(argument))
		return NULL;
	until = palloc(sizeof(TimestampTz));
	*until = PG_GETARG_TIMESTAMPTZ(argument);
	if (start->kind == START_INITIAL)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("\"until\" cannot be given for a snapshot"),
			errhint(
				"For a table's rows at some time, use a foreign table with the option \"as_of\"."));
	if (start->kind == START_TIME && *until < start->time)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("\"until\" is before the time at which reading starts"));
	return until;
}

void
require_start_given(const Start *start)
{
	if (start->kind == START_UNSPECIFIED)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("no position was given"),
			errhint(
				"Pass file and pos, gtid_set or since, or the option startup_mode."));
}
