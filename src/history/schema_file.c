/*
 * schema_file.c
 *		The server option schema_file: a dump of the tables at one position.
 */
#include "postgres.h"

#include <sys/stat.h>

#include "storage/fd.h"
#include "utils/datetime.h"

#include "history/schema_file.h"
#include "logread/events.h"
#include "value/charset.h"

#define MAX_SCHEMA_MB 256

/* PowerShell redirects output in this encoding. */
#define UTF16LE_MARK "\xFF\xFE"

/* The date at the end of a dump is in a time zone that it does not name. */
#define DATE_LINE "\n-- Dump completed on "
#define MAX_ZONE_SECONDS (14 * SECS_PER_HOUR)
#define ZONE_STEP_SECONDS (15 * SECS_PER_MINUTE)

/* How long after that date a dump's last bytes may reach its file. */
#define WRITING_SECONDS 30

/* The text has a NUL after it. */
static char *
read_text(const SchemaScript *script, const char *path, size_t *length,
		  int64 *modified)
{
	struct stat status;
	FILE *file = NULL;
	char *text;

	/* Look first, since opening a pipe would wait for its writer. */
	if (stat(path, &status) == 0)
	{
		if (!S_ISREG(status.st_mode))
			schema_script_reject(script, "it is not a regular file");
		if (status.st_size > (off_t) MAX_SCHEMA_MB * 1024 * 1024)
			schema_script_reject(
				script, psprintf("it has more than %d MB", MAX_SCHEMA_MB));
		file = AllocateFile(path, PG_BINARY_R);
	}
	if (file == NULL)
		ereport(
			ERROR, errcode_for_file_access(),
			errmsg("could not open schema file \"%s\": %m", path),
			errhint(
				"It must be on PostgreSQL's host, where its operating system user can read it."));
	text = palloc(status.st_size + 1);
	*length = fread(text, 1, status.st_size, file);
	if (ferror(file))
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not read schema file \"%s\": %m", path));
	FreeFile(file);
	text[*length] = '\0';
	*modified = status.st_mtime;
	return text;
}

/* Reads the statement that mysqldump's option --source-data writes. */
static bool
find_position(const char *text, Position *at)
{
	static const char *const beginnings[] = {
		"\n-- CHANGE MASTER TO MASTER_LOG_FILE='",
		"\nCHANGE MASTER TO MASTER_LOG_FILE='",
		"\n-- CHANGE REPLICATION SOURCE TO SOURCE_LOG_FILE='",
		"\nCHANGE REPLICATION SOURCE TO SOURCE_LOG_FILE='"};

	for (size_t i = 0; i < lengthof(beginnings); i++)
	{
		const char *line = beginnings[i] + 1;
		const char *name = strstr(text, beginnings[i]);
		const char *pos;

		if (strncmp(text, line, strlen(line)) == 0)
			name = text + strlen(line);
		else if (name != NULL)
			name += strlen(beginnings[i]);
		if (name == NULL || (pos = strstr(name, "_LOG_POS=")) == NULL)
			continue;
		strlcpy(at->file, name, Min(strcspn(name, "'") + 1, sizeof(at->file)));
		at->pos = strtou64(strchr(pos, '=') + 1, NULL, 10);
		return true;
	}
	return false;
}

/*
 * The value for SchemaFile.made_by.  A file that has kept the time at which it
 * was written tells the date's zone.  Otherwise it may be any.
 */
static int64
find_late_date(Source *source, const char *text, int64 modified,
			   const Position *start)
{
	const char *line = strstr(text, DATE_LINE);
	int year, month, day, hour, minute, second;
	int64 earliest;
	int64 latest;
	int64 local;
	int64 delay;

	if (line == NULL || start->file[0] == '\0' ||
		sscanf(line + strlen(DATE_LINE), "%4d-%2d-%2d %2d:%2d:%2d", &year,
			   &month, &day, &hour, &minute, &second) != 6)
		return 0;
	local =
		(int64) (date2j(year, month, day) - UNIX_EPOCH_JDATE) * SECS_PER_DAY +
		(int64) (hour * MINS_PER_HOUR + minute) * SECS_PER_MINUTE + second;
	earliest = local - MAX_ZONE_SECONDS;
	latest = local + MAX_ZONE_SECONDS;
	delay = (modified - earliest) % ZONE_STEP_SECONDS;

	/* DDL in the dump's own second is taken to have come after it. */
	if (modified >= earliest && modified - delay <= latest &&
		delay <= WRITING_SECONDS)
		earliest = latest = modified - delay - 1;
	return earliest >= binlog_file_created(source_log(source), start->file)
			   ? latest
			   : 0;
}

static SchemaFile *
read_schema_file(Source *source, const char *path)
{
	SchemaFile *file = palloc0(sizeof(SchemaFile));
	size_t length;
	int64 modified;
	char *text;

	file->path = path;
	file->script = schema_script_create(source, path);
	text = read_text(file->script, path, &length, &modified);
	if (strncmp(text, UTF16LE_MARK, strlen(UTF16LE_MARK)) == 0)
		text = charset_to_utf8(source, "utf16le", text, length, &length);
	if (memchr(text, '\0', Min(length, 16)) != NULL)
		schema_script_reject(file->script,
							 "it is compressed, or is not text in UTF-8");

	schema_script_add(file->script, text, length);
	if (schema_script_is_empty(file->script))
		schema_script_reject(file->script, "it has no CREATE TABLE statement");
	if (!find_position(text, &file->at))
	{
		file->at = source_folder_start(source);
		file->made_by = find_late_date(source, text, modified, &file->at);
	}
	return file;
}

const SchemaFile *
schema_file_of(Source *source)
{
	SchemaFile **file = source_parsed_schema(source);
	const char *path = source_schema_file(source);

	if (*file == NULL && path != NULL)
	{
		MemoryContext caller =
			MemoryContextSwitchTo(source_log(source)->context);

		*file = read_schema_file(source, path);
		MemoryContextSwitchTo(caller);
	}

	/* Beside a server, the folder may still be empty. */
	return *file != NULL && (*file)->at.file[0] != '\0' ? *file : NULL;
}

TableDef *
schema_file_definition(const SchemaFile *file, TableName name)
{
	CharsetSpec database =
		schema_script_database_charset(file->script, name.database);

	return table_blame_unknown(
		schema_script_definition(file->script, name, database),
		psprintf("schema file \"%s\", which lacks it or has \"?\" in its place",
				 file->path));
}
