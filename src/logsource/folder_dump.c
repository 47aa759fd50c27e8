/*
 * folder_dump.c
 *		A folder's files, as the events that a server would send of them.
 *
 * A server vouches that its files are whole and belong together.  Here that is
 * checked wherever one file ends and the next begins, so that no reader passes
 * over lost transactions.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "common/glue.h"
#include "common/wait_events.h"
#include "logsource/folder_dump.h"

#define POLL_MS 100

/* A rotation stamps both files with one time, unless a signal asked for it. */
#define ROTATION_SLACK_SECONDS 5

#define ROTATE_NAME_OFFSET (EVENT_HEADER_SIZE + 8)

/* What a dump returns next. */
typedef enum DumpStage
{
	STAGE_ROTATE,
	STAGE_FORMAT,
	STAGE_SEEK, /* to "from", and then events */
	STAGE_EVENTS
} DumpStage;

/* A file whose end does not prove that the next one follows it. */
typedef struct DoubtfulEnd
{
	bool awaits_gtids; /* of the next file; false if there is no such end */
	bool is_closed;
	LogFormat next_format;
} DoubtfulEnd;

struct FolderDump
{
	MemoryContext context;
	MemoryContext scratch;
	Folder *folder;
	bool waits;
	const char *server_file;

	FileReader *reader; /* NULL if the first file is missing */
	Position from;		/* in the current file */
	DumpStage stage;
	uint64 cut_at;		/* where its unfinished transaction begins */
	uint64 waited_size; /* its size when it last had no event, or 0 */
	DoubtfulEnd doubtful;
	uint8 made_up[ROTATE_NAME_OFFSET + BINLOG_NAME_SIZE];
};

static void
begin_file(FolderDump *dump, FileReader *reader, const Position *from)
{
	const Folder *folder = dump->folder;
	bool is_cut =
		folder->cut_size != 0 && strcmp(from->file, folder->tail_file) == 0;

	dump->reader = reader;
	dump->from = *from;
	dump->stage = STAGE_ROTATE;
	dump->cut_at = is_cut ? folder->tail.boundary : PG_UINT64_MAX;
	dump->waited_size = 0;
}

static FileReader *
open_file(FolderDump *dump, const char *name)
{
	MemoryContext caller = MemoryContextSwitchTo(dump->context);
	FileReader *reader = folder_open_file(dump->folder, name);

	MemoryContextSwitchTo(caller);
	return reader;
}

FolderDump *
folder_dump_open(Folder *folder, const Position *from, bool waits,
				 const char *server_file)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc folder", ALLOCSET_SMALL_SIZES);
	FolderDump *dump = MemoryContextAllocZero(context, sizeof(FolderDump));

	dump->context = context;
	dump->scratch = AllocSetContextCreate(context, "mysql_cdc listing",
										  ALLOCSET_SMALL_SIZES);
	dump->folder = folder;
	dump->waits = waits;
	if (server_file != NULL)
		folder_dump_extend(dump, server_file);
	begin_file(dump, open_file(dump, from->file), from);
	return dump;
}

void
folder_dump_extend(FolderDump *dump, const char *server_file)
{
	dump->server_file = MemoryContextStrdup(dump->context, server_file);
}

void
folder_dump_close(FolderDump *dump)
{
	MemoryContextDelete(dump->context);
}

/* A rotate event or a heartbeat that names the current file. */
static const uint8 *
make_event(FolderDump *dump, EventType type, size_t *length)
{
	uint8 *event = dump->made_up;
	size_t name_length = strlen(dump->from.file);

	*length = ROTATE_NAME_OFFSET + name_length;
	memset(event, 0, ROTATE_NAME_OFFSET);
	event[EVENT_TYPE_OFFSET] = type;
	event[EVENT_SIZE_OFFSET] = *length & 0xff;
	event[EVENT_SIZE_OFFSET + 1] = *length >> BITS_PER_BYTE;
	event[EVENT_FLAGS_OFFSET] = EVENT_FLAG_ARTIFICIAL;
	memcpy(event + ROTATE_NAME_OFFSET, dump->from.file, name_length);
	return event;
}

/* The name of the next file that there is, or NULL. */
static const char *
later_file(FolderDump *dump)
{
	const char *later = dump->server_file;
	MemoryContext caller = MemoryContextSwitchTo(dump->scratch);
	BinlogFile *files;
	int count;

	MemoryContextReset(dump->scratch);
	files = folder_files(dump->folder, false, &count);
	while (--count >= 0 &&
		   binlog_name_compare(files[count].name, dump->from.file) > 0)
		if (later == NULL || binlog_name_compare(files[count].name, later) < 0)
			later = files[count].name;
	MemoryContextSwitchTo(caller);
	return later;
}

static void
check_no_gap(FolderDump *dump, const char *later)
{
	char *next = next_file_name(dump->from.file);

	if (strcmp(next, later) != 0)
		ereport(
			ERROR, errsource(dump->folder->log, ERRCODE_UNDEFINED_FILE),
			errmsg("binlog file \"%s\" is missing from directory \"%s\"",
				   printable(next), dump->folder->path),
			errdetail("After \"%s\", the log goes on with \"%s\".",
					  printable(dump->from.file), printable(later)),
			errhint(
				"Put it there, uncompressed, or read only before or after it."));
}

/* Why the file that has that head cannot follow, or NULL. */
static const char *
mismatch(const FolderDump *dump, const Event *closing, const FileHead *next)
{
	if (next->format.is_mariadb != file_head(dump->reader)->format.is_mariadb)
		return "One is from MySQL, and the other from MariaDB.";
	if (closing == NULL)
		return NULL;
	if (closing->type == EVENT_STOP)
		return next->format.follows_start
				   ? NULL
				   : "The earlier file ends with a shutdown, but the later one does not begin with a start.";
	if (closing->server_id != next->server_id)
		return psprintf("Their server ids are %u and %u.", closing->server_id,
						next->server_id);
	if (Max(closing->timestamp, next->format.created) -
			Min(closing->timestamp, next->format.created) >
		ROTATION_SLACK_SECONDS)
		return "The later file was not begun when the earlier one was closed.";
	return NULL;
}

/* Whether a rotate event leads to that number.  A copy may have a prefix. */
static bool
rotates_to(const Event *rotate, const char *name)
{
	Position next;
	Failure failure;

	return rotate_parse(rotate, &next, &failure) &&
		   strrchr(next.file, '.') != NULL &&
		   strcmp(strrchr(next.file, '.'), strrchr(name, '.')) == 0;
}

static void __attribute__((noreturn)) reject_unclosed(const FolderDump *dump)
{
	ereport(
		ERROR, errcode(ERRCODE_DATA_CORRUPTED),
		errmsg("binlog file \"%s\" is cut short", file_path(dump->reader)),
		errdetail(
			"It lacks the event that closes a file, and no crash explains that."),
		errhint(
			"It may have been copied while it was in use.  Copy it again, or read only before or after its end."));
}

static void __attribute__((noreturn))
reject_successor(const FolderDump *dump, const char *why)
{
	ereport(
		ERROR, errcode(ERRCODE_DATA_CORRUPTED),
		errmsg("binlog file \"%s\" is not of the same log as \"%s\"",
			   printable(next_file_name(dump->from.file)),
			   file_path(dump->reader)),
		errdetail_internal("%s", why),
		errhint(
			"Keep only one log in the folder.  A log that is reset starts anew, under the old names."));
}

/* Reads the whole file once more.  NULL if it does not tell. */
static GtidSet *
gtids_at_end(FolderDump *dump)
{
	MemoryContext caller = MemoryContextSwitchTo(dump->context);
	uint64 end = file_position(dump->reader);
	FileTail tail = {0};

	file_tail_scan(&tail, dump->reader);
	file_seek(dump->reader, end);
	MemoryContextSwitchTo(caller);
	return tail.gtids;
}

/* The next file must begin with the GTIDs that the doubtful one ends with. */
static void
check_gtids(FolderDump *dump, const uint8 *data, size_t length)
{
	const LogFormat *format = &dump->doubtful.next_format;
	Arena arena = context_arena(dump->scratch);
	Failure failure;
	GtidSet *before;
	GtidSet *read;
	Event event;

	if (data[EVENT_TYPE_OFFSET] == EVENT_START_ENCRYPTION)
		return;
	dump->doubtful.awaits_gtids = false;
	if (!event_parse(data, length, format->has_checksums, &event, &failure) ||
		event_class(&event) != CLASS_GTID_STATE)
		return;
	before = gtid_set_read(arena, format->is_mariadb, event.body,
						   event.body_length, &failure);

	/* An empty set cannot show that a transaction is missing. */
	if (before == NULL ||
		gtid_set_is_subset(before,
						   gtid_set_create(arena, format->is_mariadb)) ||
		(read = gtids_at_end(dump)) == NULL)
		return;
	if (!dump->doubtful.is_closed && !gtid_set_is_subset(before, read))
		reject_unclosed(dump);
	if (!gtid_set_is_subset(before, read) || !gtid_set_is_subset(read, before))
		reject_successor(
			dump,
			"The later file does not begin with the GTIDs that the earlier one ends with.");
}

/* Whether the folder's file of the next name has another head than that. */
static bool
has_rival(FolderDump *dump, const FileHead *next)
{
	FileReader *copy = open_file(dump, next_file_name(dump->from.file));
	bool differs =
		copy != NULL && file_head(copy)->format.created != next->format.created;

	if (copy != NULL)
		file_close(copy);
	return differs;
}

/*
 * Checks that the file just read is whole, and that the log goes on in the one
 * with that head.  Only a crash leaves a file without a closing event, and the
 * next one then begins with the server's start.
 */
static void
check_succession(FolderDump *dump, const FileHead *next)
{
	Event last;
	bool is_closed =
		file_last_event(dump->reader, file_position(dump->reader), &last) &&
		last.type != EVENT_XID;
	bool is_rotated = is_closed && last.type == EVENT_ROTATE;
	const char *why = mismatch(dump, is_closed ? &last : NULL, next);

	if (why != NULL)
		reject_successor(dump, why);
	if (is_rotated && !rotates_to(&last, next_file_name(dump->from.file)))
		reject_successor(
			dump,
			"The earlier file names another as the next, so it was renamed.");
	if (is_rotated && last.timestamp == next->format.created)
		return;

	/* After a crash MySQL clears the flag.  MariaDB leaves it. */
	if (!is_closed &&
		(!next->format.follows_start ||
		 (file_head(dump->reader)->is_in_use && !next->format.is_mariadb)))
		reject_unclosed(dump);
	if (has_rival(dump, next))
		reject_successor(dump,
						 "The folder's file of that name is not the server's.");
	dump->doubtful = (DoubtfulEnd){true, is_closed, next->format};
}

bool
folder_dump_check_next(FolderDump *dump, const uint8 *data, size_t length)
{
	FileHead head;
	Failure failure;

	if (dump->doubtful.awaits_gtids)
		check_gtids(dump, data, length);
	else if (data[EVENT_TYPE_OFFSET] != EVENT_FORMAT_DESCRIPTION)
		return false;
	else if (file_head_parse(data, length, &head, &failure))
		check_succession(dump, &head);
	else
		raise_failure(&failure);
	return !dump->doubtful.awaits_gtids;
}

/* Returns a refusal, or NULL. */
static char *
enter_next_file(FolderDump *dump, const char *name)
{
	FileReader *reader = open_file(dump, name);
	Position start = {.pos = BINLOG_FIRST_EVENT};
	const uint8 *data;
	size_t length;

	if (reader == NULL)
		return psprintf("File \"%s\" has been removed.", printable(name));
	while (file_next(reader, &data, &length) == FILE_EVENT &&
		   !folder_dump_check_next(dump, data, length))
		;
	dump->doubtful.awaits_gtids = false;
	file_seek(reader, BINLOG_FIRST_EVENT);
	strlcpy(start.file, name, sizeof(start.file));
	file_close(dump->reader);
	begin_file(dump, reader, &start);
	return NULL;
}

static void
rest(int timeout_ms)
{
	WaitLatch(NULL, WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, timeout_ms,
			  wait_event_for(WAIT_FOR_BINLOG));
}

/* Goes on where file_next() has found no whole event. */
static const uint8 *
read_at_end(FolderDump *dump, size_t *length, char **refusal)
{
	const char *path = file_path(dump->reader);
	uint64 size = file_size(dump->reader);
	const char *later = later_file(dump);
	const uint8 *data = NULL;

	/* A file is complete before the next is begun, so look once more. */
	FileStep step = file_next(dump->reader, &data, length);

	if (step == FILE_EVENT)
		return data;
	if (step == FILE_GARBAGE)
		*refusal =
			psprintf("File \"%s\" is damaged: no event starts there.", path);
	else if (later != NULL && step == FILE_PARTIAL)
		*refusal = psprintf(
			"File \"%s\" is cut short: it ends inside an event.", path);
	else if (later != NULL)
	{
		check_no_gap(dump, later);
		if (later != dump->server_file &&
			(*refusal = enter_next_file(dump, later)) == NULL)
			return folder_dump_read(dump, length, refusal);
	}
	else if (dump->waits)
	{
		if (dump->waited_size == size)
			rest(POLL_MS);
		dump->waited_size = size;
		return make_event(dump, EVENT_HEARTBEAT, length);
	}
	return NULL;
}

const uint8 *
folder_dump_read(FolderDump *dump, size_t *length, char **refusal)
{
	const uint8 *data;

	CHECK_FOR_INTERRUPTS();
	if (unlikely(dump->stage != STAGE_EVENTS))
	{
		if (dump->reader == NULL || dump->from.pos > file_size(dump->reader))
		{
			*refusal = pstrdup("The folder does not have that position.");
			return NULL;
		}
		if (dump->stage == STAGE_SEEK && dump->from.pos > BINLOG_FIRST_EVENT)
			file_seek(dump->reader, dump->from.pos);
		if (dump->stage++ == STAGE_ROTATE)
			return make_event(dump, EVENT_ROTATE, length);
	}
	if (unlikely(file_position(dump->reader) >= dump->cut_at))
	{
		*refusal = psprintf(
			"File \"%s\" is cut short: it ends inside a transaction.  Its first %llu bytes are whole.  If no complete copy is left, truncate this one to that size.",
			file_path(dump->reader), (unsigned long long) dump->cut_at);
		return NULL;
	}
	if (unlikely(file_next(dump->reader, &data, length) != FILE_EVENT))
		return read_at_end(dump, length, refusal);
	return data;
}

bool
folder_dump_wait(FolderDump *dump, int timeout_ms)
{
	TimestampTz end =
		TimestampTzPlusMilliseconds(GetCurrentTimestamp(), timeout_ms);

	while (dump->waited_size == file_size(dump->reader) &&
		   later_file(dump) == NULL)
	{
		long left = TimestampDifferenceMilliseconds(GetCurrentTimestamp(), end);

		if (left == 0)
			return false;
		if (WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
					  Min(left, POLL_MS), wait_event_for(WAIT_FOR_BINLOG)) &
			WL_LATCH_SET)
		{
			ResetLatch(MyLatch);
			CHECK_FOR_INTERRUPTS();
			return false;
		}
	}
	return true;
}
