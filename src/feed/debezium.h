/*
 * debezium.h
 *		A feed's items as the messages that Debezium would send to Kafka.
 */
#ifndef FEED_DEBEZIUM_H
#define FEED_DEBEZIUM_H

#include "feed/feed.h"

/* The same for all items of a feed. */
typedef struct DebeziumFormat
{
	const char *topic_prefix; /* UTF-8 */
	bool schemas;
	bool tombstones;
} DebeziumFormat;

/* All is UTF-8, and all but the topic is JSON or NULL. */
typedef struct DebeziumMessage
{
	const char *topic;
	const char *key;
	const char *value;
	const char *headers;
} DebeziumMessage;

/* Raises an error unless Kafka allows it in the name of a topic. */
extern void check_topic_prefix(const char *prefix);

/*
 * The item's DebeziumMessages, valid as long as the item.  Takes over the
 * "plan" field of its StreamTable.
 */
extern List *debezium_messages(const DebeziumFormat *format,
							   const FeedItem *item);

#endif
