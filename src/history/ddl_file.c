/*
 * ddl_file.c
 *		The file in which a session leaves the DDL that it has found.
 *
 * There is one for each foreign server.  A file, unlike shared memory, needs no
 * preloading, and unlike a table it can be written in a read-only transaction.
 * It lies among the temporary files, so backups leave it out and a restart
 * removes it.  It is replaced by renaming, so readers take no lock.
 */
#include "postgres.h"

#include <unistd.h>

#include "catalog/pg_tablespace_d.h"
#include "common/file_utils.h"
#include "common/hashfn.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "port/pg_crc32c.h"
#include "storage/fd.h"

#include "history/ddl_file.h"

typedef struct FileHeader
{
	uint64 origin; /* see origin_of() */
	ScannedRange range;
	int32 length; /* of the statements that follow */
	pg_crc32c crc;
} FileHeader;

static uint64
hash_string(const char *text)
{
	return hash_bytes_extended((const unsigned char *) text, (int) strlen(text),
							   0);
}

/* Structs are written as they are, so the library must be the same too. */
static uint64
origin_of(Source *source)
{
	return hash_string(psprintf("%s %zu %s", MYSQL_CDC_VERSION,
								sizeof(LoggedDdl),
								source_info(source)->identity));
}

static char *
file_path(Source *source, bool make_folder)
{
	char base[MAXPGPATH];
	char *folder;

	TempTablespacePath(base, DEFAULTTABLESPACE_OID);
	folder = psprintf("%s/%s.mysql_cdc", base, PG_TEMP_FILE_PREFIX);

	/* If these fail, so does the file's creation. */
	if (make_folder)
	{
		MakePGDirectory(base);
		MakePGDirectory(folder);
	}
	return psprintf("%s/%u.%llx", folder, MyDatabaseId,
					(unsigned long long) hash_string(source_name(source)));
}

static pg_crc32c
crc_of(const FileHeader *header, const char *data)
{
	pg_crc32c crc;

	INIT_CRC32C(crc);
	COMP_CRC32C(crc, header, offsetof(FileHeader, crc));
	COMP_CRC32C(crc, data, header->length);
	FIN_CRC32C(crc);
	return crc;
}

static void
append_string(StringInfo data, const char *text)
{
	if (text != NULL)
		appendBinaryStringInfo(data, text, (int) strlen(text) + 1);
}

void
ddl_file_write(Source *source, const ScannedRange *range, List *statements)
{
	char *path = file_path(source, true);
	char *partial = psprintf("%s.%d", path, MyProcPid);
	FileHeader header = {.origin = origin_of(source), .range = *range};
	StringInfoData data;
	bool written;
	FILE *file;

	initStringInfo(&data);
	foreach_ptr(LoggedDdl, ddl, statements)
	{
		appendBinaryStringInfo(&data, (char *) ddl, sizeof(LoggedDdl));
		appendBinaryStringInfo(&data, ddl->statement.text,
							   (int) ddl->statement.length);
		append_string(&data, ddl->file);
		append_string(&data, ddl->statement.database);
		append_string(&data, ddl->statement.time_zone);
	}
	header.length = data.len;
	header.crc = crc_of(&header, data.data);

	file = AllocateFile(partial, PG_BINARY_W);
	written = file != NULL && fwrite(&header, sizeof(header), 1, file) == 1 &&
			  fwrite(data.data, 1, data.len, file) == (size_t) data.len;
	if (file == NULL || FreeFile(file) != 0 || !written ||
		rename(partial, path) != 0)
	{
		ereport(LOG, errcode_for_file_access(),
				errmsg("could not write file \"%s\": %m", path));
		unlink(partial);
	}
	pfree(data.data);
}

/* The stored pointers only tell whether there is a string. */
static List *
parse_statements(StringInfo data)
{
	List *statements = NIL;

	while (data->cursor < data->len)
	{
		LoggedDdl *ddl = palloc(sizeof(LoggedDdl));
		LoggedStatement *statement = &ddl->statement;

		pq_copymsgbytes(data, (char *) ddl, sizeof(LoggedDdl));
		statement->text = pq_getmsgbytes(data, (int) statement->length);
		ddl->file = pq_getmsgrawstring(data);
		statement->database = pq_getmsgrawstring(data);
		if (statement->time_zone != NULL)
			statement->time_zone = pq_getmsgrawstring(data);
		statements = lappend(statements, ddl);
	}
	return statements;
}

static bool
read_statements(FILE *file, const FileHeader *header, List **statements)
{
	StringInfoData data;

	initStringInfo(&data);
	enlargeStringInfo(&data, header->length);
	data.len = (int) fread(data.data, 1, header->length, file);
	data.data[data.len] = '\0';
	if (data.len != header->length ||
		!EQ_CRC32C(header->crc, crc_of(header, data.data)))
		return false;
	*statements = parse_statements(&data);
	return true;
}

bool
ddl_file_read(Source *source, ScannedRange *range, List **statements)
{
	uint64 origin = origin_of(source);
	FILE *file = AllocateFile(file_path(source, false), PG_BINARY_R);
	FileHeader header;
	bool is_sound;

	if (file == NULL)
		return false;
	is_sound =
		fread(&header, sizeof(header), 1, file) == 1 &&
		header.origin == origin &&
		(statements == NULL || read_statements(file, &header, statements));
	FreeFile(file);
	if (is_sound)
		*range = header.range;
	return is_sound;
}
