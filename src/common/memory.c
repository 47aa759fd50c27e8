/*
 * memory.c
 *		Giving memory back to the system.
 */
#include "postgres.h"

#include <sys/mman.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "common/memory.h"

void
memory_discard(const void *data, Size length)
{
	Size page = (Size) sysconf(_SC_PAGESIZE);
	Size head = TYPEALIGN(page, data) - (uintptr_t) data;

	/* A page at either end may hold other bytes too. */
	if (length >= head + page)
		(void) madvise((char *) data + head,
					   TYPEALIGN_DOWN(page, length - head), MADV_DONTNEED);
}

void
memory_trim(void)
{
#ifdef __GLIBC__
	(void) malloc_trim(0);
#endif
}
