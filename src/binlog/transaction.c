/*
 * transaction.c
 *		The events that begin and end a transaction.
 */
#include "binlog/transaction.h"

#include <string.h>

#define LOGICAL_CLOCK_SIZE 17
#define COMMIT_TIME_SIZE 7
#define ORIGINAL_TIME_FOLLOWS (UINT64_C(1) << 55)

#define MARIADB_STANDALONE 0x01
#define MARIADB_GROUP_COMMIT 0x02
#define MARIADB_XA_PREPARED 0x40
#define MARIADB_XA_COMPLETED 0x80

#define MARIADB_MULTI_ENGINE 0x01
#define MARIADB_ALTER_START 0x02
#define MARIADB_ALTER_COMMIT 0x04
#define MARIADB_ALTER_ROLLBACK 0x08
#define MARIADB_THREAD_ID 0x10

/* The fields of a tagged GTID event, which come in this order. */
typedef enum TaggedField
{
	TAGGED_FLAGS,
	TAGGED_UUID,
	TAGGED_NUMBER,
	TAGGED_TAG,
	TAGGED_LAST_COMMITTED,
	TAGGED_SEQUENCE_NUMBER,
	TAGGED_COMMIT_TIME,
	TAGGED_ORIGINAL_COMMIT_TIME,
	TAGGED_TRANSACTION_LENGTH,
	TAGGED_SERVER_VERSION,
	TAGGED_ORIGINAL_SERVER_VERSION,
	TAGGED_COMMIT_TICKET
} TaggedField;

#define TAGGED_ENCODING_VERSION 1
#define TAGGED_REQUIRED                                                        \
	(1 << TAGGED_UUID | 1 << TAGGED_NUMBER | 1 << TAGGED_TAG)

static void
read_mysql_gtid(Reader *body, GtidEvent *parsed)
{
	const uint8_t *uuid;

	read_u8(body); /* flags */
	if ((uuid = read_bytes(body, GTID_UUID_SIZE)) != NULL)
		memcpy(parsed->gtid.uuid, uuid, GTID_UUID_SIZE);
	parsed->gtid.number = read_u64(body);

	/* Each version of the server has added to the end. */
	if (body->left > 0)
		read_bytes(body, LOGICAL_CLOCK_SIZE);
	if (body->left > 0)
		parsed->commit_time = (int64_t) (read_le(body, COMMIT_TIME_SIZE) &
										 ~ORIGINAL_TIME_FOLLOWS);
}

static uint64_t
read_varlen_up_to(Reader *body, uint64_t most)
{
	uint64_t value = read_varlen(body);

	if (value <= most)
		return value;
	reader_fail(body);
	return 0;
}

static void
read_tag(Reader *body, char tag[GTID_TAG_SIZE])
{
	size_t length = read_varlen_up_to(body, GTID_TAG_SIZE - 1);

	for (size_t i = 0; i < length; i++)
		tag[i] = (char) read_u8(body);
	tag[length] = '\0';
	if (strspn(tag, "abcdefghijklmnopqrstuvwxyz0123456789_") != length)
		reader_fail(body);
}

static void
read_tagged_field(Reader *body, TaggedField field, GtidEvent *parsed)
{
	switch (field)
	{
		case TAGGED_UUID:
			for (size_t i = 0; i < GTID_UUID_SIZE; i++)
				parsed->gtid.uuid[i] = read_varlen_up_to(body, UINT8_MAX);
			break;
		case TAGGED_NUMBER:
			parsed->gtid.number = (uint64_t) read_signed_varlen(body);
			break;
		case TAGGED_TAG:
			read_tag(body, parsed->gtid.tag);
			break;
		case TAGGED_COMMIT_TIME:
			parsed->commit_time =
				read_varlen_up_to(body, ORIGINAL_TIME_FOLLOWS);
			break;
		default:
			read_varlen(body);
			break;
	}
}

static bool
read_tagged_gtid(Reader *body, GtidEvent *parsed, Failure *failure)
{
	size_t length = body->left;
	uint64_t version = read_varlen(body);
	uint64_t stated_length = read_varlen(body);
	uint64_t last_vital_field = read_varlen(body);
	unsigned seen = 0;

	if (body->overrun || stated_length != length)
		return fail_damaged(failure, "GTID");
	if (version != TAGGED_ENCODING_VERSION ||
		last_vital_field > TAGGED_COMMIT_TICKET + 1)
		return fail(failure, FAILURE_UNSUPPORTED,
					"a tagged GTID event has a newer format than is supported");

	while (body->left > 0)
	{
		uint64_t field = read_varlen(body);

		if (field > TAGGED_COMMIT_TICKET)
			break;
		if (seen >> field != 0)
			reader_fail(body);
		seen |= 1U << field;
		read_tagged_field(body, field, parsed);
	}
	return (seen & TAGGED_REQUIRED) == TAGGED_REQUIRED ||
		   fail_damaged(failure, "GTID");
}

static void
read_xa_id(Reader *body, size_t length_size, XaId *xa)
{
	int32_t format_id = (int32_t) read_u32(body);
	uint64_t gtrid_length = read_le(body, length_size);
	uint64_t bqual_length = read_le(body, length_size);
	const uint8_t *data = read_bytes(body, gtrid_length + bqual_length);

	memset(xa, 0, sizeof(*xa));
	if (!data || gtrid_length > XA_PART_SIZE || bqual_length > XA_PART_SIZE)
	{
		reader_fail(body);
		return;
	}
	xa->format_id = format_id;
	xa->gtrid_length = gtrid_length;
	xa->bqual_length = bqual_length;
	memcpy(xa->data, data, gtrid_length + bqual_length);
}

AlterPhase
alter_phase_from_flags(uint8_t flags)
{
	if (flags & MARIADB_ALTER_START)
		return ALTER_START;
	if (flags & MARIADB_ALTER_COMMIT)
		return ALTER_COMMIT;
	if (flags & MARIADB_ALTER_ROLLBACK)
		return ALTER_ROLLBACK;
	return ALTER_WHOLE;
}

static void
read_mariadb_extras(Reader *body, GtidEvent *parsed)
{
	uint8_t flags = read_u8(body);
	Reader rest = *body; /* no change depends on it, so it may be cut short */

	parsed->alter_phase = alter_phase_from_flags(flags);
	if (flags & MARIADB_MULTI_ENGINE)
		read_u8(&rest);
	if (flags & (MARIADB_ALTER_COMMIT | MARIADB_ALTER_ROLLBACK))
		read_u64(&rest); /* the GTID of its start */
	if (flags & MARIADB_THREAD_ID)
		parsed->thread_id = read_u32(&rest);
}

static void
read_mariadb_gtid(Reader *body, GtidEvent *parsed)
{
	uint8_t flags;

	parsed->gtid.number = read_u64(body);
	parsed->gtid.domain = read_u32(body);
	flags = read_u8(body);
	parsed->standalone = flags & MARIADB_STANDALONE;
	parsed->xa_prepared = flags & MARIADB_XA_PREPARED;

	if (flags & MARIADB_GROUP_COMMIT)
		read_u64(body);
	if (flags & (MARIADB_XA_PREPARED | MARIADB_XA_COMPLETED))
		read_xa_id(body, 1, &(XaId){0}); /* later events repeat it */
	if (body->left > 0)
		read_mariadb_extras(body, parsed);
}

bool
gtid_event_parse(const Event *event, GtidEvent *parsed, Failure *failure)
{
	Reader body = event_body(event);
	Gtid *gtid = &parsed->gtid;

	*parsed = (GtidEvent){.is_anonymous = event->type == EVENT_ANONYMOUS_GTID};
	if (event->type == EVENT_MARIADB_GTID)
	{
		gtid->is_mariadb = true;
		gtid->server_id = event->server_id;
		read_mariadb_gtid(&body, parsed);
	}
	else if (event->type != EVENT_TAGGED_GTID)
		read_mysql_gtid(&body, parsed);
	else if (!read_tagged_gtid(&body, parsed, failure))
		return false;

	if (!gtid->is_mariadb && !parsed->is_anonymous &&
		(gtid->number == 0 || gtid->number >= INT64_MAX))
		reader_fail(&body);
	return !body.overrun || fail_damaged(failure, "GTID");
}

bool
xa_prepare_parse(const Event *event, XaId *xa, bool *one_phase,
				 Failure *failure)
{
	Reader body = event_body(event);

	*one_phase = read_u8(&body) != 0;
	read_xa_id(&body, 4, xa);
	return !body.overrun || fail_damaged(failure, "XA PREPARE");
}

/* Reads X'6869' and the comma after it, and returns the number of bytes. */
static uint16_t
read_xa_part(Reader *text, uint8_t *bytes)
{
	uint16_t length = 0;

	if (!accept_text(text, "X'"))
		reader_fail(text);
	while (!text->overrun && !accept_text(text, "',"))
	{
		unsigned high = read_digit(text, 16);
		unsigned low = read_digit(text, 16);

		if (length == XA_PART_SIZE)
			reader_fail(text);
		else
			bytes[length++] = high << 4 | low;
	}
	return length;
}

/* The statement has a long, of which the other events keep the low 32 bits. */
static int32_t
read_format_id(Reader *text)
{
	uint32_t value = 0;

	do
		value = value * 10 + read_digit(text, 10);
	while (text->left > 0);
	return (int32_t) value;
}

bool
xa_id_parse(const char *text, size_t length, XaId *xa, Failure *failure)
{
	Reader rest = reader_over(text, length);

	memset(xa, 0, sizeof(*xa));
	xa->gtrid_length = read_xa_part(&rest, xa->data);
	xa->bqual_length = read_xa_part(&rest, xa->data + xa->gtrid_length);
	xa->format_id = read_format_id(&rest);
	return !rest.overrun ||
		   fail(failure, FAILURE_CORRUPT,
				"an XA statement has a malformed transaction id");
}
