/*
 * spool.h
 *		Bytes kept in memory while they are few, and else in a temporary file.
 */
#ifndef COMMON_SPOOL_H
#define COMMON_SPOOL_H

#include "storage/fd.h"

#define SPOOL_TAIL_SIZE (8 * 1024 * 1024)

/* Private; it is here for the inline functions, which run for each event. */
typedef struct Spool
{
	MemoryContext context;
	MemoryContextCallback on_reset;

	File file; /* 0 if there is none */
	uint64 file_size;
	uint8 *tail;
	size_t tail_size;

	/* The part of the file that was read last. */
	uint8 *window;
	uint64 window_offset;
	size_t window_size;
	size_t window_capacity;
} Spool;

/* Lives in the current memory context, and may outlive local transactions. */
extern Spool *spool_create(void);

extern void spool_append_beyond_tail(Spool *spool, const void *data,
									 size_t length);
extern const uint8 *spool_read_file(Spool *spool, uint64 offset, size_t length);

static inline uint64
spool_size(const Spool *spool)
{
	return spool->file_size + spool->tail_size;
}

static inline void
spool_append(Spool *spool, const void *data, size_t length)
{
	if (unlikely(length > SPOOL_TAIL_SIZE - spool->tail_size))
		spool_append_beyond_tail(spool, data, length);
	else
	{
		memcpy(spool->tail + spool->tail_size, data, length);
		spool->tail_size += length;
	}
}

extern void spool_overwrite(Spool *spool, uint64 offset, const void *data,
							size_t length);

/* A size of 0 also gives back the file and any outsize memory. */
extern void spool_truncate(Spool *spool, uint64 size);

/* The bytes are valid until the next call on the spool, and not aligned. */
static inline const uint8 *
spool_read(Spool *spool, uint64 offset, size_t length)
{
	Assert(offset + length <= spool_size(spool));
	if (likely(offset >= spool->file_size))
		return spool->tail + (offset - spool->file_size);
	return spool_read_file(spool, offset, length);
}

/* Copies bytes out without reading ahead, for access out of order. */
extern void spool_peek(Spool *spool, uint64 offset, void *data, size_t length);

#endif
