/*
 * history_log.c
 *		The DDL in a stretch of the log, scanned once and remembered.
 *
 * For each server the process keeps one unbroken stretch, which grows at both
 * ends.  So a reader that polls near the end scans only what is new.
 *
 * What is in a log never changes, unless it is reset.  A reset makes files of
 * the same names, but later: each reader checks once that the newest file seen
 * still has its time of creation.  That proves nothing if the file was seen in
 * the very second of its creation, so such a stretch serves one reader only.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "binlog/query.h"
#include "codec/definition.h"
#include "glue.h"
#include "stream/events.h"
#include "stream/history_log.h"
#include "stream/table_hash.h"

#define DDL_LOG_MAX_MB 64
#define DDL_LOG_MAX_BYTES ((Size) DDL_LOG_MAX_MB * 1024 * 1024)

/* The most that is read only to keep the stretch unbroken. */
#define MAX_GAP_BYTES (UINT64CONST(64) * 1024 * 1024)

typedef struct Voucher
{
	TableName name;
	uint64 digest; /* of the definition; 0 once a step has touched the table */
} Voucher;

struct KnownDdl
{
	const char *server;
	MemoryContext context; /* of all below */
	const char *identity;  /* NULL if there is no stretch */
	Position from;
	Position to;
	dlist_head steps;
	HTAB *vouchers;

	/* The newest file seen; "sealed" if that was after its first second. */
	Position witness;
	int64 witness_created;
	bool sealed;
};

/* One pass over a part of the log. */
typedef struct DdlScan
{
	Source *source;
	MemoryContext context; /* of the steps */
	dlist_head steps;
	Size room;
	Position transaction; /* where the current one starts */
	const char *file;	  /* a copy of its name among the steps */
	Position last_file;
	int64 last_file_created;
} DdlScan;

static List *known_by_server = NIL;

static KnownDdl *
known_for_server(const char *server)
{
	MemoryContext old;
	KnownDdl *known;
	ListCell *cell;

	foreach(cell, known_by_server)
	{
		known = lfirst(cell);
		if (strcmp(known->server, server) == 0)
			return known;
	}
	old = MemoryContextSwitchTo(TopMemoryContext);
	known = palloc0(sizeof(KnownDdl));
	known->server = pstrdup(server);
	known->context = AllocSetContextCreate(
		TopMemoryContext, "mysql_cdc scanned DDL", ALLOCSET_SMALL_SIZES);
	known_by_server = lappend(known_by_server, known);
	MemoryContextSwitchTo(old);
	return known;
}

static Size
bytes_used(const KnownDdl *known)
{
	return MemoryContextMemAllocated(known->context, true);
}

static int
file_index(const BinlogFile *files, int count, const char *name)
{
	for (int i = 0; i < count; i++)
		if (strcmp(files[i].name, name) == 0)
			return i;
	return -1;
}

static bool
log_is_unchanged(Source *source, const KnownDdl *known)
{
	BinlogFile *files;
	int count;
	int index;

	if (!known->sealed)
		return false;
	files = source_binlogs(source, &count);
	index = file_index(files, count, known->witness.file);
	return index >= 0 && files[index].size >= known->witness.pos &&
		   binlog_file_created(source, known->witness.file) ==
			   known->witness_created;
}

static bool
is_of_use(DdlLog *log, const KnownDdl *known, const Position *at)
{
	if (known->identity == NULL ||
		strcmp(known->identity, source_info(log->source)->identity) != 0)
		return false;

	/* Reading a gap, or keeping what lies far behind, costs more than it saves.
	 */
	if (position_compare(at, &known->to) > 0 &&
		(strcmp(at->file, known->to.file) != 0 ||
		 at->pos - known->to.pos > MAX_GAP_BYTES))
		return false;
	if (bytes_used(known) > DDL_LOG_MAX_BYTES / 2 &&
		binlog_name_compare(at->file, known->from.file) > 0)
		return false;
	return log->known != NULL || log_is_unchanged(log->source, known);
}

static void
keep_steps(DdlScan *scan, const LoggedStatement *logged, List *steps)
{
	MemoryContext old = MemoryContextSwitchTo(scan->context);
	LoggedDdl *ddl = palloc(sizeof(LoggedDdl));
	ListCell *cell;

	if (scan->file == NULL || strcmp(scan->file, scan->transaction.file) != 0)
		scan->file = pstrdup(scan->transaction.file);
	*ddl = (LoggedDdl){*logged, scan->file, scan->transaction.pos};
	ddl->statement.text =
		arena_copy(context_arena(scan->context), logged->text, logged->length);
	ddl->statement.database = pstrdup(logged->database);
	if (logged->time_zone != NULL)
		ddl->statement.time_zone = pstrdup(logged->time_zone);

	foreach(cell, steps)
	{
		DdlStep *step = palloc(sizeof(DdlStep));

		*step = *(DdlStep *) lfirst(cell);
		step->name = table_name_copy(step->name);
		step->other = table_name_copy(step->other);
		step->ddl = ddl;
		dlist_push_tail(&scan->steps, &step->node);
	}
	MemoryContextSwitchTo(old);
}

static void
scan_query(DdlScan *scan, const LogEvent *event)
{
	QueryEvent query;
	DdlStatement statement;
	Failure failure;
	LoggedDdl ddl;
	List *steps;
	bool parsed;

	if (!query_parse(&event->event, context_arena(CurrentMemoryContext), &query,
					 &failure))
		ereport(
			ERROR, errcode(ERRCODE_DATA_CORRUPTED),
			errmsg("%s", printable(failure.message)),
			errcontext("event at " POSITION_FORMAT, POSITION_ARGS(&event->at)));
	if (query.kind != QUERY_OTHER || query.alter_phase == ALTER_START ||
		query.alter_phase == ALTER_ROLLBACK)
		return;

	ddl = (LoggedDdl){.statement = query.statement};
	parsed =
		logged_ddl_parse(scan->source, &ddl.statement, &statement, &failure);
	steps = logged_ddl_steps(scan->source, &ddl, &statement, parsed);
	if (steps != NIL && statement.kind != DDL_TRUNCATE)
		keep_steps(scan, &ddl.statement, steps);
}

/* False if the DDL takes more than the scan's room. */
static bool
scan_events(DdlScan *scan, const Position *from, const Position *to)
{
	EventReader *reader = events_open(scan->source, from, to);
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc DDL scan", ALLOCSET_DEFAULT_SIZES);
	const LogEvent *event;
	bool fits = true;

	scan->transaction = *from;
	while (fits && (event = events_next(reader)) != NULL)
	{
		EventClass class = event_class(&event->event);

		if (class == CLASS_FORMAT || scan->last_file.file[0] == '\0')
		{
			scan->last_file = event->at;
			scan->last_file_created = event->file_created;
		}
		if (class == CLASS_GTID)
			scan->transaction = event->at;
		else if (class == CLASS_QUERY)
		{
			MemoryContext old = MemoryContextSwitchTo(scratch);

			scan_query(scan, event);
			MemoryContextSwitchTo(old);
			MemoryContextReset(scratch);
			fits = MemoryContextMemAllocated(scan->context, false) < scan->room;
		}
		scan->last_file.pos = event->end;
	}
	events_close(reader);
	MemoryContextDelete(scratch);
	return fits;
}

static int64
server_clock(Source *source)
{
	return pg_strtoint64(
		connection_value(source_connection(source), "SELECT UNIX_TIMESTAMP()"));
}

static void
void_vouchers(HTAB *vouchers, const DdlStep *step)
{
	const TableName names[] = {step->name, step->other};
	HASH_SEQ_STATUS status;
	Voucher *voucher;

	if (step->name.table == NULL)
	{
		hash_seq_init(&status, vouchers);
		while ((voucher = hash_seq_search(&status)) != NULL)
			if (step_touches(step, voucher->name))
				voucher->digest = 0;
	}
	for (size_t i = 0; i < lengthof(names) && names[i].table != NULL; i++)
		if ((voucher = hash_search(vouchers, &names[i], HASH_FIND, NULL)))
			voucher->digest = 0;
}

/* Adds what lies between the stretch and "edge", whole or not at all. */
static bool
grow(DdlLog *log, const Position *edge)
{
	KnownDdl *known = log->known;
	bool forward = position_compare(edge, &known->to) > 0;
	int64 now = server_clock(log->source);
	DdlScan scan = {.source = log->source};
	dlist_node *before = forward ? known->steps.head.prev : &known->steps.head;

	scan.room = DDL_LOG_MAX_BYTES - Min(bytes_used(known), DDL_LOG_MAX_BYTES);
	scan.context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc scanned DDL", ALLOCSET_SMALL_SIZES);
	dlist_init(&scan.steps);
	log->scans++;
	if (!scan_events(&scan, forward ? &known->to : edge,
					 forward ? edge : &known->from))
	{
		MemoryContextDelete(scan.context);
		return false;
	}

	if (dlist_is_empty(&scan.steps))
		MemoryContextDelete(scan.context);
	else
		MemoryContextSetParent(scan.context, known->context);
	while (!dlist_is_empty(&scan.steps))
	{
		dlist_node *node = dlist_pop_head_node(&scan.steps);

		dlist_insert_after(before, node);
		before = node;
		if (forward)
			void_vouchers(known->vouchers,
						  dlist_container(DdlStep, node, node));
	}
	*(forward ? &known->to : &known->from) = *edge;

	if (scan.last_file.file[0] != '\0' &&
		(forward || known->witness.file[0] == '\0'))
	{
		known->witness = scan.last_file;
		known->witness_created = scan.last_file_created;
		known->sealed = now > scan.last_file_created;
	}
	return true;
}

static void
grow_or_fail(DdlLog *log, const Position *edge)
{
	if (!grow(log, edge))
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("the log of server \"%s\" has more than %d MB of DDL "
					   "after the position being read",
					   source_name(log->source), DDL_LOG_MAX_MB),
				errhint("Start later, give the definitions in option "
						"\"table_definitions\", or set option "
						"\"assume_no_ddl\" if these tables have not changed."));
}

static void
start_stretch(KnownDdl *known, const char *identity, const Position *at)
{
	MemoryContext old = MemoryContextSwitchTo(known->context);

	*known = (KnownDdl){.server = known->server,
						.context = known->context,
						.from = *at,
						.to = *at};
	MemoryContextReset(known->context);
	dlist_init(&known->steps);
	known->vouchers = table_hash_create("mysql_cdc vouchers", sizeof(Voucher));
	known->identity = pstrdup(identity);
	MemoryContextSwitchTo(old);
}

void
ddl_log_visit(DdlLog *log, const Position *at)
{
	KnownDdl *known = known_for_server(source_name(log->source));

	if (!is_of_use(log, known, at))
		start_stretch(known, source_info(log->source)->identity, at);
	log->known = known;
	if (position_compare(at, &known->from) < 0)
		grow_or_fail(log, at);
	else if (position_compare(at, &known->to) >= 0)
		ddl_log_extend(log);
}

void
ddl_log_extend(DdlLog *log)
{
	Position end = source_log_end(log->source, NULL);

	if (position_compare(&end, &log->known->to) > 0)
		grow_or_fail(log, &end);
}

static uint64
digest_of(const TableDef *table)
{
	const char *json = definition_to_json(table);

	return hash_bytes_extended((const unsigned char *) json, (int) strlen(json),
							   0) |
		   1;
}

void
ddl_log_vouch(DdlLog *log, const TableDef *table)
{
	KnownDdl *known = log->known;
	uint64 digest = digest_of(table);
	Voucher *voucher =
		hash_search(known->vouchers, &table->name, HASH_FIND, NULL);

	if (voucher == NULL)
	{
		MemoryContext old = MemoryContextSwitchTo(known->context);
		TableName name = table_name_copy(table->name);

		voucher = hash_search(known->vouchers, &name, HASH_ENTER, NULL);
		MemoryContextSwitchTo(old);
	}
	voucher->digest = digest;
}

bool
ddl_log_vouches(DdlLog *log, const TableDef *table)
{
	Voucher *voucher =
		hash_search(log->known->vouchers, &table->name, HASH_FIND, NULL);

	return voucher != NULL && voucher->digest == digest_of(table);
}

Position
ddl_log_end(const DdlLog *log)
{
	return log->known->to;
}

DdlStep *
ddl_log_next(DdlLog *log, const DdlStep *step)
{
	dlist_node *node = step->node.next;

	CHECK_FOR_INTERRUPTS();
	return node == &log->known->steps.head
			   ? NULL
			   : dlist_container(DdlStep, node, node);
}

DdlStep *
ddl_log_previous(DdlLog *log, const DdlStep *place)
{
	dlist_node *head = &log->known->steps.head;
	dlist_node *node = place ? place->node.prev : head->prev;

	CHECK_FOR_INTERRUPTS();
	return node == head ? NULL : dlist_container(DdlStep, node, node);
}

DdlStep *
ddl_log_place(DdlLog *log, const Position *at, bool passed)
{
	DdlStep *place = NULL;
	DdlStep *step;

	while ((step = ddl_log_previous(log, place)) != NULL)
	{
		int order = binlog_name_compare(step->ddl->file, at->file);

		if (order < 0 || (order == 0 && step->ddl->pos < at->pos + passed))
			break;
		place = step;
	}
	return place;
}

/* Adds the rest of the oldest file seen, or else the file before it. */
static bool
grow_backward(DdlLog *log)
{
	Position start = {.pos = BINLOG_FIRST_EVENT};
	const Position *from = &log->known->from;
	int count;
	BinlogFile *files = source_binlogs(log->source, &count);
	int index = file_index(files, count, from->file);

	if (from->pos <= BINLOG_FIRST_EVENT)
		index--;
	if (index < 0)
		return false;
	strlcpy(start.file, files[index].name, sizeof(start.file));
	pfree(files);
	return grow(log, &start);
}

DdlStep *
ddl_log_search_previous(DdlLog *log, const DdlStep *place)
{
	DdlStep *step;

	while ((step = ddl_log_previous(log, place)) == NULL)
		if (!grow_backward(log))
			break;
	return step;
}

/* Makes the stretch hold that file and the one before it from their starts. */
static void
reach_previous_file(DdlLog *log, const char *file)
{
	const Position *from = &log->known->from;

	while (binlog_name_compare(from->file, file) >= 0)
		if (!grow_backward(log))
			return;
	if (from->pos > BINLOG_FIRST_EVENT)
		grow_backward(log);
}

/*
 * The server flags a statement on a temporary table, but also those after it
 * in the same stored procedure.  So the table's creation must be there too.
 */
bool
ddl_log_is_temporary(DdlLog *log, const DdlStep *step)
{
	Position at = logged_ddl_position(step->ddl);
	TableName name = step->name;
	const DdlStep *older;

	if (!step->ddl->statement.thread_specific || name.table == NULL ||
		(step->kind != DDL_STEP_ALTER && step->kind != DDL_STEP_RENAME &&
		 step->kind != DDL_STEP_TRUNCATE && step->kind != DDL_STEP_OPAQUE))
		return false;

	reach_previous_file(log, at.file);
	older = ddl_log_place(log, &at, true);
	while ((older = ddl_log_previous(log, older)) != NULL)
	{
		if (older->kind == DDL_STEP_CREATE_TEMPORARY &&
			table_name_equal(older->name, name))
			return true;
		if (older->kind == DDL_STEP_RENAME &&
			older->ddl->statement.thread_specific &&
			table_name_equal(older->other, name))
			name = older->name;
	}
	return false;
}
