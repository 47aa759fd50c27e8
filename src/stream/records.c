/*
 * records.c
 *		The events of one transaction, received whole and then played back.
 *
 * A server that cannot undo all of a transaction logs the rows and then the
 * rollback.  Those records are marked rather than dropped, since the rows of an
 * engine without transactions stay.  A savepoint's record holds the end of what
 * was rolled back to it, and a link to the savepoint before, so that any number
 * of them take no memory.
 */
#include "postgres.h"

#include "common/glue.h"
#include "schema/table.h"
#include "stream/records.h"

/* 64 characters of three bytes, and a NUL. */
#define SAVEPOINT_NAME_SIZE 193

/* Followed by the event's body, or a Savepoint. */
typedef struct RecordHeader
{
	uint64 pos;
	Event event;
	EventRole kind;
	LogFormat format;
} RecordHeader;

typedef struct Savepoint
{
	uint64 previous;
	uint64 undone_until;
	char name[SAVEPOINT_NAME_SIZE];
} Savepoint;

void
records_clear(Records *records)
{
	spool_truncate(records->spool, 0);
	*records = (Records){.spool = records->spool};
}

static void
append(Records *records, const CursorEvent *step, const void *body,
	   size_t length)
{
	RecordHeader header;

	memset(&header, 0, sizeof(header));
	header.pos = step->event->at.pos;
	header.event = step->event->event;
	header.event.body_length = length;
	header.kind = step->kind;
	header.format = *step->event->format;
	spool_append(records->spool, &header, sizeof(header));
	spool_append(records->spool, body, length);
}

/* The quotes depend on the sql_mode of the moment. */
static void
unquote_name(const QueryEvent *query, char name[SAVEPOINT_NAME_SIZE])
{
	const char *next = query->argument;
	const char *end = next + query->argument_length;
	char quote = 0;
	int length = 0;

	if (end - next >= 2 && (*next == '`' || *next == '"'))
	{
		quote = *next++;
		end--;
	}
	while (next < end && length < SAVEPOINT_NAME_SIZE - 1)
	{
		name[length++] = *next;
		next += *next == quote ? 2 : 1;
	}
	name[length] = '\0';
}

static void
add_savepoint(Records *records, const CursorEvent *step)
{
	Savepoint savepoint;

	memset(&savepoint, 0, sizeof(savepoint));
	savepoint.previous = records->last_savepoint;
	unquote_name(&step->query, savepoint.name);
	append(records, step, &savepoint, sizeof(savepoint));
	records->last_savepoint = spool_size(records->spool);
}

static void
roll_back_to(Records *records, const CursorEvent *step)
{
	char name[SAVEPOINT_NAME_SIZE];
	Savepoint savepoint;
	Failure failure;

	unquote_name(&step->query, name);
	while (records->last_savepoint != 0)
	{
		uint64 offset = records->last_savepoint - sizeof(savepoint);

		spool_peek(records->spool, offset, &savepoint, sizeof(savepoint));
		if (name_equal(savepoint.name, name))
		{
			savepoint.undone_until = spool_size(records->spool);
			spool_overwrite(records->spool, offset, &savepoint,
							sizeof(savepoint));
			return;
		}
		records->last_savepoint = savepoint.previous;
	}
	fail(&failure, FAILURE_CORRUPT,
		 "the log rolls back to savepoint \"%s\", which it does not have",
		 name);
	raise_failure_at(&failure, &step->event->at);
}

void
records_add(Records *records, const CursorEvent *step)
{
	const Event *event = &step->event->event;

	if (step->kind == ROLE_SAVEPOINT)
		add_savepoint(records, step);
	else if (step->kind == ROLE_ROLLBACK_TO)
		roll_back_to(records, step);
	else
		append(records, step, event->body, event->body_length);
}

void
records_roll_back(Records *records)
{
	records->undone_until = spool_size(records->spool);
}

static const uint8 *
read_next(Records *records, size_t length)
{
	records->next += length;
	return spool_read(records->spool, records->next - length, length);
}

bool
records_next(Records *records, uint64 end, Record *record)
{
	while (records->next < end)
	{
		RecordHeader header;
		Savepoint savepoint;

		memcpy(&header, read_next(records, sizeof(header)), sizeof(header));
		header.event.body = read_next(records, header.event.body_length);
		if (header.kind != ROLE_SAVEPOINT)
		{
			*record = (Record){header.kind, header.format,
							   records->next <= records->undone_until,
							   header.pos, header.event};
			return true;
		}
		memcpy(&savepoint, header.event.body, sizeof(savepoint));
		records->undone_until =
			Max(records->undone_until, savepoint.undone_until);
	}
	return false;
}
