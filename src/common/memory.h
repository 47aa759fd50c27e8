/*
 * memory.h
 *		Giving memory back to the system.
 */
#ifndef COMMON_MEMORY_H
#define COMMON_MEMORY_H

/* From this size on, each copy of a value or an event is worth avoiding. */
#define OUTSIZE_BYTES ((Size) 8 * 1024 * 1024)

/*
 * Gives back the pages of bytes that will not be read again, without freeing
 * them.  That works within a buffer, and on those of the client library, which
 * only ever grow.  The bytes are undefined until they are next written.
 */
extern void memory_discard(const void *data, Size length);

/* Gives back what malloc() is keeping for reuse. */
extern void memory_trim(void);

#endif
