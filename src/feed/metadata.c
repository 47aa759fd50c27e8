/*
 * metadata.c
 *		The facts about a change that readers return beside its row.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "common/glue.h"
#include "feed/metadata.h"

const char *const metadata_names[] = {[METADATA_OP] = "op",
									  [METADATA_FILE] = "file",
									  [METADATA_POS] = "pos",
									  [METADATA_SEQ] = "seq",
									  [METADATA_NEXT_POS] = "next_pos",
									  [METADATA_GTID] = "gtid",
									  [METADATA_COMMIT_TIME] = "commit_time",
									  [METADATA_DATABASE_NAME] =
										  "database_name",
									  [METADATA_TABLE_NAME] = "table_name",
									  [METADATA_NONE] = NULL};

Oid
metadata_type(Metadata metadata)
{
	switch (metadata)
	{
		case METADATA_POS:
		case METADATA_SEQ:
		case METADATA_NEXT_POS:
			return INT8OID;
		case METADATA_COMMIT_TIME:
			return TIMESTAMPTZOID;
		default:
			return TEXTOID;
	}
}

Datum
metadata_value(Metadata metadata, const FeedItem *item, bool *isnull)
{
	const Transaction *transaction = item->entry->transaction;

	*isnull = false;
	switch (metadata)
	{
		case METADATA_OP:
			return CStringGetTextDatum(operation_names[item->operation]);
		case METADATA_FILE:
			return CStringGetTextDatum(from_utf8(transaction->start.file));
		case METADATA_POS:
			return Int64GetDatum((int64) transaction->start.pos);
		case METADATA_SEQ:
			return Int64GetDatum(item->entry->change.seq);
		case METADATA_NEXT_POS:
			return Int64GetDatum((int64) transaction->next_pos);
		case METADATA_GTID:
			*isnull = item->entry->gtid == NULL;
			return *isnull ? 0 : CStringGetTextDatum(item->entry->gtid);
		case METADATA_COMMIT_TIME:
			*isnull = item->entry->is_snapshot_row;
			return TimestampTzGetDatum(transaction->commit_time);
		case METADATA_DATABASE_NAME:
			return CStringGetTextDatum(from_utf8(item->name.database));
		case METADATA_TABLE_NAME:
			*isnull = item->name.table == NULL;
			return *isnull ? 0
						   : CStringGetTextDatum(from_utf8(item->name.table));
		case METADATA_NONE:
			break;
	}
	pg_unreachable();
}

/* A statement's binary literals may hold bytes that are not valid UTF-8. */
const char *
statement_text(const StatementOutcome *statement)
{
	return GetDatabaseEncoding() == PG_UTF8 ? printable(statement->text)
											: from_utf8(statement->text);
}
