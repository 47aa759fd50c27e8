/*
 * folder_dump.h
 *		A folder's files, as the events that a server would send of them.
 */
#ifndef LOGSOURCE_FOLDER_DUMP_H
#define LOGSOURCE_FOLDER_DUMP_H

#include "logsource/folder.h"

typedef struct FolderDump FolderDump;

/*
 * As the method open().  Unless "server_file" is NULL, the dump ends before
 * that file, which the caller reads from the server.
 */
extern FolderDump *folder_dump_open(Folder *folder, const Position *from,
									bool waits, const char *server_file);

/* Makes a dump that has ended go on, up to a later file of the server's. */
extern void folder_dump_extend(FolderDump *dump, const char *server_file);

/* As the methods close(), read() and wait(). */
extern void folder_dump_close(FolderDump *dump);
extern const uint8 *folder_dump_read(FolderDump *dump, size_t *length,
									 char **refusal);
extern bool folder_dump_wait(FolderDump *dump, int timeout_ms);

/*
 * For a dump that has ended before the server's file: takes that file's first
 * events, until it returns true.  It is an error if the log does not go on
 * there.
 */
extern bool folder_dump_check_next(FolderDump *dump, const uint8 *data,
								   size_t length);

#endif
