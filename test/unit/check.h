/*
 * check.h
 *		Assertions and an arena for the unit tests and the fuzz targets.
 *
 * A failed check aborts, which both make and libFuzzer take as a failure.
 */
#ifndef TEST_CHECK_H
#define TEST_CHECK_H

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/arena.h"

#define CHECK_THAT(condition, ...)                                             \
	((condition) ? (void) 0 : check_failed(__FILE__, __LINE__, __VA_ARGS__))

#define CHECK(condition) CHECK_THAT(condition, "%s is false", #condition)

#define CHECK_INT(found, expected)                                             \
	check_int(__FILE__, __LINE__, #found, (found), (expected))

/* NULL equals only NULL. */
#define CHECK_STR(found, expected)                                             \
	check_str(__FILE__, __LINE__, #found, (found), (expected))

#define CHECK_CONTAINS(found, part)                                            \
	check_contains(__FILE__, __LINE__, #found, (found), (part))

#define CHECK_BYTES(found, expected, size)                                     \
	CHECK_THAT(memcmp(found, expected, size) == 0, "%s has other bytes", #found)

__attribute__((noreturn, format(printf, 3, 4))) static inline void
check_failed(const char *file, int line, const char *format, ...)
{
	va_list arguments;

	fprintf(stderr, "%s:%d: ", file, line);
	va_start(arguments, format);
	vfprintf(stderr, format, arguments);
	va_end(arguments);
	fputc('\n', stderr);
	abort();
}

static inline void
check_int(const char *file, int line, const char *expression, long long found,
		  long long expected)
{
	if (found != expected)
		check_failed(file, line, "%s is %lld, not %lld", expression, found,
					 expected);
}

static inline void
check_str(const char *file, int line, const char *expression, const char *found,
		  const char *expected)
{
	if (found && expected ? strcmp(found, expected) != 0 : found != expected)
		check_failed(file, line, "%s is \"%s\", not \"%s\"", expression,
					 found ? found : "(null)", expected ? expected : "(null)");
}

static inline void
check_contains(const char *file, int line, const char *expression,
			   const char *found, const char *part)
{
	if (found == NULL || strstr(found, part) == NULL)
		check_failed(file, line, "%s is \"%s\", which lacks \"%s\"", expression,
					 found ? found : "(null)", part);
}

/* One malloc() for each allocation, so that ASan sees every overrun. */
typedef struct TestBlock
{
	struct TestBlock *next;
	max_align_t data[];
} TestBlock;

static inline void *
test_arena_allocate(void *owner, size_t size)
{
	TestBlock *head = owner;
	TestBlock *block;

	/* palloc() refuses as much. */
	CHECK_THAT(size < (size_t) 1 << 30, "allocation of %zu bytes", size);
	block = calloc(1, sizeof(TestBlock) + size);
	CHECK(block != NULL);
	block->next = head->next;
	head->next = block;
	return block->data;
}

static inline Arena
test_arena_create(void)
{
	Arena arena = {test_arena_allocate, calloc(1, sizeof(TestBlock))};

	CHECK(arena.owner != NULL);
	return arena;
}

static inline void
test_arena_destroy(Arena arena)
{
	TestBlock *block = arena.owner;

	while (block != NULL)
	{
		TestBlock *next = block->next;

		free(block);
		block = next;
	}
}

#endif
