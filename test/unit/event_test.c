/*
 * event_test.c
 *		Events that no file holds: those of a dump, and those of no server.
 */
#include <zstd.h>

#include "transcript.h"

/* Table 1 is d.t (INT NULL). */
#define MAP_HEAD "010000000000 0100 016400 017400 "
#define INT_MAP MAP_HEAD "01 03 00 01"
#define ROWS_HEAD "010000000000 0100 0200 "

#define COMMIT_SIZE (EVENT_HEADER_SIZE + 8)
#define COMMIT_EVENT                                                           \
	"00000000 10 01000000 1b000000 00000000 0000 0700000000000000"

static Arena arena;

static Event
make_event(int type, const char *hex)
{
	Reader body = from_hex(arena, hex);

	return (Event){.type = type, .body = body.next, .body_length = body.left};
}

/* What it reads as, after INT_MAP; or else the failure's kind and message. */
static const char *
reading_of(Event event)
{
	static const char *const kinds[] = {[FAILURE_CORRUPT] = "corrupt",
										[FAILURE_UNSUPPORTED] = "unsupported",
										[FAILURE_LIMIT] = "limit"};
	Event map = make_event(EVENT_TABLE_MAP, INT_MAP);
	Transcript log;
	const char *text;

	transcript_open(&log, 0);
	CHECK(transcribe(&log, &map));
	log.show = SHOW_ALL;
	if (!transcribe(&log, &event))
		put(&log.out, "%s: %s", kinds[log.out.failure.kind],
			log.out.failure.message);
	text = arena_strdup(arena, output_text(&log.out));
	output_close(&log.out);
	return text;
}

#define READING(type, hex) reading_of(make_event(type, hex))

static const char *
reading_of_packet(const char *hex)
{
	Reader bytes = from_hex(arena, hex);
	Failure failure;
	Event event;

	CHECK(event_ends_in_checksum(bytes.next, bytes.left));
	CHECK(!event_ends_in_checksum(bytes.next, bytes.left - 4));
	CHECK(event_parse(bytes.next, bytes.left, true, &event, &failure));
	return reading_of(event);
}

/* The packet is the one that opens a real dump. */
static void
test_dump_events(void)
{
	CHECK_STR(reading_of_packet(
				  "0000000004010000002f0000000000000020009e00000000000000"
				  "6d7973716c2d62696e2e303030303031f9744851"),
			  "ROTATE mysql-bin.000001:158\n");
	CHECK_CONTAINS(READING(EVENT_ROTATE, "0400000000000000"), "corrupt");
	CHECK_CONTAINS(READING(EVENT_ROTATE, "0400000000000000 620031"), "corrupt");
}

static void
test_unknown_events(void)
{
	CHECK_INT(event_class(&(Event){.type = 99}), CLASS_UNKNOWN);
	CHECK_INT(event_class(&(Event){.type = 99, .flags = EVENT_FLAG_IGNORABLE}),
			  CLASS_IGNORABLE);
	CHECK_INT(event_class(&(Event){.type = EVENT_WRITE_ROWS,
								   .flags = EVENT_FLAG_IGNORABLE}),
			  CLASS_ROWS);
}

static void
test_table_maps(void)
{
	static const char *const damaged[] = {
		MAP_HEAD "00 00",						/* no columns */
		MAP_HEAD "01 03 01 04 01",				/* layout left over */
		MAP_HEAD "01 fc 01 05 01",				/* a length of 5 bytes */
		MAP_HEAD "01 12 01 07 01",				/* DATETIME(7) */
		MAP_HEAD "01 f6 02 0203 01",			/* DECIMAL(2,3) */
		MAP_HEAD "01 10 02 0108 01",			/* BIT(65) */
		MAP_HEAD "01 fe 02 f703 01",			/* an ENUM of 3 bytes */
		MAP_HEAD "01 0f 02 0100 01 03020808",	/* a collation too many */
		MAP_HEAD "01 0f 02 0100 01 0203080108", /* one for no column */
		MAP_HEAD "01 03 00 01 080101",			/* a key on no column */
		MAP_HEAD "01 03 00 01 010180 010100",	/* signedness twice */
		"010000000000 0100 02640000 017400 01 03 00 01" /* a NUL in a name */
	};

	for (size_t i = 0; i < sizeof(damaged) / sizeof(damaged[0]); i++)
		CHECK_STR(READING(EVENT_TABLE_MAP, damaged[i]),
				  "corrupt: the table map event is cut short or damaged");

	CHECK_STR(READING(EVENT_TABLE_MAP, INT_MAP " 6302ffff 010180"),
			  "MAP d.t (INT UNSIGNED)\n");
	CHECK_STR(READING(EVENT_TABLE_MAP, MAP_HEAD "02 0363 00 01"),
			  "unsupported: column 2 of a table map has the unknown type 99");
}

/* The first table map of binlogs/metadata.script, from two more servers. */
static void
check_signedness(int version, const char *hex)
{
	Event event = make_event(EVENT_TABLE_MAP, hex);
	Failure failure;
	TableMap map;

	CHECK(table_map_parse(&event, &(LogFormat){.version = version}, arena, &map,
						  &failure));
	CHECK_INT(map.columns[0].type, LOGGED_YEAR);
	CHECK_INT(map.columns[1].signedness, SIGNEDNESS_UNSIGNED);
	CHECK_INT(map.columns[3].signedness, SIGNEDNESS_SIGNED);
	CHECK_INT(map.columns[4].signedness, SIGNEDNESS_UNSIGNED);
}

static void
test_signedness_after_year(void)
{
	check_signedness(
		80021, "68000000000001000164000174000c0d0310f604fffefe0ffefc13100201"
			   "07020404ee18f7012c01f8010103fd0e0101a003032e083f070101");
	check_signedness(
		80022, "6b000000000001000164000174000c0d0310f604fffefe0ffefc13100201"
			   "07020404ee18f7012c01f8010103fd0e0101d003032e083f070101");
}

static void
test_rows(void)
{
	CHECK_STR(READING(EVENT_WRITE_ROWS, ROWS_HEAD "01 01 00 07000000 01"),
			  "INSERT INTO t VALUES (7)\nINSERT INTO t VALUES (NULL)\n");
	CHECK_STR(READING(EVENT_WRITE_ROWS, ROWS_HEAD "01 01 00 070000"),
			  "corrupt: the rows event is cut short or damaged");
	CHECK_CONTAINS(READING(EVENT_WRITE_ROWS, ROWS_HEAD "02 03 02 07000000"),
				   "has 2 columns where its table map has 1");

	/* Images without columns would never reach the end of these bytes. */
	CHECK_CONTAINS(READING(EVENT_UPDATE_ROWS, ROWS_HEAD "01 00 00 ff"),
				   "corrupt");

	/* An option that is not known could change what follows it. */
	CHECK_CONTAINS(
		READING(EVENT_PARTIAL_UPDATE_ROWS, ROWS_HEAD "01 01 01 01 02 01"),
		"corrupt");
}

static void
test_compressed_rows(void)
{
	/* A stored deflate block, of the one byte of a NULL row. */
#define DEFLATED " 7801 01 0100 feff 01 00020002"
	EventType type = EVENT_WRITE_ROWS_COMPRESSED;

	CHECK_STR(READING(type, ROWS_HEAD "01 01 81 01" DEFLATED),
			  "INSERT INTO t VALUES (NULL)\n");
	CHECK_CONTAINS(READING(type, ROWS_HEAD "01 01 81 02" DEFLATED), "corrupt");
	CHECK_CONTAINS(READING(type, ROWS_HEAD "01 01 81 00" DEFLATED), "corrupt");
	CHECK_CONTAINS(READING(type, ROWS_HEAD "01 01 81 01" DEFLATED "00"),
				   "corrupt");
	CHECK_CONTAINS(READING(type, ROWS_HEAD "01 01 84 ffffffff" DEFLATED),
				   "corrupt");
	CHECK_CONTAINS(READING(type, ROWS_HEAD "01 01 91 01" DEFLATED),
				   "unsupported");
}

static uint8_t *
put_payload_field(uint8_t *out, int field, uint64_t value)
{
	*out++ = field;
	*out++ = 9;
	*out++ = 254;
	for (int i = 0; i < 8; i++)
		*out++ = (uint8_t) (value >> 8 * i);
	return out;
}

/* A payload of so many copies of an event, whose stated size is off by some. */
static const char *
reading_of_payload(const char *hex, size_t copies, int excess)
{
	Reader event = from_hex(arena, hex);
	size_t size = copies * event.left;
	uint8_t *events = arena_alloc(arena, size);
	size_t head_size = 2 * 11 + 1;
	uint8_t *body = arena_alloc(arena, head_size + ZSTD_compressBound(size));
	size_t compressed;

	for (size_t i = 0; i < copies; i++)
		memcpy(events + i * event.left, event.next, event.left);
	compressed = ZSTD_compress(body + head_size, ZSTD_compressBound(size),
							   events, size, 1);
	put_payload_field(put_payload_field(body, 1, compressed), 3, size + excess);
	return reading_of((Event){.type = EVENT_TRANSACTION_PAYLOAD,
							  .body = body,
							  .body_length = head_size + compressed});
}

static void
test_payloads(void)
{
	EventType type = EVENT_TRANSACTION_PAYLOAD;

	/* These straddle the end of the buffer, several times. */
	CHECK_INT(strlen(reading_of_payload(COMMIT_EVENT, 20000, 0)),
			  20000 * strlen("COMMIT\n"));

	CHECK_CONTAINS(reading_of_payload(COMMIT_EVENT, 2, COMMIT_SIZE), "corrupt");
	CHECK_CONTAINS(reading_of_payload(COMMIT_EVENT, 2, -COMMIT_SIZE),
				   "corrupt");
	CHECK_CONTAINS(reading_of_payload(COMMIT_EVENT, 2, -1), "corrupt");
	CHECK_CONTAINS(
		reading_of_payload("00000000 10 01000000 00000000 00000000 0000", 1, 0),
		"corrupt");
	CHECK_STR(
		reading_of_payload("00000000 10 01000000 00000080 00000000 0000", 1, 0),
		"limit: an event of 2147483648 bytes is over the limit of 2147483647");
	CHECK_CONTAINS(
		reading_of_payload("00000000 28 01000000 37000000 00000000 0000"
						   "0203fcff00 01011b 00" COMMIT_EVENT,
						   1, 0),
		"corrupt");

	CHECK_STR(READING(type, "0203fcff00 01011b 00" COMMIT_EVENT), "COMMIT\n");
	CHECK_CONTAINS(READING(type, "020107 01011b 00" COMMIT_EVENT),
				   "unsupported");
}

static void
test_transactions(void)
{
	static const char *const malformed[] = {
		"",			"X'61',X''",   "X'61',X'',",  "X'6',X'',1",
		"'a','',1", "X'6g',X'',1", "X'61',X'',1 "};
	XaId xa;
	Failure failure;

	for (size_t i = 0; i < sizeof(malformed) / sizeof(malformed[0]); i++)
		CHECK(!xa_id_parse(malformed[i], strlen(malformed[i]), &xa, &failure));

	/* In a group commit, the group's number comes before the XA id. */
	CHECK_STR(READING(EVENT_MARIADB_GTID,
					  "0900000000000000 01000000 42 "
					  "ffffffffffffffff 07000000 01 01 6162 04"),
			  "GTID 1-0-9 prepares (commit)\n");
	CHECK_CONTAINS(
		READING(EVENT_XA_PREPARE, "00 01000000 ffffffff 02000000 61"),
		"corrupt");
	CHECK_CONTAINS(READING(EVENT_TAGGED_GTID, "04 06 00"), "unsupported");
	CHECK_CONTAINS(READING(EVENT_TAGGED_GTID, "02 06 00"), "corrupt");
}

int
main(void)
{
	arena = test_arena_create();
	test_dump_events();
	test_unknown_events();
	test_table_maps();
	test_signedness_after_year();
	test_rows();
	test_compressed_rows();
	test_payloads();
	test_transactions();
	test_arena_destroy(arena);
	return 0;
}
