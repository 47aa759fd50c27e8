/*
 * arena.h
 *		Memory that is released all at once by its owner.
 *
 * The plain C folders allocate through this, so that they run on a memory
 * context inside PostgreSQL and on malloc() under the sanitizers.
 */
#ifndef BASE_ARENA_H
#define BASE_ARENA_H

#include <stddef.h>

typedef struct Arena
{
	/* Returns zeroed memory, or does not return. */
	void *(*allocate)(void *owner, size_t size);
	void *owner;
} Arena;

static inline void *
arena_alloc(Arena arena, size_t size)
{
	return arena.allocate(arena.owner, size);
}

/* A copy of the bytes, with a NUL after them. */
extern void *arena_copy(Arena arena, const void *data, size_t size);

/* NULL stays NULL. */
extern char *arena_strdup(Arena arena, const char *string);

/*
 * Makes room for items[count] in an array that only this function has sized.
 * Returns the array, which may have moved.
 */
extern void *arena_extend(Arena arena, void *items, size_t count,
						  size_t item_size);

#endif
