/*
 * full_disk.c
 *		An LD_PRELOAD library under which PostgreSQL's tables cannot grow while
 *		the file that $FULL_DISK_FLAG names exists.
 */
#define _GNU_SOURCE

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define NEXT(function) ((__typeof__(&(function))) dlsym(RTLD_NEXT, #function))

static bool
has_no_room(int file, off_t offset)
{
	const char *flag = getenv("FULL_DISK_FLAG");
	char link[64];
	char path[PATH_MAX] = "";
	struct stat status;
	int saved_errno = errno;
	bool full;

	snprintf(link, sizeof(link), "/proc/self/fd/%d", file);
	full = flag != NULL && access(flag, F_OK) == 0 &&
		   readlink(link, path, sizeof(path) - 1) > 0 &&
		   strstr(path, "/data/base/") != NULL && fstat(file, &status) == 0 &&
		   offset >= status.st_size;
	errno = full ? ENOSPC : saved_errno;
	return full;
}

ssize_t
pwrite(int file, const void *data, size_t size, off_t offset)
{
	return has_no_room(file, offset) ? -1
									 : NEXT(pwrite)(file, data, size, offset);
}

ssize_t
pwritev(int file, const struct iovec *parts, int count, off_t offset)
{
	return has_no_room(file, offset)
			   ? -1
			   : NEXT(pwritev)(file, parts, count, offset);
}

int
posix_fallocate(int file, off_t offset, off_t size)
{
	return has_no_room(file, offset)
			   ? ENOSPC
			   : NEXT(posix_fallocate)(file, offset, size);
}
