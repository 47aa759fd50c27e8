/*
 * status.c
 *		The functions behind the views subscription_status and slot_status.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xlog.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "catalog/cutovers.h"
#include "common/attempt.h"
#include "common/compat.h"
#include "common/glue.h"
#include "catalog/server.h"
#include "catalog/slots.h"
#include "catalog/version.h"
#include "cutover/source.h"
#include "logread/boundary.h"
#include "stream/stream.h"
#include "control/blockers.h"
#include "control/request.h"
#include "control/shared.h"

#define PROBE_TIMEOUT_MS 2000

PG_FUNCTION_INFO_V1(mysql_cdc_worker_status);
PG_FUNCTION_INFO_V1(mysql_cdc_worker_blockers);
PG_FUNCTION_INFO_V1(mysql_cdc_failed_table);
PG_FUNCTION_INFO_V1(mysql_cdc_worker_as_of);
PG_FUNCTION_INFO_V1(mysql_cdc_source_lag);
PG_FUNCTION_INFO_V1(mysql_cdc_slot_lag);

static bool
may_see_status(Oid owner)
{
	return has_privs_of_role(GetUserId(), owner) ||
		   has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS);
}

/* NULL if the subscription is gone, or the caller may not see it. */
static Subscription *
visible_subscription(FunctionCallInfo fcinfo)
{
	Subscription *subscription;

	catalog_check_version();
	subscription = subscription_find(required_text(fcinfo, 0, "name"));
	return subscription && may_see_status(subscription->owner) ? subscription
															   : NULL;
}

static Datum
make_record(FunctionCallInfo fcinfo, Datum *values, bool *nulls)
{
	TupleDesc descriptor;

	if (get_call_result_type(fcinfo, NULL, &descriptor) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "return type must be a row type");
	return HeapTupleGetDatum(
		heap_form_tuple(BlessTupleDesc(descriptor), values, nulls));
}

/* What keeps a subscription that is meant to run from getting a worker. */
static WorkerError
why_not_launched(const WorkerSlot *slot)
{
	if (shared == NULL)
		return (WorkerError){
			.kind = WORKER_ERROR_PERMANENT,
			.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
			.text =
				"mysql_cdc was not loaded when PostgreSQL started\n"
				"HINT: Add it to shared_preload_libraries, and restart PostgreSQL."};
	if (shared->launcher == NULL || !(slot->wanted || shared->out_of_slots))
		return (WorkerError){
			.kind = WORKER_ERROR_TRANSIENT,
			.sqlstate = ERRCODE_CANNOT_CONNECT_NOW,
			.text =
				"the launcher has not started the worker yet\n"
				"HINT: If that lasts, raise max_worker_processes, and restart PostgreSQL."};
	if (slot->wanted)
		return slot->last_error;
	return (WorkerError){
		.kind = WORKER_ERROR_PERMANENT,
		.sqlstate = ERRCODE_CONFIGURATION_LIMIT_EXCEEDED,
		.text =
			"the subscription has no worker\n"
			"HINT: Use mysql_cdc.resume_subscription(), or raise mysql_cdc.max_subscriptions."};
}

/* NULL if the subscription is running well: its tables decide the state. */
static const char *
unusual_state(const Subscription *subscription, const WorkerError *last_error)
{
	if (subscription->activation == ACTIVATION_STOPPED || RecoveryInProgress())
		return "stopped";
	if (subscription->activation == ACTIVATION_PAUSED)
		return "paused";
	if (last_error->kind == WORKER_ERROR_NONE)
		return NULL;
	return last_error->kind == WORKER_ERROR_TRANSIENT ? "retrying" : "error";
}

Datum
mysql_cdc_worker_status(PG_FUNCTION_ARGS)
{
	Subscription *subscription = visible_subscription(fcinfo);
	WorkerSlot slot = {0};
	const char *state;
	bool no_error;

	if (subscription == NULL)
		PG_RETURN_NULL();
	shared_read_slot(subscription->name, &slot);
	if (slot.pid == 0 && subscription->activation == ACTIVATION_RUNNING &&
		!RecoveryInProgress() && !request_is_pending(subscription->name))
		slot.last_error = why_not_launched(&slot);
	state = unusual_state(subscription, &slot.last_error);
	no_error = slot.last_error.kind == WORKER_ERROR_NONE;
	return make_record(
		fcinfo,
		(Datum[]){
			CStringGetTextDatum(state ? state : ""), Int32GetDatum(slot.pid),
			CStringGetTextDatum(slot.last_error.text),
			CStringGetTextDatum(unpack_sql_state(slot.last_error.sqlstate)),
			TimestampTzGetDatum(slot.as_of),
			Int64GetDatum(slot.counters.transactions),
			Int64GetDatum(slot.counters.rows[CHANGE_INSERT]),
			Int64GetDatum(slot.counters.rows[CHANGE_UPDATE]),
			Int64GetDatum(slot.counters.rows[CHANGE_DELETE]),
			Int64GetDatum(slot.counters.statements)},
		(bool[10]){state == NULL, slot.pid == 0, no_error, no_error,
				   slot.as_of == 0});
}

Datum
mysql_cdc_worker_blockers(PG_FUNCTION_ARGS)
{
	Subscription *subscription = visible_subscription(fcinfo);
	ArrayBuildState *pids =
		initArrayResult(INT4OID, CurrentMemoryContext, false);
	WorkerSlot slot = {0};

	if (subscription == NULL)
		PG_RETURN_NULL();
	shared_read_slot(subscription->name, &slot);
	foreach_int(pid, blockers_current(&slot))
		accumArrayResult(pids, Int32GetDatum(pid), false, INT4OID,
						 CurrentMemoryContext);
	return makeArrayResult(pids, CurrentMemoryContext);
}

Datum
mysql_cdc_failed_table(PG_FUNCTION_ARGS)
{
	Subscription *subscription = visible_subscription(fcinfo);
	WorkerSlot slot;

	if (subscription == NULL || !shared_read_slot(subscription->name, &slot) ||
		slot.last_error.kind == WORKER_ERROR_NONE ||
		slot.last_error.table[0] == '\0')
		PG_RETURN_NULL();
	return make_record(
		fcinfo,
		(Datum[]){CStringGetTextDatum(from_utf8(slot.last_error.database)),
				  CStringGetTextDatum(from_utf8(slot.last_error.table))},
		(bool[2]){false});
}

/* For catalog/table_state.c, which cannot reach shared memory otherwise. */
Datum
mysql_cdc_worker_as_of(PG_FUNCTION_ARGS)
{
	WorkerSlot slot;

	catalog_check_version();
	if (!shared_read_slot(required_text(fcinfo, 0, "name"), &slot) ||
		slot.as_of == 0)
		PG_RETURN_NULL();
	PG_RETURN_TIMESTAMPTZ(slot.as_of);
}

typedef struct Lag
{
	ReaderId reader;
	const char *server;
	Oid owner;
	bool is_being_read;
	Subscription *ended; /* if the reader is one, and has been cut over */
	int64 bytes;		 /* -1 if unknown */
	const char *warning;
} Lag;

/* Whether a worker is reading the log, and so would have noticed a reset. */
static bool
is_reading(const Subscription *subscription)
{
	WorkerSlot slot;

	return shared_read_slot(subscription->name, &slot) && slot.pid != 0 &&
		   slot.last_error.kind == WORKER_ERROR_NONE;
}

/* Such a write is on MySQL alone, where the application no longer looks. */
static const char *
warn_of_later_write(Subscription *subscription, Source *source)
{
	TableSet *tables = tables_create(subscription, false);
	Position write;

	tables->source = source;
	subscription_match_case(subscription, source);
	switch (find_later_write(
		tables,
		TimestampTzPlusMilliseconds(GetCurrentTimestamp(), PROBE_TIMEOUT_MS),
		&write))
	{
		case LATER_WRITE_FOUND:
			return psprintf(
				"the source has written to the subscribed tables since the cutover, first at %s",
				position_label(&write));
		case LATER_WRITE_UNKNOWN:
			return "the source has logged too much since the cutover to tell whether it has written to the subscribed tables";
		default:
			return NULL;
	}
}

static bool
measure_lag(void *arg)
{
	Lag *lag = arg;
	SourceOffset *offset = offset_load(lag->reader);
	Source *source = source_for_server(lag->server, lag->owner);
	RetainedLog log;
	LogMatch match;
	int at;

	source_limit_waits(source, PROBE_TIMEOUT_MS);
	if (lag->is_being_read)
		offset->file_created = 0;
	log = retained_log(source_log(source));
	at = retained_file(&log, offset->position.file);
	match = log_match(source_log(source), offset);
	if (match == LOG_OF_OTHER_SERVER)
		lag->warning = "the offset is in the log of another server";
	else if (match != LOG_SAME || at < 0)
		lag->warning = "the source no longer has the offset";
	else
	{
		lag->bytes = -(int64) offset->position.pos;
		for (int i = at; i < log.count; i++)
			lag->bytes += (int64) log.files[i].size;

		if (lag->ended != NULL)
			lag->warning =
				lag->bytes > 0 ? warn_of_later_write(lag->ended, source) : NULL;
		/* The file that is being written cannot be purged. */
		else if (at < log.count - 1 && !log.files[at].is_copy &&
				 (at == 0 || log.files[at - 1].is_copy))
			lag->warning =
				"the offset is in the oldest file that the source has";
	}
	source_disconnect(source);
	return true;
}

static Datum
lag_record(FunctionCallInfo fcinfo, Lag *lag)
{
	ErrorData *error;

	/* The status matters most when the source is down, so do not fail then. */
	lag->bytes = -1;
	if ((error = attempt_work(measure_lag, lag)) != NULL)
		lag->warning = error->message;
	return make_record(
		fcinfo,
		(Datum[]){Int64GetDatum(lag->bytes),
				  CStringGetTextDatum(lag->warning ? lag->warning : "")},
		(bool[]){lag->bytes < 0, lag->warning == NULL});
}

Datum
mysql_cdc_source_lag(PG_FUNCTION_ARGS)
{
	Subscription *subscription = visible_subscription(fcinfo);

	if (subscription == NULL)
		PG_RETURN_NULL();
	return lag_record(fcinfo,
					  &(Lag){.reader = subscription->reader,
							 .server = subscription->server,
							 .owner = subscription->owner,
							 .is_being_read = is_reading(subscription),
							 .ended = subscription_has_ended(subscription)
										  ? subscription
										  : NULL});
}

Datum
mysql_cdc_slot_lag(PG_FUNCTION_ARGS)
{
	StoredSlot *slot;

	catalog_check_version();
	slot = stored_slot_find(required_text(fcinfo, 0, "name"));

	/* A snapshot that has not begun will start at the end of the log. */
	if (slot == NULL || !may_see_status(slot->owner) ||
		(slot->starts_initial && slot->snapshot.unread == NIL))
		PG_RETURN_NULL();
	return lag_record(fcinfo, &(Lag){.reader = {"slot", slot->name},
									 .server = slot->server,
									 .owner = slot->owner});
}
