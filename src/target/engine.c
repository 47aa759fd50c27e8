/*
 * engine.c
 *		Extensions that keep a table's rows elsewhere: Citus and TimescaleDB.
 *
 * A hypertable's chunks are local tables, and commit with the offset.  Citus
 * can do the same for shards on other servers, by two-phase commit: it prepares
 * their transactions, notes them in pg_dist_transaction, commits here, and then
 * commits there.  That takes three things of us.
 *
 * - Left to itself, Citus commits a write to a single shard in one phase, and
 *   outside a transaction block even at once.  So we ask for two phases.
 * - The local commit decides, so it must be durable before the others follow.
 * - After a crash or a lost connection, a decided transaction can stay
 *   prepared.  Its rows are invisible, though the offset is past them.  Citus
 *   would get to it within a minute; we cannot go on until then.  An undecided
 *   one keeps its locks on the rows that the next worker must write again.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "optimizer/planner.h"
#include "parser/parser.h"
#include "pgstat.h"
#include "storage/latch.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "catalog/access.h"
#include "catalog/citus.h"
#include "common/compat.h"
#include "common/wait_events.h"
#include "target/engine.h"
#include "target/owner.h"
#include "target/target.h"

/* Another session's commit may be just between its phases. */
#define RECOVERY_ATTEMPTS 10
#define RECOVERY_PAUSE_MS 10

static bool has_joined = false;
static bool may_prepare = false;
static bool commit_is_unfinished = false;

bool
engine_is_distributed(Oid relid)
{
	return citus_has_table(relid, NULL);
}

static List *
hypertable_dimensions(Oid relid)
{
	if (!OidIsValid(get_extension_oid("timescaledb", true)))
		return NIL;
	return array_text_to_strings(value_as(
		relation_owner(relid),
		psprintf(
			"SELECT array_agg(column_name)::text FROM timescaledb_information.dimensions "
			"WHERE hypertable_schema = %s AND hypertable_name = %s",
			quote_literal_cstr(get_namespace_name(get_rel_namespace(relid))),
			quote_literal_cstr(get_rel_name(relid)))));
}

Bitmapset *
engine_placing_columns(Oid relid)
{
	Bitmapset *attributes = NULL;
	char *column;

	if (citus_has_table(relid, &column) && column != NULL)
		return bms_make_singleton(get_attnum(relid, column));
	foreach_ptr(char, name, hypertable_dimensions(relid))
		attributes = bms_add_member(attributes, get_attnum(relid, name));
	return attributes;
}

static void
on_transaction_event(XactEvent event, void *arg)
{
	if (!may_prepare)
		return;

	/* Set any earlier, it could be undone on leaving an owner's scope. */
	if (event == XACT_EVENT_PRE_COMMIT)
		set_config_option("synchronous_commit", "on", PGC_SUSET, PGC_S_SESSION,
						  GUC_ACTION_LOCAL, true, 0, false);
	else
	{
		commit_is_unfinished |= event == XACT_EVENT_COMMIT;
		has_joined = may_prepare = false;
	}
}

static void
expect_two_phases(void)
{
	static bool registered = false;

	if (!registered)
		RegisterXactCallback(on_transaction_event, NULL);
	registered = may_prepare = true;
}

static bool
needs_engine_triggers(Node *statement)
{
	if (IsA(statement, TruncateStmt))
		return engine_is_distributed(RangeVarGetRelid(
			linitial(((TruncateStmt *) statement)->relations), NoLock, false));
	return GetCommandLogLevel(statement) == LOGSTMT_DDL;
}

/*
 * Both engines finish DDL in event triggers, and Citus empties its shards in a
 * trigger.  None of those fire for a replica: a dropped key would stay on the
 * chunks, and TRUNCATE would leave all rows.
 */
void
engine_enable_triggers(const char *sql)
{
	List *statements;

	if (planner_hook == NULL ||
		(!OidIsValid(get_extension_oid("citus", true)) &&
		 !OidIsValid(get_extension_oid("timescaledb", true))))
		return;
	statements = raw_parser(sql, RAW_PARSE_DEFAULT);
	if (list_length(statements) != 1 ||
		!needs_engine_triggers(linitial_node(RawStmt, statements)->stmt))
		return;
	set_config_option("session_replication_role", "origin", PGC_SUSET,
					  PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);

	/* Citus may pass DDL on to its nodes, though no target has been locked. */
	if (MyBackendType == B_BG_WORKER &&
		OidIsValid(get_extension_oid("citus", true)))
		expect_two_phases();
}

void
engine_join_transaction(Oid relid)
{
	char *column;
	Target target;

	if (has_joined || !citus_has_table(relid, &column))
		return;
	expect_two_phases();

	/*
	 * No function asks for two phases, but an INSERT of local rows does, even
	 * if there are none.  It reaches no other server.
	 */
	target = target_describe(relid);
	execute_as(target.owner, "INSERT INTO %s %s FROM generate_series(1, 0)",
			   target.name,
			   column ? psprintf("(%s) OVERRIDING SYSTEM VALUE SELECT NULL",
								 quote_identifier(column))
					  : "SELECT");
	has_joined = true;
}

static void
raise_unreachable(const char *server)
{
	ereport(
		ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
		errmsg("could not finish a two-phase commit on Citus node %s", server),
		errhint("The subscription goes on once that node can be reached."));
}

static void
recover_decided_transactions(void)
{
	char *decided = citus_decided_transactions();
	char *server;

	for (int attempt = 1; (server = citus_recover(decided)) != NULL; attempt++)
	{
		if (attempt == RECOVERY_ATTEMPTS)
			raise_unreachable(server);
		(void) WaitLatch(MyLatch, WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 RECOVERY_PAUSE_MS, wait_event_for(WAIT_FOR_CITUS));
		CHECK_FOR_INTERRUPTS();
	}
}

/* Recovery keeps its lock to the end of the transaction, so it gets its own. */
static void
finish_commits(const char *only_if_used_by)
{
	MemoryContext caller = CurrentMemoryContext;

	Assert(!IsTransactionState());
	StartTransactionCommand();
	PushActiveSnapshot(GetTransactionSnapshot());
	if (only_if_used_by == NULL)
		recover_decided_transactions();
	else if (citus_has_target_of(only_if_used_by))
	{
		char *server = citus_recover_all();

		if (server != NULL)
			raise_unreachable(server);
		recover_decided_transactions();
	}
	PopActiveSnapshot();
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
	commit_is_unfinished = false;
}

void
engine_finish_commit(void)
{
	if (commit_is_unfinished)
		finish_commits(NULL);
}

void
engine_finish_earlier_commits(const char *subscription)
{
	finish_commits(subscription);
}
