/*
 * changes.c
 *		changes(), peek_changes() and get_changes(): any table's rows as jsonb.
 *
 * Each has a twin that returns Debezium's messages instead, and takes three
 * more arguments.
 */
#include "postgres.h"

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
#include "feed/consumer.h"
#include "feed/debezium.h"
#include "feed/json_row.h"
#include "feed/metadata.h"
#include "feed/numbered.h"
#include "feed/query_text.h"
#include "feed/read_options.h"
#include "feed/validate.h"

enum
{
	RESULT_OP,
	RESULT_DATABASE_NAME,
	RESULT_TABLE_NAME,
	RESULT_BEFORE,
	RESULT_AFTER,
	RESULT_JSON_DIFFS,
	RESULT_DDL,
	RESULT_FILE,
	RESULT_POS,
	RESULT_SEQ,
	RESULT_NEXT_POS,
	RESULT_GTID,
	RESULT_COMMIT_TIME,
	RESULT_THREAD_ID,
	RESULT_SERVER_ID,
	RESULT_QUERY,
	RESULT_COLUMNS
};

enum
{
	MESSAGE_TOPIC,
	MESSAGE_KEY,
	MESSAGE_VALUE,
	MESSAGE_HEADERS,
	MESSAGE_FILE,
	MESSAGE_POS,
	MESSAGE_SEQ
};

/* Has room for either result. */
typedef struct ResultRow
{
	Datum values[RESULT_COLUMNS];
	bool nulls[RESULT_COLUMNS];
} ResultRow;

PG_FUNCTION_INFO_V1(mysql_cdc_changes);
PG_FUNCTION_INFO_V1(mysql_cdc_peek_changes);
PG_FUNCTION_INFO_V1(mysql_cdc_get_changes);
PG_FUNCTION_INFO_V1(mysql_cdc_debezium_changes);
PG_FUNCTION_INFO_V1(mysql_cdc_peek_debezium_changes);
PG_FUNCTION_INFO_V1(mysql_cdc_get_debezium_changes);

static void
set_pointer(ResultRow *row, int column, const void *value)
{
	row->values[column] = PointerGetDatum(value);
	row->nulls[column] = value == NULL;
}

static void
set_metadata(ResultRow *row, int column, Metadata metadata,
			 const FeedItem *item)
{
	row->values[column] = metadata_value(metadata, item, &row->nulls[column]);
}

static void
put_change(ReturnSetInfo *result, const FeedItem *item, bool numbers_unknown)
{
	const Change *change = &item->entry->change;
	JsonImages images = {0};
	ResultRow row = {0};

	if (item->entry->cascade != NULL)
		images = json_cascade_images(item->values, item->columns, change,
									 item->entry->cascade);
	else if (change->statement == NULL)
		images =
			json_images(item->values, item->columns, numbers_unknown, change);

	set_metadata(&row, RESULT_OP, METADATA_OP, item);
	set_metadata(&row, RESULT_DATABASE_NAME, METADATA_DATABASE_NAME, item);
	set_metadata(&row, RESULT_TABLE_NAME, METADATA_TABLE_NAME, item);
	set_pointer(&row, RESULT_BEFORE, images.before);
	set_pointer(&row, RESULT_AFTER, images.after);
	set_pointer(&row, RESULT_JSON_DIFFS, images.diffs);
	set_pointer(&row, RESULT_DDL,
				change->statement ? query_to_text(change->statement->text)
								  : NULL);

	/* The remaining columns are in the order of their metadata. */
	for (int i = 0; i <= METADATA_COMMIT_TIME - METADATA_FILE; i++)
		set_metadata(&row, RESULT_FILE + i, METADATA_FILE + i, item);
	for (int i = 0; i <= METADATA_QUERY - METADATA_THREAD_ID; i++)
		set_metadata(&row, RESULT_THREAD_ID + i, METADATA_THREAD_ID + i, item);
	tuplestore_putvalues(result->setResult, result->setDesc, row.values,
						 row.nulls);
}

/* Serves for json too, which is stored as text is. */
static void
set_utf8(ResultRow *row, int column, const char *value)
{
	set_pointer(row, column, value ? cstring_to_text(from_utf8(value)) : NULL);
}

static void
put_messages(ReturnSetInfo *result, const FeedItem *item,
			 const DebeziumFormat *format)
{
	List *messages = debezium_messages(format, item);
	ResultRow row = {0};

	set_metadata(&row, MESSAGE_FILE, METADATA_FILE, item);
	set_metadata(&row, MESSAGE_POS, METADATA_POS, item);
	set_metadata(&row, MESSAGE_SEQ, METADATA_SEQ, item);
	foreach_ptr(DebeziumMessage, message, messages)
	{
		set_utf8(&row, MESSAGE_TOPIC, message->topic);
		set_utf8(&row, MESSAGE_KEY, message->key);
		set_utf8(&row, MESSAGE_VALUE, message->value);
		set_utf8(&row, MESSAGE_HEADERS, message->headers);
		tuplestore_putvalues(result->setResult, result->setDesc, row.values,
							 row.nulls);
	}
}

/* Here and below, "debezium" is NULL for the plain result. */
static void
put_changes(ReturnSetInfo *result, Feed *feed, const Selection *selection,
			const DebeziumFormat *debezium)
{
	MemoryContext row_context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc change", ALLOCSET_DEFAULT_SIZES);
	MemoryContext old = MemoryContextSwitchTo(row_context);
	ErrorContextCallback callback = {error_context_stack, feed_error_context,
									 feed};
	const FeedItem *item;

	while ((item = feed_next(feed)) != NULL)
	{
		error_context_stack = &callback;
		if (debezium != NULL)
			put_messages(result, item, debezium);
		else
			put_change(result, item, selection->numbers_unknown);
		error_context_stack = callback.previous;
		MemoryContextReset(row_context);
	}
	MemoryContextSwitchTo(old);
}

static void
return_changes(FunctionCallInfo fcinfo, FeedRequest *request,
			   const DebeziumFormat *debezium)
{
	Feed *feed;

	request->selection.needs_seq = true;
	request->selection.needs_gtid = true;
	request->selection.needs_query = debezium == NULL;
	request->needs_positions = true;
	feed = feed_open(request);
	put_changes((ReturnSetInfo *) fcinfo->resultinfo, feed, &request->selection,
				debezium);
	feed_confirm(feed);
	feed_close(feed);
}

/* Applies on_unknown_columns, which only the plain result can honour. */
static void
choose_numbering(Selection *selection, const DebeziumFormat *debezium)
{
	selection->numbers_unknown =
		unknown_columns_are_numbered(selection->options);
	if (selection->numbers_unknown && debezium != NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("Debezium's messages cannot have numbered columns"),
				errhint("Set the option \"on_unknown_columns\" to \"error\"."));
	reject_numbering_with_lists(selection->options);
}

/* Reads max_changes, which is argument "first", and wait, which follows it. */
static void
read_limits(FunctionCallInfo fcinfo, int first, FeedRequest *request)
{
	if (!PG_ARGISNULL(first))
	{
		request->max_changes = PG_GETARG_INT64(first);
		if (request->max_changes < 1)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("\"max_changes\" must be at least 1"),
					errhint("Leave it out to read to the end of the log."));
	}
	if (!PG_ARGISNULL(first + 1))
		request->wait_ms = wait_milliseconds(PG_GETARG_INTERVAL_P(first + 1));
}

/* At most "limit", and 0 for a time in the past. */
static int
milliseconds_until(TimestampTz time, int limit)
{
	TimestampTz now = GetCurrentTimestamp();

	return (int) TimestampDifferenceMilliseconds(
		now,
		Min(Max(time, now), TimestampTzPlusMilliseconds(now, (int64) limit)));
}

/*
 * Gives the call a memory context of its own.  Deleting that closes the call's
 * connections and releases its slot before the query goes on.
 */
static MemoryContext
begin_call(FunctionCallInfo fcinfo)
{
	catalog_check_version();
	InitMaterializedSRF(fcinfo, 0);
	return MemoryContextSwitchTo(AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc call", ALLOCSET_DEFAULT_SIZES));
}

static Datum
end_call(MemoryContext caller)
{
	MemoryContextDelete(MemoryContextSwitchTo(caller));
	PG_RETURN_VOID();
}

static Datum
read_log(FunctionCallInfo fcinfo, const DebeziumFormat *debezium)
{
	enum
	{
		SERVER,
		START,
		TABLES = START + 4,
		LIMITS,
		OPTIONS = LIMITS + 2,
		UNTIL
	};
	MemoryContext caller = begin_call(fcinfo);
	FeedRequest request = {0};
	Selection *selection = &request.selection;

	selection->source =
		source_for_server(required_text(fcinfo, SERVER, "server"), GetUserId());
	selection->tables = patterns_from_array(
		PG_ARGISNULL(TABLES) ? NULL : PG_GETARG_ARRAYTYPE_P(TABLES));
	selection->options = function_options(
		PG_ARGISNULL(OPTIONS) ? NULL : PG_GETARG_JSONB_P(OPTIONS));
	request.start = start_from_call(fcinfo, START, selection->options);
	if (request.start.kind == START_UNSPECIFIED)
		request.start.kind = START_EARLIEST;
	selection->until = until_from_call(fcinfo, UNTIL, &request.start);
	read_limits(fcinfo, LIMITS, &request);

	/* What commits from then on would not be returned. */
	if (selection->until != NULL)
		request.wait_ms =
			milliseconds_until(*selection->until, request.wait_ms);
	choose_numbering(selection, debezium);

	selection_prepare(selection);
	selection->columns =
		column_lists_create(selection->source, selection->options, NULL);
	validate_names(selection, &request.start, NIL, NIL);
	validate_column_lists(selection, &request.start);
	return_changes(fcinfo, &request, debezium);
	return end_call(caller);
}

static Datum
read_slot(FunctionCallInfo fcinfo, bool consume, const DebeziumFormat *debezium)
{
	enum
	{
		NAME,
		LIMITS,
		OPTIONS = LIMITS + 2
	};
	MemoryContext caller = begin_call(fcinfo);
	const char *name = required_text(fcinfo, NAME, "name");
	ExprContext *context = ((ReturnSetInfo *) fcinfo->resultinfo)->econtext;
	FeedRequest request = {0};
	Selection *selection = &request.selection;

	selection->options = slot_read_options(
		PG_ARGISNULL(OPTIONS) ? NULL : PG_GETARG_JSONB_P(OPTIONS));
	read_limits(fcinfo, LIMITS, &request);
	request.slot = consume
					   ? consumer_open_slot(name, GetUserId(),
											context->ecxt_estate, InvalidOid)
					   : slot_peek(name, GetUserId());
	request.start = slot_start(request.slot);
	selection->source =
		source_for_server(request.slot->stored.server, GetUserId());
	selection->tables = request.slot->tables;

	slot_configure(request.slot, selection);
	choose_numbering(selection, debezium);
	return_changes(fcinfo, &request, debezium);
	source_keep_connection(selection->source);
	return end_call(caller);
}

Datum
mysql_cdc_changes(PG_FUNCTION_ARGS)
{
	return read_log(fcinfo, NULL);
}

Datum
mysql_cdc_peek_changes(PG_FUNCTION_ARGS)
{
	return read_slot(fcinfo, false, NULL);
}

Datum
mysql_cdc_get_changes(PG_FUNCTION_ARGS)
{
	return read_slot(fcinfo, true, NULL);
}

/* Reads the last three arguments. */
static DebeziumFormat *
debezium_format(FunctionCallInfo fcinfo)
{
	int first = PG_NARGS() - 3;
	DebeziumFormat *format = palloc(sizeof(DebeziumFormat));

	format->topic_prefix =
		to_utf8(required_text(fcinfo, first, "topic_prefix"));
	check_topic_prefix(format->topic_prefix);
	if (PG_ARGISNULL(first + 1) || PG_ARGISNULL(first + 2))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("argument \"%s\" must not be null",
					   PG_ARGISNULL(first + 1) ? "schemas" : "tombstones"));
	format->schemas = PG_GETARG_BOOL(first + 1);
	format->tombstones = PG_GETARG_BOOL(first + 2);
	return format;
}

Datum
mysql_cdc_debezium_changes(PG_FUNCTION_ARGS)
{
	return read_log(fcinfo, debezium_format(fcinfo));
}

Datum
mysql_cdc_peek_debezium_changes(PG_FUNCTION_ARGS)
{
	return read_slot(fcinfo, false, debezium_format(fcinfo));
}

Datum
mysql_cdc_get_debezium_changes(PG_FUNCTION_ARGS)
{
	return read_slot(fcinfo, true, debezium_format(fcinfo));
}
