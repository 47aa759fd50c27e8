/*
 * folder.h
 *		A folder of binlog files: which it has, and what they say of their log.
 *
 * Results are in the current memory context.
 */
#ifndef LOGSOURCE_FOLDER_H
#define LOGSOURCE_FOLDER_H

#include "logsource/file_tail.h"
#include "logsource/log_source.h"

typedef struct Folder
{
	LogSource *log; /* the one that it serves */
	const char *path;

	/* What the files' names have before the dot; NULL until that is known. */
	const char *stem;

	/* Of the newest file; see folder_end(). */
	char tail_file[BINLOG_NAME_SIZE];
	FileTail tail;
	uint64 cut_size; /* at which it was found to be cut short, or 0 */
} Folder;

/* Lives in the log's memory context.  Does not look at the folder. */
extern Folder *folder_create(LogSource *log, const char *path);

/* Makes the folder ignore the files of other logs than that file's. */
extern void folder_set_stem(Folder *folder, const char *file);

/* Oldest first.  With "required", it is an error if there is none. */
extern BinlogFile *folder_files(Folder *folder, bool required, int *count);

/* As file_open(), but NULL if the folder has no such binlog file. */
extern FileReader *folder_open_file(Folder *folder, const char *name);

/* The head of the newest file, and whether the last transaction has a GTID. */
extern FileHead folder_describe(Folder *folder, bool *has_gtids);

/* As the methods end() and gtids(). */
extern Position folder_end(Folder *folder);
extern const char *folder_gtids(Folder *folder, GtidState state);

/* The name of the file that a server writes after this one. */
extern char *next_file_name(const char *name);

#endif
