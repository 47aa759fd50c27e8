/*
 * verify.c
 *		The SQL function that compares a subscription's tables with the source.
 *
 * Each table is compared in a subtransaction that is then rolled back, to drop
 * its temporary tables and the locks that would hold up the worker's DDL.
 * Repairs come last, since the worker must wait from then until the commit.
 */
#include "postgres.h"

#include "access/xact.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "catalog/access.h"
#include "common/attempt.h"
#include "common/glue.h"
#include "control/request.h"
#include "control/wait.h"
#include "target/owner.h"
#include "verify/compare.h"

#define ATTEMPTS_PER_TABLE 3

PG_FUNCTION_INFO_V1(mysql_cdc_verify);

typedef struct Verification
{
	TableSet *tables;
	ReturnSetInfo *result;
	bool repair;
	List *damaged; /* Comparisons */

	/* The table at hand */
	SyncTable *table;
	Comparison *comparison;
} Verification;

static bool
needs_repair(const Verification *v, const Comparison *c)
{
	return v->repair && c != NULL && c->missing + c->extra + c->different > 0;
}

static bool
compare_and_keep_damage(void *arg)
{
	Verification *v = arg;

	v->comparison = compare_table(v->table);
	return needs_repair(v, v->comparison);
}

static Comparison *
compare_apart(Verification *v, SyncTable *table)
{
	ErrorData *error;

	v->table = table;
	if ((error = attempt_work(compare_and_keep_damage, v)) != NULL)
		ReThrowError(error);
	return v->comparison;
}

/* Without a comparison the counts are NULL. */
static void
report(Verification *v, TableName name, const Comparison *c)
{
	Datum values[7] = {CStringGetTextDatum(from_utf8(name.database)),
					   CStringGetTextDatum(from_utf8(name.table))};
	bool nulls[7] = {false, false, !c, !c, !c, !c, !c};

	if (c != NULL)
	{
		values[2] = Int64GetDatum(c->rows_checked);
		values[3] = Int64GetDatum(c->missing);
		values[4] = Int64GetDatum(c->extra);
		values[5] = Int64GetDatum(c->different);
		values[6] = OidInputFunctionCall(
			F_ARRAY_IN, strings_to_array_text(c->sample_keys), TEXTOID, -1);
	}
	tuplestore_putvalues(v->result->setResult, v->result->setDesc, values,
						 nulls);
}

static Comparison *
verify_table(Verification *v, TableName name)
{
	TableSet *tables = v->tables;

	for (int attempt = 0; attempt < ATTEMPTS_PER_TABLE; attempt++)
	{
		SyncTable *table;
		Comparison *comparison;

		if (!wait_until_caught_up(tables->subscription, tables->source))
			break;
		if ((table = tables_read(tables, name)) == NULL)
			return NULL;
		if (is_set_aside(table))
		{
			report(v, name, NULL);
			return NULL;
		}
		if ((comparison = compare_apart(v, table)) != NULL)
		{
			report(v, name, comparison);
			return comparison;
		}
	}
	ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
			errmsg("could not compare table %s", table_name_label(name)),
			errdetail("DDL or locks kept getting in the way."),
			errhint("Try again when the schema is at rest."));
}

static void
verify_tables(Verification *v)
{
	MemoryContext outer = CurrentMemoryContext;
	ListCell *cell;

	wait_until_caught_up(v->tables->subscription, v->tables->source);
	foreach(cell, table_state_names(v->tables->subscription->name))
	{
		MemoryContext context = AllocSetContextCreate(outer, "mysql_cdc verify",
													  ALLOCSET_DEFAULT_SIZES);
		Comparison *comparison;

		MemoryContextSwitchTo(context);
		comparison = verify_table(v, *(TableName *) lfirst(cell));
		MemoryContextSwitchTo(outer);
		if (needs_repair(v, comparison))
			v->damaged = lappend(v->damaged, comparison);
		else
			MemoryContextDelete(context);
	}
}

Datum
mysql_cdc_verify(PG_FUNCTION_ARGS)
{
	Subscription *subscription =
		subscription_get_owned(required_text(fcinfo, 0, "name"));
	Verification v = {.result = (ReturnSetInfo *) fcinfo->resultinfo,
					  .repair = !PG_ARGISNULL(1) && PG_GETARG_BOOL(1)};
	int settings = NewGUCNestLevel();

	PreventCommandIfReadOnly("verify()");
	use_worker_settings(GUC_ACTION_SAVE);
	InitMaterializedSRF(fcinfo, 0);
	v.tables = tables_create(subscription, true);
	verify_tables(&v);
	if (v.damaged != NIL)
		subscription_lock(subscription->name, ExclusiveLock);
	foreach_ptr(Comparison, comparison, v.damaged)
		repair_table(comparison);
	AtEOXact_GUC(false, settings);
	source_disconnect(v.tables->source);
	PG_RETURN_VOID();
}
