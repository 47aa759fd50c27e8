/*
 * fallback.c
 *		fallback_sql(): the MySQL statements that take a migration back.
 */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "catalog/cutovers.h"
#include "commands/verify.h"
#include "control/request.h"
#include "fallback/fallback.h"
#include "target/owner.h"

PG_FUNCTION_INFO_V1(mysql_cdc_fallback_sql);

Datum
mysql_cdc_fallback_sql(PG_FUNCTION_ARGS)
{
	Subscription *subscription =
		subscription_get_owned(required_text(fcinfo, 0, "name"));
	Fallback fallback = {.round_times = !PG_ARGISNULL(2) && PG_GETARG_BOOL(2)};
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext context = AllocSetContextCreate(caller, "mysql_cdc fallback",
												  ALLOCSET_DEFAULT_SIZES);
	int settings = NewGUCNestLevel();
	TableSet *tables;

	PreventCommandIfReadOnly("fallback_sql()");
	if (!subscription_has_ended(subscription))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg(
				"subscription \"%s\" has not been cut over, or has been resumed since",
				subscription->name),
			errdetail(
				"MySQL has the newer rows until the cutover, and the statements would overwrite them."),
			errhint("To compare the two sides, use mysql_cdc.verify()."));
	use_worker_settings(GUC_ACTION_SAVE);
	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	tables = fallback.session.tables = tables_create(subscription, true);
	fallback.script = script_create(true);

	/* The local tables show what their foreign keys have done. */
	script_use_foreign_keys(fallback.script, false);
	foreach_ptr(TableName, name,
				choose_tables(
					tables, PG_ARGISNULL(1) ? NULL : PG_GETARG_ARRAYTYPE_P(1)))
	{
		SyncTable *table;

		MemoryContextSwitchTo(context);
		if ((table = tables_read(tables, *name)) != NULL)
			fallback_table(&fallback, table);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(context);
	}
	AtEOXact_GUC(false, settings);
	warn_of_orphans(&fallback);
	warn_of_triggers(tables->source, fallback.written);
	script_return(fallback.script, (ReturnSetInfo *) fcinfo->resultinfo);
	session_close_reader(&fallback.session);
	source_disconnect(tables->source);
	PG_RETURN_VOID();
}
