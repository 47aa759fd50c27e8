/*
 * spool.h
 *		Bytes kept in memory while they are few, and else in a temporary file.
 */
#ifndef COMMON_SPOOL_H
#define COMMON_SPOOL_H

typedef struct Spool Spool;

/* Lives in the current memory context, and may outlive local transactions. */
extern Spool *spool_create(void);

extern uint64 spool_size(const Spool *spool);
extern void spool_append(Spool *spool, const void *data, size_t length);
extern void spool_overwrite(Spool *spool, uint64 offset, const void *data,
							size_t length);

/* A size of 0 also gives back the file and any outsize memory. */
extern void spool_truncate(Spool *spool, uint64 size);

/* The bytes are valid until the next call on the spool, and not aligned. */
extern const uint8 *spool_read(Spool *spool, uint64 offset, size_t length);

/* Copies bytes out without reading ahead, for access out of order. */
extern void spool_peek(Spool *spool, uint64 offset, void *data, size_t length);

#endif
