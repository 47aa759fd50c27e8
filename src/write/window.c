/*
 * window.c
 *		What the stream has done to a table while some of its rows were read.
 *
 * The stream writes a table all through its copy.  So of a row that the copy
 * brings, the table either has a version that is at least as new, or the row
 * is gone and buried here, or nothing has happened to it since the low mark.
 */
#include "postgres.h"

#include "common/cryptohash.h"
#include "common/sha2.h"
#include "utils/datum.h"

#include "write/window.h"

/* About 20 MB. */
#define MAX_GRAVES 300000

typedef struct Grave
{
	uint8 digest[PG_SHA256_DIGEST_LENGTH];
	int64 rows;
} Grave;

struct CopyWindow
{
	HTAB *graves;
	int64 strays;
	bool settled;
	bool spoiled;
};

CopyWindow *
window_create(void)
{
	CopyWindow *window = palloc0(sizeof(CopyWindow));
	HASHCTL control = {.keysize = PG_SHA256_DIGEST_LENGTH,
					   .entrysize = sizeof(Grave),
					   .hcxt = CurrentMemoryContext};

	window->graves = hash_create("mysql_cdc buried rows", 16, &control,
								 HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	return window;
}

void
window_settle(CopyWindow *window)
{
	window->settled = true;
}

bool
window_is_settled(const CopyWindow *window)
{
	return window->settled;
}

void
window_spoil(CopyWindow *window)
{
	window->spoiled = true;
}

bool
window_is_spoiled(const CopyWindow *window)
{
	return window->spoiled;
}

static void
digest_value(pg_cryptohash_ctx *hash, Form_pg_attribute form,
			 const RowValue *value)
{
	const void *bytes = &value->datum;
	int64 length = form->attlen;

	if (value->state != CELL_VALUE)
		length = -1;
	else if (form->attlen == -1)
	{
		struct varlena *flat = PG_DETOAST_DATUM_PACKED(value->datum);

		bytes = VARDATA_ANY(flat);
		length = (int64) VARSIZE_ANY_EXHDR(flat);
	}
	else if (form->attbyval)
		length = sizeof(Datum);
	else
		bytes = DatumGetPointer(value->datum);
	if (pg_cryptohash_update(hash, (uint8 *) &length, sizeof(length)) < 0 ||
		pg_cryptohash_update(hash, bytes, Max(length, 0)) < 0)
		elog(ERROR, "could not hash a row: %s", pg_cryptohash_error(hash));
}

static Grave *
find_grave(CopyWindow *window, const Writer *writer, const RowValue *identity,
		   HASHACTION action, bool *found)
{
	pg_cryptohash_ctx *hash = pg_cryptohash_create(PG_SHA256);
	uint8 digest[PG_SHA256_DIGEST_LENGTH];

	if (pg_cryptohash_init(hash) < 0)
		elog(ERROR, "could not hash a row: %s", pg_cryptohash_error(hash));
	foreach_attribute(number, writer->identity)
		digest_value(
			hash, TupleDescAttr(RelationGetDescr(writer->relation), number - 1),
			&identity[number - 1]);
	if (pg_cryptohash_final(hash, digest, sizeof(digest)) < 0)
		elog(ERROR, "could not hash a row: %s", pg_cryptohash_error(hash));
	pg_cryptohash_free(hash);
	return hash_search(window->graves, digest, action, found);
}

void
window_bury(CopyWindow *window, const Writer *writer, const RowValue *identity)
{
	Grave *grave;
	bool found;

	if (hash_get_num_entries(window->graves) >= MAX_GRAVES)
		window->spoiled = true;
	if (window->spoiled)
		return;
	grave = find_grave(window, writer, identity, HASH_ENTER, &found);
	grave->rows = found ? grave->rows + 1 : 1;
	window->strays += !writer->keyed;
}

bool
window_is_buried(CopyWindow *window, const Writer *writer,
				 const RowValue *identity)
{
	Grave *grave = hash_get_num_entries(window->graves) > 0
					   ? find_grave(window, writer, identity, HASH_FIND, NULL)
					   : NULL;

	if (grave != NULL && !writer->keyed)
	{
		window->strays--;
		if (--grave->rows == 0)
			hash_search(window->graves, grave->digest, HASH_REMOVE, NULL);
	}
	return grave != NULL;
}

bool
window_has_strays(const CopyWindow *window)
{
	return window->strays > 0;
}
