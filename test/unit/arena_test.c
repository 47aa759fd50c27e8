/*
 * arena_test.c
 *		Copies and growing arrays keep their contents.
 */
#include "check.h"

int
main(void)
{
	Arena arena = test_arena_create();
	int *numbers = NULL;

	CHECK_STR(arena_copy(arena, "abcdef", 3), "abc");
	CHECK_STR(arena_copy(arena, NULL, 0), "");
	CHECK_STR(arena_strdup(arena, NULL), NULL);

	for (int i = 0; i < 1000; i++)
	{
		numbers = arena_extend(arena, numbers, i, sizeof(int));
		numbers[i] = i;
	}
	for (int i = 0; i < 1000; i++)
		CHECK_INT(numbers[i], i);

	test_arena_destroy(arena);
	return 0;
}
