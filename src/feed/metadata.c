/*
 * metadata.c
 *		The facts about a change that readers return beside its row.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "common/glue.h"
#include "feed/metadata.h"
#include "feed/query_text.h"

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
									  [METADATA_THREAD_ID] = "thread_id",
									  [METADATA_SERVER_ID] = "server_id",
									  [METADATA_QUERY] = "query",
									  [METADATA_NONE] = NULL};

Oid
metadata_type(Metadata metadata)
{
	switch (metadata)
	{
		case METADATA_POS:
		case METADATA_SEQ:
		case METADATA_NEXT_POS:
		case METADATA_THREAD_ID:
		case METADATA_SERVER_ID:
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
		case METADATA_THREAD_ID:
			*isnull = transaction->thread_id == 0;
			return Int64GetDatum(transaction->thread_id);
		case METADATA_SERVER_ID:
			*isnull = item->entry->is_snapshot_row;
			return Int64GetDatum(transaction->server_id);
		case METADATA_QUERY:
			if (item->entry->change.statement != NULL)
				return PointerGetDatum(
					query_to_text(item->entry->change.statement->text));
			*isnull = item->entry->query == NULL;
			return PointerGetDatum(item->entry->query);
		case METADATA_NONE:
			break;
	}
	pg_unreachable();
}

const char *
statement_text(const StatementOutcome *statement)
{
	return text_to_cstring(query_to_text(statement->text));
}
