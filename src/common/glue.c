/*
 * glue.c
 *		The arenas, failures and UTF-8 of the plain C folders, in PostgreSQL.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"

#include "common/glue.h"

static void *
allocate_in_context(void *context, size_t size)
{
	return MemoryContextAllocExtended(context, size,
									  MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
}

Arena
context_arena(MemoryContext context)
{
	return (Arena){allocate_in_context, context};
}

static int
failure_sqlstate(FailureKind kind)
{
	switch (kind)
	{
		case FAILURE_CORRUPT:
			return ERRCODE_DATA_CORRUPTED;
		case FAILURE_SYNTAX:
			return ERRCODE_SYNTAX_ERROR;
		case FAILURE_UNSUPPORTED:
			return ERRCODE_FEATURE_NOT_SUPPORTED;
		case FAILURE_LIMIT:
			return ERRCODE_PROGRAM_LIMIT_EXCEEDED;
		case FAILURE_MISMATCH:
			return ERRCODE_FDW_INCONSISTENT_DESCRIPTOR_INFORMATION;
		case FAILURE_NONE:
			break;
	}
	return ERRCODE_INTERNAL_ERROR;
}

void
raise_failure(const Failure *failure)
{
	ereport(ERROR, errcode(failure_sqlstate(failure->kind)),
			errmsg("%s", printable(failure->message)));
}

char *
from_utf8(const char *string)
{
	return pg_any_to_server(string, (int) strlen(string), PG_UTF8);
}

char *
to_utf8(const char *string)
{
	return pg_server_to_any(string, (int) strlen(string), PG_UTF8);
}

char *
printable(const char *string)
{
	bool is_utf8 = GetDatabaseEncoding() == PG_UTF8;
	int left = (int) strlen(string);
	StringInfoData result;

	initStringInfo(&result);
	while (left > 0)
	{
		int length = pg_encoding_verifymbchar(PG_UTF8, string, left);

		if (length == 1 || (length > 1 && is_utf8))
			appendBinaryStringInfo(&result, string, length);
		else
		{
			appendStringInfo(&result, "\\x%02x", (unsigned char) *string);
			length = 1;
		}
		string += length;
		left -= length;
	}
	return result.data;
}

char *
position_label(const Position *position)
{
	return printable(psprintf(POSITION_FORMAT, POSITION_ARGS(position)));
}

char *
abbreviate(const char *text, int max_bytes)
{
	int length = (int) strnlen(text, max_bytes + 1);

	if (length <= max_bytes)
		return pstrdup(text);
	return psprintf("%.*s...", pg_mbcliplen(text, length, max_bytes), text);
}
