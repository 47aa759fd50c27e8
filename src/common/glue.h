/*
 * glue.h
 *		The arenas, failures and UTF-8 of the plain C folders, in PostgreSQL.
 */
#ifndef COMMON_GLUE_H
#define COMMON_GLUE_H

#include "base/arena.h"
#include "base/error.h"
#include "base/position.h"

extern Arena context_arena(MemoryContext context);

/* Raises the failure; an error context callback should add the position. */
extern void raise_failure(const Failure *failure) __attribute__((noreturn));

/* Between UTF-8 and the database's encoding; may return their argument. */
extern char *from_utf8(const char *string);
extern char *to_utf8(const char *string);

/* Any bytes as text that is safe in a message; never fails. */
extern char *printable(const char *string);

/* file:pos, safe in a message. */
extern char *position_label(const Position *position);

/* The text, or its first characters and "..." if it has more bytes. */
extern char *abbreviate(const char *text, int max_bytes);

#endif
