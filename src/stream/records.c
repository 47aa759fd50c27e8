/*
 * records.c
 *		The events of one transaction, received whole and then played back.
 *
 * A server that cannot undo all of a transaction logs the rows and then the
 * rollback.  Those records are marked rather than dropped, since the rows of an
 * engine without transactions stay.  A savepoint's record holds the end of what
 * was rolled back to it, and a link to the savepoint before, so that they
 * need no list in memory.
 *
 * MariaDB logs a trigger's savepoint just as its caller's, although the server
 * forgets it when the trigger ends.  So if a transaction sets a name twice and
 * then rolls back to it, the log does not say which one was meant.  The records
 * between the two are marked as undecided.
 */
#include "postgres.h"

#include "common/hashfn.h"

#include "common/glue.h"
#include "schema/table.h"
#include "schema/unicode.h"
#include "stream/records.h"

/* 64 characters of three bytes, and a NUL. */
#define SAVEPOINT_NAME_SIZE 193

/* In the spool, each Record is followed by its event's body, or by this. */
typedef struct Savepoint
{
	uint64 previous;
	uint64 undone_until;
	uint64 undecided_until;
	char name[SAVEPOINT_NAME_SIZE];
} Savepoint;

/* The oldest savepoint of a name that has not been rolled back over. */
typedef struct FirstSavepoint
{
	uint64 name_hash;
	uint64 end; /* of its record; 0 if there is none */
} FirstSavepoint;

void
records_clear(Records *records)
{
	spool_truncate(records->spool, 0);
	*records = (Records){.spool = records->spool,
						 .whole_annotations = records->whole_annotations};
}

static void
append(Records *records, const CursorEvent *current, const void *body,
	   size_t length)
{
	Record record = {.kind = current->kind,
					 .format = *current->event->format,
					 .pos = current->event->at.pos,
					 .event = current->event->event};

	record.event.body_length = length;
	spool_append(records->spool, &record, sizeof(record));
	spool_append(records->spool, body, length);
}

/* Gets a savepoint's name.  How the log quotes it depends on the sql_mode. */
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

static FirstSavepoint *
first_savepoint(Records *records, const char *name)
{
	const char *end = name + strlen(name);
	uint64 hash = 0;
	FirstSavepoint *first;
	bool found;

	if (records->first_savepoints == NULL)
		records->first_savepoints =
			hash_create("mysql_cdc savepoints", 8,
						&(HASHCTL){.keysize = sizeof(uint64),
								   .entrysize = sizeof(FirstSavepoint),
								   .hcxt = CurrentMemoryContext},
						HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	while (name < end)
		hash = hash_bytes_uint32_extended(
			unicode_lower(unicode_read(&name, end)), hash);
	first = hash_search(records->first_savepoints, &hash, HASH_ENTER, &found);
	if (!found)
		first->end = 0;
	return first;
}

static void
add_savepoint(Records *records, const CursorEvent *current)
{
	Savepoint savepoint = {.previous = records->last_savepoint};

	unquote_name(&current->query, savepoint.name);
	append(records, current, &savepoint, sizeof(savepoint));
	records->last_savepoint = spool_size(records->spool);
	if (current->event->format->is_mariadb)
	{
		FirstSavepoint *first = first_savepoint(records, savepoint.name);

		if (first->end == 0)
			first->end = records->last_savepoint;
	}
}

/* Sets one of the offsets in the savepoint whose record ends at "end". */
static void
mark_savepoint(Records *records, uint64 end, size_t field, uint64 until)
{
	spool_overwrite(records->spool, end - sizeof(Savepoint) + field, &until,
					sizeof(until));
}

/* Marks the records since the named savepoint as undone. */
static void
roll_back_to(Records *records, const CursorEvent *current)
{
	char name[SAVEPOINT_NAME_SIZE];
	Savepoint savepoint;
	Failure failure;

	unquote_name(&current->query, name);
	while (records->last_savepoint != 0)
	{
		uint64 end = records->last_savepoint;
		FirstSavepoint *first;

		spool_peek(records->spool, end - sizeof(savepoint), &savepoint,
				   sizeof(savepoint));
		first = first_savepoint(records, savepoint.name);
		if (name_equal(savepoint.name, name))
		{
			mark_savepoint(records, end, offsetof(Savepoint, undone_until),
						   spool_size(records->spool));
			if (first->end != 0 && first->end != end)
				mark_savepoint(records, first->end,
							   offsetof(Savepoint, undecided_until), end);
			return;
		}
		if (first->end == end)
			first->end = 0;
		records->last_savepoint = savepoint.previous;
	}
	fail(&failure, FAILURE_CORRUPT,
		 "the log rolls back to savepoint \"%s\", which it does not have",
		 name);
	raise_failure_at(&failure, &current->event->at);
}

void
records_add(Records *records, const CursorEvent *current)
{
	const Event *event = &current->event->event;

	if (current->kind == ROLE_SAVEPOINT)
		add_savepoint(records, current);
	else if (current->kind == ROLE_ROLLBACK_TO)
		roll_back_to(records, current);
	else if (event_is_annotation(event) && !records->whole_annotations)
		append(records, current, event->body,
			   Min(event->body_length, ANNOTATION_SIZE - 1));
	else
		append(records, current, event->body, event->body_length);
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
		Savepoint savepoint;

		memcpy(record, read_next(records, sizeof(Record)), sizeof(Record));
		record->event.body = read_next(records, record->event.body_length);
		record->undone = records->next <= records->undone_until;
		record->undecided =
			!record->undone && records->next <= records->undecided_until;
		if (record->kind != ROLE_SAVEPOINT)
			return true;
		memcpy(&savepoint, record->event.body, sizeof(savepoint));
		records->undone_until =
			Max(records->undone_until, savepoint.undone_until);
		records->undecided_until =
			Max(records->undecided_until, savepoint.undecided_until);
	}
	return false;
}
