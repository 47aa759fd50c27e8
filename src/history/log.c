/*
 * log.c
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

#include "codec/definition.h"
#include "logread/boundary.h"
#include "history/log.h"
#include "history/scan.h"
#include "common/table_hash.h"

#define DDL_LOG_MAX_MB 64
#define DDL_LOG_MAX_BYTES ((Size) DDL_LOG_MAX_MB * 1024 * 1024)

/* The most that is read only to keep the stretch unbroken. */
#define MAX_GAP_BYTES (UINT64CONST(64) * 1024 * 1024)

/* A definition that was proved to hold at the end of the stretch. */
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

static bool
log_is_unchanged(Source *source, const KnownDdl *known)
{
	SourceOffset scanned = {.position = known->witness,
							.file_created = known->witness_created};

	return known->sealed && log_match(source_log(source), &scanned) == LOG_SAME;
}

static bool
is_of_use(DdlLog *log, const KnownDdl *known, const Position *at)
{
	if (known->identity == NULL ||
		strcmp(known->identity, source_info(log->source)->identity) != 0)
		return false;

	/* It does not pay to read a long gap, or to keep much that lies behind. */
	if (position_compare(at, &known->to) > 0 &&
		(strcmp(at->file, known->to.file) != 0 ||
		 at->pos - known->to.pos > MAX_GAP_BYTES))
		return false;
	if (bytes_used(known) > DDL_LOG_MAX_BYTES / 2 &&
		binlog_name_compare(at->file, known->from.file) > 0)
		return false;
	return log->known != NULL || log_is_unchanged(log->source, known);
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
	log->scans++;
	if (!ddl_scan(&scan, forward ? &known->to : edge,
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

bool
ddl_log_touches(DdlLog *log, DdlStep *step, TableName name)
{
	while (step != NULL && !step_touches(step, name))
		step = ddl_log_next(log, step);
	return step != NULL;
}

/* Adds the rest of the oldest file seen, or else the file before it. */
static bool
grow_backward(DdlLog *log)
{
	const Position *from = &log->known->from;
	RetainedLog retained = retained_log(source_log(log->source));
	int file = retained_file(&retained, from->file);
	Position start;

	if (from->pos <= BINLOG_FIRST_EVENT)
		file--;
	if (file < 0)
		return false;
	start = retained_file_start(&retained, file);
	pfree(retained.files);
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
