/*
 * request.c
 *		Telling a subscription's worker of a change, once that has committed.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "common/compat.h"
#include "control/request.h"
#include "control/shared.h"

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

Subscription *
request_begin(FunctionCallInfo fcinfo)
{
	char *name = required_text(fcinfo, 0, "name");
	Subscription *subscription;

	/* Check before locking, so that only an owner can hold up the worker. */
	subscription_get_owned(name);
	PreventCommandIfReadOnly("a change to a subscription");
	subscription_lock(name, ExclusiveLock);
	subscription = subscription_get_owned(name);
	store_as_of(subscription);
	return subscription;
}
