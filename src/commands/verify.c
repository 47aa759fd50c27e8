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
#include "catalog/cutovers.h"
#include "catalog/table_checks.h"
#include "commands/verify.h"
#include "common/attempt.h"
#include "common/glue.h"
#include "control/request.h"
#include "control/wait.h"
#include "target/owner.h"
#include "verify/compare.h"

#define ATTEMPTS_PER_TABLE 3

PG_FUNCTION_INFO_V1(mysql_cdc_verify);

/* What the status is to show for a table. */
typedef struct Outcome
{
	const TableState *state;
	int64 differences;
} Outcome;

typedef struct Verification
{
	CompareSession session;
	ReturnSetInfo *result;
	bool repair;
	List *damaged; /* Comparisons */
	List *outcomes;

	/* The table at hand */
	SyncTable *table;
	Comparison *comparison;
} Verification;

static bool
needs_repair(const Verification *v, const Comparison *c)
{
	return v->repair && c != NULL && count_differences(c) > 0;
}

static bool
compare_and_keep_damage(void *arg)
{
	Verification *v = arg;

	v->comparison = comparison_create(&v->session, v->table);
	if (!compare_table(v->comparison))
		v->comparison = NULL;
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
	TableSet *tables = v->session.tables;

	for (int attempt = 0; attempt < ATTEMPTS_PER_TABLE; attempt++)
	{
		SyncTable *table;
		Comparison *comparison;

		if (!wait_until_caught_up(tables->subscription, tables->source))
			break;
		tables_refresh_options(tables);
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

List *
choose_tables(const TableSet *tables, ArrayType *given)
{
	List *names = table_state_names(tables->subscription->name);
	List *chosen = NIL;
	Patterns *patterns;

	if (given == NULL)
		return names;
	patterns = patterns_from_array(given);
	if (source_info(tables->source)->lower_case_table_names != 0)
		patterns_ignore_case(patterns);
	foreach_ptr(TableName, name, names)
	{
		if (patterns_match(patterns, *name))
			chosen = lappend(chosen, name);
	}

	/* A misspelled name must not pass for a table without differences. */
	foreach_ptr(char, text, array_text_to_strings(array_text(given)))
	{
		Patterns *single;
		bool found = false;

		if (trim_spaces(text)[0] == '!')
			continue;
		single = patterns_from_string(text);
		if (source_info(tables->source)->lower_case_table_names != 0)
			patterns_ignore_case(single);
		for (int i = 0; i < list_length(names) && !found; i++)
			found = patterns_match(single, *(TableName *) list_nth(names, i));
		if (!found)
			ereport(
				ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("subscription \"%s\" has no table %s",
					   tables->subscription->name, text),
				errhint("The view mysql_cdc.table_status lists its tables."));
	}
	return chosen;
}

static void
note_outcome(Verification *v, const Comparison *c)
{
	Outcome *outcome = palloc(sizeof(Outcome));

	*outcome = (Outcome){&c->source->table->state,
						 v->repair ? c->beyond_repair : count_differences(c)};
	v->outcomes = lappend(v->outcomes, outcome);
	if (count_differences(c) > 0)
		comparison_record(c, false);
}

static void
verify_tables(Verification *v, ArrayType *patterns)
{
	TableSet *tables = v->session.tables;
	MemoryContext outer = CurrentMemoryContext;

	wait_until_caught_up(tables->subscription, tables->source);
	foreach_ptr(TableName, name, choose_tables(tables, patterns))
	{
		MemoryContext context = AllocSetContextCreate(outer, "mysql_cdc verify",
													  ALLOCSET_DEFAULT_SIZES);
		Comparison *comparison;

		MemoryContextSwitchTo(context);
		comparison = verify_table(v, *name);
		MemoryContextSwitchTo(outer);
		if (comparison != NULL)
			note_outcome(v, comparison);
		if (needs_repair(v, comparison))
			v->damaged = lappend(v->damaged, comparison);
		else
			MemoryContextDelete(context);
	}
}

static void
repair(Comparison *comparison)
{
	if (!repair_table(comparison))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_IN_USE),
			errmsg("table %s was altered or locked before it could be repaired",
				   table_name_label(comparison->source->table->state.name)),
			errhint("Call mysql_cdc.verify() again."));
	if (count_differences(comparison) > comparison->beyond_repair)
		comparison_record(comparison, true);
}

Datum
mysql_cdc_verify(PG_FUNCTION_ARGS)
{
	Subscription *subscription =
		subscription_get_owned(required_text(fcinfo, 0, "name"));
	Verification v = {.result = (ReturnSetInfo *) fcinfo->resultinfo,
					  .repair = !PG_ARGISNULL(1) && PG_GETARG_BOOL(1)};
	bool force = !PG_ARGISNULL(3) && PG_GETARG_BOOL(3);
	int settings = NewGUCNestLevel();

	PreventCommandIfReadOnly("verify()");
	if (v.repair && !force)
		refuse_after_cutover(subscription->name, "repair");
	use_worker_settings(GUC_ACTION_SAVE);
	InitMaterializedSRF(fcinfo, 0);
	v.session.tables = tables_create(subscription, true);
	verify_tables(&v, PG_ARGISNULL(2) ? NULL : PG_GETARG_ARRAYTYPE_P(2));
	if (v.damaged != NIL)
		subscription_lock(subscription->name, ExclusiveLock);

	/* A cutover may have come in between. */
	if (v.damaged != NIL && !force)
		refuse_after_cutover(subscription->name, "repair");
	foreach_ptr(Comparison, comparison, v.damaged)
		repair(comparison);
	foreach_ptr(Outcome, outcome, v.outcomes)
		table_check_replace(subscription->name, outcome->state,
							outcome->differences);
	AtEOXact_GUC(false, settings);
	session_close_reader(&v.session);
	source_disconnect(v.session.tables->source);
	PG_RETURN_VOID();
}
