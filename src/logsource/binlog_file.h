/*
 * binlog_file.h
 *		One binlog file on this host, as a sequence of events.
 *
 * The file may be growing.  Nothing here checks an event's contents.
 */
#ifndef LOGSOURCE_BINLOG_FILE_H
#define LOGSOURCE_BINLOG_FILE_H

#include "binlog/event.h"

typedef struct FileReader FileReader;

/* What a file's format description says. */
typedef struct FileHead
{
	LogFormat format;
	uint32 server_id;
	bool is_in_use; /* its server had not closed it */
} FileHead;

typedef enum FileStep
{
	FILE_EVENT,
	FILE_END,
	FILE_PARTIAL, /* the file ends inside the event */
	FILE_GARBAGE  /* no event starts here */
} FileStep;

/* Whether the file begins as a binary log does, encrypted or not. */
extern bool file_is_binlog(const char *path);

/*
 * Opens the file at its first event, or raises an error that says why it is no
 * binlog file that can be read.  The reader lives in a child of the current
 * memory context, and closes with it.
 */
extern FileReader *file_open(const char *path);
extern void file_close(FileReader *reader);

extern const char *file_path(const FileReader *reader);
extern const FileHead *file_head(const FileReader *reader);
extern uint64 file_size(const FileReader *reader);

/* Where the next event starts. */
extern uint64 file_position(const FileReader *reader);
extern void file_seek(FileReader *reader, uint64 pos);

/* Only FILE_EVENT moves on.  The bytes are valid until the next call. */
extern FileStep file_next(FileReader *reader, const uint8 **data,
						  size_t *length);

/*
 * Finds the last event of a file of that size, if it is a rotation, a stop or
 * an XID.  It is in the current memory context.
 */
extern bool file_last_event(FileReader *reader, uint64 size, Event *event);

extern bool file_head_parse(const uint8 *data, size_t length, FileHead *head,
							Failure *failure);

#endif
