/*
 * transactions.c
 *		transactions(): a row for each transaction in a stretch of the log.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "catalog/server.h"
#include "catalog/version.h"
#include "common/compat.h"
#include "common/glue.h"
#include "control/request.h"
#include "feed/query_text.h"
#include "feed/selection.h"
#include "feed/summary.h"

enum
{
	RESULT_FILE,
	RESULT_POS,
	RESULT_NEXT_POS,
	RESULT_GTID,
	RESULT_COMMIT_TIME,
	RESULT_BYTES,
	RESULT_COUNTS, /* in the order of RowsKind */
	RESULT_TABLES = RESULT_COUNTS + 3,
	RESULT_THREAD_ID,
	RESULT_SERVER_ID,
	RESULT_QUERIES,
	RESULT_COLUMNS
};

PG_FUNCTION_INFO_V1(mysql_cdc_transactions);

static Datum
array_of_texts(List *texts)
{
	Datum *elements = palloc(list_length(texts) * sizeof(Datum));

	for (int i = 0; i < list_length(texts); i++)
		elements[i] = PointerGetDatum(list_nth(texts, i));
	return PointerGetDatum(construct_array(elements, list_length(texts),
										   TEXTOID, -1, false, TYPALIGN_INT));
}

static void
put_summary(ReturnSetInfo *result, const Summary *summary)
{
	const Transaction *transaction = &summary->transaction;
	Datum values[RESULT_COLUMNS] = {
		[RESULT_FILE] = CStringGetTextDatum(from_utf8(transaction->start.file)),
		[RESULT_POS] = Int64GetDatum((int64) transaction->start.pos),
		[RESULT_NEXT_POS] = Int64GetDatum((int64) transaction->next_pos),
		[RESULT_GTID] = summary->gtid ? CStringGetTextDatum(summary->gtid) : 0,
		[RESULT_COMMIT_TIME] = TimestampTzGetDatum(transaction->commit_time),
		[RESULT_BYTES] = Int64GetDatum(
			(int64) (transaction->next_pos - transaction->start.pos)),
		[RESULT_THREAD_ID] = Int64GetDatum(transaction->thread_id),
		[RESULT_SERVER_ID] = Int64GetDatum(transaction->server_id),
		[RESULT_QUERIES] = array_of_texts(summary->queries)};
	bool nulls[RESULT_COLUMNS] = {[RESULT_GTID] = summary->gtid == NULL,
								  [RESULT_THREAD_ID] =
									  transaction->thread_id == 0,
								  [RESULT_QUERIES] = summary->queries == NIL};
	List *tables = NIL;

	for (size_t i = 0; i < lengthof(summary->rows); i++)
	{
		values[RESULT_COUNTS + i] = Int64GetDatum(summary->rows[i]);
		nulls[RESULT_COUNTS + i] = summary->rows_unknown;
	}
	foreach_ptr(TableName, name, summary->tables)
		tables = lappend(tables, query_to_text(psprintf("%s.%s", name->database,
														name->table)));
	values[RESULT_TABLES] = array_of_texts(tables);
	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

Datum
mysql_cdc_transactions(PG_FUNCTION_ARGS)
{
	enum
	{
		SERVER,
		START,
		UNTIL = START + 4,
		TABLES
	};
	Start start = start_from_call(fcinfo, START, NIL);
	Selection selection = {.until = until_from_call(fcinfo, UNTIL, &start)};
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext call;
	MemoryContext row;
	SummaryReader *reader;
	const Summary *summary;

	catalog_check_version();
	InitMaterializedSRF(fcinfo, 0);
	call =
		AllocSetContextCreate(caller, "mysql_cdc call", ALLOCSET_DEFAULT_SIZES);
	row = AllocSetContextCreate(call, "mysql_cdc transaction",
								ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(call);
	if (start.kind == START_UNSPECIFIED)
		start.kind = START_EARLIEST;
	selection.source =
		source_for_server(required_text(fcinfo, SERVER, "server"), GetUserId());
	if (!PG_ARGISNULL(TABLES))
	{
		selection.tables = patterns_from_array(PG_GETARG_ARRAYTYPE_P(TABLES));
		selection_prepare(&selection);
	}

	reader = summary_reader_open(selection.source, &start, selection.until,
								 selection.tables);
	MemoryContextSwitchTo(row);
	while ((summary = summary_reader_next(reader)) != NULL)
	{
		put_summary((ReturnSetInfo *) fcinfo->resultinfo, summary);
		MemoryContextReset(row);
	}
	summary_reader_close(reader);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(call);
	PG_RETURN_VOID();
}
