/*
 * spool.c
 *		Bytes kept in memory while they are few, and else in a temporary file.
 *
 * The file holds the first bytes and the tail buffer the rest; one append is
 * never split between them.  A BufFile would close at the end of the local
 * transaction, which the worker may reach while a spool is in use.
 */
#include "postgres.h"

#include "storage/fd.h"
#include "storage/ipc.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

#include "common/spool.h"

#define READ_AHEAD (256 * 1024)

/* The most that one system call moves. */
#define IO_SIZE (64 * 1024 * 1024)

static void
close_file(void *arg)
{
	Spool *spool = arg;

	/* An exiting process closes its temporary files by itself. */
	if (spool->file > 0 && !proc_exit_inprogress)
		FileClose(spool->file);
	spool->file = 0;
}

Spool *
spool_create(void)
{
	Spool *spool = palloc0(sizeof(Spool));

	spool->context = CurrentMemoryContext;
	spool->tail = palloc(SPOOL_TAIL_SIZE);
	spool->on_reset.func = close_file;
	spool->on_reset.arg = spool;
	MemoryContextRegisterResetCallback(spool->context, &spool->on_reset);
	return spool;
}

static void
write_file(Spool *spool, uint64 offset, const uint8 *data, size_t length)
{
	if (spool->file == 0)
		spool->file = OpenTemporaryFile(true);
	spool->window_size = 0;
	while (length > 0)
	{
		int done = (int) FileWrite(spool->file, (char *) data,
								   (int) Min(length, IO_SIZE), (off_t) offset,
								   WAIT_EVENT_BUFFILE_WRITE);

		if (done <= 0)
			ereport(
				ERROR, errcode_for_file_access(),
				errmsg("could not write to temporary file \"%s\": %m",
					   FilePathName(spool->file)),
				errhint(
					"The file needs room for the largest transaction of the source, or for up to 1 GB of its log."));
		data += done;
		offset += done;
		length -= done;
	}
}

static void
read_file(Spool *spool, uint64 offset, uint8 *data, size_t length)
{
	while (length > 0)
	{
		int done = (int) FileRead(spool->file, (char *) data,
								  (int) Min(length, IO_SIZE), (off_t) offset,
								  WAIT_EVENT_BUFFILE_READ);

		if (done == 0)
			errno = EIO;
		if (done <= 0)
			ereport(ERROR, errcode_for_file_access(),
					errmsg("could not read from temporary file \"%s\": %m",
						   FilePathName(spool->file)));
		data += done;
		offset += done;
		length -= done;
	}
}

static void
append_to_file(Spool *spool, const void *data, size_t length)
{
	write_file(spool, spool->file_size, data, length);
	spool->file_size += length;
}

void
spool_append_beyond_tail(Spool *spool, const void *data, size_t length)
{
	append_to_file(spool, spool->tail, spool->tail_size);
	spool->tail_size = 0;
	if (length > SPOOL_TAIL_SIZE)
		append_to_file(spool, data, length);
	else
	{
		memcpy(spool->tail, data, length);
		spool->tail_size = length;
	}
}

void
spool_overwrite(Spool *spool, uint64 offset, const void *data, size_t length)
{
	if (offset >= spool->file_size)
		memcpy(spool->tail + (offset - spool->file_size), data, length);
	else
		write_file(spool, offset, data, length);
}

static void
drop_window(Spool *spool)
{
	if (spool->window != NULL)
		pfree(spool->window);
	spool->window = NULL;
	spool->window_size = 0;
	spool->window_capacity = 0;
}

void
spool_truncate(Spool *spool, uint64 size)
{
	Assert(size <= spool_size(spool));
	spool->file_size = Min(spool->file_size, size);
	spool->tail_size = size - spool->file_size;
	if (size == 0 && spool->file != 0)
	{
		close_file(spool);
		drop_window(spool);
	}
}

static void
move_window(Spool *spool, uint64 offset, size_t length)
{
	size_t capacity = Max(length, READ_AHEAD);
	size_t size = Min(capacity, spool->file_size - offset);

	if (capacity != spool->window_capacity)
	{
		drop_window(spool);
		spool->window = MemoryContextAllocHuge(spool->context, capacity);
		spool->window_capacity = capacity;
	}
	read_file(spool, offset, spool->window, size);
	spool->window_offset = offset;
	spool->window_size = size;
}

const uint8 *
spool_read_file(Spool *spool, uint64 offset, size_t length)
{
	if (offset < spool->window_offset ||
		offset + length > spool->window_offset + spool->window_size)
		move_window(spool, offset, length);
	return spool->window + (offset - spool->window_offset);
}

void
spool_peek(Spool *spool, uint64 offset, void *data, size_t length)
{
	if (offset >= spool->file_size)
		memcpy(data, spool->tail + (offset - spool->file_size), length);
	else
		read_file(spool, offset, data, length);
}
