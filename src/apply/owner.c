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
#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/syscache.h"

#include "apply/owner.h"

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

void
use_safe_search_path(void)
{
	set_config_option("search_path", "pg_catalog, pg_temp", PGC_USERSET,
					  PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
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
	use_safe_search_path();
	SPI_connect();
	if (SPI_execute(sql.data, false, 0) < 0)
		elog(ERROR, "could not run \"%s\"", sql.data);
	rows = SPI_processed;
	SPI_finish();
	leave_owner(&scope);
	pfree(sql.data);
	return rows;
}
