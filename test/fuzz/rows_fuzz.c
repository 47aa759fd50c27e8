/*
 * rows_fuzz.c
 *		Any rows, under any table map, are split and decoded or refused.
 *
 * The input is a byte that chooses the server, the type of the rows
 * event, two bytes of the table map's length, and the two events' bodies.
 */
#include "transcript.h"

/* Its body is a copy of its exact size, so that ASan sees a read past it. */
static Event
make_event(Arena arena, EventType type, Reader body)
{
	uint8_t *copy = arena_alloc(arena, body.left);

	memcpy(copy, body.next, body.left);
	return (Event){.type = type, .body = copy, .body_length = body.left};
}

static bool
read_rows(Transcript *log, EventType type, Reader map_body, Reader rows_body)
{
	Event map = make_event(log->out.arena, EVENT_TABLE_MAP, map_body);
	Event event = make_event(log->out.arena, type, rows_body);
	RowsEvent rows;

	return transcribe(log, &map) &&
		   rows_parse(&event, &rows, &log->out.failure) &&
		   put_rows(&log->out, &rows, &log->maps[0]);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	Reader input = reader_over(data, size);
	uint8_t server = read_u8(&input);
	Event event = {.type = read_u8(&input)};
	Reader map_body = read_part(&input, read_u16(&input));
	Transcript log;

	if (map_body.overrun || event_class(&event) != CLASS_ROWS)
		return -1;

	transcript_open(&log, SHOW_MAPS);
	log.format.is_mariadb = server & 1;
	log.format.version = server & 2 ? 80021 : 80402;
	if (!read_rows(&log, event.type, map_body, input))
		CHECK(log.out.failure.kind != FAILURE_NONE);
	output_close(&log.out);
	return 0;
}
