/*
 * schema_history.c
 *		The stored table definitions of each subscription and slot.
 *
 * One server's file names differ only in a number, so the queries here order
 * positions by (length(file), file, pos).  An entry with DDL has the position
 * of that statement, and holds only after it.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "catalog/access.h"
#include "catalog/schema_history.h"
#include "codec/definition.h"
#include "common/glue.h"

static const char *const origin_names[] = {
	[ORIGIN_CATALOG] = "catalog",	[ORIGIN_DDL] = "ddl",
	[ORIGIN_REWOUND] = "rewound",	[ORIGIN_REPLAYED] = "replayed",
	[ORIGIN_STORED] = "stored",		[ORIGIN_TABLE_MAP] = "table map",
	[ORIGIN_SUPPLIED] = "supplied", [ORIGIN_ASSUMED] = "assumed",
	[ORIGIN_UNLOGGED] = "unlogged", [ORIGIN_UNFOLLOWED] = "unfollowed",
	[ORIGIN_RESYNC] = "resync"};

void
schema_history_add(ReaderId reader, const HistoryEntry *entry)
{
	catalog_run(
		"INSERT INTO mysql_cdc.schema_history (kind, name, database_name, table_name, "
		"version, server_identity, file, pos, origin, ddl, definition) "
		"SELECT $1::text, $2::text, $3::text, $4::text, "
		"coalesce(max(version), 0) + 1, $5, $6, $7, $8, $9, $10 "
		"FROM mysql_cdc.schema_history "
		"WHERE (kind, name, database_name, table_name) = ($1, $2, $3, $4)",
		10, reader.kind, reader.name, from_utf8(entry->name.database),
		from_utf8(entry->name.table), entry->identity,
		from_utf8(entry->position->file),
		int64_text((int64) entry->position->pos), origin_names[entry->origin],
		entry->ddl ? printable(entry->ddl) : NULL,
		entry->table ? definition_to_json(entry->table) : NULL);
}

/* Parses rows whose one column is a definition or NULL. */
static List *
parse_definitions(List *rows)
{
	List *tables = NIL;
	ListCell *cell;

	foreach(cell, rows)
	{
		char **row = lfirst(cell);

		if (row[0] != NULL)
		{
			tables = lappend(tables, definition_from_json(row[0]));
			pfree(row[0]);
		}
	}
	return tables;
}

List *
schema_history_current(ReaderId reader)
{
	return parse_definitions(catalog_run(
		"SELECT DISTINCT ON (database_name, table_name) definition "
		"FROM mysql_cdc.schema_history WHERE kind = $1 AND name = $2 "
		"ORDER BY database_name, table_name, version DESC",
		2, reader.kind, reader.name));
}

List *
schema_history_all(ReaderId reader)
{
	return parse_definitions(catalog_run(
		"SELECT definition FROM mysql_cdc.schema_history WHERE kind = $1 AND name = $2 ORDER BY version",
		2, reader.kind, reader.name));
}

char *
schema_history_last_ddl(ReaderId reader, TableName name)
{
	char **row = catalog_row(
		"SELECT ddl FROM mysql_cdc.schema_history "
		"WHERE (kind, name, database_name, table_name) = ($1, $2, $3, $4) "
		"AND ddl IS NOT NULL ORDER BY version DESC LIMIT 1",
		4, reader.kind, reader.name, from_utf8(name.database),
		from_utf8(name.table));

	return row ? row[0] : NULL;
}

/* Whether the role $6 has the rights of the reader whose offset is "o". */
#define IS_OWN_READER                                                                                 \
	"(o.kind, o.name) IN ("                                                                           \
	"SELECT 'slot', name FROM mysql_cdc.slots WHERE pg_has_role(owner, $6::oid, 'MEMBER') UNION ALL " \
	"SELECT 'subscription', name FROM mysql_cdc.subscriptions WHERE pg_has_role(owner, $6::oid, 'MEMBER'))"

TableDef *
schema_history_find(const char *identity, TableName name, const Position *at,
					SourceOffset **reader_offset)
{
	char **row = catalog_row(
		"SELECT h.definition, o.source_offset FROM mysql_cdc.offsets o, LATERAL ("
		"SELECT definition FROM mysql_cdc.schema_history e "
		"WHERE (e.kind, e.name, database_name, table_name) = (o.kind, o.name, $2, $3) "
		"AND server_identity = $1 "
		"AND (length(e.file), e.file, e.pos + (e.ddl IS NOT NULL)::int) "
		"<= (length($4::text), $4, $5::bigint) "
		"ORDER BY version DESC LIMIT 1) h "
		"WHERE (length(o.file), o.file, o.pos) >= (length($4), $4, $5) "
		"AND h.definition IS NOT NULL AND " IS_OWN_READER " LIMIT 1",
		6, identity, from_utf8(name.database), from_utf8(name.table),
		from_utf8(at->file), int64_text((int64) at->pos),
		int64_text(GetUserId()));

	if (row == NULL)
		return NULL;
	*reader_offset = offset_from_json(row[1]);
	return definition_from_json(row[0]);
}

TableDef *
schema_history_find_later(const char *identity, TableName name,
						  const Position *at, Position *since,
						  SourceOffset **reader_offset)
{
	char **row = catalog_row(
		"SELECT h.definition, o.source_offset, h.file, h.pos FROM mysql_cdc.offsets o, LATERAL ("
		"SELECT * FROM mysql_cdc.schema_history e "
		"WHERE (e.kind, e.name, database_name, table_name) = (o.kind, o.name, $2, $3) "
		"AND server_identity = $1 ORDER BY version LIMIT 1) h "
		"WHERE (length(h.file), h.file, h.pos) > (length($4::text), $4, $5::bigint) "
		"AND h.ddl IS NULL AND h.origin NOT IN ('unlogged', 'unfollowed') "
		"AND h.definition IS NOT NULL AND " IS_OWN_READER
		" ORDER BY length(h.file), h.file, h.pos LIMIT 1",
		6, identity, from_utf8(name.database), from_utf8(name.table),
		from_utf8(at->file), int64_text((int64) at->pos),
		int64_text(GetUserId()));

	if (row == NULL)
		return NULL;
	*reader_offset = offset_from_json(row[1]);
	strlcpy(since->file, to_utf8(row[2]), sizeof(since->file));
	since->pos = strtou64(row[3], NULL, 10);
	return definition_from_json(row[0]);
}

void
schema_history_prune(ReaderId reader, const char *identity,
					 const char *oldest_file)
{
	catalog_run(
		"DELETE FROM mysql_cdc.schema_history WHERE ctid = ANY (ARRAY(SELECT ctid FROM ("
		"SELECT ctid, version, max(version + (definition IS NULL)::int) "
		"FILTER (WHERE server_identity <> $3 OR (length(file), file) < (length($4::text), $4)) "
		"OVER (PARTITION BY database_name, table_name) AS first_kept "
		"FROM mysql_cdc.schema_history WHERE kind = $1 AND name = $2) h "
		"WHERE version < first_kept))",
		4, reader.kind, reader.name, identity, from_utf8(oldest_file));
}

bool
schema_history_has_ddl_since(ReaderId reader, TableName name,
							 const Position *since)
{
	return catalog_row(
			   "SELECT FROM mysql_cdc.schema_history "
			   "WHERE (kind, name, database_name, table_name) = ($1, $2, $3, $4) AND ddl IS NOT NULL "
			   "AND (length(file), file, pos) >= (length($5::text), $5, $6::bigint) LIMIT 1",
			   6, reader.kind, reader.name, from_utf8(name.database),
			   from_utf8(name.table), from_utf8(since->file),
			   int64_text((int64) since->pos)) != NULL;
}

void
schema_history_rewind(ReaderId reader, const char *identity, const Position *to)
{
	catalog_run(
		"DELETE FROM mysql_cdc.schema_history WHERE kind = $1 AND name = $2 "
		"AND (server_identity <> $3 "
		"OR (length(file), file, pos + (ddl IS NOT NULL)::int) "
		"> (length($4::text), $4, $5::bigint))",
		5, reader.kind, reader.name, identity, from_utf8(to->file),
		int64_text((int64) to->pos));
}

void
schema_history_delete(ReaderId reader)
{
	catalog_run(
		"DELETE FROM mysql_cdc.schema_history WHERE kind = $1 AND name = $2", 2,
		reader.kind, reader.name);
}
