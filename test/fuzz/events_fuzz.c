/*
 * events_fuzz.c
 *		Any run of events is read or refused.
 *
 * The input is events without checksums.  Where an event's size is wrong it is
 * first refused and then mended, so that mutations reach the bodies.
 */
#include "transcript.h"

#define SIZE_OFFSET 9

static void
read_event(Transcript *log, Reader *input)
{
	uint64_t stated = load_le(input->next + SIZE_OFFSET, 4);
	size_t size = stated >= EVENT_HEADER_SIZE && stated <= input->left
					  ? stated
					  : input->left;
	uint8_t *copy = arena_alloc(log->out.arena, size);
	Failure *failure = &log->out.failure;
	Event event;

	memcpy(copy, read_bytes(input, size), size);
	if (event_parse(copy, size, true, &event, failure))
		CHECK(stated == size);
	for (int i = 0; i < 4; i++)
		copy[SIZE_OFFSET + i] = (uint8_t) (size >> 8 * i);

	failure->kind = FAILURE_NONE;
	if (!event_split(copy, size, false, &event, failure) ||
		!transcribe(log, &event))
		CHECK(failure->kind != FAILURE_NONE);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	Reader input = reader_over(data, size);
	Transcript log;

	transcript_open(&log, SHOW_ALL);
	log.format.is_mariadb = size > 0 && data[0] % 2 == 1;
	log.format.version = 80402;
	while (input.left >= EVENT_HEADER_SIZE)
		read_event(&log, &input);
	output_close(&log.out);
	return 0;
}
