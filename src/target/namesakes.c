/*
 * namesakes.c
 *		Local tables whose names differ from a given one only by letter case.
 *
 * Reading pg_class for each of 20,000 tables would take too long.  So its index
 * is followed letter by letter, in either case, as long as a name starts so.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_namespace.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/formatting.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "common/compat.h"
#include "target/namesakes.h"

typedef struct NameIndex
{
	Relation catalog;
	Relation index;
	AttrNumber attribute;
	size_t offset; /* of that attribute in a row */
} NameIndex;

static bool
any_name_starts_with(const NameIndex *names, const char *prefix)
{
	NameData start;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;
	bool found;

	namestrcpy(&start, prefix);
	ScanKeyInit(&key, names->attribute, BTGreaterEqualStrategyNumber, F_NAMEGE,
				NameGetDatum(&start));
	scan =
		systable_beginscan_ordered(names->catalog, names->index, NULL, 1, &key);
	tuple = systable_getnext_ordered(scan, ForwardScanDirection);
	found = tuple != NULL && strncmp((char *) GETSTRUCT(tuple) + names->offset,
									 prefix, strlen(prefix)) == 0;
	systable_endscan_ordered(scan);
	return found;
}

/* The spellings of a name with which some name in the catalog starts. */
static List *
spellings(Oid catalog, Oid index, AttrNumber attribute, size_t offset,
		  const char *name)
{
	NameIndex names = {table_open(catalog, AccessShareLock),
					   index_open(index, AccessShareLock), attribute, offset};
	List *prefixes = list_make1("");

	for (const char *c = name; *c != '\0' && prefixes != NIL; c += pg_mblen(c))
	{
		size_t size = pg_mblen(c);
		Oid collation =
			IS_HIGHBIT_SET(*c) ? DEFAULT_COLLATION_OID : C_COLLATION_OID;
		char *cases[] = {str_tolower(c, size, collation),
						 str_toupper(c, size, collation)};
		List *longer = NIL;

		CHECK_FOR_INTERRUPTS();
		foreach_ptr(char, prefix, prefixes)
		{
			for (int i = 0; i < (strcmp(cases[0], cases[1]) == 0 ? 1 : 2); i++)
			{
				char *candidate = psprintf("%s%s", prefix, cases[i]);

				if (any_name_starts_with(&names, candidate))
					longer = lappend(longer, candidate);
			}
		}
		prefixes = longer;
	}
	index_close(names.index, AccessShareLock);
	table_close(names.catalog, AccessShareLock);
	return prefixes;
}

List *
find_namesakes(const char *schema, const char *name)
{
	List *names = spellings(RelationRelationId, ClassNameNspIndexId,
							Anum_pg_class_relname,
							offsetof(FormData_pg_class, relname), name);
	List *found = NIL;

	if (names == NIL)
		return NIL;
	foreach_ptr(char, namespace,
				spellings(NamespaceRelationId, NamespaceNameIndexId,
						  Anum_pg_namespace_nspname,
						  offsetof(FormData_pg_namespace, nspname), schema))
	{
		foreach_ptr(char, spelling, names)
		{
			Oid relid =
				get_relname_relid(spelling, get_namespace_oid(namespace, true));
			char kind = get_rel_relkind(relid);

			if (kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE ||
				kind == RELKIND_FOREIGN_TABLE)
				found = lappend_oid(found, relid);
		}
	}
	return found;
}
