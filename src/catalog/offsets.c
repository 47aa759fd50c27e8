/*
 * offsets.c
 *		The stored position of each subscription and slot.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "catalog/access.h"
#include "catalog/offsets.h"
#include "common/glue.h"

SourceOffset *
offset_load(ReaderId reader)
{
	char **row = catalog_row(
		"SELECT source_offset FROM mysql_cdc.offsets WHERE kind = $1 AND name = $2",
		2, reader.kind, reader.name);

	if (row == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("%s \"%s\" has no offset", reader.kind, reader.name),
				errhint("Drop it and create it again."));
	return offset_from_json(row[0]);
}

void
offset_store(ReaderId reader, const SourceOffset *offset,
			 const char *server_name, TimestampTz as_of)
{
	catalog_run(
		"INSERT INTO mysql_cdc.offsets AS o (kind, name, file, pos, gtid_set, source_offset, as_of) "
		"VALUES ($1, $2, $3, $4, $5, $6, $7) "
		"ON CONFLICT (kind, name) DO UPDATE "
		"SET file = $3, pos = $4, gtid_set = $5, source_offset = $6, "
		"as_of = coalesce($7, o.as_of)",
		7, reader.kind, reader.name, from_utf8(offset->position.file),
		int64_text((int64) offset->position.pos), offset->gtid_set,
		offset_to_json(offset, server_name),
		as_of ? timestamptz_to_str(as_of) : NULL);
}

void
offset_confirm(ReaderId reader, TimestampTz as_of)
{
	catalog_run(
		"UPDATE mysql_cdc.offsets SET as_of = greatest(as_of, $3) WHERE kind = $1 AND name = $2",
		3, reader.kind, reader.name, timestamptz_to_str(as_of));
}

void
offset_delete(ReaderId reader)
{
	catalog_run("DELETE FROM mysql_cdc.offsets WHERE kind = $1 AND name = $2",
				2, reader.kind, reader.name);
}
