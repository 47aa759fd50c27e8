/*
 * metadata.h
 *		The facts about a change that readers return beside its row.
 */
#ifndef FEED_METADATA_H
#define FEED_METADATA_H

#include "feed/feed.h"

typedef enum Metadata
{
	METADATA_OP,
	METADATA_FILE,
	METADATA_POS,
	METADATA_SEQ,
	METADATA_NEXT_POS,
	METADATA_GTID,
	METADATA_COMMIT_TIME,
	METADATA_DATABASE_NAME,
	METADATA_TABLE_NAME,
	METADATA_THREAD_ID,
	METADATA_SERVER_ID,
	METADATA_QUERY,
	METADATA_NONE /* a column of the MySQL table */
} Metadata;

extern const char *const metadata_names[];
extern Oid metadata_type(Metadata metadata);

/* The item's value of that metadata, of the type metadata_type(). */
extern Datum metadata_value(Metadata metadata, const FeedItem *item,
							bool *isnull);

/* In the database's encoding. */
extern const char *statement_text(const StatementOutcome *statement);

#endif
