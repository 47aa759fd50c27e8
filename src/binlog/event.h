/*
 * event.h
 *		What every event has, and the events that describe the log itself.
 *
 * Parsed events point into the bytes that they came from.
 */
#ifndef BINLOG_EVENT_H
#define BINLOG_EVENT_H

#include "base/error.h"
#include "base/position.h"
#include "base/reader.h"

#define EVENT_HEADER_SIZE 19
#define EVENT_CHECKSUM_SIZE 4

/* Where the header has these fields. */
#define EVENT_TYPE_OFFSET 4
#define EVENT_SIZE_OFFSET 9
#define EVENT_END_OFFSET 13
#define EVENT_FLAGS_OFFSET 17

/* Also once decompressed.  No server sends more than 1 GB in one event. */
#define EVENT_MAX_SIZE 0x7fffffff

typedef enum EventType
{
	EVENT_QUERY = 2,
	EVENT_STOP = 3,
	EVENT_ROTATE = 4,
	EVENT_INTVAR = 5,
	EVENT_APPEND_BLOCK = 9,
	EVENT_DELETE_FILE = 11,
	EVENT_RAND = 13,
	EVENT_USER_VAR = 14,
	EVENT_FORMAT_DESCRIPTION = 15,
	EVENT_XID = 16,
	EVENT_BEGIN_LOAD_QUERY = 17,
	EVENT_EXECUTE_LOAD_QUERY = 18,
	EVENT_TABLE_MAP = 19,
	EVENT_WRITE_ROWS_V1 = 23,
	EVENT_UPDATE_ROWS_V1 = 24,
	EVENT_DELETE_ROWS_V1 = 25,
	EVENT_INCIDENT = 26,
	EVENT_HEARTBEAT = 27,
	EVENT_IGNORABLE = 28,
	EVENT_ROWS_QUERY = 29,
	EVENT_WRITE_ROWS = 30,
	EVENT_UPDATE_ROWS = 31,
	EVENT_DELETE_ROWS = 32,
	EVENT_GTID = 33,
	EVENT_ANONYMOUS_GTID = 34,
	EVENT_PREVIOUS_GTIDS = 35,
	EVENT_TRANSACTION_CONTEXT = 36,
	EVENT_VIEW_CHANGE = 37,
	EVENT_XA_PREPARE = 38,
	EVENT_PARTIAL_UPDATE_ROWS = 39,
	EVENT_TRANSACTION_PAYLOAD = 40,
	EVENT_HEARTBEAT_V2 = 41,
	EVENT_TAGGED_GTID = 42,

	/* MariaDB's own */
	EVENT_ANNOTATE_ROWS = 160,
	EVENT_BINLOG_CHECKPOINT = 161,
	EVENT_MARIADB_GTID = 162,
	EVENT_GTID_LIST = 163,
	EVENT_START_ENCRYPTION = 164,
	EVENT_QUERY_COMPRESSED = 165,
	EVENT_WRITE_ROWS_COMPRESSED_V1 = 166,
	EVENT_UPDATE_ROWS_COMPRESSED_V1 = 167,
	EVENT_DELETE_ROWS_COMPRESSED_V1 = 168,
	EVENT_WRITE_ROWS_COMPRESSED = 169,
	EVENT_UPDATE_ROWS_COMPRESSED = 170,
	EVENT_DELETE_ROWS_COMPRESSED = 171
} EventType;

/* Event types, grouped by the function that reads them. */
typedef enum EventClass
{
	CLASS_UNKNOWN,	 /* may hold changes, so must not be skipped */
	CLASS_IGNORABLE, /* holds no change and no boundary */
	CLASS_FORMAT,
	CLASS_ROTATE,
	CLASS_HEARTBEAT,
	CLASS_INCIDENT,
	CLASS_GTID_STATE, /* Previous_gtids and Gtid_list */
	CLASS_GTID,
	CLASS_QUERY,
	CLASS_XID,
	CLASS_XA_PREPARE,
	CLASS_TABLE_MAP,
	CLASS_ROWS,
	CLASS_PAYLOAD
} EventClass;

#define EVENT_FLAG_IN_USE 0x01
#define EVENT_FLAG_THREAD_SPECIFIC 0x04
#define EVENT_FLAG_ARTIFICIAL 0x20 /* made up by the dump; in no file */
#define EVENT_FLAG_RELAY_LOG 0x40
#define EVENT_FLAG_IGNORABLE 0x80

typedef struct Event
{
	EventType type;
	uint32_t timestamp; /* when its statement began, in seconds since 1970 */
	uint32_t server_id;
	uint32_t size;	  /* with header and checksum */
	uint32_t end_pos; /* modulo 4 GB; 0 if artificial or in a payload */
	uint16_t flags;
	const uint8_t *body; /* between header and checksum */
	size_t body_length;
} Event;

/* What a format description says of the events after it. */
typedef struct LogFormat
{
	bool has_checksums;
	bool is_mariadb;
	int version;		/* of the server that wrote the file, as 80402 */
	uint32_t created;	/* when the file was begun, in seconds since 1970 */
	bool follows_start; /* it is the first file since the server started */
} LogFormat;

/*
 * Checks the event's size and, with has_checksums, its checksum.  A format
 * description says for itself whether it has one.
 */
extern bool event_parse(const uint8_t *data, size_t length, bool has_checksums,
						Event *event, Failure *failure);

/* The same without computing the checksum, for bytes that passed before. */
extern bool event_split(const uint8_t *data, size_t length, bool has_checksums,
						Event *event, Failure *failure);

/*
 * Whether the event ends in its own checksum: for the rotate event that opens
 * a dump, before any format description.
 */
extern bool event_ends_in_checksum(const uint8_t *data, size_t length);

extern EventClass event_class(const Event *event);

static inline Reader
event_body(const Event *event)
{
	return reader_over(event->body, event->body_length);
}

/* Fails with "the <what> event is cut short or damaged". */
extern bool fail_damaged(Failure *failure, const char *what);

extern bool format_parse(const Event *event, LogFormat *format,
						 Failure *failure);

/* Where the log goes on. */
extern bool rotate_parse(const Event *event, Position *next, Failure *failure);

/* The server's note that changes are missing from its log. */
typedef struct Incident
{
	int number;
	char message[256];
} Incident;

extern bool incident_parse(const Event *event, Incident *incident,
						   Failure *failure);

#endif
