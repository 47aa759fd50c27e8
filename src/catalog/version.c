/*
 * version.c
 *		Whether the library and the extension's SQL objects belong together.
 *
 * Their versions differ when a new library is loaded before ALTER EXTENSION
 * UPDATE has run, or when that has run while the old library is preloaded.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_extension.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"

#include "catalog/version.h"

/* NULL if this database lacks the extension. */
static char *
installed_version(void)
{
	Relation extensions = table_open(ExtensionRelationId, AccessShareLock);
	char *version = NULL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;
	bool is_null;

	ScanKeyInit(&key, Anum_pg_extension_extname, BTEqualStrategyNumber,
				F_NAMEEQ, CStringGetDatum("mysql_cdc"));
	scan = systable_beginscan(extensions, ExtensionNameIndexId, true, NULL, 1,
							  &key);
	tuple = systable_getnext(scan);
	if (HeapTupleIsValid(tuple))
		version = TextDatumGetCString(
			heap_getattr(tuple, Anum_pg_extension_extversion,
						 RelationGetDescr(extensions), &is_null));
	systable_endscan(scan);
	table_close(extensions, AccessShareLock);
	return version;
}

void
catalog_check_version(void)
{
	char *version;

	/* Upgrade scripts and pg_upgrade pass through older versions. */
	if (creating_extension || IsBinaryUpgrade)
		return;

	version = installed_version();
	if (version == NULL)
		return;
	if (strcmp(version, MYSQL_CDC_VERSION) != 0)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg(
				"the loaded mysql_cdc library is version %s, but this database has the extension at version %s",
				MYSQL_CDC_VERSION, version),
			errhint(
				"If the extension is the older, run ALTER EXTENSION mysql_cdc UPDATE. If the library is, install the newer one and restart PostgreSQL."));
	pfree(version);
}
