/*
 * request.c
 *		Telling a subscription's worker of a change, once that has committed.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/proc.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "catalog/created_targets.h"
#include "catalog/events.h"
#include "common/attempt.h"
#include "common/compat.h"
#include "control/request.h"
#include "control/shared.h"
#include "target/copy_state.h"

/* How long an urgent request lets the worker go on with its batch. */
#define PATIENCE_MS 1000

typedef struct Request
{
	char *name;
	bool run;
	bool first;
	SubTransactionId made_in;
} Request;

/* In TopTransactionContext. */
static List *requests = NIL;

static void
deliver_requests(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_PRE_PREPARE && requests != NIL)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg(
				"cannot PREPARE a transaction that has changed a subscription"));
	if (event == XACT_EVENT_COMMIT)
	{
		foreach_ptr(Request, request, requests)
		{
			shared_request(request->name, request->run, request->first);
		}
	}
	if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT)
		requests = NIL;
}

static void
drop_aborted_requests(SubXactEvent event, SubTransactionId aborted,
					  SubTransactionId parent, void *arg)
{
	while (event == SUBXACT_EVENT_ABORT_SUB && requests != NIL &&
		   ((Request *) llast(requests))->made_in >= aborted)
		requests = list_delete_last(requests);
}

static void
add_request(const char *name, Activation activation, bool first)
{
	static bool registered = false;
	MemoryContext old;
	Request *request;

	if (activation == ACTIVATION_RUNNING)
		shared_check_room(name);
	subscription_set_activation(name, activation);
	if (!registered)
	{
		RegisterXactCallback(deliver_requests, NULL);
		RegisterSubXactCallback(drop_aborted_requests, NULL);
		registered = true;
	}
	old = MemoryContextSwitchTo(TopTransactionContext);
	request = palloc(sizeof(Request));
	*request = (Request){pstrdup(name), activation == ACTIVATION_RUNNING, first,
						 GetCurrentSubTransactionId()};
	requests = lappend(requests, request);
	MemoryContextSwitchTo(old);
}

void
request_activation(const char *name, Activation activation)
{
	add_request(name, activation, false);
}

void
request_first_activation(const char *name)
{
	add_request(name, ACTIVATION_RUNNING, true);
}

bool
request_is_pending(const char *name)
{
	foreach_ptr(Request, request, requests)
	{
		if (strcmp(request->name, name) == 0)
			return true;
	}
	return false;
}

char *
required_text(FunctionCallInfo fcinfo, int number, const char *name)
{
	if (PG_ARGISNULL(number))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("argument \"%s\" must not be null", name));
	return text_to_cstring(PG_GETARG_TEXT_PP(number));
}

/* Saves an idle worker's as_of, which a request would clear from its slot. */
static void
store_as_of(const Subscription *subscription)
{
	WorkerSlot slot;

	if (!request_is_pending(subscription->name) &&
		shared_read_slot(subscription->name, &slot) && slot.as_of != 0)
		offset_confirm(subscription->reader, slot.as_of);
}

/*
 * Ties a restored subscription to the tables of this database.  The offset
 * assumes the rows of each target, so one that has come back without them is
 * copied again.
 */
static void
attach_restored(Subscription *subscription)
{
	TableSet *tables = tables_create(subscription, false);

	foreach_ptr(TableState, state, table_state_without_rows(subscription->name))
	{
		SyncTable *table = tables_read(tables, state->name);

		ereport(
			NOTICE,
			errmsg(
				"table %s will be copied again, since its rows have not been restored",
				table_name_label(state->name)));
		copy_request(table, NULL);
		table_state_store_progress(subscription->name, &table->state);
	}
	table_state_relocate_all(subscription->name);
	created_targets_relocate();
	subscription_set_activation(subscription->name, ACTIVATION_STOPPED);
}

static Subscription *
record_command(FunctionCallInfo fcinfo, Subscription *subscription)
{
	event_record(subscription->name, RECORDED_COMMAND, NULL, NULL,
				 psprintf("%s() by role \"%s\"",
						  get_func_name(fcinfo->flinfo->fn_oid),
						  GetUserNameFromId(GetUserId(), false)));
	return subscription;
}

Subscription *
request_begin(FunctionCallInfo fcinfo)
{
	return record_command(
		fcinfo, request_begin_named(required_text(fcinfo, 0, "name")));
}

Subscription *
request_begin_named(const char *name)
{
	Subscription *subscription;

	/* Check before locking, so that only an owner can hold up the worker. */
	subscription_get_owned(name);
	PreventCommandIfReadOnly("a change to a subscription");
	subscription_lock(name, ExclusiveLock);
	subscription = subscription_get_owned(name);
	if (subscription_is_newly_restored(name))
		attach_restored(subscription);
	store_as_of(subscription);
	return subscription;
}

static bool
lock_briefly(void *name)
{
	int settings = NewGUCNestLevel();

	if (LockTimeout == 0 || LockTimeout > PATIENCE_MS)
		set_config_option("lock_timeout", CppAsString2(PATIENCE_MS),
						  PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0,
						  false);
	subscription_lock(name, ExclusiveLock);
	AtEOXact_GUC(true, settings);
	return true;
}

Subscription *
request_begin_urgent(FunctionCallInfo fcinfo)
{
	char *name = required_text(fcinfo, 0, "name");

	subscription_get_owned(name);
	PreventCommandIfReadOnly("a change to a subscription");

	/* The delay lets us get in line before the next worker does. */
	if (attempt_work(lock_briefly, name) != NULL)
		shared_interrupt(name, PATIENCE_MS);
	return record_command(fcinfo, request_begin_named(name));
}
