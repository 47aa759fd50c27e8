/*
 * event.c
 *		What every event has, and the events that describe the log itself.
 */
#include "binlog/event.h"

#include <ctype.h>
#include <libdeflate.h>
#include <string.h>

#define BINLOG_VERSION 4
#define SERVER_VERSION_SIZE 50

/* The byte before a format description's checksum, which is always there. */
#define CHECKSUM_OFF 0
#define CHECKSUM_CRC32 1
#define FORMAT_TRAILER_SIZE (1 + EVENT_CHECKSUM_SIZE)

bool
fail_damaged(Failure *failure, const char *what)
{
	return fail(failure, FAILURE_CORRUPT,
				"the %s event is cut short or damaged", what);
}

static uint32_t
stored_checksum(const uint8_t *data, size_t length)
{
	return load_le(data + length - EVENT_CHECKSUM_SIZE, EVENT_CHECKSUM_SIZE);
}

bool
event_ends_in_checksum(const uint8_t *data, size_t length)
{
	return length >= EVENT_HEADER_SIZE + EVENT_CHECKSUM_SIZE &&
		   libdeflate_crc32(0, data, length - EVENT_CHECKSUM_SIZE) ==
			   stored_checksum(data, length);
}

/*
 * With checksums off, a dump edits the event and leaves its checksum stale.
 * One that fits only once they are switched on shows that the switch is what
 * was damaged.  The in-use flag never counts: closing the file clears it.
 */
static bool
format_is_intact(const uint8_t *data, size_t length)
{
	const uint8_t switched_on = CHECKSUM_CRC32;
	uint8_t header[EVENT_HEADER_SIZE];
	uint32_t checksum;

	memcpy(header, data, sizeof(header));
	header[EVENT_FLAGS_OFFSET] &= ~EVENT_FLAG_IN_USE;
	checksum = libdeflate_crc32(0, header, sizeof(header));
	checksum = libdeflate_crc32(checksum, data + sizeof(header),
								length - sizeof(header) - FORMAT_TRAILER_SIZE);
	checksum = libdeflate_crc32(checksum, &switched_on, 1);

	if (checksum == stored_checksum(data, length))
		return data[length - FORMAT_TRAILER_SIZE] == CHECKSUM_CRC32;
	return data[length - FORMAT_TRAILER_SIZE] == CHECKSUM_OFF;
}

bool
event_split(const uint8_t *data, size_t length, bool has_checksums,
			Event *event, Failure *failure)
{
	size_t overhead = EVENT_HEADER_SIZE;
	Reader header = reader_over(data, length);

	if (length < EVENT_HEADER_SIZE)
		return fail(failure, FAILURE_CORRUPT,
					"an event of %zu bytes is shorter than its header", length);
	if (length > EVENT_MAX_SIZE)
		return fail(failure, FAILURE_LIMIT,
					"an event of %zu bytes is over the limit of %d", length,
					EVENT_MAX_SIZE);

	event->timestamp = read_u32(&header);
	event->type = read_u8(&header);
	event->server_id = read_u32(&header);
	event->size = read_u32(&header);
	event->end_pos = read_u32(&header);
	event->flags = read_u16(&header);
	if (event->size != length)
		return fail(failure, FAILURE_CORRUPT,
					"an event has %zu bytes where its header says %u", length,
					event->size);

	if (event->type == EVENT_FORMAT_DESCRIPTION)
	{
		if (length < EVENT_HEADER_SIZE + FORMAT_TRAILER_SIZE)
			return fail_damaged(failure, "format description");
		has_checksums = true;
	}
	if (has_checksums)
		overhead += EVENT_CHECKSUM_SIZE;
	if (length < overhead)
		return fail(failure, FAILURE_CORRUPT,
					"an event of %zu bytes has no room for its checksum",
					length);

	event->body = header.next;
	event->body_length = length - overhead;
	return true;
}

bool
event_parse(const uint8_t *data, size_t length, bool has_checksums,
			Event *event, Failure *failure)
{
	LogFormat format;
	bool intact;

	if (!event_split(data, length, has_checksums, event, failure))
		return false;

	if (event->type != EVENT_FORMAT_DESCRIPTION)
		intact = !has_checksums || event_ends_in_checksum(data, length);
	else if (format_parse(event, &format, failure))
		intact = format_is_intact(data, length);
	else
		return false; /* perhaps another event, with a damaged type */

	return intact || fail(failure, FAILURE_CORRUPT,
						  "an event of type %d does not match its checksum",
						  (int) event->type);
}

EventClass
event_class(const Event *event)
{
	switch (event->type)
	{
		case EVENT_FORMAT_DESCRIPTION:
			return CLASS_FORMAT;
		case EVENT_ROTATE:
			return CLASS_ROTATE;
		case EVENT_HEARTBEAT:
		case EVENT_HEARTBEAT_V2:
			return CLASS_HEARTBEAT;
		case EVENT_INCIDENT:
			return CLASS_INCIDENT;
		case EVENT_PREVIOUS_GTIDS:
		case EVENT_GTID_LIST:
			return CLASS_GTID_STATE;
		case EVENT_GTID:
		case EVENT_ANONYMOUS_GTID:
		case EVENT_TAGGED_GTID:
		case EVENT_MARIADB_GTID:
			return CLASS_GTID;
		case EVENT_QUERY:
		case EVENT_QUERY_COMPRESSED:
		case EVENT_EXECUTE_LOAD_QUERY:
			return CLASS_QUERY;
		case EVENT_XID:
			return CLASS_XID;
		case EVENT_XA_PREPARE:
			return CLASS_XA_PREPARE;
		case EVENT_TABLE_MAP:
			return CLASS_TABLE_MAP;
		case EVENT_WRITE_ROWS_V1:
		case EVENT_UPDATE_ROWS_V1:
		case EVENT_DELETE_ROWS_V1:
		case EVENT_WRITE_ROWS:
		case EVENT_UPDATE_ROWS:
		case EVENT_DELETE_ROWS:
		case EVENT_PARTIAL_UPDATE_ROWS:
		case EVENT_WRITE_ROWS_COMPRESSED_V1:
		case EVENT_UPDATE_ROWS_COMPRESSED_V1:
		case EVENT_DELETE_ROWS_COMPRESSED_V1:
		case EVENT_WRITE_ROWS_COMPRESSED:
		case EVENT_UPDATE_ROWS_COMPRESSED:
		case EVENT_DELETE_ROWS_COMPRESSED:
			return CLASS_ROWS;
		case EVENT_TRANSACTION_PAYLOAD:
			return CLASS_PAYLOAD;
		case EVENT_STOP:
		case EVENT_INTVAR:
		case EVENT_APPEND_BLOCK:
		case EVENT_DELETE_FILE:
		case EVENT_RAND:
		case EVENT_USER_VAR:
		case EVENT_BEGIN_LOAD_QUERY:
		case EVENT_IGNORABLE:
		case EVENT_ROWS_QUERY:
		case EVENT_TRANSACTION_CONTEXT:
		case EVENT_VIEW_CHANGE:
		case EVENT_ANNOTATE_ROWS:
		case EVENT_BINLOG_CHECKPOINT:
		case EVENT_START_ENCRYPTION: /* a dump sends the events decrypted */
			return CLASS_IGNORABLE;
	}
	return event->flags & EVENT_FLAG_IGNORABLE ? CLASS_IGNORABLE
											   : CLASS_UNKNOWN;
}

/* 80402 for "8.4.2-log". */
static int
version_number(const char *text)
{
	int version = 0;

	for (int i = 0; i < 3; i++)
	{
		int part = 0;

		while (isdigit((unsigned char) *text) && part < 1000)
			part = part * 10 + (*text++ - '0');
		version = version * 100 + part;
		if (*text == '.')
			text++;
	}
	return version;
}

bool
format_parse(const Event *event, LogFormat *format, Failure *failure)
{
	Reader body = event_body(event);
	uint16_t binlog_version = read_u16(&body);
	const uint8_t *padded_version = read_bytes(&body, SERVER_VERSION_SIZE);
	uint32_t server_started = read_u32(&body);
	uint8_t header_size = read_u8(&body);
	char version[SERVER_VERSION_SIZE + 1] = "";

	if (body.left == 0)
		return fail_damaged(failure, "format description");
	if (binlog_version != BINLOG_VERSION || header_size != EVENT_HEADER_SIZE)
		return fail(failure, FAILURE_UNSUPPORTED,
					"binlog format %d with event headers of %d bytes is not "
					"supported",
					binlog_version, header_size);

	memcpy(version, padded_version, SERVER_VERSION_SIZE);
	format->has_checksums = body.next[body.left - 1] == CHECKSUM_CRC32;
	format->is_mariadb = strstr(version, "MariaDB") != NULL;
	format->version = version_number(version);
	format->created = event->timestamp;
	format->follows_start = server_started != 0;
	return true;
}

static bool
copy_file_name(Reader name, Position *position)
{
	if (name.left == 0 || name.left >= sizeof(position->file) ||
		memchr(name.next, '\0', name.left) != NULL)
		return false;
	memcpy(position->file, name.next, name.left);
	position->file[name.left] = '\0';
	return true;
}

bool
rotate_parse(const Event *event, Position *next, Failure *failure)
{
	Reader body = event_body(event);

	next->pos = read_u64(&body);
	return copy_file_name(body, next) || fail_damaged(failure, "rotate");
}

bool
incident_parse(const Event *event, Incident *incident, Failure *failure)
{
	Reader body = event_body(event);
	Reader message;

	incident->number = read_u16(&body);
	message = read_part(&body, read_u8(&body));
	if (body.overrun)
		return fail_damaged(failure, "incident");

	/* Its charset is not known, and it goes into an error message. */
	for (size_t i = 0; i < message.left; i++)
	{
		uint8_t byte = message.next[i];

		incident->message[i] = byte >= ' ' && byte <= '~' ? (char) byte : '?';
	}
	incident->message[message.left] = '\0';
	return true;
}
