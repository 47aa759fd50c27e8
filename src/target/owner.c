/*
 * owner.c
 *		Acting as the owner of a table.
 *
 * A table's triggers, defaults, constraints and index expressions are its
 * owner's code, and must never run with the rights of anyone else.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "executor/tstoreReceiver.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/plancache.h"
#include "utils/syscache.h"

#include "catalog/access.h"
#include "target/engine.h"
#include "target/owner.h"

void
become_owner(Oid owner, OwnerScope *scope)
{
	GetUserIdAndSecContext(&scope->user, &scope->security);
	SetUserIdAndSecContext(owner,
						   scope->security | SECURITY_RESTRICTED_OPERATION);
	scope->settings = NewGUCNestLevel();
}

void
leave_owner(const OwnerScope *scope)
{
	AtEOXact_GUC(false, scope->settings);
	SetUserIdAndSecContext(scope->user, scope->security);
}

Oid
relation_owner(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	Oid owner;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for relation %u", relid);
	owner = ((Form_pg_class) GETSTRUCT(tuple))->relowner;
	ReleaseSysCache(tuple);
	return owner;
}

uint64
execute_as(Oid owner, const char *format, ...)
{
	StringInfoData sql;
	OwnerScope scope;
	uint64 rows;
	int needed = 0;

	initStringInfo(&sql);
	do
	{
		va_list arguments;

		enlargeStringInfo(&sql, needed);
		va_start(arguments, format);
		needed = appendStringInfoVA(&sql, format, arguments);
		va_end(arguments);
	} while (needed > 0);

	become_owner(owner, &scope);
	SPI_connect();
	engine_enable_triggers(sql.data);
	if (SPI_execute(sql.data, false, 0) < 0)
		elog(ERROR, "could not run \"%s\"", sql.data);
	rows = SPI_processed;
	SPI_finish();
	leave_owner(&scope);
	pfree(sql.data);
	return rows;
}

SPIPlanPtr
prepare_as(Oid owner, const char *sql, int nargs, Oid *types)
{
	OwnerScope scope;
	SPIPlanPtr plan;

	become_owner(owner, &scope);
	SPI_connect();
	plan = SPI_prepare(sql, nargs, types);
	if (plan == NULL || SPI_keepplan(plan) != 0)
		elog(ERROR, "could not prepare \"%s\"", sql);
	SPI_finish();
	leave_owner(&scope);
	return plan;
}

ResultRows *
run_as(Oid owner, SPIPlanPtr plan, ParamListInfo parameters)
{
	ResultRows *rows = palloc(sizeof(ResultRows));
	CachedPlanSource *statement = linitial(SPI_plan_get_plan_sources(plan));
	SPIExecuteOptions options = {.params = parameters,
								 .dest = CreateTuplestoreDestReceiver()};
	OwnerScope scope;

	rows->store = tuplestore_begin_heap(false, false, work_mem);
	SetTuplestoreDestReceiverParams(options.dest, rows->store,
									CurrentMemoryContext, true, NULL, NULL);
	become_owner(owner, &scope);
	SPI_connect();
	if (SPI_execute_plan_extended(plan, &options) < 0)
		elog(ERROR, "could not run a prepared statement");
	rows->count = SPI_processed;
	SPI_finish();
	leave_owner(&scope);
	rows->slot = MakeSingleTupleTableSlot(
		statement->resultDesc ? CreateTupleDescCopy(statement->resultDesc)
							  : CreateTemplateTupleDesc(0),
		&TTSOpsMinimalTuple);
	return rows;
}

bool
result_rows_next(ResultRows *rows)
{
	if (tuplestore_gettupleslot(rows->store, true, false, rows->slot))
		return true;
	ExecDropSingleTupleTableSlot(rows->slot);
	tuplestore_end(rows->store);
	return false;
}

char *
value_as(Oid owner, const char *sql)
{
	SPIPlanPtr plan = prepare_as(owner, sql, 0, NULL);
	ResultRows *rows = run_as(owner, plan, NULL);
	char *value = NULL;

	SPI_freeplan(plan);
	while (result_rows_next(rows))
		value = slot_attisnull(rows->slot, 1)
					? NULL
					: TextDatumGetCString(rows->slot->tts_values[0]);
	return value;
}

void
revoke_default_privileges(Oid relid)
{
	Oid owner = relation_owner(relid);
	char *sql = value_as(
		owner,
		psprintf(
			"SELECT 'REVOKE ALL ON ' || oid::regclass || ' FROM ' || "
			"string_agg(DISTINCT coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'), ', ') "
			"FROM pg_class, aclexplode(relacl) WHERE oid = %u AND grantee <> relowner GROUP BY oid",
			relid));

	if (sql != NULL)
		execute_as(owner, "%s", sql);
}

void
create_temporary_table(const char *sql)
{
	Oid user;
	int security;

	GetUserIdAndSecContext(&user, &security);
	SetUserIdAndSecContext(catalog_owner(), SECURITY_LOCAL_USERID_CHANGE);
	SPI_connect();
	if (SPI_execute(sql, false, 0) < 0)
		elog(ERROR, "could not run \"%s\"", sql);
	SPI_finish();
	SetUserIdAndSecContext(user, security);
}

void
use_worker_settings(GucAction action)
{
	static const char *const settings[][2] = {
		{"search_path", "pg_catalog, pg_temp"},
		{"session_replication_role", "replica"},
		{"datestyle", "ISO, YMD"},
		{"intervalstyle", "postgres"},
		{"timezone", "UTC"},
		{"extra_float_digits", "3"},
		{"bytea_output", "hex"},
		{"array_nulls", "on"},
		{"standard_conforming_strings", "on"},
		{"max_parallel_workers_per_gather", "0"},
		{"jit", "off"}};

	for (size_t i = 0; i < lengthof(settings); i++)
		set_config_option(settings[i][0], settings[i][1], PGC_SUSET,
						  PGC_S_SESSION, action, true, 0, false);
}
