/*
 * undo.c
 *		undo_sql(): the statements that undo a transaction or a range.
 */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "catalog/server.h"
#include "catalog/version.h"
#include "common/compat.h"
#include "common/glue.h"
#include "control/request.h"
#include "feed/read_options.h"
#include "feed/validate.h"
#include "undo/undo.h"

enum
{
	ARG_SERVER,
	ARG_FILE,
	ARG_POS,
	ARG_TO_FILE,
	ARG_TO_POS,
	ARG_TABLES,
	ARG_OPTIONS
};

PG_FUNCTION_INFO_V1(mysql_cdc_undo_sql);

static Position
given_position(const char *file, int64 pos)
{
	Position position = {.pos = Max(pos, BINLOG_FIRST_EVENT)};

	file = to_utf8(trim_spaces(file));
	if (pos < 0 || file[0] == '\0' ||
		strlcpy(position.file, file, sizeof(position.file)) >=
			sizeof(position.file))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("\"%s:%lld\" is not a position in a binary log",
				   abbreviate(printable(file), BINLOG_NAME_SIZE),
				   (long long) pos),
			errhint(
				"Give a file and a byte as mysql_cdc.changes() shows them."));
	return position;
}

/* Without a file the range ends in its first, and without a byte at the end of
 * the file. */
static void
read_range(FunctionCallInfo fcinfo, UndoRequest *request)
{
	const char *file = required_text(fcinfo, ARG_FILE, "file");
	Position last_file;

	if (PG_ARGISNULL(ARG_POS))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("argument \"%s\" must not be null", "pos"));
	request->from = given_position(file, PG_GETARG_INT64(ARG_POS));
	if (PG_ARGISNULL(ARG_TO_FILE) && PG_ARGISNULL(ARG_TO_POS))
		return;
	request->until = given_position(
		PG_ARGISNULL(ARG_TO_FILE)
			? file
			: required_text(fcinfo, ARG_TO_FILE, "to_file"),
		PG_ARGISNULL(ARG_TO_POS) ? PG_INT64_MAX : PG_GETARG_INT64(ARG_TO_POS));
	if (position_compare(&request->until, &request->from) < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the range ends at %s, before its start at %s",
					   position_label(&request->until),
					   position_label(&request->from)),
				errhint("Give the older position first."));

	/* A misspelled file must not stretch the range to the end of the log. */
	last_file = given_position(request->until.file, BINLOG_FIRST_EVENT);
	log_check_position(source_log(request->source), &last_file);
}

Datum
mysql_cdc_undo_sql(PG_FUNCTION_ARGS)
{
	UndoRequest request = {0};
	Selection selection;
	MemoryContext caller;
	Script *script;

	catalog_check_version();
	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);

	/* Deleting this closes the connections before the query goes on. */
	caller = MemoryContextSwitchTo(AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc undo", ALLOCSET_DEFAULT_SIZES));
	request.source = source_for_server(
		required_text(fcinfo, ARG_SERVER, "server"), GetUserId());
	request.tables = patterns_from_array(
		PG_ARGISNULL(ARG_TABLES) ? NULL : PG_GETARG_ARRAYTYPE_P(ARG_TABLES));
	request.options = CHECK_OPTIONS(
		options_from_jsonb(
			PG_ARGISNULL(ARG_OPTIONS) ? NULL : PG_GETARG_JSONB_P(ARG_OPTIONS)),
		undo_option_specs, history_option_specs);
	read_range(fcinfo, &request);

	selection = (Selection){.source = request.source,
							.tables = request.tables,
							.options = request.options};
	selection_prepare(&selection);
	validate_names(&selection,
				   &(Start){.kind = START_POSITION,
							.offset.position = request.from,
							.quiet = true},
				   NIL, NIL);

	/* Old values may be such as only a lenient session can store. */
	script = script_create(false);
	warn_of_triggers(request.source, undo_write(&request, script));
	script_return(script, (ReturnSetInfo *) fcinfo->resultinfo);
	MemoryContextDelete(MemoryContextSwitchTo(caller));
	PG_RETURN_VOID();
}
