/*
 * kept_connections.c
 *		Connections for short queries that the session keeps between calls.
 *
 * A connection belongs either to a source or to this list.  So an error closes
 * the one in use, whatever state it is in, and never leaves it here.
 */
#include "postgres.h"

#include "nodes/pg_list.h"
#include "storage/ipc.h"
#include "utils/memutils.h"

#include "client/internal.h"
#include "common/compat.h"

/*
 * After a failover the old server may stay up, and would answer that nothing
 * has changed.  Logging in again now and then finds the new one.
 */
#define MAX_CONNECTION_AGE_MS (60 * 1000)

typedef struct KeptConnection
{
	char *settings; /* from settings_key() */
	Connection *connection;
} KeptConnection;

static List *kept_connections = NIL;

static char *
settings_key(const SourceSettings *settings)
{
	const char *strings[] = {settings->name,		settings->host,
							 settings->username,	settings->password,
							 settings->sslrootcert, settings->sslcert,
							 settings->sslkey};
	StringInfoData key;

	initStringInfo(&key);
	appendStringInfo(&key, "%d %d %d", settings->port, (int) settings->sslmode,
					 settings->password_required);
	for (size_t i = 0; i < lengthof(strings); i++)
		appendStringInfo(&key, " %d:%s",
						 strings[i] ? (int) strlen(strings[i]) : -1,
						 strings[i] ? strings[i] : "");
	return key.data;
}

/*
 * Removes the connection with these settings, and closes any that is too old.
 */
static Connection *
take_connection(const char *settings)
{
	TimestampTz now = GetCurrentTimestamp();
	Connection *taken = NULL;
	ListCell *cell;

	foreach(cell, kept_connections)
	{
		KeptConnection *kept = lfirst(cell);
		bool is_old = TimestampDifferenceExceeds(kept->connection->logged_in_at,
												 now, MAX_CONNECTION_AGE_MS);

		if (!is_old && strcmp(kept->settings, settings) != 0)
			continue;
		kept_connections = foreach_delete_current(kept_connections, cell);
		if (is_old)
			connection_close(kept->connection);
		else
		{
			taken = kept->connection;
			pfree(kept->settings);
			pfree(kept);
		}
	}
	return taken;
}

/* Says goodbye, or the server would log each connection as aborted. */
static void
close_at_exit(int code, Datum arg)
{
	foreach_ptr(KeptConnection, kept, kept_connections)
		connection_hang_up(kept->connection);
}

void
source_keep_connection(Source *source)
{
	static bool closes_at_exit = false;
	Connection *connection = source->shared;
	Connection *earlier;
	KeptConnection *kept;
	MemoryContext old;

	if (connection == NULL || !connection->usable || connection->busy)
		return;
	if (!closes_at_exit)
		on_proc_exit(close_at_exit, 0);
	closes_at_exit = true;

	old = MemoryContextSwitchTo(connection->context);
	kept = palloc(sizeof(KeptConnection));
	*kept = (KeptConnection){settings_key(&source->settings), connection};
	if ((earlier = take_connection(kept->settings)) != NULL)
		connection_close(earlier);
	MemoryContextSwitchTo(TopMemoryContext);
	kept_connections = lappend(kept_connections, kept);
	MemoryContextSwitchTo(old);

	MemoryContextSetParent(connection->context, TopMemoryContext);
	connection->source = NULL;
	source->shared = NULL;
}

void
source_reuse_connection(Source *source)
{
	Connection *connection;

	if (source->shared != NULL ||
		(connection = take_connection(settings_key(&source->settings))) == NULL)
		return;
	MemoryContextSetParent(connection->context, source->context);
	connection->source = source;
	source->shared = connection;
	connection_limit_waits(connection, source->settings.read_timeout_ms);

	/* If the server has ended the session, the first use logs in again. */
	if (!connection_has_input(connection))
		source_identify(source, connection);
}
