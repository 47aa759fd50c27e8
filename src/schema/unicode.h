/*
 * unicode.h
 *		UTF-8, and letter case in names.
 */
#ifndef SCHEMA_UNICODE_H
#define SCHEMA_UNICODE_H

#include <stddef.h>
#include <stdint.h>

#define UNICODE_INVALID UINT32_MAX

/* Reads a character and moves on; by one byte for UNICODE_INVALID. */
extern uint32_t unicode_read(const char **text, const char *end);

/* Writes up to four bytes, and returns how many. */
extern size_t unicode_write(char *out, uint32_t code);

extern size_t unicode_count(const char *text, size_t length);

/* Never takes more bytes in UTF-8 than its argument. */
extern uint32_t unicode_lower(uint32_t code);

#endif
