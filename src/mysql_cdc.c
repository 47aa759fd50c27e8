/*
 * mysql_cdc.c
 *		Start-up of the library, and its settings.
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "utils/guc.h"

#include "catalog/replaced_targets.h"
#include "commands/reassign.h"
#include "control/shared.h"
#include "worker/checker.h"
#include "worker/launcher.h"

PG_MODULE_MAGIC;

/* NOLINTNEXTLINE: fmgr.h declares it only from version 16 */
extern PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	reassign_install();
	replaced_targets_install();

	/* Only subscriptions need more than a session. */
	if (!process_shared_preload_libraries_in_progress)
		return;
	DefineCustomIntVariable(
		"mysql_cdc.max_subscriptions",
		"Sets the number of subscriptions that can run at once.",
		"Each also takes one of max_worker_processes.", &max_subscriptions, 32,
		1, 4096, PGC_POSTMASTER, 0, NULL, NULL, NULL);
	DefineCustomIntVariable(
		"mysql_cdc.verify_cpu_percent",
		"Sets how much of one core on a source the background check may use.",
		NULL, &verify_cpu_percent, 2, 1, 100, PGC_SUSET, 0, NULL, NULL, NULL);
	MarkGUCPrefixReserved("mysql_cdc");
	shared_install();
	launcher_install();
}
