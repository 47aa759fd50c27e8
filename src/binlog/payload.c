/*
 * payload.c
 *		The events inside one of MySQL's compressed transactions.
 *
 * A transaction is expanded a buffer at a time, and its events are handed out
 * where they lie.  The buffer grows only when a single event has filled it, so
 * a damaged size costs no memory.  After a large event it shrinks again.
 */
#include "binlog/payload.h"

#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#define BUFFER_SIZE ((size_t) 128 * 1024)
#define MAX_KEPT_SIZE (32 * BUFFER_SIZE)

#define FIELD_END 0
#define FIELD_COMPRESSED_SIZE 1
#define FIELD_METHOD 2
#define FIELD_EXPANDED_SIZE 3

#define METHOD_ZSTD 0
#define METHOD_NONE 255

struct PayloadReader
{
	ZSTD_DCtx *zstd;
	bool compressed;
	ZSTD_inBuffer input;
	uint64_t unread; /* bytes of the events that are still to be handed out */

	/* The next of those bytes are from buffer.dst[start] up to buffer.pos. */
	ZSTD_outBuffer buffer;
	size_t start;
};

static bool
fail_payload(Failure *failure)
{
	return fail_damaged(failure, "compressed transaction");
}

static bool
resize_buffer(PayloadReader *reader, size_t size, Failure *failure)
{
	void *moved = realloc(reader->buffer.dst, size);

	if (moved == NULL)
		return fail(failure, FAILURE_LIMIT,
					"out of memory for %zu bytes of a compressed transaction",
					size);
	reader->buffer.dst = moved;
	reader->buffer.size = size;
	return true;
}

PayloadReader *
payload_reader_create(void)
{
	PayloadReader *reader = calloc(1, sizeof(PayloadReader));

	if (reader == NULL)
		return NULL;
	reader->zstd = ZSTD_createDCtx();
	if (reader->zstd == NULL)
	{
		free(reader);
		return NULL;
	}
	return reader;
}

void
payload_reader_free(PayloadReader *reader)
{
	if (reader == NULL)
		return;
	ZSTD_freeDCtx(reader->zstd);
	free(reader->buffer.dst);
	free(reader);
}

bool
payload_open(PayloadReader *reader, const Event *event, Failure *failure)
{
	Reader body = event_body(event);
	uint64_t fields[FIELD_EXPANDED_SIZE + 1] = {0};
	uint64_t field;

	while ((field = read_packed(&body)) != FIELD_END)
	{
		Reader value = read_part(&body, read_packed(&body));

		if (field <= FIELD_EXPANDED_SIZE)
			fields[field] = read_packed(&value);
		if (value.overrun)
			return fail_payload(failure);
	}
	if (body.left == 0 || fields[FIELD_COMPRESSED_SIZE] != body.left)
		return fail_payload(failure);
	if (fields[FIELD_METHOD] != METHOD_ZSTD &&
		fields[FIELD_METHOD] != METHOD_NONE)
		return fail(failure, FAILURE_UNSUPPORTED,
					"a compressed transaction uses the unknown method %llu",
					(unsigned long long) fields[FIELD_METHOD]);

	ZSTD_DCtx_reset(reader->zstd, ZSTD_reset_session_only);
	reader->compressed = fields[FIELD_METHOD] == METHOD_ZSTD;
	reader->input = (ZSTD_inBuffer){body.next, body.left, 0};
	reader->unread =
		reader->compressed ? fields[FIELD_EXPANDED_SIZE] : body.left;
	reader->start = reader->buffer.pos = 0;
	return reader->buffer.size == BUFFER_SIZE ||
		   resize_buffer(reader, BUFFER_SIZE, failure);
}

/* Adds to a buffer that has room; adds nothing only at the input's end. */
static bool
expand_more(PayloadReader *reader, ZSTD_outBuffer *buffer, Failure *failure)
{
	ZSTD_inBuffer *input = &reader->input;
	size_t filled = buffer->pos;

	if (!reader->compressed)
	{
		size_t size = input->size - input->pos;

		if (size > buffer->size - filled)
			size = buffer->size - filled;
		memcpy((char *) buffer->dst + filled,
			   (const char *) input->src + input->pos, size);
		input->pos += size;
		buffer->pos += size;
		return true;
	}

	do
	{
		size_t result = ZSTD_decompressStream(reader->zstd, buffer, input);

		if (ZSTD_isError(result))
			return fail(failure, FAILURE_CORRUPT,
						"a compressed transaction cannot be expanded: %s",
						ZSTD_getErrorName(result));
	} while (buffer->pos == filled && input->pos < input->size);
	return true;
}

static const uint8_t *
next_bytes(const PayloadReader *reader)
{
	return (const uint8_t *) reader->buffer.dst + reader->start;
}

/* Makes sure that the buffer holds the next "size" bytes. */
static bool
fill(PayloadReader *reader, size_t size, Failure *failure)
{
	ZSTD_outBuffer *buffer = &reader->buffer;

	if (size > reader->unread)
		return fail_payload(failure);
	if (buffer->pos - reader->start >= size)
		return true;

	buffer->pos -= reader->start;
	memmove(buffer->dst, next_bytes(reader), buffer->pos);
	reader->start = 0;
	if (buffer->size > MAX_KEPT_SIZE && size <= BUFFER_SIZE &&
		!resize_buffer(reader, BUFFER_SIZE, failure))
		return false;

	while (buffer->pos < size)
	{
		size_t filled = buffer->pos;

		if (filled == buffer->size &&
			!resize_buffer(reader, size / 2 > filled ? 2 * filled : size,
						   failure))
			return false;
		if (!expand_more(reader, buffer, failure))
			return false;
		if (buffer->pos == filled)
			return fail_payload(failure);
	}
	return true;
}

/* Fails if there is more than the payload's header announced. */
static bool
check_exhausted(PayloadReader *reader, Failure *failure)
{
	uint8_t byte;
	ZSTD_outBuffer excess = {&byte, sizeof(byte), 0};

	if (reader->buffer.pos > reader->start)
		return fail_payload(failure);
	return expand_more(reader, &excess, failure) &&
		   (excess.pos == 0 || fail_payload(failure));
}

bool
payload_goes_on(const PayloadReader *reader)
{
	return reader->unread > 0;
}

bool
payload_next(PayloadReader *reader, Event *event, bool *done, Failure *failure)
{
	size_t size;

	*done = reader->unread == 0;
	if (*done)
		return check_exhausted(reader, failure);

	if (!fill(reader, EVENT_HEADER_SIZE, failure))
		return false;
	size = load_le(next_bytes(reader) + EVENT_SIZE_OFFSET, 4);
	if (size > EVENT_MAX_SIZE)
		return fail(failure, FAILURE_LIMIT,
					"an event of %zu bytes is over the limit of %d", size,
					EVENT_MAX_SIZE);
	if (!fill(reader, size, failure) ||
		!event_split(next_bytes(reader), size, false, event, failure))
		return false;

	/* Either would change how the bytes around it are read. */
	if (event->type == EVENT_TRANSACTION_PAYLOAD ||
		event->type == EVENT_FORMAT_DESCRIPTION)
		return fail_payload(failure);

	reader->start += size;
	reader->unread -= size;
	return payload_goes_on(reader) || check_exhausted(reader, failure);
}
