/*
 * wait.c
 *		Waiting for a socket while a call of the client library is under way.
 *
 * Connector/C calls us from the middle of its own work, so nothing here may
 * raise an error.  That rules out WaitLatchOrSocket(), which allocates memory
 * and a file descriptor.  A signal ends poll() just as it would set the latch;
 * one that comes just before poll() is seen after LINK_TICK_MS.
 */
#include "postgres.h"

#include "pgstat.h"
#include "storage/ipc.h"
#include "storage/pmsignal.h"

#include "client/driver.h"
#include "common/compat.h"
#include "common/wait_events.h"

/*
 * Other sessions may be waiting for this one to serve an interrupt: DROP
 * DATABASE waits for every process.  If that raises an error, the call fails,
 * and link_raise_interrupt() raises the error once the library has returned.
 */
static void
serve_interrupts(Link *link)
{
	MemoryContext caller = CurrentMemoryContext;

	PG_TRY();
	{
		CHECK_FOR_INTERRUPTS();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		link->interrupt = CopyErrorData();
		link->fault = LINK_INTERRUPTED;
		FlushErrorState();
	}
	PG_END_TRY();
}

void
link_raise_interrupt(Link *link)
{
	ErrorData *error = link->interrupt;

	link->interrupt = NULL;
	if (error != NULL)
		ReThrowError(error);
	CHECK_FOR_INTERRUPTS();
}

bool
link_wait(Link *link, pgsocket socket, short events, bool briefly)
{
	struct pollfd request = {.fd = socket, .events = events};
	TimestampTz deadline = link->deadline;
	int ready;

	if (deadline == 0 && link->silence_limit_ms != 0)
		deadline = TimestampTzPlusMilliseconds(GetCurrentTimestamp(),
											   link->silence_limit_ms);
	do
	{
		if (!PostmasterIsAlive())
			proc_exit(1);
		if (link->fault == LINK_OK)
			link->fault = link_check(link_is_interruptible(link), deadline);
		if (link->fault == LINK_OK && link_is_interruptible(link))
			serve_interrupts(link);
		if (link->fault != LINK_OK)
			return false;

		pgstat_report_wait_start(wait_event_for(WAIT_FOR_QUERY));
		ready = poll(&request, 1, briefly ? 1 : LINK_TICK_MS);
		pgstat_report_wait_end();
	} while (ready <= 0 && !briefly);
	return true;
}

LinkFault
link_check(bool interruptible, TimestampTz deadline)
{
	/* These end the query or the session, so MySQL's query is to be killed. */
	if (interruptible && (QueryCancelPending || ProcDiePending ||
						  ClientConnectionLost || TransactionTimeoutPending))
		return LINK_INTERRUPTED;
	if (deadline != 0 && GetCurrentTimestamp() >= deadline)
		return LINK_TIMED_OUT;
	return LINK_OK;
}
