/*
 * positions.c
 *		current_position(), resolve_position() and binlogs().
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "catalog/server.h"
#include "catalog/version.h"
#include "common/glue.h"
#include "logread/start.h"

PG_FUNCTION_INFO_V1(mysql_cdc_current_position);
PG_FUNCTION_INFO_V1(mysql_cdc_resolve_position);
PG_FUNCTION_INFO_V1(mysql_cdc_binlogs);

static Source *
source_of_call(FunctionCallInfo fcinfo)
{
	catalog_check_version();
	return source_for_server(text_to_cstring(PG_GETARG_TEXT_PP(0)),
							 GetUserId());
}

/* A row of file and pos, and gtid_set if the function returns that. */
static Datum
position_row(FunctionCallInfo fcinfo, const Position *position,
			 const char *gtid_set)
{
	Datum values[] = {CStringGetTextDatum(from_utf8(position->file)),
					  Int64GetDatum((int64) position->pos),
					  CStringGetTextDatum(gtid_set ? gtid_set : "")};
	bool nulls[] = {false, false, gtid_set == NULL};
	TupleDesc descriptor;

	get_call_result_type(fcinfo, NULL, &descriptor);
	return HeapTupleGetDatum(
		heap_form_tuple(BlessTupleDesc(descriptor), values, nulls));
}

Datum
mysql_cdc_current_position(PG_FUNCTION_ARGS)
{
	Source *source = source_of_call(fcinfo);
	char *gtid_set = NULL;
	Position end = source_log_end(source, &gtid_set);

	source_disconnect(source);
	return position_row(fcinfo, &end, gtid_set);
}

Datum
mysql_cdc_resolve_position(PG_FUNCTION_ARGS)
{
	Start start = start_from_call(fcinfo, 1, NIL);
	Source *source;
	SourceOffset *offset;

	if (PG_ARGISNULL(0) || start.kind == START_UNSPECIFIED)
		PG_RETURN_NULL();
	source = source_of_call(fcinfo);
	offset = start_resolve(source_log(source), &start);
	source_disconnect(source);
	return position_row(fcinfo, &offset->position, NULL);
}

Datum
mysql_cdc_binlogs(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Source *source = source_of_call(fcinfo);
	int count;
	BinlogFile *files = source_binlogs(source, &count);

	InitMaterializedSRF(fcinfo, 0);
	for (int i = 0; i < count; i++)
	{
		Datum values[] = {CStringGetTextDatum(from_utf8(files[i].name)),
						  Int64GetDatum((int64) files[i].size),
						  TimestampTzGetDatum(binlog_started_at(
							  source_log(source), files[i].name))};
		bool nulls[lengthof(values)] = {false};

		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
	source_disconnect(source);
	PG_RETURN_VOID();
}
