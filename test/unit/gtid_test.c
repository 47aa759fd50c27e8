/*
 * gtid_test.c
 *		GTID sets: their text, their events, and their arithmetic.
 */
#include "base/gtid.h"
#include "check.h"

#define A "3e11fa47-71ca-11e1-9e33-c80aa9429562"
#define B "f0000000-0000-0000-0000-00000000000b"
#define A_BYTES                                                                \
	"\x3e\x11\xfa\x47\x71\xca\x11\xe1\x9e\x33\xc8\x0a\xa9\x42\x95\x62"
#define U32(low) low "\0\0\0"
#define U64(low) low "\0\0\0\0\0\0\0"

static Arena arena;
static Failure failure;

static GtidSet *
parsed(bool is_mariadb, const char *text)
{
	GtidSet *set = gtid_set_parse(arena, is_mariadb, text, &failure);

	CHECK_THAT(set != NULL, "%s: %s", text, failure.message);
	return set;
}

static const char *
printed(const GtidSet *set)
{
	return set ? gtid_set_print(arena, set) : NULL;
}

static void
test_text(void)
{
	static const char *const same[][2] = {
		{"", ""},
		{" ,\n", ""},
		{A ":1-5:7", A ":1-5:7"},
		{B ":2,\n" A ":3", A ":3," B ":2"},
		{" 3E11FA47-71CA-11E1-9E33-C80AA9429562 : 4 - 6 : 1-3 , ", A ":1-6"},
		{A ":1-9," A ":3-4:11", A ":1-9:11"},
		{A ":Zed:2:_a1:5," A ":1", A ":1:_a1:5:zed:2"},
		{A ":t:1," B ":t:1", A ":t:1," B ":t:1"},
		{A ":9223372036854775806", A ":9223372036854775806"}};

	for (size_t i = 0; i < sizeof(same) / sizeof(same[0]); i++)
		CHECK_STR(printed(parsed(false, same[i][0])), same[i][1]);
	CHECK_STR(printed(parsed(true, " 7-2-9 ,0-1-18446744073709551615")),
			  "0-1-18446744073709551615,7-2-9");
	CHECK_STR(printed(parsed(true, "0-2-9,0-1-4")), "0-2-9");
}

static void
test_bad_text(void)
{
	static const char *const mysql[] = {
		A,		   A ":",
		A ":0",	   A ":5-4",
		A ":1-",   A ":tag",
		A ":1x",   A ":9223372036854775807",
		A ":1 " B, "3e11fa4",
		"0-1-5",   A ":a23456789012345678901234567890123:1",
		A ":1;",   A "::1",
		A ":-1-3", A ":1:\xc3\xa9:2"};
	static const char *const mariadb[] = {"0-1",
										  "0-1-",
										  "0-1-2-3",
										  "4294967296-1-1",
										  "0-1-18446744073709551616",
										  (A ":1")};

	for (size_t i = 0; i < sizeof(mysql) / sizeof(mysql[0]); i++)
		CHECK_THAT(!gtid_set_parse(arena, false, mysql[i], &failure) &&
					   failure.kind == FAILURE_SYNTAX,
				   "%s was taken", mysql[i]);
	for (size_t i = 0; i < sizeof(mariadb) / sizeof(mariadb[0]); i++)
		CHECK_THAT(!gtid_set_parse(arena, true, mariadb[i], &failure) &&
					   failure.kind == FAILURE_SYNTAX,
				   "%s was taken", mariadb[i]);
}

static void
test_limit(void)
{
	char *text = arena_alloc(arena, 16 * (GTID_SET_MAX_DOMAINS + 1));
	char *end = text;

	for (int domain = 0; domain < GTID_SET_MAX_DOMAINS; domain++)
		end += sprintf(end, "%d-1-1,", domain);
	parsed(true, text);
	sprintf(end, "%d-1-1", GTID_SET_MAX_DOMAINS);
	CHECK(gtid_set_parse(arena, true, text, &failure) == NULL);
	CHECK_INT(failure.kind, FAILURE_LIMIT);
}

/* Every shorter body must be refused. */
static void
check_body(bool is_mariadb, const char *body, size_t size, const char *expected)
{
	for (size_t length = 0; length <= size; length++)
		CHECK_STR(printed(gtid_set_read(arena, is_mariadb,
										arena_copy(arena, body, length), length,
										&failure)),
				  length == size ? expected : NULL);
}

static void
test_events(void)
{
	static const char plain[] =
		U64("\1") A_BYTES U64("\2") U64("\1") U64("\6") U64("\7") U64("\10");
	static const char tagged[] = "\1\2\0\0\0\0\0\1" A_BYTES "\0" U64("\1")
		U64("\1") U64("\3") A_BYTES "\6tag" U64("\1") U64("\4") U64("\5");
	static const char backward[] =
		U64("\1") A_BYTES U64("\1") U64("\5") U64("\5");
	static const char list[] = U32("\3") U32("\1") U32("\2") U64("\11")
		U32("\1") U32("\3") U64("\4") U32("\0") U32("\2") U64("\7");

	check_body(false, plain, sizeof(plain) - 1, A ":1-5:7");
	check_body(false, tagged, sizeof(tagged) - 1, A ":1-2:tag:4");
	check_body(false, backward, sizeof(backward) - 1, NULL);
	check_body(true, list, sizeof(list) - 1, "0-2-7,1-3-4");
}

static void
test_domains(void)
{
	GtidSet *set = parsed(true, "0-1-10,2-1-5");
	Gtid gtid = {.is_mariadb = true, .domain = 2, .server_id = 9, .number = 6};
	char text[GTID_TEXT_SIZE];

	CHECK(!gtid_set_contains(set, &gtid));
	gtid_set_add(set, &gtid);
	CHECK(gtid_set_contains(set, &gtid));
	gtid_print(&gtid, text);
	CHECK_STR(text, "2-9-6");
	CHECK(gtid_set_is_subset(parsed(true, "0-7-10"), set));
	CHECK(!gtid_set_is_subset(parsed(true, "0-1-1,1-1-1"), set));
	gtid_set_merge(set, parsed(true, "0-3-4,1-3-1,2-3-8"));
	CHECK_STR(printed(set), "0-1-10,1-3-1,2-3-8");
}

/* Three origins of twenty numbers each, one for each bit of a word. */
static Gtid
gtid_of_bit(int bit)
{
	Gtid gtid = {.number = bit % 20 + 1, .uuid = {bit >= 40}};

	strcpy(gtid.tag, bit / 20 == 1 ? "tag" : "");
	return gtid;
}

static GtidSet *
random_set(uint64_t *bits)
{
	GtidSet *set = gtid_set_create(arena, false);

	*bits = 0;
	for (int left = rand() % 2 ? rand() % 4 : rand() % 200; left > 0; left--)
	{
		int bit = rand() % 60;
		Gtid gtid = gtid_of_bit(bit);

		gtid_set_add(set, &gtid);
		*bits |= (uint64_t) 1 << bit;
	}
	return set;
}

static void
check_members(const GtidSet *set, uint64_t bits)
{
	for (int bit = 0; bit < 60; bit++)
	{
		Gtid gtid = gtid_of_bit(bit);

		CHECK_INT(gtid_set_contains(set, &gtid), bits >> bit & 1);
	}
	CHECK_STR(printed(parsed(false, printed(set))), printed(set));
}

static void
test_against_bits(void)
{
	srand(1);
	for (int round = 0; round < 1000; round++)
	{
		uint64_t a_bits;
		uint64_t b_bits;
		GtidSet *a = random_set(&a_bits);
		GtidSet *b = random_set(&b_bits);
		GtidSet *both = gtid_set_copy(arena, a);

		gtid_set_merge(both, b);
		check_members(a, a_bits);
		check_members(both, a_bits | b_bits);
		CHECK_INT(gtid_set_is_subset(a, b), (a_bits & ~b_bits) == 0);
	}
}

int
main(void)
{
	arena = test_arena_create();
	test_text();
	test_bad_text();
	test_limit();
	test_events();
	test_domains();
	test_against_bits();
	test_arena_destroy(arena);
	return 0;
}
