/*
 * session.c
 *		What the comparisons of one verify() or one background check share.
 *
 * verify() runs in its caller's transaction, as fast as it can.  The background
 * check runs the same code, but commits and sleeps between any two pieces of
 * work, so that it keeps no lock and no snapshot for long.
 */
#include "postgres.h"

#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "catalog/access.h"
#include "catalog/citus.h"
#include "catalog/cutovers.h"
#include "codec/definition.h"
#include "control/shared.h"
#include "control/wait.h"
#include "logread/same_log.h"
#include "verify/session.h"

/* A worker that is further behind needs the machines more than we do. */
#define LONGEST_CATCH_UP_MS 60000
#define LONGEST_POLL_MS 100

Connection *
session_reader(CompareSession *session)
{
	MemoryContext old;
	TimestampTz began = GetCurrentTimestamp();

	if (session->reader != NULL)
		return session->reader;
	old = MemoryContextSwitchTo(session->tables->context);
	session->reader = connection_open_with(
		session->tables->source,
		psprintf("lock_wait_timeout = 2, group_concat_max_len = %d",
				 LONGEST_SOURCE_STRING),
		true);
	MemoryContextSwitchTo(old);
	connection_execute(
		session->reader,
		"SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ");
	session_charge(session, began);
	return session->reader;
}

void
session_close_reader(CompareSession *session)
{
	if (session->reader != NULL)
		connection_close(session->reader);
	session->reader = NULL;
}

void
session_charge(CompareSession *session, TimestampTz since)
{
	session->source_time += Max(GetCurrentTimestamp() - since, 0);
}

static bool
options_are_unchanged(const SyncTable *table)
{
	TableOptions now;

	tables_refresh_options(table->set);
	now = table_options_for(table->set->subscription->table_options,
							table->state.name);
	return table_options_equal(&now, &table->options);
}

bool
table_is_unchanged(const SyncTable *table)
{
	const TableState *before = &table->state;
	TableState *now =
		table_state_load(table->set->subscription->name, before->name);

	return options_are_unchanged(table) && now != NULL &&
		   now->copy.state == COPY_DONE &&
		   now->copy.completed == before->copy.completed &&
		   now->target_oid == before->target_oid &&
		   get_rel_name(now->target_oid) != NULL &&
		   strcmp(definition_to_json(now->shape),
				  definition_to_json(before->shape)) == 0;
}

bool
session_rest(CompareSession *session, const SyncTable *table)
{
	if (!in_background(session))
		return true;
	session->rest(session, 0);
	LockRelationOid(table->state.target_oid, AccessShareLock);
	return table_is_unchanged(table);
}

/* Like wait_until_caught_up(), but outside any transaction for most of it. */
static bool
rest_until_caught_up(CompareSession *session)
{
	const char *name = session->tables->subscription->name;
	Source *source = session->tables->source;
	TimestampTz began = GetCurrentTimestamp();
	Position end = source_log_end(source, NULL);

	session_charge(session, began);
	for (long pause_ms = 1;; pause_ms = Min(2 * pause_ms, LONGEST_POLL_MS))
	{
		SourceOffset *offset = subscription_synced_offset(name, false);

		if (offset != NULL && position_compare(&offset->position, &end) >= 0 &&
			!citus_is_committing(name))
			return log_match(source_log(source), offset) == LOG_SAME;
		if (TimestampDifferenceExceeds(began, GetCurrentTimestamp(),
									   LONGEST_CATCH_UP_MS))
			return false;
		shared_ask_flush(name);
		session->rest(session, pause_ms);
	}
}

bool
session_catch_up(CompareSession *session, const SyncTable *table)
{
	if (subscription_has_ended(session->tables->subscription))
		return session_rest(session, table) && table_is_unchanged(table);
	if (in_background(session))
		return rest_until_caught_up(session) && session_rest(session, table);
	return wait_until_caught_up(session->tables->subscription,
								session->tables->source) &&
		   table_is_unchanged(table);
}
