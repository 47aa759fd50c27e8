/*
 * names.c
 *		The PostgreSQL names of MySQL's databases, tables and columns.
 */
#include "postgres.h"

#include "catalog/heap.h"
#include "catalog/pg_collation.h"
#include "common/md5.h"
#include "mb/pg_wchar.h"
#include "utils/formatting.h"

#include "common/glue.h"
#include "value/names.h"

#define DIGEST_DIGITS 8
#define KEPT_BYTES (NAMEDATALEN - 1 - DIGEST_DIGITS - 1)

char *
local_name(const char *name, bool lowercase)
{
	char *local = from_utf8(name);
	char digest[MD5_DIGEST_LENGTH * 2 + 1];
	const char *problem;
	int length;

	if (lowercase)
		local = str_tolower(local, strlen(local), DEFAULT_COLLATION_OID);
	length = (int) strlen(local);
	if (length < NAMEDATALEN)
		return pstrdup(local);

	/* Cutting alone would merge names that differ only at their ends. */
	if (!pg_md5_hash(local, length, digest, &problem))
		elog(ERROR, "could not compute MD5 hash: %s", problem);
	return psprintf("%.*s_%.*s", pg_mbcliplen(local, length, KEPT_BYTES), local,
					DIGEST_DIGITS, digest);
}

char *
local_column_name(const char *name, bool lowercase)
{
	char *local = local_name(name, lowercase);

	return SystemAttributeByName(local) ? psprintf("%s_", local) : local;
}
