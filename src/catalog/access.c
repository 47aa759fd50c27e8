/*
 * access.c
 *		SQL on the extension's own tables, which only its owner may write.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "parser/analyze.h"
#include "tcop/tcopprot.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "catalog/access.h"
#include "common/planner.h"

#define MAX_ARGUMENTS 24

typedef struct KeptPlan
{
	const char *sql;
	SPIPlanPtr plan;
} KeptPlan;

static HTAB *kept_plans = NULL;

Oid
catalog_owner(void)
{
	Oid relid = get_relname_relid("subscriptions",
								  get_namespace_oid("mysql_cdc", true));
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	Oid owner;

	if (!HeapTupleIsValid(tuple))
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg(
				"extension \"mysql_cdc\" is not installed in this database"));
	owner = ((Form_pg_class) GETSTRUCT(tuple))->relowner;
	ReleaseSysCache(tuple);
	return owner;
}

static SPIPlanPtr
plan_for(const char *sql)
{
	KeptPlan *kept;
	SPIPlanPtr plan;
	Oid *types = NULL;
	int ntypes = 0;

	if (kept_plans == NULL)
	{
		HASHCTL control = {.keysize = sizeof(sql),
						   .entrysize = sizeof(KeptPlan)};

		kept_plans = hash_create("mysql_cdc catalog plans", 64, &control,
								 HASH_ELEM | HASH_BLOBS);
	}
	kept = hash_search(kept_plans, &sql, HASH_FIND, NULL);
	if (kept != NULL)
		return kept->plan;

	parse_analyze_varparams(linitial(pg_parse_query(sql)), sql, &types, &ntypes,
							NULL);

	/* Planning for each call's values would cost more than most calls do. */
	plan = SPI_prepare_cursor(sql, ntypes, types, CURSOR_OPT_GENERIC_PLAN);
	if (plan == NULL || SPI_keepplan(plan) != 0)
		elog(ERROR, "could not prepare \"%s\"", sql);
	kept = hash_search(kept_plans, &sql, HASH_ENTER, NULL);
	kept->plan = plan;
	return plan;
}

static void
execute_plan(SPIPlanPtr plan, Snapshot snapshot, int nargs, va_list arguments)
{
	Datum values[MAX_ARGUMENTS];
	char nulls[MAX_ARGUMENTS];

	if (nargs != SPI_getargcount(plan) || nargs > MAX_ARGUMENTS)
		elog(ERROR, "wrong number of arguments for a catalog statement");
	for (int i = 0; i < nargs; i++)
	{
		char *text = va_arg(arguments, char *);
		Oid input;
		Oid parameter;

		getTypeInputInfo(SPI_getargtypeid(plan, i), &input, &parameter);
		values[i] = OidInputFunctionCall(input, text, parameter, -1);
		nulls[i] = text ? ' ' : 'n';
	}

	/* A scan in a parallel plan can only read, with the plan's snapshot. */
	if (snapshot == NULL && IsInParallelMode())
		snapshot = GetActiveSnapshot();
	if (SPI_execute_snapshot(plan, values, nulls,
							 snapshot ? snapshot : GetLatestSnapshot(),
							 InvalidSnapshot, snapshot != NULL, true, 0) < 0)
		elog(ERROR, "could not run a catalog statement");
}

static List *
result_rows(MemoryContext context)
{
	MemoryContext old = MemoryContextSwitchTo(context);
	List *rows = NIL;

	for (uint64 i = 0; SPI_tuptable != NULL && i < SPI_processed; i++)
	{
		TupleDesc descriptor = SPI_tuptable->tupdesc;
		char **row = palloc((descriptor->natts + 1) * sizeof(char *));

		for (int j = 0; j < descriptor->natts; j++)
			row[j] = SPI_getvalue(SPI_tuptable->vals[i], descriptor, j + 1);
		rows = lappend(rows, row);
	}
	MemoryContextSwitchTo(old);
	return rows;
}

List *
catalog_run_in_snapshot(Snapshot snapshot, const char *sql, int nargs, ...)
{
	va_list arguments;
	MemoryContext caller = CurrentMemoryContext;
	Oid user;
	int security;
	int settings = NewGUCNestLevel();
	List *rows;

	GetUserIdAndSecContext(&user, &security);
	SetUserIdAndSecContext(catalog_owner(), security |
												SECURITY_LOCAL_USERID_CHANGE |
												SECURITY_RESTRICTED_OPERATION);
	set_config_option("search_path", "pg_catalog, pg_temp", PGC_USERSET,
					  PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
	prefer_index_scans();

	/* A bitmap is built whole, also for a LIMIT, and over all dead versions. */
	set_config_option("enable_bitmapscan", "off", PGC_USERSET, PGC_S_SESSION,
					  GUC_ACTION_SAVE, true, 0, false);

	SPI_connect();
	va_start(arguments, nargs);
	execute_plan(plan_for(sql), snapshot, nargs, arguments);
	va_end(arguments);
	rows = result_rows(caller);
	SPI_finish();

	AtEOXact_GUC(false, settings);
	SetUserIdAndSecContext(user, security);
	return rows;
}

List *
first_column(List *rows)
{
	ListCell *cell;

	foreach(cell, rows)
		lfirst(cell) = ((char **) lfirst(cell))[0];
	return rows;
}

List *
catalog_function_oids(void)
{
	List *rows = catalog_run(
		"SELECT oid FROM pg_proc WHERE pronamespace = 'mysql_cdc'::regnamespace",
		0);
	List *oids = NIL;
	ListCell *cell;

	foreach(cell, first_column(rows))
		oids = lappend_oid(oids, atooid(lfirst(cell)));
	return oids;
}

char *
int64_text(int64 value)
{
	return psprintf(INT64_FORMAT, value);
}

int64
text_int64(const char *text)
{
	return pg_strtoint64(text);
}

char *
jsonb_text(Jsonb *value)
{
	return JsonbToCString(NULL, &value->root, 0);
}

Jsonb *
text_jsonb(const char *text)
{
	return DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(text)));
}

char *
array_text(ArrayType *value)
{
	return OidOutputFunctionCall(F_ARRAY_OUT, PointerGetDatum(value));
}

ArrayType *
text_array(const char *text)
{
	return DatumGetArrayTypeP(
		OidInputFunctionCall(F_ARRAY_IN, (char *) text, TEXTOID, -1));
}

char *
strings_to_array_text(List *strings)
{
	return OidOutputFunctionCall(
		F_ARRAY_OUT, PointerGetDatum(strlist_to_textarray(strings)));
}

List *
array_text_to_strings(const char *literal)
{
	List *strings = NIL;
	Datum *elements;
	int count;

	if (literal == NULL)
		return NIL;
	deconstruct_array(text_array(literal), TEXTOID, -1, false, TYPALIGN_INT,
					  &elements, NULL, &count);
	for (int i = 0; i < count; i++)
		strings = lappend(strings, TextDatumGetCString(elements[i]));
	return strings;
}
