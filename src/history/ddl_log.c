/*
 * ddl_log.c
 *		A cache of the DDL in one contiguous range of the log.
 *
 * For each server the process keeps one range, which grows at both ends.  So a
 * reader that polls near the end of the log scans only what is new.
 *
 * The contents of a log never change, unless it is reset.  A reset makes files
 * with the same names but later creation times, so each reader checks once that
 * the newest file scanned still has its creation time.  If that file was
 * scanned in the very second of its creation, the check proves nothing, and the
 * range is not passed on to another reader.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "codec/definition.h"
#include "history/ddl_log.h"
#include "logread/cursor.h"

#define DDL_LOG_MAX_MB 64
#define DDL_LOG_MAX_BYTES ((Size) DDL_LOG_MAX_MB * 1024 * 1024)

/* The longest gap that is scanned only to keep the range contiguous. */
#define MAX_GAP_BYTES (UINT64CONST(64) * 1024 * 1024)

/* A definition that is known to be valid at the end of the range. */
typedef struct VerifiedTable
{
	TableName name;
	uint64 digest;	/* of the definition; 0 once a step has touched the table */
	uint64 changes; /* as in the range; DDL on a parent changes its children */
} VerifiedTable;

struct DdlRange
{
	const char *server;
	MemoryContext context; /* of all below */
	const char *identity;  /* NULL if there is no range */
	Position from;
	Position to;
	dlist_head steps;
	HTAB *verified;
	uint64 changes; /* counts the steps that were added at the end */

	/* How far the newest file was scanned.  See the file header. */
	Position last_file;
	int64 last_file_created;
	bool reusable;
};

static List *ranges = NIL;

static DdlRange *
range_for_server(const char *server)
{
	MemoryContext old;
	DdlRange *range;

	foreach_ptr(DdlRange, other, ranges)
		if (strcmp(other->server, server) == 0)
			return other;
	old = MemoryContextSwitchTo(TopMemoryContext);
	range = palloc0(sizeof(DdlRange));
	range->server = pstrdup(server);
	range->context = AllocSetContextCreate(
		TopMemoryContext, "mysql_cdc scanned DDL", ALLOCSET_SMALL_SIZES);
	ranges = lappend(ranges, range);
	MemoryContextSwitchTo(old);
	return range;
}

static Size
bytes_used(const DdlRange *range)
{
	return MemoryContextMemAllocated(range->context, true);
}

static bool
log_is_unchanged(Source *source, const DdlRange *range)
{
	SourceOffset scanned = {.position = range->last_file,
							.file_created = range->last_file_created};

	return range->reusable &&
		   log_match(source_log(source), &scanned) == LOG_SAME;
}

static bool
range_is_usable(DdlLog *log, const DdlRange *range, const Position *at)
{
	if (range->identity == NULL ||
		strcmp(range->identity, source_info(log->source)->identity) != 0)
		return false;

	/*
	 * Start afresh rather than scan a long gap, or keep much DDL that is behind
	 * us.
	 */
	if (position_compare(at, &range->to) > 0 &&
		(strcmp(at->file, range->to.file) != 0 ||
		 at->pos - range->to.pos > MAX_GAP_BYTES))
		return false;
	if (bytes_used(range) > DDL_LOG_MAX_BYTES / 2 &&
		binlog_name_compare(at->file, range->from.file) > 0)
		return false;
	return log->range != NULL || log_is_unchanged(log->source, range);
}

static void
invalidate_verified(HTAB *verified, const DdlStep *step)
{
	const TableName names[] = {step->name, step->other};
	HASH_SEQ_STATUS status;
	VerifiedTable *entry;

	if (step->name.table == NULL)
	{
		hash_seq_init(&status, verified);
		while ((entry = hash_seq_search(&status)) != NULL)
			if (step_touches(step, entry->name))
				entry->digest = 0;
	}
	for (size_t i = 0; i < lengthof(names) && names[i].table != NULL; i++)
		if ((entry = hash_search(verified, &names[i], HASH_FIND, NULL)))
			entry->digest = 0;
}

/* Appends a statement's steps to the list, copied into "context". */
static void
scan_statement(Source *source, const LoggedStatement *logged,
			   const Position *at, MemoryContext context, dlist_head *list)
{
	LoggedDdl *ddl = &(LoggedDdl){*logged, at->file, at->pos};
	DdlStatement statement;
	Failure failure;
	bool parsed = logged_ddl_parse(source, logged, &statement, &failure);
	List *steps = logged_ddl_steps(source, ddl, &statement, parsed);
	Arena arena = context_arena(context);
	MemoryContext old;

	if (steps == NIL || statement.kind == DDL_TRUNCATE ||
		statement.kind == DDL_REPAIR)
		return;
	old = MemoryContextSwitchTo(context);
	ddl = arena_copy(arena, ddl, sizeof(LoggedDdl));
	ddl->file = pstrdup(at->file);
	ddl->statement.text = arena_copy(arena, logged->text, logged->length);
	ddl->statement.database = pstrdup(logged->database);
	ddl->statement.time_zone = arena_strdup(arena, logged->time_zone);
	foreach_ptr(DdlStep, step, steps)
	{
		step = arena_copy(arena, step, sizeof(DdlStep));
		step->name = table_name_copy(step->name);
		step->other = table_name_copy(step->other);
		step->ddl = ddl;
		dlist_push_tail(list, &step->node);
	}
	MemoryContextSwitchTo(old);
}

/*
 * Scans from part->from to part->to, and fills in the part's steps and its
 * last file.  Returns false if the steps need more than "room" bytes.
 */
static bool
scan_part(Source *source, DdlRange *part, Size room)
{
	Cursor *cursor = cursor_open(
		source_log(source), &(Boundary){.position = part->from}, &part->to);
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc DDL scan", ALLOCSET_DEFAULT_SIZES);
	const CursorEvent *next;
	bool fits = true;

	dlist_init(&part->steps);
	while (fits && (next = cursor_next(cursor)) != NULL)
	{
		MemoryContext old;

		if (event_class(&next->event->event) == CLASS_FORMAT ||
			part->last_file.file[0] == '\0')
		{
			part->last_file = next->event->at;
			part->last_file_created = next->event->file_created;
		}
		part->last_file.pos = next->event->end;
		if (next->kind != ROLE_STATEMENT)
			continue;
		old = MemoryContextSwitchTo(scratch);
		scan_statement(source, &next->query.statement,
					   &cursor_boundary(cursor)->position, part->context,
					   &part->steps);
		MemoryContextSwitchTo(old);
		MemoryContextReset(scratch);
		fits = bytes_used(part) < room;
	}
	cursor_close(cursor);
	MemoryContextDelete(scratch);
	return fits;
}

/*
 * Extends the range to "edge", on either side.  The new part is scanned apart
 * and joined afterward, so an error leaves the range as it was.  Returns false
 * if there is no room for it.
 */
static bool
grow(DdlLog *log, const Position *edge)
{
	DdlRange *range = log->range;
	bool forward = position_compare(edge, &range->to) > 0;
	int64 now = pg_strtoint64(connection_value(source_connection(log->source),
											   "SELECT UNIX_TIMESTAMP()"));
	Size room = DDL_LOG_MAX_BYTES - Min(bytes_used(range), DDL_LOG_MAX_BYTES);
	DdlRange part = {.from = forward ? range->to : *edge,
					 .to = forward ? *edge : range->from};
	dlist_node *before = forward ? range->steps.head.prev : &range->steps.head;
	bool fits;

	part.context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc scanned DDL", ALLOCSET_SMALL_SIZES);
	log->scans++;
	fits = scan_part(log->source, &part, room);
	if (!fits || dlist_is_empty(&part.steps))
		MemoryContextDelete(part.context);
	else
		MemoryContextSetParent(part.context, range->context);
	if (!fits)
		return false;

	while (!dlist_is_empty(&part.steps))
	{
		dlist_node *node = dlist_pop_head_node(&part.steps);

		dlist_insert_after(before, node);
		before = node;
		range->changes += forward;
		if (forward)
			invalidate_verified(range->verified,
								dlist_container(DdlStep, node, node));
	}
	*(forward ? &range->to : &range->from) = *edge;

	if (part.last_file.file[0] != '\0' &&
		(forward || range->last_file.file[0] == '\0'))
	{
		range->last_file = part.last_file;
		range->last_file_created = part.last_file_created;
		range->reusable = now > part.last_file_created;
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
reset_range(DdlRange *range, const char *identity, const Position *at)
{
	MemoryContext old = MemoryContextSwitchTo(range->context);

	*range = (DdlRange){.server = range->server,
						.context = range->context,
						.from = *at,
						.to = *at};
	MemoryContextReset(range->context);
	dlist_init(&range->steps);
	range->verified =
		table_hash_create("mysql_cdc verified", sizeof(VerifiedTable));
	range->identity = pstrdup(identity);
	MemoryContextSwitchTo(old);
}

/* The step that has this list node, or NULL for the list's head. */
static DdlStep *
step_of_node(DdlLog *log, dlist_node *node)
{
	CHECK_FOR_INTERRUPTS();
	return node == &log->range->steps.head
			   ? NULL
			   : dlist_container(DdlStep, node, node);
}

void
ddl_log_visit(DdlLog *log, const Position *at)
{
	DdlRange *range = range_for_server(source_name(log->source));

	if (!range_is_usable(log, range, at))
		reset_range(range, source_info(log->source)->identity, at);
	log->range = range;
	if (position_compare(at, &range->from) < 0)
		grow_or_fail(log, at);
	else if (position_compare(at, &range->to) >= 0)
		ddl_log_extend(log);
}

DdlStep *
ddl_log_extend(DdlLog *log)
{
	Position end = source_log_end(log->source, NULL);
	DdlStep *last = ddl_log_previous(log, NULL);
	dlist_head *steps = &log->range->steps;

	if (position_compare(&end, &log->range->to) > 0)
		grow_or_fail(log, &end);
	return step_of_node(log, last ? last->node.next : steps->head.next);
}

/* A hash of the definition that is never 0. */
static uint64
digest_of(const TableDef *table)
{
	const char *json = definition_to_json(table);

	return hash_bytes_extended((const unsigned char *) json, (int) strlen(json),
							   0) |
		   1;
}

void
ddl_log_set_verified(DdlLog *log, const TableDef *table)
{
	DdlRange *range = log->range;
	uint64 digest = digest_of(table);
	VerifiedTable *entry =
		hash_search(range->verified, &table->name, HASH_FIND, NULL);

	if (entry == NULL)
	{
		MemoryContext old = MemoryContextSwitchTo(range->context);
		TableName name = table_name_copy(table->name);

		entry = hash_search(range->verified, &name, HASH_ENTER, NULL);
		MemoryContextSwitchTo(old);
	}
	entry->digest = digest;
	entry->changes = range->changes;
}

bool
ddl_log_is_verified(DdlLog *log, const TableDef *table)
{
	VerifiedTable *entry =
		hash_search(log->range->verified, &table->name, HASH_FIND, NULL);

	return entry != NULL && entry->digest == digest_of(table) &&
		   (table->nforeign_keys == 0 || entry->changes == log->range->changes);
}

DdlStep *
ddl_log_next(DdlLog *log, const DdlStep *step)
{
	return step_of_node(log, step->node.next);
}

DdlStep *
ddl_log_previous(DdlLog *log, const DdlStep *next)
{
	Assert(log->range != NULL);
	return step_of_node(log,
						next ? next->node.prev : log->range->steps.head.prev);
}

DdlStep *
ddl_log_seek(DdlLog *log, const Position *at)
{
	DdlStep *next = NULL;
	DdlStep *step;

	while ((step = ddl_log_previous(log, next)) != NULL &&
		   !step_precedes(step, at))
		next = step;
	return next;
}

bool
ddl_log_touches(DdlLog *log, const DdlStep *step, TableName name)
{
	while (step != NULL && !step_touches(step, name))
		step = ddl_log_next(log, step);
	return step != NULL;
}

/*
 * Extends the range to the start of its first file, or else of the one before.
 */
static bool
grow_backward(DdlLog *log)
{
	const Position *from = &log->range->from;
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
ddl_log_search_previous(DdlLog *log, const DdlStep *next)
{
	DdlStep *step;

	while ((step = ddl_log_previous(log, next)) == NULL)
		if (!grow_backward(log))
			break;
	return step;
}

/* Makes the range reach back to the start of the file before this one. */
static void
reach_previous_file(DdlLog *log, const char *file)
{
	const Position *from = &log->range->from;

	while (binlog_name_compare(from->file, file) >= 0)
		if (!grow_backward(log))
			return;
	if (from->pos > BINLOG_FIRST_EVENT)
		grow_backward(log);
}

/*
 * The server flags a statement on a temporary table as thread-specific, but
 * also all later ones in the same stored procedure.  So require that the log
 * also has a CREATE TEMPORARY TABLE for the name.
 */
bool
ddl_log_is_temporary(DdlLog *log, const DdlStep *step)
{
	Position after = {.pos = step->ddl->pos + 1};
	TableName name = step->name;
	const DdlStep *older;

	if (!step->ddl->statement.thread_specific || name.table == NULL ||
		(step->kind != DDL_STEP_ALTER && step->kind != DDL_STEP_RENAME &&
		 step->kind != DDL_STEP_TRUNCATE && step->kind != DDL_STEP_OPAQUE))
		return false;

	strlcpy(after.file, step->ddl->file, sizeof(after.file));
	reach_previous_file(log, after.file);
	older = ddl_log_seek(log, &after);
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
