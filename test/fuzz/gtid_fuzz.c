/*
 * gtid_fuzz.c
 *		Any set that is accepted prints as text that gives the same set.
 */
#include "base/gtid.h"
#include "check.h"

static void
check_round_trip(Arena arena, bool is_mariadb, const GtidSet *set)
{
	Failure failure;
	char *text;
	GtidSet *again;

	if (set == NULL)
		return;
	text = gtid_set_print(arena, set);
	again = gtid_set_parse(arena, is_mariadb, text, &failure);
	CHECK_THAT(again != NULL, "%s: %s", text, failure.message);
	CHECK(gtid_set_is_subset(set, again) && gtid_set_is_subset(again, set));
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	Arena arena = test_arena_create();
	char *text = arena_copy(arena, data, size);
	Failure failure;

	for (int is_mariadb = 0; is_mariadb < 2; is_mariadb++)
	{
		check_round_trip(arena, is_mariadb,
						 gtid_set_parse(arena, is_mariadb, text, &failure));
		check_round_trip(
			arena, is_mariadb,
			gtid_set_read(arena, is_mariadb, data, size, &failure));
	}
	test_arena_destroy(arena);
	return 0;
}
