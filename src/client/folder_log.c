/*
 * folder_log.c
 *		The log of a source that has a folder of binlog files.
 *
 * Without a server, the folder is the whole log.  With one, the folder has the
 * files that are older than any on the server.  Its other files are not used,
 * since the newest of them may be incomplete.
 */
#include "postgres.h"

#include "client/internal.h"
#include "common/glue.h"
#include "logsource/folder_dump.h"

/* From this version on, MySQL logs the rows of cascades by default. */
#define MYSQL_LOGS_CASCADES 90600

/* Reads the folder's files, and then the server's. */
typedef struct JoinedDump
{
	MemoryContext context;
	Source *source;
	bool waits;
	Position from;	   /* where the server was asked to start, or will be */
	FolderDump *files; /* NULL once the server's log is known to follow */
	Dump *server;	   /* NULL while the folder is read */
	bool has_answered;
} JoinedDump;

/* What the files tell of the server that wrote them. */
ServerInfo
describe_folder(Source *source)
{
	ServerInfo info = {.has_binlog = true,
					   .logs_replicated = true,
					   .lower_case_table_names =
						   source->settings.lower_case_table_names};
	FileHead head = folder_describe(source->folder, &info.has_gtids);

	info.is_mariadb = head.format.is_mariadb;
	info.version = head.format.version;
	info.server_id = head.server_id;
	info.logs_cascades =
		!info.is_mariadb && info.version >= MYSQL_LOGS_CASCADES;

	/* Cached DDL is kept under this, and its names may be in lower case. */
	info.identity = MemoryContextStrdup(
		source->context,
		psprintf("%u@%s%s", info.server_id, source->folder->path,
				 info.lower_case_table_names ? " in lower case" : ""));
	return info;
}

static BinlogFile *
server_files(Source *source, int *count)
{
	BinlogFile *files = server_binlogs(source, count);

	strlcpy(source->oldest_file, files[0].name, BINLOG_NAME_SIZE);
	folder_set_stem(source->folder, files[0].name);
	return files;
}

static BinlogFile *
joined_files(LogSource *log, int *count)
{
	Source *source = (Source *) log;
	BinlogFile *theirs;
	BinlogFile *files;
	int older;

	if (!source_has_server(source))
		return folder_files(source->folder, true, count);

	theirs = server_files(source, count);
	files = folder_files(source->folder, false, &older);
	while (older > 0 &&
		   binlog_name_compare(files[older - 1].name, theirs[0].name) >= 0)
		older--;
	theirs[0].follows_gap =
		older > 0 &&
		strcmp(next_file_name(files[older - 1].name), theirs[0].name) != 0;
	files = repalloc(files, (older + *count) * sizeof(BinlogFile));
	memcpy(files + older, theirs, *count * sizeof(BinlogFile));
	*count += older;
	return files;
}

Position
source_folder_start(Source *source)
{
	RetainedLog log = {0};

	/* The server tells which files are its log's. */
	pfree(source_binlogs(source, &log.count));
	log.files = folder_files(source->folder, false, &log.count);
	return log.count > 0 ? retained_file_start(&log, 0) : (Position){0};
}

static LogWriter
joined_writer(LogSource *log)
{
	return server_log_methods.writer(log);
}

static Position
joined_end(LogSource *log)
{
	return source_log_end((Source *) log, NULL);
}

static const char *
joined_gtids(LogSource *log, GtidState state)
{
	Source *source = (Source *) log;

	return source_has_server(source) ? server_log_methods.gtids(log, state)
									 : folder_gtids(source->folder, state);
}

/* As far as the server's last list of its files shows. */
static bool
is_purged(const Source *source, const Position *position)
{
	return source->oldest_file[0] != '\0' &&
		   binlog_name_compare(position->file, source->oldest_file) < 0;
}

/* Opens the dump's next part, at its position "from". */
static void
open_part(JoinedDump *dump)
{
	Source *source = dump->source;
	MemoryContext caller = MemoryContextSwitchTo(dump->context);

	if (!source_has_server(source))
	{
		source_info(source);
		dump->files =
			folder_dump_open(source->folder, &dump->from, dump->waits, NULL);
	}
	else if (is_purged(source, &dump->from))
	{
		dump->files = folder_dump_open(source->folder, &dump->from, false,
									   source->oldest_file);
		dump->from = (Position){.pos = BINLOG_FIRST_EVENT};
		strlcpy(dump->from.file, source->oldest_file, BINLOG_NAME_SIZE);
	}
	else
		dump->server =
			server_log_methods.open(&source->log, &dump->from, dump->waits);
	MemoryContextSwitchTo(caller);
}

static Dump *
joined_open(LogSource *log, const Position *from, bool waits)
{
	JoinedDump *dump = palloc(sizeof(JoinedDump));

	*dump = (JoinedDump){.context = CurrentMemoryContext,
						 .source = (Source *) log,
						 .waits = waits,
						 .from = *from};
	open_part(dump);
	return (Dump *) dump;
}

static void
joined_close(Dump *opaque)
{
	JoinedDump *dump = (JoinedDump *) opaque;

	if (dump->files != NULL)
		folder_dump_close(dump->files);
	if (dump->server != NULL)
		server_log_methods.close(dump->server);
	pfree(dump);
}

static void
open_server(JoinedDump *dump)
{
	MemoryContext caller = MemoryContextSwitchTo(dump->context);

	dump->server =
		server_log_methods.open(&dump->source->log, &dump->from, dump->waits);
	MemoryContextSwitchTo(caller);
}

/* Returns NULL, with no refusal, where the server's files begin. */
static const uint8 *
read_folder(JoinedDump *dump, size_t *length, char **refusal)
{
	const uint8 *data = folder_dump_read(dump->files, length, refusal);

	if (unlikely(data == NULL) && *refusal == NULL &&
		source_has_server(dump->source))
		open_server(dump);
	return data;
}

/* If the server has purged the file since it listed it, turns to the folder. */
static bool
fall_back(JoinedDump *dump)
{
	int count;

	pfree(server_files(dump->source, &count));
	if (!is_purged(dump->source, &dump->from))
		return false;
	server_log_methods.close(dump->server);
	dump->server = NULL;
	if (dump->files == NULL)
		open_part(dump);
	else
	{
		folder_dump_extend(dump->files, dump->source->oldest_file);
		strlcpy(dump->from.file, dump->source->oldest_file, BINLOG_NAME_SIZE);
	}
	return true;
}

static const uint8 *
joined_read(Dump *opaque, size_t *length, char **refusal)
{
	JoinedDump *dump = (JoinedDump *) opaque;
	const uint8 *data;

	if (dump->server == NULL)
	{
		data = read_folder(dump, length, refusal);
		if (dump->server == NULL)
			return data;
	}
	data = server_log_methods.read(dump->server, length, refusal);
	if (*refusal != NULL && !dump->has_answered && fall_back(dump))
	{
		*refusal = NULL;
		return joined_read(opaque, length, refusal);
	}
	dump->has_answered = true;
	if (dump->files == NULL || data == NULL)
		return data;

	/* No offset may enter the server's file until it is known to follow. */
	if (folder_dump_check_next(dump->files, data, *length))
	{
		folder_dump_close(dump->files);
		dump->files = NULL;
		server_log_methods.close(dump->server);
		dump->server = NULL;
		dump->has_answered = false;
		open_server(dump);
	}
	return joined_read(opaque, length, refusal);
}

static bool
joined_wait(Dump *opaque, int timeout_ms)
{
	JoinedDump *dump = (JoinedDump *) opaque;

	return dump->server ? server_log_methods.wait(dump->server, timeout_ms)
						: folder_dump_wait(dump->files, timeout_ms);
}

const LogSourceMethods folder_log_methods = {
	.writer = joined_writer,
	.files = joined_files,
	.end = joined_end,
	.gtids = joined_gtids,
	.open = joined_open,
	.close = joined_close,
	.read = joined_read,
	.wait = joined_wait,
};
