/*
 * xa.c
 *		The prepared halves of XA transactions, until they commit.
 *
 * A stored offset says nothing of pending XA transactions.  When an XA COMMIT
 * comes whose prepared half the reader has not met, that half is looked for in
 * the log before it.  So a restart and a user's start need no state, and are
 * handled alike.  Of the halves that it has met, a reader keeps the small ones
 * in memory, and reads the others again.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/hsearch.h"

#include "common/glue.h"
#include "logread/landmarks.h"
#include "stream/xa.h"

/*
 * Limits for one half, and for all, in memory.  The first is below the size at
 * which a spool starts to use its file.
 */
#define KEPT_SIZE (1024 * 1024)
#define KEPT_TOTAL (16 * KEPT_SIZE)

typedef struct Prepared
{
	XaId xa;
	Position start;
	uint8 *spooled; /* NULL if it must be read again */
	size_t size;
} Prepared;

struct PreparedSet
{
	MemoryContext context;
	LogSource *source;
	HTAB *by_xa;
	size_t kept;
};

PreparedSet *
prepared_create(LogSource *source)
{
	PreparedSet *set = palloc0(sizeof(PreparedSet));
	HASHCTL control = {.keysize = sizeof(XaId),
					   .entrysize = sizeof(Prepared),
					   .hcxt = CurrentMemoryContext};

	set->context = CurrentMemoryContext;
	set->source = source;
	set->by_xa = hash_create("mysql_cdc prepared transactions", 8, &control,
							 HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	return set;
}

void
prepared_drop(PreparedSet *set, const XaId *xa)
{
	Prepared *prepared = hash_search(set->by_xa, xa, HASH_FIND, NULL);

	if (prepared == NULL)
		return;
	if (prepared->spooled != NULL)
	{
		set->kept -= prepared->size;
		pfree(prepared->spooled);
	}
	hash_search(set->by_xa, xa, HASH_REMOVE, NULL);
}

void
prepared_add(PreparedSet *set, const XaId *xa, const Position *start,
			 Records *records)
{
	uint64 size = spool_size(records->spool);
	Prepared *prepared;

	prepared_drop(set, xa);
	prepared = hash_search(set->by_xa, xa, HASH_ENTER, NULL);
	prepared->start = *start;
	prepared->spooled = NULL;
	if (size > KEPT_SIZE || set->kept + size > KEPT_TOTAL)
		return;

	prepared->spooled = MemoryContextAlloc(set->context, size);
	prepared->size = size;
	spool_peek(records->spool, 0, prepared->spooled, size);
	set->kept += size;
}

static void
reject_missing(LogSource *source, const Position *commit)
{
	RetainedLog log = retained_log(source);

	ereport(
		ERROR, errsource(source, ERRCODE_UNDEFINED_FILE),
		errmsg(
			"the prepared part of the XA transaction that commits at %s is no longer on server \"%s\"",
			position_label(commit), source->name),
		errdetail_retained(&log),
		errhint("Start after that transaction, or copy the tables again."));
}

/*
 * Finds the last PREPARE, COMMIT or ROLLBACK of the XA id in a part of the log,
 * and sets *start to its position.  Returns GROUP_VOID if there is none.
 */
static GroupEnd
last_use(LogSource *source, const XaId *xa, const Boundary *from,
		 const Position *until, Position *start)
{
	Cursor *cursor = cursor_open(source, from, until);
	GroupEnd use = GROUP_VOID;
	const CursorEvent *current;

	while ((current = cursor_next(cursor)) != NULL)
		if ((current->end == GROUP_XA_PREPARE ||
			 current->end == GROUP_XA_COMMIT ||
			 current->end == GROUP_XA_ROLLBACK) &&
			memcmp(&cursor_group(cursor)->xa, xa, sizeof(XaId)) == 0)
		{
			use = current->end;
			*start = cursor_boundary(cursor)->position;
		}
	cursor_close(cursor);
	return use;
}

/*
 * Finds where the prepared half starts.  A log can only be read forward, so
 * this reads ever longer parts, each ending where the one before began.
 */
static Position
search_backward(LogSource *source, const RetainedLog *log, const XaId *xa,
				const Position *commit)
{
	int file = retained_file(log, commit->file);
	Position until = *commit;
	uint64 reach = 1;
	GroupEnd use = GROUP_VOID;
	Position start;

	while (file >= 0 && use == GROUP_VOID)
	{
		Position back = until;
		Boundary from;

		back.pos -= Min(reach, back.pos);
		from = landmark_before(source, &back);
		use = last_use(source, xa, &from, &until, &start);
		reach += until.pos - from.position.pos;
		until = from.position;
		if (until.pos == BINLOG_FIRST_EVENT && --file >= 0)
		{
			until = retained_file_start(log, file);
			until.pos = log->files[file].size;
		}
	}
	return use == GROUP_XA_PREPARE ? start : (Position){0};
}

/* Reads the prepared half from the log into the records, if it is there. */
static Position
read_again(LogSource *source, const Prepared *known, const XaId *xa,
		   const Position *commit, Records *records)
{
	RetainedLog log = retained_log(source);
	Boundary from = {.position =
						 known ? known->start
							   : search_backward(source, &log, xa, commit)};
	Cursor *cursor;
	const CursorEvent *current;

	if (retained_file(&log, from.position.file) < 0)
		return (Position){0};
	cursor = cursor_open(source, &from, commit);
	while ((current = cursor_next(cursor)) != NULL &&
		   current->end == GROUP_GOES_ON)
		if (current->kind != ROLE_FRAME ||
			event_is_annotation(&current->event->event))
			records_add(records, current);
	if (current == NULL || current->end != GROUP_XA_PREPARE)
		from.position = (Position){0};
	cursor_close(cursor);
	return from.position;
}

Position
prepared_load(PreparedSet *set, const XaId *xa, const Position *commit,
			  bool missing_ok, Records *records)
{
	Prepared *known = hash_search(set->by_xa, xa, HASH_FIND, NULL);

	Assert(spool_size(records->spool) == 0);
	if (known == NULL || known->spooled == NULL)
	{
		Position start = read_again(set->source, known, xa, commit, records);

		if (start.file[0] == '\0' && !missing_ok)
			reject_missing(set->source, commit);
		return start;
	}
	spool_append(records->spool, known->spooled, known->size);
	return known->start;
}
