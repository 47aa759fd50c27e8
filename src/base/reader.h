/*
 * reader.h
 *		Reading bytes that may be cut short or damaged.
 *
 * A read past the end gives zeros or NULL, empties the reader and sets
 * "overrun", so a parser can read a run of fields and check once.
 */
#ifndef BASE_READER_H
#define BASE_READER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct Reader
{
	const uint8_t *next;
	size_t left;
	bool overrun;
} Reader;

/* Unchecked loads of up to eight bytes. */
static inline uint64_t
load_le(const uint8_t *bytes, size_t size)
{
	uint64_t value = 0;

#pragma GCC unroll 8
	for (size_t i = 0; i < size; i++)
		value |= (uint64_t) bytes[i] << (8 * i);
	return value;
}

static inline uint64_t
load_be(const uint8_t *bytes, size_t size)
{
	uint64_t value = 0;

#pragma GCC unroll 8
	for (size_t i = 0; i < size; i++)
		value = value << 8 | bytes[i];
	return value;
}

/* The two's complement number in the low "size" bytes. */
static inline int64_t
sign_extend(uint64_t value, size_t size)
{
	int unused = 64 - 8 * (int) size;

	return (int64_t) (value << unused) >> unused;
}

/* Bitmaps that start at the lowest bit of their first byte. */
static inline size_t
bitmap_size(size_t nbits)
{
	return (nbits + 7) / 8;
}

static inline bool
bitmap_has(const uint8_t *bitmap, size_t bit)
{
	return bitmap[bit / 8] >> (bit % 8) & 1;
}

static inline Reader
reader_over(const void *data, size_t length)
{
	return (Reader){data, length, false};
}

static inline void
reader_fail(Reader *reader)
{
	reader->left = 0;
	reader->overrun = true;
}

static inline const uint8_t *
read_bytes(Reader *reader, uint64_t size)
{
	const uint8_t *bytes = reader->next;

	if (size > reader->left || reader->overrun)
	{
		reader_fail(reader);
		return NULL;
	}
	reader->next += size;
	reader->left -= size;
	return bytes;
}

/* A reader of the next "size" bytes; overrun too if they are not there. */
static inline Reader
read_part(Reader *reader, uint64_t size)
{
	const uint8_t *bytes = read_bytes(reader, size);

	return (Reader){bytes, bytes ? size : 0, bytes == NULL};
}

/* A string in place: "length" bytes that are not NUL, then one that is. */
static inline const char *
read_terminated(Reader *reader, size_t length)
{
	const uint8_t *bytes = read_bytes(reader, length + 1);

	if (bytes && memchr(bytes, '\0', length + 1) == bytes + length)
		return (const char *) bytes;
	reader_fail(reader);
	return NULL;
}

/* A little-endian number of up to eight bytes. */
static inline uint64_t
read_le(Reader *reader, size_t size)
{
	const uint8_t *bytes = read_bytes(reader, size);

	return bytes ? load_le(bytes, size) : 0;
}

static inline uint8_t
read_u8(Reader *reader)
{
	return (uint8_t) read_le(reader, 1);
}

static inline uint16_t
read_u16(Reader *reader)
{
	return (uint16_t) read_le(reader, 2);
}

static inline uint32_t
read_u32(Reader *reader)
{
	return (uint32_t) read_le(reader, 4);
}

static inline uint64_t
read_u64(Reader *reader)
{
	return read_le(reader, 8);
}

/* The client protocol's length-encoded integer. */
static inline uint64_t
read_packed(Reader *reader)
{
	uint8_t first = read_u8(reader);

	if (first < 251)
		return first;
	if (first == 252)
		return read_le(reader, 2);
	if (first == 253)
		return read_le(reader, 3);
	if (first == 254)
		return read_le(reader, 8);
	reader_fail(reader);
	return 0;
}

/*
 * The integer of tagged GTIDs: the trailing one bits of its first byte count
 * the bytes that follow.
 */
static inline uint64_t
read_varlen(Reader *reader)
{
	uint8_t first = read_u8(reader);
	size_t more = (size_t) __builtin_ctz(~(unsigned) first);

	if (more == 8)
		return read_u64(reader);
	return (read_le(reader, more) << 8 | first) >> (more + 1);
}

/* Its signed form, which has the sign in the lowest bit. */
static inline int64_t
read_signed_varlen(Reader *reader)
{
	uint64_t value = read_varlen(reader);

	return (int64_t) (value & 1 ? ~(value >> 1) : value >> 1);
}

/* Consumes the text if it comes next. */
static inline bool
accept_text(Reader *reader, const char *text)
{
	size_t length = strlen(text);

	return length <= reader->left && memcmp(reader->next, text, length) == 0 &&
		   read_bytes(reader, length) != NULL;
}

/* One character, which must be a digit in that base of up to 16. */
static inline unsigned
read_digit(Reader *reader, unsigned base)
{
	uint8_t c = read_u8(reader);
	unsigned value = base;

	if (c >= '0' && c <= '9')
		value = c - '0';
	else if (c >= 'a' && c <= 'f')
		value = c - 'a' + 10;
	else if (c >= 'A' && c <= 'F')
		value = c - 'A' + 10;

	if (value < base)
		return value;
	reader_fail(reader);
	return 0;
}

#endif
