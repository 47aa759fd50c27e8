/*
 * watch.c
 *		Doing something at intervals for as long as a query runs.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "client/internal.h"
#include "client/watch.h"

/* Reading the clock costs as much as reading a narrow row. */
#define ROWS_BETWEEN_CLOCK_READINGS 16

/* The server has usually sent all of so few, and ended its query. */
#define FEW_ROWS 256

struct QueryWatch
{
	QueryWatcher watcher;
	void *state;
	bool in_silence;
	bool has_begun;
	bool has_killed;
	TimestampTz due;
	uint64 rows;
};

static void
end_watch(Connection *connection)
{
	if (connection->watch == NULL)
		return;
	pfree(connection->watch->state);
	pfree(connection->watch);
	connection->watch = NULL;
}

void
connection_watch(Connection *connection, QueryWatcher watcher,
				 const void *state, Size size, int first_ms, bool in_silence)
{
	end_watch(connection);
	connection->watch =
		MemoryContextAlloc(connection->context, sizeof(QueryWatch));
	*connection->watch = (QueryWatch){
		.watcher = watcher,
		.in_silence = in_silence,
		.state =
			memcpy(MemoryContextAlloc(connection->context, size), state, size),
		.due = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), first_ms)};
}

bool
watch_has_killed(const Connection *connection)
{
	return connection->watch != NULL && connection->watch->has_killed;
}

void
watch_note_query(Connection *connection)
{
	if (connection->watch->has_begun)
		end_watch(connection);
	else
		connection->watch->has_begun = true;
}

static void
call_if_due(Connection *connection)
{
	QueryWatch *watch = connection->watch;
	int pause;

	if (!watch->has_begun || watch->has_killed ||
		GetCurrentTimestamp() < watch->due)
		return;
	pause = watch->watcher(connection->source, watch->state);
	watch->has_killed = pause == QUERY_KILLED;
	watch->due = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), pause);
}

void
watch_note_row(Connection *connection)
{
	QueryWatch *watch = connection->watch;

	if (++watch->rows % ROWS_BETWEEN_CLOCK_READINGS == 0 &&
		(watch->in_silence || watch->rows >= FEW_ROWS))
		call_if_due(connection);
}

/* Returns at the latest when the link's own wait would time out or fail. */
void
watch_until_answer(Connection *connection)
{
	Link *link = &connection->link;
	TimestampTz began = GetCurrentTimestamp();
	bool waits = connection->watch->in_silence;

	while (waits && !connection_has_input(connection) &&
		   (link->silence_limit_ms == 0 ||
			!TimestampDifferenceExceeds(began, GetCurrentTimestamp(),
										link->silence_limit_ms)))
	{
		call_if_due(connection);
		driver_enter(link);
		waits = link_wait(link, driver_socket(link), POLLIN, true);
		driver_leave(link);
	}
}
