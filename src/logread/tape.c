/*
 * tape.c
 *		A dump that one reader records, so that another need not fetch it.
 *
 * Before a reader can use its first row, the log must be searched for DDL up to
 * its end.  That search records what it is sent in a temporary file, and the
 * reader then plays the file in place of its own dump.  Where the tape ends,
 * the reader goes back to the server.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "common/spool.h"
#include "logread/tape.h"

#define MAX_TAPE_BYTES (UINT64CONST(1024) * 1024 * 1024)

/* Less than this is not worth the login that the reader may need afterward. */
#define MIN_TAPE_BYTES (UINT64CONST(1024) * 1024)

struct Tape
{
	MemoryContext context;
	Position from;
	Spool *packets; /* each after its length, as a uint32 */
	uint64 capacity;
	uint64 played;
};

Tape *
tape_create(const Position *from)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc tape", ALLOCSET_SMALL_SIZES);
	MemoryContext old = MemoryContextSwitchTo(context);
	Tape *tape = palloc(sizeof(Tape));

	*tape = (Tape){.context = context,
				   .from = *from,
				   .packets = spool_create(),
				   .capacity = MAX_TAPE_BYTES};

	/* Leave most of temp_file_limit to what cannot do without a file. */
	if (temp_file_limit >= 0)
		tape->capacity =
			Min(tape->capacity, (uint64) temp_file_limit * 1024 / 4);
	MemoryContextSwitchTo(old);
	return tape;
}

bool
tape_append(Tape *tape, const uint8 *packet, size_t length)
{
	uint32 prefix = (uint32) length;

	if (spool_size(tape->packets) + sizeof(prefix) + length > tape->capacity)
		return false;
	spool_append(tape->packets, &prefix, sizeof(prefix));
	spool_append(tape->packets, packet, length);
	return true;
}

void
tape_offer(Tape *tape, LogSource *source)
{
	if (source->tape != NULL || spool_size(tape->packets) < MIN_TAPE_BYTES)
	{
		MemoryContextDelete(tape->context);
		return;
	}
	MemoryContextSetParent(tape->context, source->context);
	source->tape = tape;
}

Dump *
tape_take(LogSource *source, const Position *at, uint64 *start)
{
	Tape *tape = source->tape;

	if (position_compare(at, &tape->from) < 0)
		return NULL;
	source->tape = NULL;
	if (strcmp(at->file, tape->from.file) != 0 ||
		at->pos - tape->from.pos + MIN_TAPE_BYTES > spool_size(tape->packets))
	{
		MemoryContextDelete(tape->context);
		return NULL;
	}
	MemoryContextSetParent(tape->context, CurrentMemoryContext);
	*start = tape->from.pos;
	return (Dump *) tape;
}

static const uint8 *
tape_read(Dump *dump, size_t *length, char **refusal)
{
	Tape *tape = (Tape *) dump;
	uint32 prefix;

	CHECK_FOR_INTERRUPTS();
	if (tape->played == spool_size(tape->packets))
		return NULL;
	memcpy(&prefix, spool_read(tape->packets, tape->played, sizeof(prefix)),
		   sizeof(prefix));
	*length = prefix;
	tape->played += sizeof(prefix) + prefix;
	return spool_read(tape->packets, tape->played - prefix, prefix);
}

static bool
tape_wait(Dump *dump, int timeout_ms)
{
	return true;
}

static void
tape_close(Dump *dump)
{
	MemoryContextDelete(((Tape *) dump)->context);
}

const LogSourceMethods tape_methods = {
	.close = tape_close,
	.read = tape_read,
	.wait = tape_wait,
};
