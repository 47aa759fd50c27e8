/*
 * tombstones.c
 *		The rows that the stream has deleted while a chunk was open.
 *
 * The stream writes a table all through its copy.  So for each row of a chunk,
 * the table has a version that is at least as new, or the row has a tombstone,
 * or nothing has happened to it since the low watermark.
 */
#include "postgres.h"

#include "common/cryptohash.h"
#include "common/sha2.h"
#include "utils/datum.h"

#include "write/tombstones.h"

/* About 20 MB.  Beyond that the chunk is read again. */
#define MAX_TOMBSTONES 300000

typedef struct Tombstone
{
	uint8 digest[PG_SHA256_DIGEST_LENGTH];
	int64 rows;
} Tombstone;

struct Tombstones
{
	HTAB *by_digest;
	int64 unconsumed; /* rows without a key */
};

Tombstones *
tombstones_create(void)
{
	Tombstones *tombstones = palloc0(sizeof(Tombstones));
	HASHCTL control = {.keysize = PG_SHA256_DIGEST_LENGTH,
					   .entrysize = sizeof(Tombstone),
					   .hcxt = CurrentMemoryContext};

	tombstones->by_digest = hash_create("mysql_cdc tombstones", 16, &control,
										HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	return tombstones;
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

static Tombstone *
search(Tombstones *tombstones, const Writer *writer, const RowValue *identity,
	   HASHACTION action, bool *found)
{
	pg_cryptohash_ctx *hash = pg_cryptohash_create(PG_SHA256);
	uint8 digest[PG_SHA256_DIGEST_LENGTH];

	if (pg_cryptohash_init(hash) < 0)
		elog(ERROR, "could not hash a row: %s", pg_cryptohash_error(hash));
	foreach_attribute(number, writer->binding->identity)
		digest_value(
			hash, TupleDescAttr(RelationGetDescr(writer->relation), number - 1),
			&identity[number - 1]);
	if (pg_cryptohash_final(hash, digest, sizeof(digest)) < 0)
		elog(ERROR, "could not hash a row: %s", pg_cryptohash_error(hash));
	pg_cryptohash_free(hash);
	return hash_search(tombstones->by_digest, digest, action, found);
}

void
tombstone_add(const Writer *writer, const RowValue *identity)
{
	Tombstones *tombstones = writer->table->state.copy.tombstones;
	Tombstone *tombstone;
	bool found;

	if (tombstones == NULL)
		return;
	tombstone = search(tombstones, writer, identity, HASH_ENTER, &found);
	tombstone->rows = found ? tombstone->rows + 1 : 1;
	tombstones->unconsumed += !writer->binding->keyed;
	if (hash_get_num_entries(tombstones->by_digest) > MAX_TOMBSTONES)
		copy_advance(writer->table, CHUNK_INVALIDATED, NULL);
}

bool
tombstone_consume(const Writer *writer, const RowValue *identity)
{
	Tombstones *tombstones = writer->table->state.copy.tombstones;
	Tombstone *tombstone =
		hash_get_num_entries(tombstones->by_digest) > 0
			? search(tombstones, writer, identity, HASH_FIND, NULL)
			: NULL;

	if (tombstone != NULL && !writer->binding->keyed)
	{
		tombstones->unconsumed--;
		if (--tombstone->rows == 0)
			hash_search(tombstones->by_digest, tombstone->digest, HASH_REMOVE,
						NULL);
	}
	return tombstone != NULL;
}

bool
tombstones_are_left(const Tombstones *tombstones)
{
	return tombstones->unconsumed > 0;
}
