/*
 * file_tail.c
 *		The last boundary of a binlog file, and the GTIDs there.
 *
 * A server tells where its log ends.  A file that is being written can end
 * anywhere, so its transactions have to be counted off.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "binlog/query.h"
#include "common/compat.h"
#include "common/glue.h"
#include "logsource/file_tail.h"

#define GTID_LIST_COUNT_MASK 0x0fffffff

typedef struct TailScan
{
	FileTail *tail;
	bool is_mariadb;
	MemoryContext scratch;
	GtidEvent opening; /* of the current group */
	bool in_group;
	bool in_transaction; /* so a statement does not end the group */
	Failure failure;
} TailScan;

static void
note_per_server(FileTail *tail, const Gtid *gtid)
{
	foreach_ptr(Gtid, last, tail->per_server)
	{
		if (last->domain == gtid->domain && last->server_id == gtid->server_id)
		{
			*last = *gtid;
			return;
		}
	}
	tail->per_server = lappend(
		tail->per_server,
		arena_copy(context_arena(CurrentMemoryContext), gtid, sizeof(Gtid)));
}

static bool
read_gtid_state(TailScan *scan, const Event *event)
{
	Reader body = event_body(event);
	uint32 count = read_u32(&body) & GTID_LIST_COUNT_MASK;

	scan->tail->gtids =
		gtid_set_read(context_arena(CurrentMemoryContext), scan->is_mariadb,
					  event->body, event->body_length, &scan->failure);
	if (scan->tail->gtids == NULL)
		return false;
	for (uint32 i = 0; scan->is_mariadb && i < count; i++)
	{
		Gtid gtid = {.is_mariadb = true};

		CHECK_FOR_INTERRUPTS();
		gtid.domain = read_u32(&body);
		gtid.server_id = read_u32(&body);
		gtid.number = read_u64(&body);
		note_per_server(scan->tail, &gtid);
	}
	return true;
}

static void
end_group(TailScan *scan)
{
	const Gtid *gtid = &scan->opening.gtid;

	if (scan->in_group && !scan->opening.is_anonymous &&
		scan->tail->gtids != NULL && gtid->is_mariadb == scan->is_mariadb)
	{
		gtid_set_add(scan->tail->gtids, gtid);
		if (scan->is_mariadb)
			note_per_server(scan->tail, gtid);
	}
	scan->in_group = scan->in_transaction = false;
}

static bool
read_query(TailScan *scan, const Event *event)
{
	QueryEvent query;

	MemoryContextReset(scan->scratch);
	if (!query_parse(event, context_arena(scan->scratch), &query,
					 &scan->failure))
		return false;
	if (query.kind == QUERY_BEGIN || query.kind == QUERY_XA_START)
		scan->in_transaction = true;
	else if (!scan->in_transaction || query.kind == QUERY_COMMIT ||
			 query.kind == QUERY_ROLLBACK || query.kind == QUERY_XA_COMMIT ||
			 query.kind == QUERY_XA_ROLLBACK)
		end_group(scan);
	return true;
}

/* Returns false if the event is damaged. */
static bool
read_event(TailScan *scan, const Event *event)
{
	switch (event_class(event))
	{
		case CLASS_GTID_STATE:
			return read_gtid_state(scan, event);
		case CLASS_GTID:
			if (!gtid_event_parse(event, &scan->opening, &scan->failure))
				return false;
			scan->in_group = true;
			scan->in_transaction =
				scan->is_mariadb && !scan->opening.standalone;
			break;
		case CLASS_QUERY:
			return read_query(scan, event);
		case CLASS_XID:
		case CLASS_XA_PREPARE:
		case CLASS_PAYLOAD:
			end_group(scan);
			break;
		case CLASS_INCIDENT:
			if (!scan->in_transaction)
				end_group(scan);
			break;
		default:
			break;
	}
	return true;
}

void
file_tail_scan(FileTail *tail, FileReader *reader)
{
	const LogFormat *format = &file_head(reader)->format;
	TailScan scan = {.tail = tail, .is_mariadb = format->is_mariadb};
	const uint8 *data;
	size_t length;
	FileStep step;
	Event event;

	scan.scratch = AllocSetContextCreate(CurrentMemoryContext, "mysql_cdc tail",
										 ALLOCSET_SMALL_SIZES);
	file_seek(reader, Max(tail->boundary, BINLOG_FIRST_EVENT));
	while ((step = file_next(reader, &data, &length)) == FILE_EVENT &&
		   event_parse(data, length, format->has_checksums, &event,
					   &scan.failure) &&
		   read_event(&scan, &event))
	{
		CHECK_FOR_INTERRUPTS();
		if (!scan.in_group && !scan.in_transaction)
			tail->boundary = file_position(reader);
	}
	tail->is_damaged = step == FILE_EVENT || step == FILE_GARBAGE;
	MemoryContextDelete(scan.scratch);
}
