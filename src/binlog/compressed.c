/*
 * compressed.c
 *		MariaDB's compressed columns and events.
 *
 * Both are a header byte, the expanded size in big-endian, and deflated bytes.
 */
#include "binlog/compressed.h"

#include <libdeflate.h>

#define HEADER_METHOD 0xf0
#define METHOD_NONE 0x00
#define METHOD_DEFLATE 0x80
#define HEADER_UNWRAPPED 0x08 /* without zlib's header and checksum */
#define HEADER_SIZE_BYTES 0x07

/* Nothing inflates more, so a larger claim needs no memory to refute. */
#define DEFLATE_MAX_RATIO 1032

static bool
fail_to_expand(Failure *failure, const char *what)
{
	return fail(failure, FAILURE_CORRUPT,
				"a compressed %s is cut short or damaged", what);
}

static bool
inflate_exactly(Reader *input, bool wrapped, uint8_t *output, size_t size,
				const char *what, Failure *failure)
{
	struct libdeflate_decompressor *state = libdeflate_alloc_decompressor();
	enum libdeflate_result result;
	size_t consumed = 0;

	if (state == NULL)
		return fail(failure, FAILURE_LIMIT, "out of memory for a compressed %s",
					what);
	if (wrapped)
		result = libdeflate_zlib_decompress_ex(state, input->next, input->left,
											   output, size, &consumed, NULL);
	else
		result = libdeflate_deflate_decompress_ex(
			state, input->next, input->left, output, size, &consumed, NULL);
	libdeflate_free_decompressor(state);

	return (result == LIBDEFLATE_SUCCESS && consumed == input->left) ||
		   fail_to_expand(failure, what);
}

static bool
expand(Reader *bytes, Arena arena, const char *what, Failure *failure)
{
	uint8_t header = read_u8(bytes);
	Reader size_bytes = read_part(bytes, header & HEADER_SIZE_BYTES);
	uint64_t size = load_be(size_bytes.next, size_bytes.left);
	uint8_t *output;

	if (bytes->overrun)
		return fail_to_expand(failure, what);
	if ((header & HEADER_METHOD) != METHOD_DEFLATE)
		return fail(failure, FAILURE_UNSUPPORTED,
					"a compressed %s uses the unknown method %d", what,
					header >> 4);
	if (size / DEFLATE_MAX_RATIO > bytes->left)
		return fail_to_expand(failure, what);
	if (size > COMPRESSED_MAX_SIZE)
		return fail(
			failure, FAILURE_LIMIT,
			"a compressed %s expands to %llu bytes, over the limit of %d", what,
			(unsigned long long) size, COMPRESSED_MAX_SIZE);

	output = arena_alloc(arena, size);
	if (!inflate_exactly(bytes, !(header & HEADER_UNWRAPPED), output, size,
						 what, failure))
		return false;
	*bytes = reader_over(output, size);
	return true;
}

bool
column_decompress(const LoggedColumn *column, const Cell *cell, Arena arena,
				  Cell *value, Failure *failure)
{
	Reader bytes = reader_over(cell->data, cell->length);

	/* An empty value has no header. */
	if (bytes.left > 0)
	{
		if ((*bytes.next & HEADER_METHOD) == METHOD_NONE)
			read_u8(&bytes);
		else if (!expand(&bytes, arena, "value", failure))
			return false;
	}
	if (bytes.left > column->length)
		return fail_to_expand(failure, "value");

	*value = (Cell){bytes.next, bytes.left, CELL_VALUE};
	return true;
}

bool
event_decompress(Reader *rest, Arena arena, Failure *failure)
{
	return expand(rest, arena, "event", failure);
}
