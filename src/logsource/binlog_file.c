/*
 * binlog_file.c
 *		One binlog file on this host, as a sequence of events.
 *
 * Whoever fills the folder may not be trusted with the other files that
 * PostgreSQL can read.  So links are not followed, and only plain files count.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "storage/fd.h"
#include "utils/memutils.h"

#include "common/glue.h"
#include "common/wait_events.h"
#include "logsource/binlog_file.h"

#define MAGIC "\376bin"
#define ENCRYPTED_MAGIC "\375bin"

/* Opening a pipe would wait for its writer. */
#define OPEN_FLAGS (O_RDONLY | O_NOFOLLOW | O_NONBLOCK | PG_BINARY)

/* Small enough to stay in the processor's cache. */
#define BUFFER_SIZE ((size_t) 128 * 1024)

/* Of a rotate event with the longest name. */
#define MAX_LAST_EVENT                                                         \
	(EVENT_HEADER_SIZE + 8 + BINLOG_NAME_SIZE + EVENT_CHECKSUM_SIZE)

#define COPY_HINT                                                              \
	"Copy it from its server with \"mysqlbinlog --read-from-remote-server --raw\"."

struct FileReader
{
	MemoryContext context;
	MemoryContextCallback on_reset;
	const char *path;
	File file;
	FileHead head;
	uint64 pos;

	/* "unread" bytes from "pos" on are at "next", inside the buffer. */
	uint8 *buffer;
	size_t capacity;
	uint8 *next;
	size_t unread;
};

static size_t
read_at(const FileReader *reader, uint8 *into, size_t length, uint64 pos)
{
	ssize_t got =
		FileRead(reader->file, (char *) into, (int) Min(length, MaxAllocSize),
				 (off_t) pos, wait_event_for(WAIT_FOR_BINLOG));

	if (got < 0)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not read file \"%s\": %m", reader->path));
	return (size_t) got;
}

uint64
file_size(const FileReader *reader)
{
	off_t size = FileSize(reader->file);

	if (size < 0)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not seek in file \"%s\": %m", reader->path));
	return (uint64) size;
}

/* Has so many unread bytes in the buffer.  False if the file ends before. */
static bool
refill(FileReader *reader, size_t length)
{
	if (length > reader->capacity)
	{
		if (reader->pos + length > file_size(reader))
			return false;
		pfree(reader->buffer);
		reader->buffer = MemoryContextAllocHuge(reader->context, length);
		reader->capacity = length;
		reader->unread = 0;
	}
	else
		memmove(reader->buffer, reader->next, reader->unread);
	reader->next = reader->buffer;

	while (reader->unread < length)
	{
		size_t got = read_at(reader, reader->buffer + reader->unread,
							 Max(length, BUFFER_SIZE) - reader->unread,
							 reader->pos + reader->unread);

		if (got == 0)
			return false;
		reader->unread += got;
	}
	return true;
}

/* MariaDB 11.4 leaves the end out of the header inside a transaction. */
static inline bool
is_header_at(const uint8 *header, uint64 pos)
{
	uint64 size = load_le(header + EVENT_SIZE_OFFSET, 4);
	uint64 end = load_le(header + EVENT_END_OFFSET, 4);

	return size >= EVENT_HEADER_SIZE && size <= EVENT_MAX_SIZE &&
		   (end == (uint32) (pos + size) || end == 0);
}

FileStep
file_next(FileReader *reader, const uint8 **data, size_t *length)
{
	if (reader->unread < EVENT_HEADER_SIZE &&
		!refill(reader, EVENT_HEADER_SIZE))
		return reader->unread == 0 ? FILE_END : FILE_PARTIAL;
	if (!is_header_at(reader->next, reader->pos))
		return FILE_GARBAGE;
	*length = load_le(reader->next + EVENT_SIZE_OFFSET, 4);
	if (reader->unread < *length && !refill(reader, *length))
		return FILE_PARTIAL;

	*data = reader->next;
	reader->next += *length;
	reader->unread -= *length;
	reader->pos += *length;
	return FILE_EVENT;
}

uint64
file_position(const FileReader *reader)
{
	return reader->pos;
}

void
file_seek(FileReader *reader, uint64 pos)
{
	reader->pos = pos;
	reader->unread = 0;
}

bool
file_last_event(FileReader *reader, uint64 size, Event *event)
{
	size_t length = Min(size, MAX_LAST_EVENT);
	uint8 *tail = palloc(length);
	Failure failure;

	if (read_at(reader, tail, length, size - length) != length)
		return false;
	for (size_t n = EVENT_HEADER_SIZE; n <= length; n++)
		if (event_parse(tail + length - n, n, reader->head.format.has_checksums,
						event, &failure) &&
			event->end_pos == (uint32) size &&
			(event->type == EVENT_ROTATE || event->type == EVENT_STOP ||
			 event->type == EVENT_XID))
			return true;
	return false;
}

bool
file_head_parse(const uint8 *data, size_t length, FileHead *head,
				Failure *failure)
{
	Event event;

	if (!event_parse(data, length, false, &event, failure))
		return false;
	if (event.type != EVENT_FORMAT_DESCRIPTION)
		return fail(failure, FAILURE_CORRUPT, "it has no format description");
	if (event.flags & EVENT_FLAG_RELAY_LOG)
		return fail(failure, FAILURE_UNSUPPORTED, "it is a relay log");
	if (event.end_pos == 0)
		return fail(failure, FAILURE_UNSUPPORTED,
					"it was copied from a position other than its start");
	head->server_id = event.server_id;
	head->is_in_use = (event.flags & EVENT_FLAG_IN_USE) != 0;
	return format_parse(&event, &head->format, failure);
}

static void __attribute__((noreturn))
reject_file(const FileReader *reader, const char *cause)
{
	ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
			errmsg("file \"%s\" cannot be read as a binlog file", reader->path),
			errdetail("The cause: %s.", printable(cause)), errhint(COPY_HINT));
}

static void __attribute__((noreturn)) reject_encrypted(const FileReader *reader)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("binlog file \"%s\" is encrypted", reader->path),
			errdetail("Only its server has the key."), errhint(COPY_HINT));
}

static bool
begins_with(FileReader *reader, const char *magic)
{
	return refill(reader, BINLOG_FIRST_EVENT) &&
		   memcmp(reader->next, magic, BINLOG_FIRST_EVENT) == 0;
}

static void
read_head(FileReader *reader)
{
	const uint8 *data;
	size_t length;
	Failure failure;

	if (begins_with(reader, ENCRYPTED_MAGIC))
		reject_encrypted(reader);
	if (!begins_with(reader, MAGIC))
		reject_file(reader, "it does not begin as one");
	file_seek(reader, BINLOG_FIRST_EVENT);
	if (file_next(reader, &data, &length) != FILE_EVENT)
		reject_file(reader, "its format description is cut short or damaged");
	if (!file_head_parse(data, length, &reader->head, &failure))
		reject_file(reader, failure.message);

	/*
	 * MariaDB marks this event as ignorable when it sends the rest decrypted.
	 */
	if (file_next(reader, &data, &length) == FILE_EVENT &&
		data[EVENT_TYPE_OFFSET] == EVENT_START_ENCRYPTION &&
		!(data[EVENT_FLAGS_OFFSET] & EVENT_FLAG_IGNORABLE))
		reject_encrypted(reader);
	file_seek(reader, BINLOG_FIRST_EVENT);
}

static void
close_on_reset(void *reader)
{
	FileClose(((FileReader *) reader)->file);
}

/* A virtual file, since a worker's reader outlives its transactions. */
static FileReader *
reader_create(const char *path, File file)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc file", ALLOCSET_SMALL_SIZES);
	FileReader *reader = MemoryContextAlloc(context, sizeof(FileReader));

	*reader = (FileReader){.context = context,
						   .on_reset = {.func = close_on_reset, .arg = reader},
						   .file = file,
						   .capacity = BUFFER_SIZE};
	MemoryContextRegisterResetCallback(context, &reader->on_reset);
	reader->path = MemoryContextStrdup(context, path);
	reader->next = reader->buffer = MemoryContextAlloc(context, BUFFER_SIZE);
	return reader;
}

static bool
is_special(const char *path)
{
	struct stat status;

	return lstat(path, &status) == 0 && !S_ISREG(status.st_mode);
}

FileReader *
file_open(const char *path)
{
	FileReader *reader;
	File file;

	if (is_special(path))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a regular file", path),
				errdetail("Symbolic links in the folder are not followed."),
				errhint("Put the binlog file itself there, or a hard link."));
	file = PathNameOpenFile(path, OPEN_FLAGS);
	if (file < 0)
		ereport(
			ERROR, errcode_for_file_access(),
			errmsg("could not open file \"%s\": %m", path),
			errhint(
				"The operating system's user that runs PostgreSQL must be able to read it."));
	reader = reader_create(path, file);
	read_head(reader);
	return reader;
}

bool
file_is_binlog(const char *path)
{
	File file = is_special(path) ? -1 : PathNameOpenFile(path, OPEN_FLAGS);
	FileReader *reader;
	bool is_binlog;

	if (file < 0)
		return false;
	reader = reader_create(path, file);
	is_binlog = begins_with(reader, ENCRYPTED_MAGIC) ||
				(begins_with(reader, MAGIC) &&
				 refill(reader, BINLOG_FIRST_EVENT + EVENT_HEADER_SIZE) &&
				 !(reader->next[BINLOG_FIRST_EVENT + EVENT_FLAGS_OFFSET] &
				   EVENT_FLAG_RELAY_LOG));
	file_close(reader);
	return is_binlog;
}

void
file_close(FileReader *reader)
{
	MemoryContextDelete(reader->context);
}

const char *
file_path(const FileReader *reader)
{
	return reader->path;
}

const FileHead *
file_head(const FileReader *reader)
{
	return &reader->head;
}
