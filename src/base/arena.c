/*
 * arena.c
 *		Copies and growing arrays in an arena.
 */
#include "base/arena.h"

#include <string.h>

void *
arena_copy(Arena arena, const void *data, size_t size)
{
	void *copy = arena_alloc(arena, size + 1);

	if (size > 0)
		memcpy(copy, data, size);
	return copy;
}

char *
arena_strdup(Arena arena, const char *string)
{
	return string ? arena_copy(arena, string, strlen(string)) : NULL;
}

void *
arena_extend(Arena arena, void *items, size_t count, size_t item_size)
{
	void *larger;

	/* The capacity is the next power of two, so it need not be stored. */
	if ((count & (count - 1)) != 0)
		return items;
	larger = arena_alloc(arena, (count ? 2 * count : 1) * item_size);
	if (count > 0)
		memcpy(larger, items, count * item_size);
	return larger;
}
