/*
 * folder.c
 *		A folder of binlog files: which it has, and what they say of their log.
 *
 * A binlog file is known by its name: a stem, a dot and six digits or more.
 * Only such names are ever opened, so none leads out of the folder.  An index
 * file is not used, since a backup seldom has a current one.
 */
#include "postgres.h"

#include <sys/stat.h>

#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "storage/latch.h"
#include "utils/memutils.h"

#include "common/compat.h"
#include "common/glue.h"
#include "common/wait_events.h"
#include "logsource/folder.h"

#define MIN_DIGITS 6
#define MAX_DIGITS 10

/* A file that ends in a transaction, and does not grow in this time, is cut. */
#define GROWTH_WAIT_MS 1000
#define GROWTH_POLL_MS 10

Folder *
folder_create(LogSource *log, const char *path)
{
	Folder *folder = MemoryContextAllocZero(log->context, sizeof(Folder));

	folder->log = log;
	folder->path = path;
	return folder;
}

/* NULL if that is not the name of a binlog file. */
static char *
stem_of(const char *name)
{
	const char *dot = strrchr(name, '.');
	size_t digits = dot ? strspn(dot + 1, "0123456789") : 0;

	if (digits < MIN_DIGITS || digits > MAX_DIGITS || dot[1 + digits] != '\0' ||
		dot == name || strchr(name, '/') != NULL)
		return NULL;
	return pnstrdup(name, dot - name);
}

char *
next_file_name(const char *name)
{
	const char *digits = strrchr(name, '.') + 1;

	return psprintf("%.*s%0*llu", (int) (digits - name), name, MIN_DIGITS,
					strtoull(digits, NULL, 10) + 1);
}

static char *
path_of(const Folder *folder, const char *name)
{
	return psprintf("%s/%s", folder->path, name);
}

static bool
has_stem(const char *name, const char *stem)
{
	char *own = stem_of(name);

	return own != NULL && stem != NULL && strcmp(own, stem) == 0;
}

void
folder_set_stem(Folder *folder, const char *file)
{
	if (!has_stem(file, folder->stem) && stem_of(file) != NULL)
		folder->stem = MemoryContextStrdup(folder->log->context, stem_of(file));
}

static int
compare_names(const ListCell *a, const ListCell *b)
{
	return binlog_name_compare(lfirst(a), lfirst(b));
}

/* The names that could be those of binlog files, oldest first. */
static List *
numbered_names(const Folder *folder)
{
	DIR *directory = AllocateDir(folder->path);
	const struct dirent *entry;
	List *names = NIL;

	if (directory == NULL)
		ereport(
			ERROR, errcode_for_file_access(),
			errmsg("could not open directory \"%s\": %m", folder->path),
			errhint(
				"The option \"directory\" of server \"%s\" must name a folder that PostgreSQL can read on its own host.",
				folder->log->name));
	while ((entry = ReadDir(directory, folder->path)) != NULL)
		if (stem_of(entry->d_name) != NULL)
			names = lappend(names, pstrdup(entry->d_name));
	FreeDir(directory);
	list_sort(names, compare_names);
	return names;
}

/*
 * Relay logs and backups have such names too, so the contents decide.  If no
 * file looks right, take any: reading it will tell what is wrong.
 */
static void
choose_stem(Folder *folder, List *names)
{
	const char *found = NULL;
	const char *stem = NULL;

	foreach_ptr(char, name, names)
	{
		if (has_stem(name, stem) || !file_is_binlog(path_of(folder, name)))
			continue;
		if (found != NULL)
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("directory \"%s\" has the files of more than one log",
					   folder->path),
				errdetail("It has \"%s\" and \"%s\".", printable(found),
						  printable(name)),
				errhint("Give each server's files a folder of their own."));
		found = name;
		stem = stem_of(name);
	}
	if (names != NIL)
		folder_set_stem(folder, found ? found : linitial(names));
}

BinlogFile *
folder_files(Folder *folder, bool required, int *count)
{
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc listing", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	List *names = numbered_names(folder);
	BinlogFile *files =
		MemoryContextAllocZero(caller, list_length(names) * sizeof(BinlogFile));

	if (folder->stem == NULL)
		choose_stem(folder, names);
	*count = 0;
	foreach_ptr(char, name, names)
	{
		BinlogFile *file = &files[*count];
		struct stat status;

		if (!has_stem(name, folder->stem) ||
			lstat(path_of(folder, name), &status) != 0)
			continue;
		strlcpy(file->name, name, sizeof(file->name));
		file->size = (uint64) status.st_size;
		file->is_copy = true;
		file->follows_gap =
			*count > 0 && strcmp(next_file_name(file[-1].name), name) != 0;
		++*count;
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);

	/* The newest file may have only just been created. */
	if (*count > 0 && files[*count - 1].size <= BINLOG_FIRST_EVENT)
		--*count;
	if (*count == 0 && required)
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_FILE),
			errmsg("directory \"%s\" has no binlog files", folder->path),
			errhint(
				"They must be uncompressed, and keep their names, such as \"binlog.000001\"."));
	return files;
}

FileReader *
folder_open_file(Folder *folder, const char *name)
{
	char *path = path_of(folder, name);
	struct stat status;

	if (!has_stem(name, folder->stem) ||
		(lstat(path, &status) != 0 && errno == ENOENT))
		return NULL;
	return file_open(path);
}

/* The type of the file's first GTID event, or 0. */
static EventType
first_gtid_type(FileReader *reader)
{
	const uint8 *data;
	size_t length;

	while (file_next(reader, &data, &length) == FILE_EVENT)
	{
		Event event = {.type = data[EVENT_TYPE_OFFSET]};

		CHECK_FOR_INTERRUPTS();
		if (event_class(&event) == CLASS_GTID)
			return event.type;
	}
	return 0;
}

/* MySQL starts a new file when gtid_mode changes, so any transaction tells. */
FileHead
folder_describe(Folder *folder, bool *has_gtids)
{
	int count;
	BinlogFile *files = folder_files(folder, true, &count);
	EventType type = 0;
	FileHead head = {0};

	for (int i = count - 1; i >= 0 && type == 0 && !head.format.is_mariadb; i--)
	{
		FileReader *reader = file_open(path_of(folder, files[i].name));

		if (i == count - 1)
			head = *file_head(reader);
		type = first_gtid_type(reader);
		file_close(reader);
	}
	*has_gtids =
		head.format.is_mariadb || (type != 0 && type != EVENT_ANONYMOUS_GTID);
	return head;
}

static FileReader *
open_newest(Folder *folder)
{
	int count;
	BinlogFile *files = folder_files(folder, true, &count);
	const char *name = files[count - 1].name;

	if (strcmp(name, folder->tail_file) != 0 ||
		files[count - 1].size < folder->tail.boundary)
	{
		strlcpy(folder->tail_file, name, sizeof(folder->tail_file));
		folder->tail = (FileTail){0};
		folder->cut_size = 0;
	}
	return file_open(path_of(folder, name));
}

static void
scan_tail(Folder *folder, FileReader *reader)
{
	MemoryContext caller = MemoryContextSwitchTo(folder->log->context);

	file_tail_scan(&folder->tail, reader);
	MemoryContextSwitchTo(caller);
}

static bool
grows_soon(const FileReader *reader, uint64 size)
{
	for (int waited = 0; waited < GROWTH_WAIT_MS; waited += GROWTH_POLL_MS)
	{
		if (file_size(reader) != size)
			return true;
		WaitLatch(NULL, WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, GROWTH_POLL_MS,
				  wait_event_for(WAIT_FOR_BINLOG));
		CHECK_FOR_INTERRUPTS();
	}
	return false;
}

/*
 * Where the file ends for its readers.  If it is cut or damaged, that is its
 * size: they can then read all that comes before, and get an error there.
 */
static uint64
readable_end(Folder *folder, FileReader *reader)
{
	uint64 size = file_size(reader);
	Event last;

	if (size == folder->cut_size)
		return size;
	folder->cut_size = 0;
	if (file_last_event(reader, size, &last))
		return size;
	scan_tail(folder, reader);
	if (folder->tail.is_damaged)
		return size;
	if (folder->tail.boundary >= size || grows_soon(reader, size))
		return folder->tail.boundary;
	return folder->cut_size = size;
}

Position
folder_end(Folder *folder)
{
	FileReader *reader = open_newest(folder);
	Position end = {.pos = readable_end(folder, reader)};

	strlcpy(end.file, folder->tail_file, sizeof(end.file));
	file_close(reader);
	return end;
}

const char *
folder_gtids(Folder *folder, GtidState state)
{
	StringInfoData list;
	FileReader *reader;

	if (state == GTIDS_COMMITTING || state == GTIDS_PURGED)
		return "";
	reader = open_newest(folder);
	scan_tail(folder, reader);
	file_close(reader);
	if (state == GTIDS_COMMITTED)
		return folder->tail.gtids ? gtids_to_text(folder->tail.gtids) : "";

	initStringInfo(&list);
	foreach_ptr(Gtid, gtid, folder->tail.per_server)
	{
		char text[GTID_TEXT_SIZE];

		gtid_print(gtid, text);
		appendStringInfo(&list, "%s%s", list.len > 0 ? "," : "", text);
	}
	return list.data;
}
