/*
 * binlog_test.c
 *		Files from real servers read as the SQL that wrote them, and no cut or
 *		damaged event gives a wrong row.  See binlogs/README.md.
 */
#include <glob.h>

#include "transcript.h"

#define FIXTURES "test/unit/binlogs/*.binlog"
#define SIZE_OFFSET 9
#define FLAGS_OFFSET 17

typedef struct Fixture
{
	const char *path;
	char flavor[16];
	Reader events;

	/* From the script. */
	Output expected;
	unsigned show;
	bool expected_types[UINT8_MAX + 1];
	bool undamaged;
} Fixture;

static Reader
read_file(const char *path, Arena arena)
{
	FILE *file = fopen(path, "rb");
	size_t size;
	char *data;

	CHECK_THAT(file != NULL, "cannot open %s", path);
	fseek(file, 0, SEEK_END);
	size = ftell(file);
	rewind(file);
	data = arena_alloc(arena, size + 1);
	CHECK_INT(fread(data, 1, size, file), size);
	fclose(file);
	return reader_over(data, size);
}

static void
take_directive(Fixture *fixture, const char *word, const char *rest)
{
	static const char *const shown[] = {"maps", "transactions", "sessions",
										"files", "cascades"};

	if (strcmp(word, "=") == 0 || strcmp(word, ">") == 0)
		put(&fixture->expected, "%s\n", rest);
	else if (strcmp(word, "expect") == 0)
		fixture->expected_types[(uint8_t) atoi(rest)] = true;
	else if (strcmp(word, "undamaged") == 0)
		fixture->undamaged = true;
	else if (strcmp(word, "show") == 0)
	{
		for (size_t i = 0; i < sizeof(shown) / sizeof(shown[0]); i++)
			fixture->show |= (strstr(rest, shown[i]) != NULL) << i;
	}
}

static void
fixture_open(Fixture *fixture, const char *path)
{
	const char *suffix = strchr(path, '.');
	char script_path[256];
	char *script;
	bool applies = true;

	*fixture = (Fixture){.path = path};
	output_open(&fixture->expected);
	snprintf(fixture->flavor, sizeof(fixture->flavor), "%.*s",
			 (int) (strrchr(path, '.') - suffix - 1), suffix + 1);
	snprintf(script_path, sizeof(script_path), "%.*s.script",
			 (int) (suffix - path), path);

	fixture->events = read_file(path, fixture->expected.arena);
	CHECK(accept_text(&fixture->events, "\376bin"));

	script = (char *) read_file(script_path, fixture->expected.arena).next;
	while (script != NULL)
	{
		char *rest = strsep(&script, "\n");
		char *word = strsep(&rest, " ");

		if (strcmp(word, "on") == 0)
			applies = strcmp(rest, "all") == 0 || strstr(rest, fixture->flavor);
		else if (applies)
			take_directive(fixture, word, rest);
	}
}

static Reader
next_event(Reader *events)
{
	return read_part(events, load_le(events->next + SIZE_OFFSET, 4));
}

static void
check_same_lines(const char *path, const char *found, const char *expected)
{
	while (*found != '\0' || *expected != '\0')
	{
		int length = (int) strcspn(found, "\n");

		CHECK_THAT(strncmp(found, expected, length + 1) == 0,
				   "%s has\n  %.*s\nin place of\n  %.*s", path, length, found,
				   (int) strcspn(expected, "\n"), expected);
		found += length + 1;
		expected += length + 1;
	}
}

static void
check_format(const Fixture *fixture, const LogFormat *format)
{
	char version[16];

	snprintf(version, sizeof(version), "%d.%d", format->version / 10000,
			 format->version / 100 % 100);
	CHECK_INT(format->is_mariadb, strcmp(fixture->flavor, "mariadb") == 0);
	CHECK_CONTAINS(version, format->is_mariadb ? "10.11" : fixture->flavor);
}

/* It is this server's time, also where a script set the original one. */
static void
check_commit_time(const Event *event, const LogFormat *format)
{
	GtidEvent gtid;
	Failure failure;

	CHECK(gtid_event_parse(event, &gtid, &failure));
	if (format->is_mariadb || format->version < 80000)
		CHECK(gtid.commit_time == 0);
	else
		CHECK(gtid.commit_time / 1000000 >= format->created &&
			  gtid.commit_time / 1000000 < format->created + 600);
}

/* Every byte is under the checksum, apart from the flag of an open file. */
static void
check_checksum_covers(Reader bytes, const Event *event)
{
	uint8_t *copy = malloc(bytes.left);
	Failure failure;
	Event damaged;

	memcpy(copy, bytes.next, bytes.left);
	for (size_t bit = 0; bit < 8 * bytes.left; bit++)
	{
		bool is_harmless =
			event->type == EVENT_FORMAT_DESCRIPTION && bit == 8 * FLAGS_OFFSET;

		copy[bit / 8] ^= 1 << bit % 8;
		CHECK_THAT(event_parse(copy, bytes.left, true, &damaged, &failure) ==
					   is_harmless,
				   "bit %zu of an event of type %d", bit, event->type);
		copy[bit / 8] ^= 1 << bit % 8;
	}
	free(copy);
}

static void
check_cuts_are_refused(Reader bytes, bool has_checksums)
{
	Failure failure;
	Event cut;

	for (size_t length = 0; length < bytes.left; length++)
	{
		CHECK(!event_parse(bytes.next, length, has_checksums, &cut, &failure));
		CHECK_INT(failure.kind, FAILURE_CORRUPT);
	}
}

/*
 * Transcribes a copy of the event with so much of its body and one byte
 * changed, as if there were no checksum to catch that.  The copy's exact size
 * lets ASan see any read past it.
 */
static bool
transcribe_altered(const Transcript *log, Event event, size_t length,
				   size_t changed, uint8_t bits, Transcript *result)
{
	uint8_t *body;

	*result = *log;
	output_open(&result->out);
	body = arena_alloc(result->out.arena, length);
	memcpy(body, event.body, length);
	if (bits != 0)
		body[changed] ^= bits;
	event.body = body;
	event.body_length = length;
	if (transcribe(result, &event))
		return true;

	CHECK(result->out.failure.kind != FAILURE_NONE);
	return false;
}

/* Even if its header agrees, a cut event gives no row but its first ones. */
static void
check_cut_rows(const Transcript *log, const Event *event)
{
	Transcript whole;
	Transcript cut;

	CHECK(transcribe_altered(log, *event, event->body_length, 0, 0, &whole));
	for (size_t length = 0; length < event->body_length; length++)
	{
		transcribe_altered(log, *event, length, 0, 0, &cut);
		output_text(&cut.out);
		if (event_class(event) == CLASS_ROWS ||
			event_class(event) == CLASS_PAYLOAD)
			CHECK(strncmp(output_text(&whole.out), cut.out.text,
						  cut.out.length) == 0);
		output_close(&cut.out);
	}
	output_close(&whole.out);
}

static void
check_damage_is_survived(const Transcript *log, const Event *event)
{
	Transcript damaged;

	for (size_t i = 0; i < event->body_length; i++)
	{
		transcribe_altered(log, *event, event->body_length, i,
						   i % 2 ? 0xff : 1 << i / 2 % 8, &damaged);
		output_close(&damaged.out);
	}
}

static void
check_fixture(Fixture *fixture)
{
	Transcript log;
	uint32_t position = BINLOG_FIRST_EVENT;

	transcript_open(&log, fixture->show);
	while (fixture->events.left > 0)
	{
		Reader bytes = next_event(&fixture->events);
		bool has_checksums = log.format.has_checksums;
		Event event;

		CHECK_THAT(event_parse(bytes.next, bytes.left, has_checksums, &event,
							   &log.out.failure),
				   "%s:%u: %s", fixture->path, position,
				   log.out.failure.message);
		if (!fixture->undamaged)
		{
			check_cuts_are_refused(bytes, has_checksums);
			check_cut_rows(&log, &event);
			check_damage_is_survived(&log, &event);
		}
		CHECK_THAT(transcribe(&log, &event), "%s:%u: %s", fixture->path,
				   position, log.out.failure.message);

		if (log.format.has_checksums && !fixture->undamaged)
			check_checksum_covers(bytes, &event);
		if (event_class(&event) == CLASS_GTID)
			check_commit_time(&event, &log.format);
		position += event.size;
		CHECK_INT(event.end_pos, position);
	}

	check_same_lines(fixture->path, output_text(&log.out),
					 output_text(&fixture->expected));
	check_format(fixture, &log.format);
	for (int type = 0; type <= UINT8_MAX; type++)
		CHECK_THAT(!fixture->expected_types[type] || log.types_seen[type] > 0,
				   "%s has no event of type %d", fixture->path, type);
	output_close(&log.out);
}

/* The arguments, if any, are the files to check. */
int
main(int argc, char **argv)
{
	glob_t found;
	char **paths;

	CHECK(glob(FIXTURES, 0, NULL, &found) == 0);
	for (paths = argc > 1 ? argv + 1 : found.gl_pathv; *paths; paths++)
	{
		Fixture fixture;

		fixture_open(&fixture, *paths);
		check_fixture(&fixture);
		output_close(&fixture.expected);
	}
	globfree(&found);
	return 0;
}
