/*
 * table_hash.c
 *		Hash tables keyed by the names of MySQL tables.
 */
#include "postgres.h"

#include "common/hashfn.h"

#include "common/glue.h"
#include "common/table_hash.h"

static uint32
hash_name(const char *name)
{
	return hash_bytes((const unsigned char *) name, (int) strlen(name));
}

static uint32
hash_table_name(const void *key, Size size)
{
	const TableName *name = key;

	return hash_combine(hash_name(name->database), hash_name(name->table));
}

static int
compare_table_names(const void *a, const void *b, Size size)
{
	return !table_name_equal(*(const TableName *) a, *(const TableName *) b);
}

HTAB *
table_hash_create(const char *label, Size entry_size)
{
	HASHCTL control = {.keysize = sizeof(TableName),
					   .entrysize = entry_size,
					   .hash = hash_table_name,
					   .match = compare_table_names,
					   .hcxt = CurrentMemoryContext};

	return hash_create(label, 64, &control,
					   HASH_ELEM | HASH_FUNCTION | HASH_COMPARE | HASH_CONTEXT);
}

HTAB *
table_name_set(List *names)
{
	HTAB *set = table_hash_create("mysql_cdc names", sizeof(TableName));
	ListCell *cell;

	foreach(cell, names)
		hash_search(set, lfirst(cell), HASH_ENTER, NULL);
	return set;
}

TableName
table_name_copy(TableName name)
{
	return (TableName){name.database ? pstrdup(name.database) : NULL,
					   name.table ? pstrdup(name.table) : NULL};
}

void
table_name_free(TableName copy)
{
	pfree(unconstify(char *, copy.database));
	pfree(unconstify(char *, copy.table));
}

char *
table_name_label(TableName name)
{
	return printable(psprintf("%s.%s", name.database, name.table));
}

bool
table_name_is_among(TableName name, List *names)
{
	ListCell *cell;

	foreach(cell, names)
		if (table_name_equal(*(TableName *) lfirst(cell), name))
			return true;
	return false;
}
